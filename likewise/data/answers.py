"""A file of answers: two records, and yes, no, or a blank for a pair that was skipped."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import LikewiseError
from ..kinds.kind_registry import YES_NO
from ..tables import names
from ..tables.columns import Columns
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import Table, rows_or_error
from ..terminal import LINES_SHOWN, note
from .chains import contradicting_chains
from .fingerprints import RecordFinder, Sighting
from .labels import LabelColumn, read_labels
from .pairs import Edge
from .record_sets import RecordSet
from .records import id_key

REQUIRED_COLUMNS = ["left_id", "right_id", "text_a", "text_b", "label"]
COLUMNS = [*REQUIRED_COLUMNS, "left_record", "right_record"]


class AnswerRow(NamedTuple):
    """A row of the file.

    Attributes:
        edge: the two records' numbers. None if the answer is set aside, because the tables don't hold them.
        has_moved: whether the records were found under other ids than the file gives.
    """

    edge: Edge | None
    answer: bool | None
    cells: list[Any]
    line: int = 0
    has_moved: bool = False


class AnswerTable(NamedTuple):
    name: str
    columns: list[str]
    rows: list[AnswerRow]

    @property
    def answers(self) -> dict[Edge, bool]:
        """Of two answers for one pair, the later counts."""
        return {row.edge: row.answer for row in self.rows if row.edge and row.answer is not None}


def edge_between(first: int, second: int, tables: Sequence[RecordSet]) -> Edge:
    """Records are numbered as one list, in which the right table's follow the left one's."""
    return (first, len(tables[0]) + second) if len(tables) == 2 else (min(first, second), max(first, second))


def rows_with_ids(left_id: Any, right_id: Any, tables: Sequence[RecordSet]) -> Edge:
    positions = []
    for given, records in ((left_id, tables[0]), (right_id, tables[-1])):
        if (key := id_key(given)) not in records.positions:
            raise LikewiseError(f"{records.name} has no record with the id {key!r}.")
        positions.append(records.positions[key])
    return edge_between(positions[0], positions[1], tables)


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


def _locate(left: Sighting, right: Sighting, finders: Sequence[RecordFinder]) -> tuple[Edge | None, bool]:
    """The pair's edge, and whether it has moved. Two tables may have changed places, if content can show that."""
    tables, readings = [finder.records for finder in finders], []
    may_be_swapped = len(finders) == 2 and all(side.text or side.fingerprint for side in (left, right))
    for one, two in [(left, right), (right, left)][: 1 + may_be_swapped]:
        first, second = finders[0].find(one), finders[-1].find(two)
        if first and second and len(set(edge := edge_between(first.position, second.position, tables))) == 2:
            readings.append((first.has_same_id + second.has_same_id, edge))
    same_ids, found = max(readings, key=lambda reading: reading[0], default=(2, None))
    return found, same_ids < 2


def read_answer_table(source: Any, finders: Sequence[RecordFinder]) -> AnswerTable:
    with open_table(source, ReadOptions()) as table:
        rows = list(rows_or_error(table))
    if not rows and (not table.columns or {"left_id", "right_id", "label"} <= set(table.columns)):
        return AnswerTable(table.name, COLUMNS, [])
    (left_id, right_id), label_column = _columns(table)
    cells = [row.cells[label_column] for row in rows]
    _, labels, slips = read_labels(table, LabelColumn(label_column, YES_NO), cells, ())
    if slips.any():
        raise LikewiseError(f"{table.name}, line {rows[slips.argmax()].line}: the label is not yes or no. Mend it.")
    read = []
    for row, label in zip(rows, labels, strict=True):
        named = dict(zip(map(names.plain, table.columns), row.cells, strict=True))
        left = Sighting(row.cells[left_id], named.get("texta"), named.get("leftrecord"))
        right = Sighting(row.cells[right_id], named.get("textb"), named.get("rightrecord"))
        edge, has_moved = _locate(left, right, finders)
        read.append(AnswerRow(edge, None if np.isnan(label) else bool(label), row.cells, row.line, has_moved))
    return AnswerTable(table.name, table.columns, read)


def _lines(rows: Sequence[AnswerRow]) -> str:
    shown = ", ".join(str(row.line) for row in rows[:LINES_SHOWN]) + ", ..." * (len(rows) > LINES_SHOWN)
    return f"line{'s' * (len(rows) > 1)} {shown}"


def _contradictions(answered: Sequence[AnswerRow], is_one_table: bool) -> list[str]:
    latest, found = dict[Edge, AnswerRow](), []
    for row in answered:
        assert row.edge
        if (earlier := latest.get(row.edge)) and earlier.answer != row.answer:
            found.append(f"{_lines([earlier, row])} contradict each other, and the later one counts")
        latest[row.edge] = row
    if is_one_table:
        rows, ends = list(latest.values()), [(str(first), str(second)) for first, second in latest]
        for denial, *chain in contradicting_chains(ends, np.array([row.answer for row in rows], dtype=bool)):
            found.append(
                f"the no on {_lines([rows[denial]])} contradicts the yeses on {_lines([rows[at] for at in chain])}. "
                "The no is obeyed; mend one of them"
            )
    return found


def report_answers(table: AnswerTable, is_one_table: bool) -> None:
    """Say how many answers hold for these tables, and which of them contradict each other."""
    answered = [row for row in table.rows if row.answer is not None]
    used, aside = [row for row in answered if row.edge], [row for row in answered if not row.edge]
    if not answered:
        return
    remarks = [f"{table.name}: {len(used):,} of {len(answered):,} answers are used."]
    if moved := sum(row.has_moved for row in used):
        remarks.append(f"{moved:,} followed their records to other ids.")
    if aside:
        remarks.append(
            f"{len(aside):,} set aside, because a record is gone, has changed, or has equals under other ids "
            f"({_lines(aside)})."
        )
    note(" ".join(remarks))
    for contradiction in _contradictions(used, is_one_table)[:LINES_SHOWN]:
        note(f"{table.name}: {contradiction}.")


def read_answers(source: Any, tables: Sequence[RecordSet]) -> dict[Edge, bool]:
    if source is None:
        return {}
    table = read_answer_table(source, [RecordFinder(records) for records in tables])
    report_answers(table, len(tables) == 1)
    return table.answers
