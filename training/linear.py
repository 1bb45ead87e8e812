"""Fits a few weights to one head's targets by its kind's own loss: the probe's, and the calibration's."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from ..kinds.kind import Kind


def minimise(
    loss: Callable[[Tensor], Tensor], start: np.ndarray, bounds: list[tuple[float | None, float | None]] | None = None
) -> np.ndarray:
    def with_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        with torch.enable_grad():
            weights = torch.tensor(flat.reshape(start.shape), requires_grad=True)
            value = loss(weights)
            return value.item(), torch.autograd.grad(value, weights)[0].numpy().ravel()

    return minimize(with_gradient, start.ravel().astype(float), jac=True, method="L-BFGS-B", bounds=bounds).x.reshape(
        start.shape
    )


def summed_loss(kind: Kind, scores: np.ndarray, targets: np.ndarray) -> float:
    return float(kind.loss(torch.as_tensor(scores), torch.as_tensor(targets)).sum())


def fit_linear(kind: Kind, inputs: np.ndarray, targets: np.ndarray, c: float) -> np.ndarray:
    """Weights of (inputs + 1, the kind's width), whose last row is the bias. `c` is the inverse of the L2 penalty."""
    numbers, wanted = torch.as_tensor(inputs), torch.as_tensor(targets)

    def loss(weights: Tensor) -> Tensor:
        return kind.loss(numbers @ weights[:-1] + weights[-1], wanted).sum() + weights[:-1].square().sum() / (2 * c)

    return minimise(loss, np.zeros((inputs.shape[1] + 1, kind.width)))


def out_of_fold(
    kind: Kind, inputs: np.ndarray, targets: np.ndarray, folds: np.ndarray, c: float, step: int = 1
) -> np.ndarray:
    """Each row's scores, from a fit on every `step`th row of the other folds."""
    scores = np.zeros(targets.shape)
    for held in (folds == fold for fold in np.unique(folds)):
        rows = np.flatnonzero(~held)[::step]
        weights = fit_linear(kind, inputs[rows], targets[rows], c)
        scores[held] = inputs[held] @ weights[:-1] + weights[-1]
    return scores


def fit_calibration(kind: Kind, scores: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """One scale for all of the head's scores, and a shift for each: Platt scaling, and its form for several classes."""
    raw, wanted = torch.as_tensor(scores.astype(float)), torch.as_tensor(targets)
    # A scale at or below zero would undo the model's ranking.
    bounds: list[tuple[float | None, float | None]] = [(0.05, 100), *[(None, None)] * kind.width]
    fitted = minimise(
        lambda weights: kind.loss(weights[0] * raw + weights[1:], wanted).sum(), np.r_[1, np.zeros(kind.width)], bounds
    )
    return float(fitted[0]), fitted[1:]
