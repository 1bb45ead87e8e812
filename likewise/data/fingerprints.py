"""Finds the record that a person saw, after its table has been sorted, renumbered or edited."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from ..tables import names
from ..tables.table import is_blank
from .record_sets import RecordSet
from .records import id_key
from .texts import clean, text_key

_FINGERPRINT = re.compile(r"(?P<digest>[0-9a-f]{16}):(?P<columns>.*)")
_TRAILING_ZEROS = re.compile(r"(-?\d+)(?:\.0+|(\.\d*?[1-9])0+)")


class Sighting(NamedTuple):
    """What a file of answers says of one record. It may lack the text and the fingerprint."""

    id: Any
    text: Any = None
    fingerprint: Any = None


class Found(NamedTuple):
    position: int
    has_same_id: bool


def _cell_key(cell: Any) -> str:
    return "" if is_blank(cell) else text_key(clean(str(cell)))


def _joined(cells: Iterable[Any]) -> str:
    return " ".join(filter(None, map(_cell_key, cells)))


def _digest(cells: Iterable[Any]) -> str:
    """A spreadsheet that saves 39.90 as 39.9 has not changed the record."""
    keys = [
        number[1] + (number[2] or "") if (number := _TRAILING_ZEROS.fullmatch(key)) else key
        for key in map(_cell_key, cells)
    ]
    return hashlib.blake2b(json.dumps(keys).encode(), digest_size=8).hexdigest()


class RecordFinder:
    """Recognises a table's records by their content. An id only chooses among records that look the same."""

    def __init__(self, records: RecordSet) -> None:
        self.records = records
        self.column_names = names.distinct([names.plain(name) for name in records.columns])
        self._lookups: dict[tuple[Any, ...], dict[str, list[int]]] = {}

    def fingerprint(self, position: int) -> str:
        """A hash of the cells that are compared, followed by the names of their columns."""
        row, columns = self.records.rows[position], self.records.field_columns
        return f"{_digest(row[at] for at in columns)}:{'|'.join(self.column_names[at] for at in columns)}"

    def _having(self, key: str, columns: Sequence[int], key_of: Callable[[Iterable[Any]], str]) -> list[int]:
        if (key_of, *columns) not in self._lookups:
            lookup = self._lookups[key_of, *columns] = defaultdict(list)
            for position, row in enumerate(self.records.rows):
                lookup[key_of(row[at] for at in columns)].append(position)
        return self._lookups[key_of, *columns].get(key, [])

    def _columns_spelling(self, text: str, position: int) -> list[int]:
        """The columns of one record whose cells, in order, make up the start of the text."""
        columns, rest = [], f"{text} "
        for at, key in enumerate(map(_cell_key, self.records.rows[position])):
            if key and at != self.records.id_column and rest.startswith(f"{key} "):
                columns.append(at)
                rest = rest[len(key) + 1 :]
        return columns

    def _lookalikes(self, seen: Sighting, by_id: int | None) -> list[int]:
        compared = self.records.field_columns
        if parts := _FINGERPRINT.fullmatch(str(seen.fingerprint).strip()):
            shown = parts["columns"].split("|")
            is_renamed = not set(shown) <= set(self.column_names)
            columns = compared if is_renamed else [self.column_names.index(name) for name in shown]
            return self._having(parts["digest"], columns, _digest)
        if is_blank(seen.text):
            return [] if by_id is None else [by_id]
        text = _cell_key(seen.text)
        found = self._having(text, compared, _joined)
        if found or by_id is None:
            return found
        # The person may have seen other columns than are compared now.
        return self._having(text, self._columns_spelling(text, by_id), _joined)

    def find(self, seen: Sighting) -> Found | None:
        """None if the record is gone or has changed, or if nothing says which of several equal ones it is."""
        by_id = self.records.positions.get(id_key(seen.id))
        lookalikes = self._lookalikes(seen, by_id)
        if by_id is not None and by_id in lookalikes:
            return Found(by_id, has_same_id=True)
        return Found(lookalikes[0], has_same_id=False) if len(lookalikes) == 1 else None
