"""Blocking: the pairs of records that are worth comparing. It knows nothing of what the records hold."""

from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

import numpy as np

from ..arrays import sorted_distinct
from ..inputs.ragged import spans
from ..search import vectors
from . import tfidf

NEIGHBOURS = 10
NEIGHBOURS_BESIDE_TEXT = 2
# A value that more records share gives too many pairs, and says too little of each.
_LARGEST_BLOCK = 8
_MOST_FIELDS_COMBINED = 6

# Gives, for the records that ask, pairs of one of them and one that could match it.
Finder = Callable[[np.ndarray], np.ndarray]


def distinct(found: Iterable[np.ndarray], record_count: int) -> np.ndarray:
    """Each pair once, with the lower number first, in order."""
    one, two = np.concatenate([np.empty((0, 2), dtype=np.int64), *found]).T
    keys = sorted_distinct((np.minimum(one, two) * record_count + np.maximum(one, two))[one != two])
    return np.column_stack(np.divmod(keys, max(1, record_count)))


def by_terms(terms: tfidf.Matrix, among: np.ndarray, count: int, reach: float) -> Finder:
    postings = tfidf.postings_of(terms if len(among) == terms.shape[0] else terms[among], reach)

    def find(asking: np.ndarray) -> np.ndarray:
        queries, known = tfidf.nearest_among(terms[asking], postings, count).T
        return np.column_stack([asking[queries], among[known]])

    return find


def by_vectors(encoded: np.ndarray, among: np.ndarray, count: int) -> Finder:
    def find(asking: np.ndarray) -> np.ndarray:
        places = vectors.nearest(encoded[among], encoded[asking], count)[0]
        return np.column_stack([asking.repeat(places.shape[1]), among[places.ravel()]])

    return find


def by_equal_value(codes: np.ndarray, among: np.ndarray) -> Finder:
    """The pairs that share a rare value."""
    known = among[codes[among].argsort(kind="stable")]
    ordered = codes[known]

    def find(asking: np.ndarray) -> np.ndarray:
        starts, ends = (np.searchsorted(ordered, codes[asking], side) for side in ("left", "right"))
        sizes = (ends - starts) * ((ends - starts <= _LARGEST_BLOCK) & (codes[asking] >= 0))
        return np.column_stack([asking.repeat(sizes), known[spans(starts, sizes)]])

    return find


def two_at_a_time(fields: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Codes for the values of two fields together. In a large table each name is common, but not with a birthday."""
    most_varied = sorted(fields, key=lambda codes: -codes.max())[:_MOST_FIELDS_COMBINED]
    pairs = combinations(most_varied, 2)
    return [np.where(np.minimum(one, two) < 0, -1, one * (two.max() + 1) + two) for one, two in pairs]
