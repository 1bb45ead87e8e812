"""Logistic regression from a prior, without torch."""

import numpy as np

from ..arrays import sigmoid

_STEPS = 25


def most_probable_weights(
    inputs: np.ndarray, labels: np.ndarray, prior: np.ndarray, deviations: np.ndarray, shares: np.ndarray | float = 1
) -> np.ndarray:
    """Logistic regression by Newton's method, where each weight is normal around its `prior` before any label."""
    weights, precision = prior.astype(float), np.diag(deviations**-2.0)

    def loss(candidate: np.ndarray) -> float:
        logits, moved = inputs @ candidate, candidate - prior
        return float((shares * (np.logaddexp(0, logits) - labels * logits)).sum() + moved @ precision @ moved / 2)

    for _ in range(_STEPS):
        said = sigmoid(inputs @ weights)
        gradient = inputs.T @ (shares * (said - labels)) + precision @ (weights - prior)
        step = np.linalg.solve((inputs.T * (shares * said * (1 - said))) @ inputs + precision, gradient)
        while loss(weights - step) > loss(weights) + 1e-9:
            step /= 2
        weights = weights - step
        if np.abs(step).max() < 1e-4:
            break
    return weights
