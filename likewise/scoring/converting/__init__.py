"""Turns a model that torch runs into one that ONNX Runtime does."""

import copy
import json
from dataclasses import replace
from typing import Any

from ...errors import LikewiseError
from ...inputs.settings import SavedSettings
from ...storage.layouts import ENCODER_GRAPH, EXPORT, HEAD_GRAPH, TABLES
from ...terminal import quiet_libraries
from ..backends import FULL_PRECISION
from ..backends.onnx import OnnxBackend, OnnxClassifier
from ..backends.torch_classifier import torch_model
from ..cascade import OnHub
from ..classifier import Classifier
from ..model import ModelScorer
from ..scorer import Scorer
from .graphs import trace_classifier, trace_graphs
from .quantization import quantize

_LARGEST_GRAPH = 2**31
_FOR_TRANSFORMERS = ("architectures", "auto_map", "sentence_transformers")


def _on_cpu(model: Any) -> Any:
    return model if model.device.type == "cpu" else copy.deepcopy(model).cpu()


def _classifier_as_graph(classifier: Classifier, int8: bool) -> Classifier:
    graph = trace_classifier(_on_cpu(torch_model(classifier)))
    if int8:
        quantize(graph)
    backend = OnnxClassifier(classifier.backend.config | {"runtime": "onnx"}, graph.SerializeToString())
    return replace(classifier, backend=backend)


def _model_as_graphs(scorer: ModelScorer, int8: bool) -> ModelScorer:
    model = _on_cpu(scorer.trainable)
    encoder, head = trace_graphs(model)
    if int8:
        quantize(encoder)
    config = json.loads(model.config.to_json_string())
    saved = {name: value for name, value in config.items() if name not in _FOR_TRANSFORMERS}
    saved |= {"runtime": "onnx", "sums_fit_int16": True}
    settings = SavedSettings(saved | {"state_size": model.config.hidden_size, "id2label": model.config.id2label})
    files = {ENCODER_GRAPH: encoder.SerializeToString(), HEAD_GRAPH: head.SerializeToString()}
    files |= {TABLES: model.detail_reader.packed} if model.detail_reader else {}
    exported = ModelScorer(OnnxBackend(settings, files), scorer.tokenizer)
    exported.decision = scorer.decision
    return exported


def _as_graphs(part: ModelScorer | Classifier, int8: bool) -> Scorer:
    if part.size() >= _LARGEST_GRAPH:
        raise LikewiseError(
            "An ONNX graph holds at most 2 GB. Run the model with --dtype float32, or make a smaller one with "
            "`likewise distill`."
        )
    with quiet_libraries():
        return _classifier_as_graph(part, int8) if isinstance(part, Classifier) else _model_as_graphs(part, int8)


def exported(scorer: Scorer, int8: bool) -> Scorer:
    """An export needs no download, so a reader on the Hub becomes a part of it."""

    def convert(part: Any) -> Scorer:
        if isinstance(part, OnHub):
            return part.load(part.name, FULL_PRECISION).converted(convert)
        if part.layout is EXPORT:
            raise LikewiseError("This is already an export. Export the model that it was made from.")
        return _as_graphs(part, int8)

    return scorer.converted(convert)


def in_int8(scorer: Scorer) -> Scorer:
    """A reader on the Hub stays there, and a part that is an export stays as it is."""
    return scorer.converted(
        lambda part: part if isinstance(part, OnHub) or part.layout is EXPORT else _as_graphs(part, int8=True)
    )
