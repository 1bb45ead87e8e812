"""Sums that several kinds' metrics share."""

from typing import Any

import numpy as np

CALIBRATION_BINS = 10
HIGH_CALIBRATION_ERROR = 0.05


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def calibration_bins(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum((probabilities * CALIBRATION_BINS).astype(int), CALIBRATION_BINS - 1)


def calibration_error(bins: np.ndarray, excess: np.ndarray, weights: np.ndarray) -> float:
    """`excess` is each probability less what was observed."""
    return ratio(np.abs(np.bincount(bins, weights * excess)).sum(), weights.sum())


def binned_means(bins: np.ndarray, values: np.ndarray) -> list[float]:
    return [round(float(values[bins == number].mean()), 4) for number in np.unique(bins)]


def calibration_panel(probabilities: np.ndarray, observed: np.ndarray) -> dict[str, Any]:
    bins = calibration_bins(probabilities)
    points = {"x": binned_means(bins, probabilities), "y": binned_means(bins, observed)}
    return {"title": "Calibration", "axes": ["predicted probability", "observed share"], "diagonal": True, **points}


def calibration_remarks(error: float) -> list[str]:
    return [f"its probabilities are off by {error:.3f} on average"] if error > HIGH_CALIBRATION_ERROR else []
