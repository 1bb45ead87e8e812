"""The ways in which a head compares two pooled vectors, u and v. A model's `head` setting names one."""

from torch import Tensor


class Additive:
    """The Quora study's baseline, and the base of the others.

    Attributes:
        has_probe: whether the head is a probe plus an MLP, and not one linear layer.
    """

    has_probe = False

    def __init__(self, symmetric: bool) -> None:
        self.symmetric = symmetric

    def both(self, u: Tensor, v: Tensor) -> list[Tensor]:
        """The two sides, in a form that forgets their order if the model is symmetric."""
        return [u + v] if self.symmetric else [u, v]

    def __call__(self, u: Tensor, v: Tensor) -> list[Tensor]:
        return self.both(u, v)


class Sbert(Additive):
    """Reimers and Gurevych, 2019."""

    def __call__(self, u: Tensor, v: Tensor) -> list[Tensor]:
        return [*self.both(u, v), (u - v).abs()]


class Evidence(Sbert):
    """The default."""

    has_probe = True

    def __call__(self, u: Tensor, v: Tensor) -> list[Tensor]:
        return [*super().__call__(u, v), u * v]


class Cls(Additive):
    """For a cross-encoder, whose two vectors are then both the state of a row's first token."""

    def __call__(self, u: Tensor, v: Tensor) -> list[Tensor]:
        return [(u + v) / 2]


COMPARISONS: dict[str, type[Additive]] = {"evidence": Evidence, "sbert": Sbert, "additive": Additive, "cls": Cls}
