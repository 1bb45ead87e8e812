"""What a cache holds in memory of its index: for each scope, its rows' vectors, answers and ages."""

import numpy as np

from ..data.texts import clean
from ..search.collection import Collection, Entry
from ..search.vectors import in_int8, unit
from .guard import Guard, fit_guard

# The guard is fitted again once this share of the rows has changed.
_CHANGED_SHARE = 0.1


def one_vector(content: bytes, width: int) -> np.ndarray:
    """The mean of a text's windows."""
    return in_int8(unit(np.frombuffer(content, dtype=np.int8).reshape(-1, width)).mean(0, keepdims=True))[0]


class Scope:
    """Each array has room to grow, and its first `count` entries are in use."""

    def __init__(self, width: int) -> None:
        self.count, self._changes = 0, 0.0
        self._guard: Guard | None = None
        self._vectors, self._groups = np.empty((0, width), dtype=np.int8), np.empty(0, dtype=np.int64)
        self.positions: list[int] = []
        self._places: dict[int, int] = {}

    @property
    def vectors(self) -> np.ndarray:
        return self._vectors[: self.count]

    @property
    def groups(self) -> np.ndarray:
        """Equal for rows with the same answer."""
        return self._groups[: self.count]

    def add(self, position: int, vector: np.ndarray, group: int, is_urgent: bool) -> None:
        if self.count == len(self._groups):
            room = 1 + 3 * self.count // 2
            self._vectors, self._groups = np.resize(self._vectors, (room, len(vector))), np.resize(self._groups, room)
        self._vectors[self.count], self._groups[self.count], self._places[position] = vector, group, self.count
        self.positions.append(position)
        self.count, self._changes = self.count + 1, np.inf if is_urgent else self._changes + 1

    def remove(self, position: int) -> None:
        """The last row takes its place."""
        place, last = self._places.pop(position), self.positions.pop()
        self.count, self._changes = self.count - 1, self._changes + 1
        if last != position:
            self._vectors[place], self._groups[place] = self._vectors[self.count], self._groups[self.count]
            self.positions[place], self._places[last] = last, place

    def guard(self, max_error: float) -> Guard | None:
        if self._changes > _CHANGED_SHARE * self.count:
            self._changes, self._guard = 0, fit_guard(self.vectors, self.groups, max_error)
        return self._guard


class Scopes:
    """Follows a collection, whoever writes to it. `rows` has each row's scope and time, the oldest first."""

    def __init__(self, collection: Collection) -> None:
        self.collection, self._next, self._version = collection, 0, -1
        self.by_name: dict[str, Scope] = {}
        self.rows: dict[int, tuple[str, float]] = {}

    def _add(self, position: int, entry: Entry) -> None:
        fields, width = entry.fields or {}, self.collection.width
        vector = one_vector(self.collection.vectors_of([clean(entry.text)])[0], width)
        scope = self.by_name.setdefault(fields["scope"], Scope(width))
        scope.add(position, vector, fields["group"], is_urgent=fields["answer"] is None)
        self.rows[position] = fields["scope"], fields["stored"]

    def forget(self, positions: list[int]) -> None:
        for position in positions:
            if (row := self.rows.pop(position, None)) is not None:
                self.by_name[row[0]].remove(position)
                if not self.by_name[row[0]].count:
                    del self.by_name[row[0]]

    def catch_up(self) -> None:
        """Inside a transaction. This process's own removals must be told to `forget`."""
        for position, entry in self.collection.entries(self._next):
            self._add(position, entry)
        self._next = self.collection.next_position
        if (version := self.collection.version) != self._version and len(self.collection) != len(self.rows):
            self.forget([*self.rows.keys() - self.collection.positions()])
        self._version = version
