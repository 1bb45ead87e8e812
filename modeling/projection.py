"""A sentence encoder's Dense and Normalize layers, which follow its pooling."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from .fast_layers import Float32Linear

ACTIVATIONS = {
    activation.__name__: activation
    for activation in (nn.Identity, nn.Tanh, nn.ReLU, nn.GELU, nn.Sigmoid, nn.SiLU, nn.LeakyReLU, nn.ELU, nn.Mish)
}


class Dense(nn.Module):
    """Its weights have the names that sentence-transformers saves."""

    def __init__(self, in_features: int, out_features: int, bias: bool, activation: str, use_residual: bool) -> None:
        super().__init__()
        self.linear, self.activation = Float32Linear(in_features, out_features, bias), ACTIVATIONS[activation]()
        self.residual: nn.Module | None = None
        if use_residual:
            keeps_size = in_features == out_features
            self.residual = nn.Identity() if keeps_size else Float32Linear(in_features, out_features, bias=False)

    def forward(self, vectors: Tensor) -> Tensor:
        projected = self.activation(self.linear(vectors))
        return projected if self.residual is None else projected + self.residual(vectors)


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        return nn.functional.normalize(vectors, dim=-1)


class Projection(nn.Module):
    """`layers` holds the arguments of each Dense layer, and an empty entry for each Normalize."""

    def __init__(self, layers: Sequence[dict[str, Any]], size: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(**layer) if layer else Normalize() for layer in layers)
        self.size = next((layer["out_features"] for layer in reversed(layers) if layer), size)
        self.through_last_dense = max((at + 1 for at, layer in enumerate(layers) if layer), default=0)

    def forward(self, vectors: Tensor, whole: bool = False) -> Tensor:
        """Unless `whole`, a closing Normalize is left out: it changes no cosine, and would starve the head's MLP."""
        for layer in list(self.layers)[: None if whole else self.through_last_dense]:
            vectors = layer(vectors)
        return vectors
