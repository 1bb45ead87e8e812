"""Reads back what `dedupe` or `link` wrote, and scores it against the truth."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from pathlib import Path
from typing import Any

from ..data.pairs import Edge
from ..data.record_sets import RecordSet
from ..data.records import id_key
from ..errors import LikewiseError
from ..kinds.metrics import ratio
from ..tables import names
from ..tables.cells import as_text
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import is_blank, rows_or_error

_LINK_COLUMNS = ["left_id", "right_id", "probability"]
_MISTAKES_LOOKED_AT = 10_000


@dataclass(frozen=True)
class Result:
    """Rows are numbered as one list, in which the right table's follow the left one's.

    Attributes:
        tables: the records, as far as the file has them.
        groups: the rows of each cluster that has several, or of each link.
        confidence: for each row, how sure its place is.
    """

    tables: list[RecordSet]
    groups: list[list[int]]
    confidence: list[float]

    @property
    def ids(self) -> list[Any]:
        return [given for table in self.tables for given in table.ids]


def _read(file: str, header: bool | None = True) -> tuple[list[str], list[list[Any]]]:
    with open_table(file, ReadOptions(header=header)) as table:
        return table.columns, [row.cells for row in rows_or_error(table)]


def _records(name: str, columns: list[str], rows: list[list[Any]], id_column: int | None) -> RecordSet:
    compared = tuple(at for at in range(len(columns)) if at != id_column and any(not is_blank(row[at]) for row in rows))
    ids = [*range(len(rows))] if id_column is None else [row[id_column] for row in rows]
    cells = [[row[at] for at in compared] for row in rows]
    fields = RecordSet.of_rows(name, names.distinct([columns[at] for at in compared]), cells, ids).fields
    return RecordSet(name, columns, rows, ids, fields, compared, id_column)


def _grouped(keys: Iterable[Any]) -> list[list[int]]:
    """A blank joins no group."""
    groups = defaultdict(list)
    for row, key in enumerate(keys):
        if not is_blank(key):
            groups[id_key(key)].append(row)
    return [rows for rows in groups.values() if len(rows) > 1]


def _of_links(file: str, columns: list[str], rows: list[list[Any]], unlinked: str) -> Result:
    every, tables = rows + (_read(unlinked)[1] if Path(unlinked).is_file() else []), []
    for side, prefix in enumerate(("left_", "right_")):
        own = [side, *(at for at, name in enumerate(columns) if at > 2 and name.startswith(prefix))]
        cells = {id_key(row[side]): [row[at] for at in own] for row in every if not is_blank(row[side])}
        tables.append(_records(prefix[:-1], [columns[at].removeprefix(prefix) for at in own], [*cells.values()], 0))
    left, right = tables
    groups = [[left.positions[id_key(row[0])], len(left) + right.positions[id_key(row[1])]] for row in rows]
    confidence = [1.0] * (len(left) + len(right))
    for (first, second), row in zip(groups, rows, strict=True):
        confidence[first] = confidence[second] = min(confidence[first], float(row[2]))
    return Result(tables, groups, confidence)


def read_result(file: str, unlinked: str) -> Result:
    """`unlinked` is the file that `link` may have written beside it."""
    columns, rows = _read(file)
    if columns[:3] == _LINK_COLUMNS:
        return _of_links(file, columns, rows, unlinked)
    starts = [at - 1 for at, name in enumerate(columns) if at and re.fullmatch(r"representative(_\d+)?", name)]
    if not starts:
        raise LikewiseError(f"{file} is not what `likewise dedupe` or `likewise link` writes. Give such a file.")
    start = starts[-1]
    own_id = names.only_id_column(columns[:start])
    table = _records(file, columns[:start], [row[:start] for row in rows], own_id)
    sureness = [float(row[start + 4]) if len(row) > start + 4 else 1.0 for row in rows]
    return Result([table], _grouped(row[start] for row in rows), sureness)


def _true_links(result: Result, rows: list[list[Any]]) -> tuple[list[list[int]], int]:
    """A first row that names no record is a header. Other links whose records are unknown are counted as missed."""
    left, right = result.tables
    found = [(left.positions.get(id_key(row[0])), right.positions.get(id_key(row[1]))) for row in rows]
    known = {(first, len(left) + second) for first, second in found if first is not None and second is not None}
    has_header = found[0] == (None, None)
    unknown = {(row[0], row[1]) for row, pair in [*zip(rows, found, strict=True)][has_header:] if None in pair}
    return [[*pair] for pair in sorted(known)], len(unknown)


def _true_clusters(table: RecordSet, truth: str) -> list[list[int]]:
    columns, rows = _read(truth, header=None)
    named = [at for at, name in enumerate(columns) if re.search("truth|cluster|entity|group", names.plain(name))]
    key, id_column = named[0] if named else len(columns) - 1, names.only_id_column(columns) or 0
    clusters = {id_key(row[id_column]): row[key] for row in rows}
    if key == id_column or (missing := [given for given in table.ids if id_key(given) not in clusters]):
        lacking = "has one column" if key == id_column else f"lacks the id {missing[0]!r}"
        raise LikewiseError(f"{truth} {lacking}. It must have each row's id, and its true cluster.")
    return _grouped(clusters[id_key(given)] for given in table.ids)


def with_truth(result: Result, truth: str) -> tuple[Result, list[list[int]], int]:
    """The result without any column of the truth, the true groups, and the true links that it has no records of."""
    table = result.tables[0]
    if len(result.tables) == 2:
        rows = _read(truth, header=False)[1]
        if len(rows[0]) < 2:
            raise LikewiseError(f"{truth} must have a left id and a right id in each row.")
        return result, *_true_links(result, rows)
    if truth not in table.columns:
        return result, _true_clusters(table, truth), 0
    blind = replace(table, fields={name: values for name, values in table.fields.items() if name != truth})
    return replace(result, tables=[blind]), _grouped(as_text(row[table.columns.index(truth)]) for row in table.rows), 0


def _memberships(groups: Sequence[Sequence[int]]) -> dict[int, set[int]]:
    found = defaultdict[int, set[int]](set)
    for number, rows in enumerate(groups):
        for row in rows:
            found[row].add(number)
    return found


def pairs_outside(groups: Sequence[Sequence[int]], others: Sequence[Sequence[int]]) -> Iterator[Edge]:
    """Some of the pairs of `groups` that share none of the `others`."""
    of_row = _memberships(others)
    pairs = (pair for rows in groups for pair in combinations(rows, 2) if of_row[pair[0]].isdisjoint(of_row[pair[1]]))
    return islice(pairs, _MISTAKES_LOOKED_AT)


def pairwise_figures(found: Sequence[Sequence[int]], true: Sequence[Sequence[int]], unknown: int) -> dict[str, float]:
    """Precision, recall and F1 over the pairs of rows that share a group."""
    of_row = _memberships(true)
    shared = (size for rows in found for size in Counter(number for row in rows for number in of_row[row]).values())
    right, said, wanted = (
        sum(size * (size - 1) // 2 for size in sizes) for sizes in (shared, map(len, found), map(len, true))
    )
    wanted += unknown
    figures = {"precision": ratio(right, said), "recall": ratio(right, wanted), "f1": ratio(2 * right, said + wanted)}
    return figures | {"pairs_found": said, "true_pairs": wanted}
