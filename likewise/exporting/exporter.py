"""`export`: a model for ONNX Runtime, measured against the model that it came from."""

import copy
import json
import time
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import sigmoid
from ..data.loading import load_pairs
from ..data.pairs import TextPair
from ..errors import LikewiseError, require_extra
from ..inputs.settings import SavedSettings
from ..matcher import Matcher, as_matcher
from ..model_cards.card import save_with_card
from ..scoring.backends.onnx import OnnxBackend, OnnxClassifier
from ..scoring.classifier import Classifier
from ..scoring.decision import length_groups
from ..scoring.model import ModelScorer
from ..scoring.scorer import Scorer
from ..storage.layouts import ENCODER_GRAPH, EXPORT, EXPORTS, HEAD_GRAPH, TABLES
from ..storage.metrics import Metrics
from ..storage.outputs import PathLike, folder_output
from ..tables.options import ReadOptions
from ..terminal import note, quiet_libraries

_MOST_PAIRS, _PAIRS_ALONE = 5000, 50
_LARGEST_GRAPH = 2**31
_FOR_TRANSFORMERS = ("architectures", "auto_map", "sentence_transformers")


def _on_cpu(model: Any) -> Any:
    return model if model.device.type == "cpu" else copy.deepcopy(model).cpu()


def _convert(scorer: ModelScorer | Classifier, int8: bool) -> Scorer:
    from ..scoring.backends.torch_classifier import torch_model
    from .graphs import trace_classifier, trace_graphs
    from .quantization import quantize

    if scorer.layout is EXPORT:
        raise LikewiseError("This is already an export. Export the model that it was made from.")
    if scorer.size() >= _LARGEST_GRAPH:
        raise LikewiseError("An ONNX graph holds at most 2 GB. Make a smaller model first, with `likewise distill`.")
    if isinstance(scorer, Classifier):
        graph = trace_classifier(_on_cpu(torch_model(scorer)))
        if int8:
            quantize(graph)
        return replace(
            scorer, backend=OnnxClassifier(scorer.backend.config | {"runtime": "onnx"}, graph.SerializeToString())
        )
    model = _on_cpu(scorer.trainable)
    encoder, head = trace_graphs(model)
    if int8:
        quantize(encoder)
    saved = {
        name: value
        for name, value in json.loads(model.config.to_json_string()).items()
        if name not in _FOR_TRANSFORMERS
    }
    saved |= {"runtime": "onnx", "sums_fit_int16": True}
    settings = SavedSettings(saved | {"state_size": model.config.hidden_size, "id2label": model.config.id2label})
    files = {ENCODER_GRAPH: encoder.SerializeToString(), HEAD_GRAPH: head.SerializeToString()}
    files |= {TABLES: model.detail_reader.packed} if model.detail_reader else {}
    exported = ModelScorer(OnnxBackend(settings, files), scorer.tokenizer)
    exported.decision = scorer.decision
    return exported


def _sample_pairs() -> list[TextPair]:
    """Model-written texts, in groups of four on one subject."""
    texts = Path(__file__).with_name("sample_texts.txt").read_text(encoding="utf-8").splitlines()
    return [pair for start in range(0, len(texts), 4) for pair in combinations(texts[start : start + 4], 2)]


def _timed(scorer: Scorer, pairs: list[TextPair]) -> tuple[np.ndarray, float]:
    """The probabilities, and the fastest of as many runs as fit in a second, after a warm-up."""
    scorer.score(pairs[:64])
    seconds: list[float] = []
    while sum(seconds) < 1 and len(seconds) < 5:
        start = time.perf_counter()
        logits = scorer.score(pairs).logits
        seconds.append(time.perf_counter() - start)
    return sigmoid(logits), min(seconds)


def compare_export(original: Scorer, exported: Scorer, pairs: list[TextPair]) -> dict[str, Any]:
    (before, slow), (after, fast) = _timed(original, pairs), _timed(exported, pairs)
    alone = sigmoid(np.concatenate([exported.score([pair]).logits for pair in pairs[:_PAIRS_ALONE]]))
    verdicts = [original.decision.verdicts(each, length_groups(pairs)) for each in (before, after)]
    figures = {
        "decisions_changed": np.not_equal(*verdicts).mean(),
        "largest_change": np.abs(before - after).max(),
        "batch_dependence": np.abs(alone - after[:_PAIRS_ALONE]).max(),
        "pairs_per_second": len(pairs) / fast,
        "speedup": slow / fast,
    }
    return {"pairs": len(pairs)} | {name: round(float(value), 6) for name, value in figures.items()}


def _summary(measured: dict[str, Any]) -> str:
    checked = f"Checked on {measured['pairs']:,} {measured['source']}: {measured['speedup']:.1f} times as fast"
    if measured["built_in"]:
        return (
            f"{checked}, and no probability moved by more than {measured['largest_change']:.4f}. That shows that it "
            "runs, and says nothing of your own pairs: to count changed decisions, pass them as --dev."
        )
    return f"{checked}; {measured['decisions_changed']:.2%} of decisions changed."


def export(
    model: Matcher | PathLike,
    output: PathLike,
    *,
    int8: bool = False,
    dev: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Matcher:
    """Write a model or an ensemble as ONNX.

    Args:
        model: a calibrated model or ensemble.
        output: the folder to write.
        int8: quantise the encoder.
        dev: pairs, with labels or without, on which the export is compared with the model.
        overwrite: replace an earlier export at `output`.
        options: the reading flags.
    """
    require_extra("onnx", "Exporting", "onnx", "onnxruntime", "onnxscript")
    with folder_output(output, [EXPORT, EXPORTS], overwrite, [model, dev]) as claimed:
        pairs = _sample_pairs() if dev is None else load_pairs(dev, ReadOptions.of(options), labelling="ignored").texts
        original = as_matcher(model)
        if not (original.metrics or original.is_starter or not original.scorer.models):
            raise LikewiseError(
                "This model has no current thresholds and metrics to export. Run `likewise calibrate` first."
            )
        with quiet_libraries():
            exported = Matcher(original.scorer.converted(partial(_convert, int8=int8)), seen=original.seen)
        source = "built-in, model-written pairs" if dev is None else "of the user's pairs"
        about = {"arithmetic": "int8" if int8 else "fp32", "source": source, "built_in": dev is None}
        measured = about | compare_export(original.scorer, exported.scorer, pairs[:_MOST_PAIRS])
        if original.metrics:
            facts: Metrics = {"fingerprint": exported.scorer.fingerprint(), "export": measured, "inherited": True}
            exported.metrics = original.metrics | facts
        exported.card = original.card
        note(_summary(measured))
        save_with_card(exported, claimed)
    return exported
