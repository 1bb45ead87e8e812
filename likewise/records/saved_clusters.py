"""Clusters that last: an index whose rows each keep the number of the cluster that they were put in.

A number never changes. A row that joins several clusters takes the lowest of their numbers, and names the others.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..data.record_sets import RecordSet
from ..data.records import id_key
from ..errors import LikewiseError
from ..search.collection import Entry
from ..search.keeping import entries_of
from ..tables import names
from .matching import Matching

CLUSTER, MERGES, APART = "(cluster)", "(merges)", "(apart from)"


def own_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those that come from the user's table."""
    return {name: value for name, value in fields.items() if name not in (CLUSTER, MERGES, APART)}


def entries_for(table: RecordSet, run: Matching, numbers: np.ndarray, merges: Mapping[int, list[int]]) -> list[Entry]:
    """The later row of a pair that was answered no keeps the other's id."""
    fields: list[dict[str, Any]] = [
        table.record(row) | {CLUSTER: number} for row, number in enumerate(numbers.tolist())
    ]
    for row, others in merges.items():
        fields[row][MERGES] = others
    for (first, second), is_same in run.answers.items():
        if not is_same:
            fields[second].setdefault(APART, []).append(id_key(table.ids[first]))
    return entries_of(table.texts, table.ids, fields)


class SavedClusters:
    """Some or all saved rows. `numbers` has each one's own number, and `apart` the pairs that were answered no."""

    def __init__(self, entries: Sequence[Entry], name: str) -> None:
        self.name, self.ids, self.fields = name, [each.id for each in entries], [each.fields or {} for each in entries]
        if not entries or not all(CLUSTER in each for each in self.fields):
            raise LikewiseError(
                f"{name} holds rows without a cluster. Make it with `likewise dedupe FILE --save FOLDER`."
            )
        self.numbers = [each[CLUSTER] for each in self.fields]
        self._rows = {id_key(given): row for row, given in enumerate(self.ids)}
        self.apart = [
            (self._rows[other], row)
            for row, each in enumerate(self.fields)
            for other in each.get(APART, ())
            if other in self._rows
        ]

    def current_numbers(self) -> list[int]:
        """Equal for the rows of clusters that have been merged."""
        edges = np.array(
            [(each[CLUSTER], other) for each in self.fields for other in each.get(MERGES, ())], dtype=int
        ).reshape(-1, 2)
        size = 1 + max(max(self.numbers), edges.max(initial=0))
        graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(size, size))
        return connected_components(graph, directed=False)[1][self.numbers].tolist()

    def with_rows(self, new: RecordSet, free_ids: Iterator[int]) -> tuple[RecordSet, list[int]]:
        """The saved rows and then the new ones, and where each of `new` stands. A row that is saved stands once."""
        columns = list(own_fields(self.fields[0]))
        given = {names.plain(name): values for name, values in new.fields.items()}
        blank, present = [""] * len(new), {*map(names.plain, new.columns), *given}
        if missing := [name for name in columns if names.plain(name) not in present]:
            raise LikewiseError(
                f"{new.name} lacks the column {missing[0]!r}, which {self.name} compares. Add or rename it."
            )
        rows, ids, places = [[each.get(name) for name in columns] for each in self.fields], [*self.ids], []
        for own, *cells in zip(new.ids, *(given.get(names.plain(name), blank) for name in columns), strict=True):
            known = None if new.id_column is None else self._rows.get(id_key(own))
            if known is not None and rows[known] != cells:
                raise LikewiseError(f"The id {own!r} stands for another row in {self.name}. Give each row its own id.")
            places.append(len(rows) if known is None else known)
            if known is None:
                rows.append(cells)
                ids.append(next(free_ids) if new.id_column is None else own)
        return RecordSet.of_rows(new.name, columns, rows, ids), places

    def renumbered(self, clusters: np.ndarray, next_number: int) -> tuple[list[int], dict[int, list[int]]]:
        """Each row's lasting number, and by row the numbers that it merges with its own."""
        inside = defaultdict[int, dict[int, int]](dict)
        for cluster, current, number in zip(clusters.tolist(), self.current_numbers(), self.numbers, strict=False):
            inside[cluster][current] = min(number, inside[cluster].get(current, number))
        numbers, merges, fresh = [*self.numbers], dict[int, list[int]](), count(next_number)
        for row, cluster in enumerate(clusters.tolist()[len(numbers) :], len(numbers)):
            lowest, *others = sorted(inside[cluster].values()) or [next(fresh)]
            inside[cluster] = {0: lowest}
            numbers.append(lowest)
            merges |= {row: others} if others else {}
        return numbers, merges


def lowest_numbers(clusters: np.ndarray, numbers: Sequence[int]) -> np.ndarray:
    """For each row, the lowest number of its cluster."""
    lowest = np.full(len(clusters), max(numbers))
    np.minimum.at(lowest, clusters, numbers)
    return lowest[clusters]
