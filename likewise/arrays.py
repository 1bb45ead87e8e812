"""The few operations on states that NumPy and torch spell differently. `modeling` registers torch's."""

from functools import singledispatch
from types import ModuleType
from typing import Any

import numpy as np

# A NumPy array when predicting, and a tensor that carries gradients when training.
Array = Any


@singledispatch
def placed_like(model: Array, values: np.ndarray) -> Array:
    """`values` in the library and on the device of `model`."""
    return values


@singledispatch
def take_rows(array: Array, rows: np.ndarray) -> Array:
    """The rows in single precision, shaped as `rows` is."""
    return array.take(rows, axis=0).astype(np.float32, copy=False)


@singledispatch
def pool_rows(array: Array, rows: np.ndarray, starts: np.ndarray, weights: np.ndarray | None) -> Array:
    """For each run of `rows` that begins at one of `starts`: its weighted sum or, without weights, its maximum."""
    if weights is None:
        return np.maximum.reduceat(take_rows(array, rows), starts)
    runs = zip(np.split(rows, starts[1:]), np.split(weights, starts[1:]), strict=True)
    return np.stack([run_weights @ array[run[0] : run[-1] + 1] for run, run_weights in runs])


@singledispatch
def join(first: Array, *others: Array, axis: int = 0) -> Array:
    return np.concatenate([first, *others], axis)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits.astype(float)))


def logit(probabilities: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return np.log(probabilities) - np.log1p(-probabilities)


def discounted(logits: Array, log_share: Array, library: ModuleType = np) -> Array:
    """The logit of sigmoid(logits) * exp(log_share), in a form that is exact where nothing is taken off."""
    logits = logits.clip(max=30)
    return logits + log_share - library.log(1 + library.exp(logits) * (1 - library.exp(log_share)))


def sorted_distinct(values: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes whole numbers and so takes ten times as long for millions of them."""
    ordered = np.sort(values, axis=None)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]
