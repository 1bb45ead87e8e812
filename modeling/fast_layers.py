"""Other forms of torch's layers, with the same arithmetic: faster, or safe in half precision."""

from contextlib import nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

_SMALLEST_ONEDNN_WEIGHT = 128 * 128
_ALL_BUT_CUDNN = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


@cache
def _has_onednn() -> bool:
    """torch sends fp32 products to MKL, which on AMD processors runs at half the speed of its oneDNN.

    The operator is private, and a checkpoint outlives its torch, so it is tried before it is trusted.
    """
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    square = torch.arange(4, dtype=torch.float32, device="cpu").view(2, 2)
    try:
        return _product(square, square, square[0]).equal(square @ square.T + square[0])
    except (AttributeError, RuntimeError, TypeError):
        return False


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        inputs, weight = ctx.saved_tensors
        rows = gradient.flatten(0, -2)
        return _product(gradient, weight.T), _product(rows.T, inputs.flatten(0, -2).T), rows.sum(0)


def linear(layer: nn.Module, inputs: Tensor) -> Tensor:
    """`layer(inputs)`. A layer that an adapter or a quantiser has replaced is simply called."""
    if (
        type(layer) is nn.Linear
        and layer.weight.numel() >= _SMALLEST_ONEDNN_WEIGHT
        and inputs.is_cpu
        and inputs.dtype == torch.float32
        and not torch.is_autocast_enabled("cpu")
        and not torch.compiler.is_compiling()
        and layer.bias is not None
        and _has_onednn()
    ):
        return _OneDnnLinear.apply(inputs, layer.weight, layer.bias)
    return layer(inputs)


def fused_attention(query: Tensor, *others: Any, **options: Any) -> Tensor:
    """torch's `scaled_dot_product_attention`, without cuDNN, which compiles a kernel for each new length of text."""
    with sdpa_kernel(_ALL_BUT_CUDNN) if query.is_cuda else nullcontext():
        return nn.functional.scaled_dot_product_attention(query, *others, **options)


class Float32Linear(nn.Linear):
    """Works in single precision even when the model is cast to half: cosines near 1 need more digits."""

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(inputs, self.weight.float(), None if self.bias is None else self.bias.float())


def dropout(layer: nn.Dropout, inputs: Tensor) -> Tensor:
    """`layer(inputs)`, with four decisions from each 64-bit draw: torch's CPU dropout draws once per element."""
    if not (layer.training and 0 < layer.p < 1 and inputs.is_cpu):
        return layer(inputs)
    draws = torch.empty(inputs.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    kept = draws[: inputs.numel()].view(inputs.shape) >= round(layer.p * 2**16) - 2**15
    return inputs * kept.to(inputs.dtype).div_(1 - layer.p)
