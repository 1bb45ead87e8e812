"""Which pairs to ask about."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..arrays import sigmoid
from ..data.pairs import Edge
from ..records.matching import Matching

_CONSIDERED_FOR_EACH = 50
# While one answer is rarer than this, the questions lean further and further towards it.
_LEAST_SHARE, _LEAN = 0.3, 0.1


def still_open(matching: Matching, asked: Collection[Edge]) -> np.ndarray:
    """Whether each candidate's answer is unknown, and doesn't follow from the answers so far."""
    pairs, count, places = matching.judge.pairs, len(matching.records), matching.places_of(list(asked))
    is_open = np.ones(len(pairs), dtype=bool)
    is_open[places[places >= 0]] = False
    same, different = (
        matching.record_pairs([edge for edge, is_same in matching.answers.items() if is_same == wanted])
        for wanted in (True, False)
    )
    same, different = same[same[:, 0] >= 0], different[different[:, 0] >= 0]
    if matching.records.is_one_table:
        graph = coo_array((np.ones(len(same)), tuple(same.T)), shape=(count, count))
        groups = connected_components(graph, directed=False)[1].astype(np.int64)
        between, known_apart = (np.sort(groups[each], axis=1) for each in (pairs, different))
        return is_open & (between[:, 0] != between[:, 1]) & ~np.isin(between @ [count, 1], known_apart @ [count, 1])
    return is_open if matching.job.many else is_open & ~np.isin(pairs, same).any(1)


def _aim(answers: Mapping[Edge, bool]) -> float:
    """The probability to ask at."""
    yes = sum(answers.values())
    lacking_yes, lacking_no = (max(0, _LEAST_SHARE * len(answers) - count) for count in (yes, len(answers) - yes))
    return float(np.clip(0.5 + _LEAN * (lacking_yes - lacking_no), 0.02, 0.98))


def most_informative(matching: Matching, asked: Collection[Edge], count: int) -> list[int]:
    """The places of the least certain candidates. No record stands twice among them, while there are others."""
    places = np.flatnonzero(still_open(matching, asked))
    distances = np.abs(sigmoid(matching.margins()[places]) - _aim(matching.answers))
    if len(places) > (considered := _CONSIDERED_FOR_EACH * count):
        nearest = np.sort(distances.argpartition(considered)[:considered])
        places, distances = places[nearest], distances[nearest]
    fresh, repeating, seen = list[int](), list[int](), set[int]()
    for place in places[distances.argsort(kind="stable")].tolist():
        records = matching.judge.pairs[place].tolist()
        (fresh if seen.isdisjoint(records) else repeating).append(place)
        seen.update(records)
    return [*fresh, *repeating][:count]
