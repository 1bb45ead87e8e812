"""A file of answers: the ids of two records, and yes, no, or a blank for a pair that was skipped."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.labels import LabelColumn, read_labels
from ..data.record_sets import RecordSet
from ..data.records import id_key
from ..errors import LikewiseError
from ..portable.kind_registry import YES_NO
from ..search.clustering import Edge
from ..tables import names
from ..tables.columns import Columns
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import Row, Table, rows_or_error

COLUMNS = ["left_id", "right_id", "text_a", "text_b", "label"]


def _columns(table: Table) -> tuple[list[int], int]:
    """The two ids' columns, and the label's."""
    plain = [names.plain(name) for name in table.columns]
    ids = [plain.index(name) for name in ("leftid", "rightid") if name in plain]
    ids = ids if len(ids) == 2 else [at for at, name in enumerate(table.columns) if name.strip() and names.is_id(name)]
    labels = [at for at, name in enumerate(table.columns) if names.is_label(name)]
    if plain == ["column1", "column2", "column3"]:
        return [0, 1], 2
    if len(ids) != 2 or len(labels) != 1:
        raise Columns(table, ReadOptions()).unclear("answers need two ids and a label", "the names left_id, right_id and label")
    return ids, labels[0]


def _edge(table: Table, row: Row, id_columns: list[int], tables: Sequence[RecordSet]) -> Edge:
    numbers = []
    for at, records, offset in zip(id_columns, (tables[0], tables[-1]), (0, len(tables[0]) * (len(tables) - 1)), strict=True):
        if (key := id_key(row.cells[at])) not in records.positions:
            raise LikewiseError(
                f"{table.name}, line {row.line}: {records.name} has no record with the id {key!r}. "
                "Give the tables that these answers are for, in the same order."
            )
        numbers.append(offset + records.positions[key])
    return min(numbers), max(numbers)


def read_answer_rows(source: Any, tables: Sequence[RecordSet]) -> tuple[list[str], list[tuple[Edge, bool | None, list[Any]]]]:
    """The file's columns, and each row's pair, answer and cells."""
    with open_table(source, ReadOptions()) as table:
        (id_columns, label_column), rows = _columns(table), list(rows_or_error(table))
        _, labels, slips = read_labels(table, LabelColumn(label_column, YES_NO), [row.cells[label_column] for row in rows], ())
        if slips.any():
            raise LikewiseError(f"{table.name}, line {rows[slips.argmax()].line}: the label is not yes or no. Mend it.")
        answers = (None if np.isnan(label) else bool(label) for label in labels)
        return table.columns, [(_edge(table, row, id_columns, tables), answer, row.cells) for row, answer in zip(rows, answers, strict=True)]


def read_answers(source: Any, tables: Sequence[RecordSet]) -> dict[Edge, bool]:
    """Of two answers for one pair, the later counts."""
    if source is None:
        return {}
    return {edge: answer for edge, answer, _ in read_answer_rows(source, tables)[1] if answer is not None and edge[0] != edge[1]}
