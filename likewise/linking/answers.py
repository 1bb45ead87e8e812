"""A file of answers: the ids of two records, and yes, no, or a blank for a pair that was skipped."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..data.labels import LabelColumn, read_labels
from ..data.record_sets import RecordSet
from ..data.records import id_key
from ..errors import LikewiseError
from ..portable.kind_registry import YES_NO
from ..search.linkage import Edge
from ..tables import names
from ..tables.columns import Columns
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import Row, Table, is_blank, rows_or_error
from .grams import plain

COLUMNS = ["left_id", "right_id", "text_a", "text_b", "label"]


class AnswerRow(NamedTuple):
    edge: Edge
    answer: bool | None
    cells: list[Any]


def _columns(table: Table) -> tuple[list[int], int]:
    """The two ids' columns, and the label's."""
    spelt = [names.plain(name) for name in table.columns]
    ids = [spelt.index(name) for name in ("leftid", "rightid") if name in spelt]
    ids = ids if len(ids) == 2 else [at for at, name in enumerate(table.columns) if name.strip() and names.is_id(name)]
    labels = [at for at, name in enumerate(table.columns) if names.is_label(name)]
    if spelt == ["column1", "column2", "column3"]:
        return [0, 1], 2
    if len(ids) != 2 or len(labels) != 1:
        raise Columns(table, ReadOptions()).unclear(
            "answers need two ids and a label", "the names left_id, right_id and label"
        )
    return ids, labels[0]


def edge_of(left_id: Any, right_id: Any, tables: Sequence[RecordSet]) -> Edge:
    numbers = []
    for given, records in ((left_id, tables[0]), (right_id, tables[-1])):
        if (key := id_key(given)) not in records.positions:
            raise LikewiseError(f"{records.name} has no record with the id {key!r}.")
        numbers.append(records.positions[key])
    return (numbers[0], len(tables[0]) + numbers[1]) if len(tables) == 2 else (min(numbers), max(numbers))


def _check_text(records: RecordSet, given: Any, text: Any) -> None:
    """Where ids are positions, a row that was added or moved would give the answer to another record."""
    if records.id_column is None and not is_blank(text):
        position = records.positions[id_key(given)]
        ours, theirs = (set(plain(each).split()) for each in (records.texts[position], str(text)))
        if not (ours <= theirs or theirs <= ours):
            raise LikewiseError(
                f"{records.name} has no ids, and its row {position} no longer holds {str(text)[:40]!r}."
            )


def _edge(table: Table, row: Row, id_columns: list[int], tables: Sequence[RecordSet]) -> Edge:
    ids, cells = [row.cells[at] for at in id_columns], dict(zip(table.columns, row.cells, strict=True))
    try:
        edge = edge_of(ids[0], ids[1], tables)
        _check_text(tables[0], ids[0], cells.get("text_a"))
        _check_text(tables[-1], ids[1], cells.get("text_b"))
    except LikewiseError as error:
        advice = "Give the tables that these answers are for, in the same order."
        raise LikewiseError(f"{table.name}, line {row.line}: {error} {advice}") from None
    return edge


def read_answer_rows(source: Any, tables: Sequence[RecordSet]) -> tuple[list[str], list[AnswerRow]]:
    """The file's columns, and its rows."""
    with open_table(source, ReadOptions()) as table:
        rows = list(rows_or_error(table))
        if not rows and table.columns in ([], COLUMNS):
            return COLUMNS, []
        id_columns, label_column = _columns(table)
        _, labels, slips = read_labels(
            table, LabelColumn(label_column, YES_NO), [row.cells[label_column] for row in rows], ()
        )
        if slips.any():
            raise LikewiseError(f"{table.name}, line {rows[slips.argmax()].line}: the label is not yes or no. Mend it.")
        answers = (None if np.isnan(label) else bool(label) for label in labels)
        edges = (_edge(table, row, id_columns, tables) for row in rows)
        return table.columns, [
            AnswerRow(*each) for each in zip(edges, answers, (row.cells for row in rows), strict=True)
        ]


def read_answers(source: Any, tables: Sequence[RecordSet]) -> dict[Edge, bool]:
    """Of two answers for one pair, the later counts."""
    if source is None:
        return {}
    return {
        edge: answer
        for edge, answer, _ in read_answer_rows(source, tables)[1]
        if answer is not None and edge[0] != edge[1]
    }
