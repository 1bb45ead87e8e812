"""Tables of single texts."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from ..errors import LikewiseError
from ..tables import names
from ..tables.columns import Columns, Fields
from ..tables.options import ReadOptions
from ..tables.sources import as_sources, open_table
from ..tables.table import Row, Table, is_blank, rows_or_error
from ..terminal import LINES_SHOWN, note
from .pairs import Pairs
from .texts import row_text


class Record(NamedTuple):
    """A row, its text as it was written, and its id if the table has ids."""

    row: Row
    text: str
    id: Any


def id_key(given: Any) -> str:
    """An id is the same whether a CSV file gave it as text or a sheet as a number."""
    return str(int(given) if isinstance(given, float) and given.is_integer() else given).strip()


class Records:
    """A table's rows as records, any number of times. Each fault is reported once."""

    def __init__(self, table: Table, options: ReadOptions, with_ids: bool = False, fields: Fields = ()) -> None:
        columns = Columns(table, options)
        self.table, self.fields = table, fields or columns.single_text()
        self.id_column = columns.id() if with_ids else None
        self._only_text = table.delimiter and len(self.fields) == 1 and columns.holding_prose() == [*self.fields]
        self._faults: set[int] = set()
        table.report()

    def _report(self, row: Row, remark: str) -> None:
        if row.line not in self._faults and len(self._faults) <= LINES_SHOWN:
            self._faults.add(row.line)
            is_last = len(self._faults) > LINES_SHOWN
            note(
                f"{self.table.name}: more rows have such faults."
                if is_last
                else f"{self.table.name}, line {row.line}: {remark}."
            )

    def _mended(self, row: Row) -> Row:
        """Where one column alone holds prose, a surplus delimiter can only have been a part of it."""
        surplus, (at, *_) = len(row.cells) - len(self.table.columns), self.fields
        if not (self._only_text and surplus > 0):
            raise LikewiseError(f"{self.table.name}, line {row.line}: {row.fault}. Mend that row and run again.")
        text = (self.table.delimiter or "").join(row.cells[at : at + surplus + 1])
        self._report(row, f"{row.fault}, so its text was read as {text[:60]!r}")
        return Row(row.line, [*row.cells[:at], text, *row.cells[at + surplus + 1 :]])

    @cached_property
    def _others(self) -> list[tuple[int, str]]:
        taken = self.id_column, *(self.fields if len(self.fields) == 1 else ())
        return [(at, name) for at, name in enumerate(names.distinct(self.table.columns)) if at not in taken]

    def other_cells(self, record: Record) -> dict[str, Any]:
        """Those that are neither its id nor its whole text."""
        return {name: record.row.cells[at] for at, name in self._others}

    def __iter__(self) -> Iterator[Record]:
        for row in self.table.rows():
            row = self._mended(row) if row.fault else row
            text = row_text(self.table, row, self.fields)
            if not text:
                self._report(row, "a text is missing")
            elif len(self.fields) == 1:
                text = str(row.cells[self.fields[0]])
            given = None if self.id_column is None or is_blank(row.cells[self.id_column]) else row.cells[self.id_column]
            yield Record(row, text, given if isinstance(given, str | int | float | None) else str(given))


def _pair_columns(table: Table, options: ReadOptions) -> tuple[Fields, ...]:
    """Empty for a table of single texts."""
    columns = Columns(table, options)
    is_pair = options.text_a or options.text_b or (names.text_pairs(table.columns) and not options.text)
    is_single = options.text or names.single_texts(table.columns) or len(columns.holding_text()) < 2
    return () if is_single and not is_pair else columns.text_pair()


def all_texts(data: Any, options: ReadOptions) -> set[str]:
    """The different texts in sources of pairs or of single texts."""
    texts = set[str]()
    for source in as_sources(data):
        if isinstance(source, Pairs):
            texts.update(source.all_texts)
            continue
        with open_table(source, options, single_texts=True) as table:
            if sides := _pair_columns(table, options):
                table.report()
                texts.update(row_text(table, row, fields) for row in rows_or_error(table) for fields in sides)
            else:
                records = Records(table, options)
                texts.update(row_text(table, record.row, records.fields) for record in records)
    return texts - {""}
