"""One record for each cluster."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..data.record_sets import RecordSet
from ..data.records import id_key
from ..tables.cells import as_text
from ..tables.names import unused
from .normalising import is_placeholder


def _chosen(cells: Sequence[Any]) -> Any:
    """The commonest value that is no blank or placeholder; of several, the longest, and then the first."""
    filled = {at: text for at, cell in enumerate(cells) if not is_placeholder(text := as_text(cell).strip())}
    counts = Counter(filled.values())
    return cells[max(filled, key=lambda at: (counts[filled[at]], len(filled[at])), default=0)]


def merged_columns(table: RecordSet) -> list[str]:
    return [*table.columns, *(unused(name, table.columns) for name in ("cluster", "members", "member_ids"))]


def merged_rows(table: RecordSet, numbers: np.ndarray, ids: Sequence[Any]) -> Iterator[list[Any]]:
    """A column of ids keeps the first member's."""
    members = defaultdict(list)
    for row, number in enumerate(numbers.tolist()):
        members[number].append(row)
    for number, rows in members.items():
        columns = zip(*(table.rows[row] for row in rows), strict=True)
        cells = (column[0] if column[0] == ids[rows[0]] else _chosen(column) for column in columns)
        yield [*cells, number, len(rows), "; ".join(id_key(ids[row]) for row in rows)]
