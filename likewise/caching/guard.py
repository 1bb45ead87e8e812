"""When a cached answer may be reused, learnt from the cache's own rows.

Rows with the same answer are free labels. Each row is asked against the others twice: as it is, and with all rows of
its answer hidden, as if it were a question that the cache has no answer to.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from ..arrays import sigmoid
from ..scoring.logistic import most_probable_weights
from ..search.vectors import nearest, unit

# The share of questions that is assumed to have no right answer in the cache, beyond what its lone rows show.
ABSENT_SHARE = 0.2
CONFIDENCE = 0.95
_FUTURES = 50
_NEIGHBOURS = 40
_ROWS_ASKED = 3000
_ROWS_AT_ONCE = 100
_WEIGHT_DEVIATION = 1.0
_VOTE_SHARPNESS = 20


def _mean_of_closest(cosines: np.ndarray, chosen: np.ndarray, count: int) -> np.ndarray:
    """Where fewer are chosen, the furthest neighbour stands in for the rest."""
    return np.sort(np.where(chosen, cosines, cosines[:, -1:]), axis=1)[:, -count:].mean(1)


def evidence(cosines: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For the nearest row's answer, from each question's neighbours: their cosines, highest first, and groups."""
    agree, votes = groups == groups[:, :1], np.exp(_VOTE_SHARPNESS * (cosines - cosines[:, :1]))
    support, rivalry = ([_mean_of_closest(cosines, side, count) for count in (1, 3, 10)] for side in (agree, ~agree))
    share = (votes * agree).sum(1) / votes.sum(1)
    return np.column_stack([*support, *rivalry, np.log(1.01 - cosines[:, 0]), np.log(1.01 - share)])


def neighbours(vectors: np.ndarray, question: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places and the cosines of the rows that are nearest to one question, the nearest first."""
    (places,), (cosines,) = nearest(vectors, question[None], _NEIGHBOURS)
    order = np.lexsort([places, -cosines])
    return places[order], cosines[order]


def _asked(vectors: np.ndarray, groups: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(2, rows, ...): the evidence, and whether the answer is right; with the row hidden, and with its whole group."""
    known, count, found, right = unit(vectors), min(_NEIGHBOURS, len(vectors) - 1), [], []
    for part in np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE):
        cosines = known[part] @ known.T
        for hidden in ((np.arange(len(part)), part), groups == groups[part, None]):
            cosines[hidden] = -1
            places = cosines.argpartition(-count, axis=1)[:, -count:]
            places = np.take_along_axis(places, (-np.take_along_axis(cosines, places, 1)).argsort(1), 1)
            found.append(evidence(np.take_along_axis(cosines, places, 1), groups[places]))
            right.append(groups[places[:, 0]] == groups[part])
    inputs = np.stack([np.vstack(found[::2]), np.vstack(found[1::2])])
    return inputs, np.stack([np.concatenate(right[::2]), np.zeros(len(rows), dtype=bool)])


def _lowest_safe(logits: np.ndarray, is_right: np.ndarray, groups: np.ndarray, max_error: float) -> float:
    """The lowest logit from which the share of wrong hits is within `max_error` in nearly all simulated futures.

    Each future draws which answers are absent. Errors come in heaps, when an absent answer lies close to another.
    """
    generator, order = np.random.default_rng(0), np.argsort(-logits, kind="stable")
    ranked, numbers = logits[order], np.unique(groups, return_inverse=True)[1]
    is_absent = (generator.random((_FUTURES, numbers.max() + 1)) < ABSENT_SHARE)[:, numbers]
    is_asked = np.hstack([~is_absent, is_absent])[:, order]
    wrong, right = ((is_asked & each[order]).cumsum(1) for each in (~is_right, is_right))
    is_safe = betainc(wrong + 1, right + 1e-9, max_error).mean(0) >= CONFIDENCE
    return float(ranked[is_safe & (np.diff(ranked, append=-np.inf) < 0)].min(initial=np.inf))


class Guard(NamedTuple):
    """A logistic regression on the standardised evidence, and the logit from which an answer is reused."""

    centre: np.ndarray
    spread: np.ndarray
    weights: np.ndarray
    threshold: float

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self.centre) / self.spread @ self.weights[:-1] + self.weights[-1]

    def probability(self, cosines: np.ndarray, groups: np.ndarray) -> float | None:
        """That the nearest row's answer is right, or None if that is too low to reuse it."""
        (logit,) = self.logits(evidence(cosines[None], groups[None]))
        return float(sigmoid(logit)) if logit >= self.threshold else None


def fit_guard(vectors: np.ndarray, groups: np.ndarray, max_error: float) -> Guard | None:
    """None while the rows are too few, or their answers too much alike or apart, to assure the bound."""
    if len(groups) * max_error < 1 or not 1 < len(np.unique(groups)) < len(groups):
        return None
    rows = np.random.default_rng(0).permutation(len(groups))[:_ROWS_ASKED]
    inputs, is_right = _asked(vectors, groups, rows)
    shares = np.repeat([1 - ABSENT_SHARE, ABSENT_SHARE], inputs.shape[1])
    inputs, is_right = inputs.reshape(-1, inputs.shape[2]), is_right.ravel()
    centre, spread = inputs.mean(0), inputs.std(0).clip(1e-3)
    standardised = np.column_stack([(inputs - centre) / spread, np.ones(len(inputs))])
    prior = np.zeros(standardised.shape[1])
    weights = most_probable_weights(standardised, is_right * 1.0, prior, prior + _WEIGHT_DEVIATION, shares)
    threshold = _lowest_safe(standardised @ weights, is_right, groups[rows], max_error)
    return Guard(centre, spread, weights, threshold) if np.isfinite(threshold) else None
