"""A threshold whose precision holds on fresh pairs, with a stated confidence.

Thresholds are tested from strict to lenient by an exact binomial bound, and testing stops at the first failure, so no
correction is needed for their number (Learn then Test; Angelopoulos and others, 2021). A wrong label near the top
would end that at once, so there are three starting points, which share the risk.
"""

from typing import NamedTuple

import numpy as np

CONFIDENCE = 0.95
_STARTS = (1, 3, 9)
_RISK = (1 - CONFIDENCE) / len(_STARTS)
_GROWTH = 1.1 ** np.arange(1, 100)


class Guarantee(NamedTuple):
    """If the goal does not hold, `more_pairs` is about how many more like these would show that it does."""

    threshold: float
    holds: bool
    more_pairs: int


def _lower_bound(hits: np.ndarray, said: np.ndarray) -> np.ndarray:
    """Clopper and Pearson's."""
    from scipy.special import betaincinv

    return np.where(hits > 0, betaincinv(np.maximum(hits, 1e-9), said - hits + 1, _RISK), 0)


def _more_pairs(hits: np.ndarray, said: np.ndarray, wanted: float, fewest: int) -> int:
    """By how much dev must grow for its most promising threshold to pass, if its precision stays as it is."""
    for growth in _GROWTH:
        if (_lower_bound(growth * hits, growth * said) >= wanted).any():
            return int(np.ceil((growth - 1) * said[-1]))
    return int(np.ceil(fewest * said[-1] / max(1, hits[-1])))


def guarantee_precision(probabilities: np.ndarray, labels: np.ndarray, wanted: float) -> Guarantee:
    order = np.argsort(-probabilities, kind="stable")
    ends = np.flatnonzero(np.diff(probabilities[order], append=-np.inf))
    scores, said, hits = probabilities[order][ends], ends + 1, labels[order].cumsum()[ends]
    bounds = _lower_bound(hits, said)
    # With fewer yes answers than this, even a perfect record proves nothing.
    fewest = int(np.ceil(np.log(_RISK) / np.log(min(wanted, 1 - 1e-9))))
    passed = []
    for start in np.searchsorted(said, fewest * np.array(_STARTS)):
        run = np.cumprod(bounds[start:] >= wanted).sum()
        passed += [start + run - 1] * bool(run)
    if passed:
        return Guarantee(float(scores[max(passed)]), True, 0)
    # Unproven, so the stricter of the best-supported threshold and the one that reaches the goal on these pairs.
    reaching = np.flatnonzero(hits / said >= min(wanted, (hits / said).max()))[-1]
    return Guarantee(float(scores[min(bounds.argmax(), reaching)]), False, _more_pairs(hits, said, wanted, fewest))
