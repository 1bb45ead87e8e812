"""A table of records with several fields, held in memory."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..errors import LikewiseError
from ..tables import names
from ..tables.cells import as_text
from ..tables.columns import Columns, Fields
from ..tables.options import ReadOptions, listed
from ..tables.sources import open_table
from ..tables.table import Table
from .arguments import as_texts, is_table
from .records import Records, id_key
from .texts import cell_text, clean


@dataclass
class RecordSet:
    """Every row of a table.

    Attributes:
        ids: as they were written, or else positions.
        fields: the clean texts of each column that is compared, by its name.
        field_columns: the positions of those columns.
        rows: all cells, in the table's `columns`, if they are kept.
    """

    name: str
    columns: list[str]
    rows: list[list[Any]]
    ids: list[Any]
    fields: dict[str, list[str]]
    field_columns: Fields
    id_column: int | None = None
    types: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_rows(cls, name: str, columns: list[str], rows: list[list[Any]], ids: list[Any]) -> "RecordSet":
        """With every column as a field."""
        fields = {column: [clean(as_text(row[at])) for row in rows] for at, column in enumerate(columns)}
        return cls(name, columns, rows, ids, fields, tuple(range(len(columns))))

    def with_row(self, values: dict[str, str]) -> "RecordSet":
        """A copy with one more record, which has no id."""
        fields = {name: [*cells, values[name]] for name, cells in self.fields.items()}
        return replace(self, rows=[*self.rows, [None] * len(self.columns)], ids=[*self.ids, None], fields=fields)

    def __len__(self) -> int:
        return len(self.ids)

    def record(self, position: int) -> dict[str, str]:
        return {name: cells[position] for name, cells in self.fields.items()}

    @cached_property
    def texts(self) -> list[str]:
        """Each record's fields as one text."""
        return [" ".join(filter(None, cells)) for cells in zip(*self.fields.values(), strict=True)]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {id_key(given): position for position, given in enumerate(self.ids)}


def _empty(table: Table) -> LikewiseError:
    return LikewiseError(f"{table.name} is empty: it has no records to compare. Give a table with a row for each.")


def _all_fields(table: Table, options: ReadOptions) -> Fields:
    columns = Columns(table, options)
    id_column = columns.id()
    filled = (at for at in range(len(table.columns)) if at != id_column and columns.samples[at])
    fields = tuple(at for at in filled if not columns.counts_rows(at))
    if not fields:
        raise _empty(table)
    return fields


def _present(table: Table, options: ReadOptions) -> Fields:
    """Two tables may name their columns differently, so a name need only be in one of them."""
    known, columns = set(map(names.plain, table.columns)), Columns(table, options)
    wanted = [name for name in listed(options.text) if names.plain(name) in known or name.isdecimal()]
    return columns.find_all(wanted or options.text, "--text")


def _check_ids(records: RecordSet, lines: list[int]) -> None:
    first_line: dict[str, int] = {}
    for given, line in zip(records.ids, lines, strict=True):
        if given is None:
            raise LikewiseError(
                f"{records.name}, line {line}: the id is blank. Fill it in, or choose a column with --id."
            )
        if first_line.setdefault(id_key(given), line) != line:
            raise LikewiseError(
                f"{records.name}: the id {given!r} is repeated, on lines {first_line[id_key(given)]} and {line}. "
                "Give each record its own id, or choose another column with --id."
            )


def held_whole(records: Records, keep_rows: bool = True) -> RecordSet:
    table, columns = records.table, records.fields
    fields = {name: list[str]() for name in names.distinct([table.columns[at] for at in columns])}
    found, lines = RecordSet(table.name, table.columns, [], [], fields, columns, records.id_column, table.types), []
    for position, (row, _, given) in enumerate(records):
        for values, at in zip(fields.values(), columns, strict=True):
            values.append(cell_text(table, row, at))
        found.ids.append(position if records.id_column is None else given)
        found.rows += [row.cells] * keep_rows
        lines.append(row.line)
    if not lines:
        raise _empty(table)
    if records.id_column is not None:
        _check_ids(found, lines)
    return found


def fields_to_index(table: Table, options: ReadOptions) -> Fields:
    """The column that plainly is the text, which the others only describe, or else those that `dedupe` compares."""
    columns = Columns(table, options)
    if options.text or len(columns.others()) <= 1:
        return columns.single_text()
    likely = columns.likely_texts()
    is_prose = len(likely) == 1 and likely[0] in columns.holding_prose()
    return columns.single_text() if is_prose else _all_fields(table, options)


def fields_alone(table: Table, options: ReadOptions) -> Fields:
    """For finding duplicates. Any column may be the one that tells two records apart, so by default all count."""
    return Columns(table, options).find_all(options.text, "--text") or _all_fields(table, options)


def _read(source: Any, options: ReadOptions, is_alone: bool, with_ids: bool) -> RecordSet:
    if isinstance(source, RecordSet):
        return source
    if not (is_table(source) or isinstance(source, str | os.PathLike)):
        source = list(source)
        if not (source and isinstance(source[0], Mapping | list | tuple)):
            texts = as_texts(source)
            return RecordSet(
                "the list", ["text"], [[text] for text in source], [*range(len(texts))], {"text": texts}, (0,)
            )
    with open_table(source, options, single_texts=True) as table:
        choose = fields_alone if is_alone else _present if options.text else _all_fields
        return held_whole(Records(table, options, with_ids, choose(table, options)))


def read_alone(source: Any, options: ReadOptions, with_ids: bool = True) -> RecordSet:
    return _read(source, options, True, with_ids)


def read_both(left: Any, right: Any, options: ReadOptions) -> tuple[RecordSet, RecordSet]:
    first, second = (_read(source, options, is_alone=False, with_ids=True) for source in (left, right))
    known = {names.plain(name) for records in (first, second) for name in records.columns}
    if missing := [name for name in listed(options.text) if names.plain(name) not in known and not name.isdecimal()]:
        raise LikewiseError(
            f"Neither table has the column {missing[0]!r}. They have {first.columns} and {second.columns}."
        )
    return first, second
