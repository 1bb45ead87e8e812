"""Which pairs to ask about."""

from collections.abc import Collection, Mapping

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..linking.linker import Linker
from ..search.linkage import Edge

_CONSIDERED_FOR_EACH = 50
# While one answer is rarer than this, the questions lean further and further towards it.
_LEAST_SHARE, _LEAN = 0.3, 0.1


def still_open(linker: Linker, asked: Collection[Edge]) -> np.ndarray:
    """Whether each candidate's answer is unknown, and doesn't follow from the answers so far."""
    is_open, rows = np.ones(len(linker.pairs), dtype=bool), linker.rows_of(list(asked))
    is_open[rows[rows >= 0]] = False
    same = np.array([edge for edge, is_same in linker.answers.items() if is_same], dtype=int).reshape(-1, 2)
    count = len(linker.records.texts)
    if linker.is_one_table:
        graph = coo_array((np.ones(len(same)), tuple(same.T)), shape=(count, count))
        groups = connected_components(graph, directed=False)[1]
        different = np.array([edge for edge, is_same in linker.answers.items() if not is_same], dtype=int)
        between, known_apart = (np.sort(groups[each.reshape(-1, 2)], axis=1) for each in (linker.pairs, different))
        return is_open & (between[:, 0] != between[:, 1]) & ~np.isin(between @ [count, 1], known_apart @ [count, 1])
    has_partner = np.zeros(count, dtype=bool)
    has_partner[same.ravel()] = not linker.many
    return is_open & ~(has_partner[linker.pairs[:, 0]] | has_partner[linker.pairs[:, 1]])


def _aim(answers: Mapping[Edge, bool]) -> float:
    """The probability to ask at."""
    yes = sum(answers.values())
    lacking_yes, lacking_no = (max(0, _LEAST_SHARE * len(answers) - count) for count in (yes, len(answers) - yes))
    return float(np.clip(0.5 + _LEAN * (lacking_yes - lacking_no), 0.02, 0.98))


def most_telling(linker: Linker, asked: Collection[Edge], count: int) -> list[int]:
    """The rows of the least certain candidates. No record stands twice among them, while there are others."""
    rows = np.flatnonzero(still_open(linker, asked))
    distances = np.abs(linker.probabilities()[rows] - _aim(linker.answers))
    if len(rows) > (considered := _CONSIDERED_FOR_EACH * count):
        nearest = np.sort(distances.argpartition(considered)[:considered])
        rows, distances = rows[nearest], distances[nearest]
    fresh, repeating, seen = list[int](), list[int](), set[str]()
    for row in rows[distances.argsort(kind="stable")].tolist():
        texts = [linker.records.texts[number] for number in linker.pairs[row]]
        (fresh if seen.isdisjoint(texts) and texts[0] != texts[1] else repeating).append(row)
        seen.update(texts)
    return [*fresh, *repeating][:count]
