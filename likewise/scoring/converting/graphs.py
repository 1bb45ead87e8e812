"""A model as two ONNX graphs: the encoder, and the head with its calibration."""

import logging
import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.export import Dim

from ...inputs.ragged import Side
from ...modeling import PairModel
from ..backends.onnx import CLASSIFIER_INPUTS, ENCODER_INPUTS, HEAD_INPUTS
from ..backends.torch_classifier import logits_of


class _Encoder(nn.Module):
    def __init__(self, model: PairModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, sides: Tensor) -> Tensor:
        return self.model.encode_grid(ids, sides)


class _Head(nn.Module):
    def __init__(self, model: PairModel) -> None:
        super().__init__()
        self.head, self.calibration = model.classifier, model.calibration

    def forward(self, *tensors: Tensor) -> Tensor:
        details = tensors[6] if len(tensors) > 6 else torch.empty(0)
        return self.calibration(self.head(Side(*tensors[:3]), Side(*tensors[3:6]), details))


class _Classifier(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Tensor, sides: Tensor, mask: Tensor) -> Tensor:
        return logits_of(self.model, self.model.config, ids, sides, mask)


def _trace(module: nn.Module, inputs: tuple[Tensor, ...], names: list[str], shapes: Any) -> Any:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            module.eval(), inputs, input_names=names, dynamic_shapes=shapes, opset_version=20, verbose=False
        )
    assert program is not None
    proto: Any = program.model_proto
    graph = proto.graph
    # The exporter notes each node's stack trace, with local paths.
    for part in (proto, graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        part.ClearField("metadata_props")
    return proto


def trace_graphs(model: PairModel) -> list[Any]:
    """The encoder takes rows of equal length without padding; the head takes two padded `Side`s."""
    free = {0: Dim.DYNAMIC, 1: Dim.DYNAMIC}
    grids = (torch.ones(2, 7, dtype=torch.long), torch.zeros(2, 7, dtype=torch.long))
    width = model.config.hidden_size
    sides = tuple(
        tensor
        for tokens, windows in ((5, 3), (7, 4))
        for tensor in (
            torch.ones(2, tokens, dtype=torch.long),
            torch.ones(2, tokens, width),
            torch.ones(2, windows, width * len(model.config.pooling)),
        )
    )
    details = [torch.zeros(2, len(model.config.details))] if model.config.details else []
    shapes = (*[free] * len(sides), *[{0: Dim.DYNAMIC}] * len(details))
    return [
        _trace(_Encoder(model), grids, ENCODER_INPUTS, (free, free)),
        _trace(_Head(model), (*sides, *details), HEAD_INPUTS[: len(shapes)], (shapes,)),
    ]


def trace_classifier(model: nn.Module) -> Any:
    grids = tuple(torch.full((2, 7), value) for value in (1, 0, 1))
    return _trace(_Classifier(model), grids, CLASSIFIER_INPUTS, [{0: Dim.DYNAMIC, 1: Dim.DYNAMIC}] * len(grids))
