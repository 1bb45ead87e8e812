"""A table of records with several fields, held in memory."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..errors import LikewiseError
from ..tables import names
from ..tables.columns import Columns, Fields
from ..tables.options import ReadOptions, listed
from ..tables.sources import open_table
from ..tables.table import Table
from ..terminal import note
from .records import Records, id_key
from .texts import row_text


@dataclass
class RecordSet:
    """Every row of a table.

    Attributes:
        ids: as they were written, or else positions.
        fields: the clean texts of each column that is compared, by its name.
        field_columns: the positions of those columns.
        rows: all cells, in the table's `columns`.
    """

    name: str
    columns: list[str]
    rows: list[list[Any]]
    ids: list[Any]
    fields: dict[str, list[str]]
    field_columns: Fields
    id_column: int | None = None
    types: dict[str, Any] = field(default_factory=dict)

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
    if len(fields) > 1:
        shown = ", ".join(repr(table.columns[at][:30]) for at in fields[:12])
        note(f"{table.name}: comparing every column but the id: {shown}{', ...' * (len(fields) > 12)}. --text chooses.")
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


def held_whole(records: Records) -> RecordSet:
    table, fields, read = records.table, records.fields, list(records)
    if not read:
        raise _empty(table)
    labels = names.distinct([table.columns[at] for at in fields])
    texts = {
        label: [row_text(table, record.row, [at]) for record in read] for label, at in zip(labels, fields, strict=True)
    }
    ids = list(range(len(read))) if records.id_column is None else [record.id for record in read]
    found = RecordSet(
        table.name,
        table.columns,
        [record.row.cells for record in read],
        ids,
        texts,
        fields,
        records.id_column,
        table.types,
    )
    _check_ids(found, [record.row.line for record in read])
    return found


def fields_alone(table: Table, options: ReadOptions) -> Fields:
    """For finding duplicates. Any column may be the one that tells two records apart, so by default all count."""
    return Columns(table, options).find_all(options.text, "--text") or _all_fields(table, options)


def _read(source: Any, options: ReadOptions, is_alone: bool, with_ids: bool) -> RecordSet:
    if isinstance(source, RecordSet):
        return source
    if isinstance(source, list | tuple) and source and all(isinstance(item, str) for item in source):
        source = {"text": source}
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
