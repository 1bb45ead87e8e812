"""Writes a stream of rows in the format that the output's extension names. Cells come out as they went in."""

import csv
import gzip
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..errors import LikewiseError, first_line
from ..storage.outputs import PathLike, check_file, new_file
from ..terminal import printable
from .names import unused

Rows = Iterable[list[Any]]
_SHEET_ROWS, _CELL_CHARACTERS = 1_048_576, 32_767
# What XML can't hold or would change, and text that would itself be read as such an escape.
_NEEDS_SHEET_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def output_format(output: PathLike | None) -> str:
    """Standard output is CSV."""
    name = "-.csv" if output in (None, "-") else str(output).lower()
    if found := re.search(r"\.(csv|tsv|jsonl|json)(\.gz)?$|\.(parquet|xlsx)$", name):
        return found[1] or found[3]
    raise LikewiseError(f"Can't tell the format of {output}. End it in .csv, .tsv, .jsonl, .json, .parquet or .xlsx.")


def check_output(output: PathLike | None, overwrite: bool, source: PathLike) -> None:
    """Refuse a bad output before a model is loaded."""
    if output is not None:
        check_file(output, overwrite, source)
        output_format(output)


def _distinct(columns: list[str]) -> list[str]:
    names: list[str] = []
    for column in columns:
        names.append(unused(column, names))
    return names


def _nested_as_json(cell: Any) -> Any:
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else cell


def _write_delimited(file: IO[str], columns: list[str], rows: Rows, delimiter: str) -> None:
    shown: Callable[[Any], Any] = _nested_as_json
    if file.isatty():
        shown = lambda cell: printable(cell) if isinstance(cell, str) else _nested_as_json(cell)  # noqa: E731
    writer = csv.writer(file, delimiter=delimiter)
    writer.writerow(map(shown, columns))
    writer.writerows(map(shown, row) for row in rows)


def _write_json(file: IO[str], columns: list[str], rows: Rows, as_array: bool) -> None:
    names = _distinct(columns)
    file.write("[" * as_array)
    for at, row in enumerate(rows):
        record = json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False, default=str)
        file.write(f"{',' * bool(at)}\n{record}" if as_array else f"{record}\n")
    file.write("\n]\n" * as_array)


def _write_parquet(path: Path, columns: list[str], rows: Rows, types: dict[str, Any]) -> None:
    import pyarrow
    import pyarrow.parquet

    rows = iter(rows)
    chunk = list(islice(rows, 16384))
    try:
        kinds = [types.get(name) or pyarrow.array([row[at] for row in chunk]).type for at, name in enumerate(columns)]
        kinds = ["string" if kind == pyarrow.null() else kind for kind in kinds]
        schema = pyarrow.schema(zip(_distinct(columns), kinds, strict=True))
        with pyarrow.parquet.ParquetWriter(path, schema) as writer:
            while chunk:
                arrays = [pyarrow.array(cells) for cells in zip(*chunk, strict=True)]
                writer.write_table(pyarrow.table(arrays, names=schema.names).cast(schema))
                chunk = list(islice(rows, 16384))
    except pyarrow.ArrowException as error:
        raise LikewiseError(
            f"A column mixes types, which Parquet forbids: {first_line(error)}. Write .jsonl."
        ) from error


def _write_sheet(path: Path, columns: list[str], rows: Rows) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: Any) -> Any:
        # A sheet's numbers keep 15 digits, and its times have no zone.
        inexact = (isinstance(value, int) and abs(value) >= 10**15) or getattr(value, "tzinfo", None)
        value = str(value) if inexact else _nested_as_json(value)
        if not isinstance(value, str):
            return value
        escaped = _NEEDS_SHEET_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", value)
        if len(escaped) > _CELL_CHARACTERS:
            raise LikewiseError(f"A text is longer than a sheet's cell, {_CELL_CHARACTERS:,} characters. Write .csv.")
        text = WriteOnlyCell(sheet, escaped)
        text.data_type = "s"  # or "=1+1" would be a formula
        return text

    try:
        sheet.append([cell(name) for name in columns])
        for count, row in enumerate(rows, 2):
            if count > _SHEET_ROWS:
                raise LikewiseError(f"A sheet holds at most {_SHEET_ROWS:,} rows. Write .csv or .parquet.")
            sheet.append([cell(value) for value in row])
    finally:
        book.save(path)


@contextmanager
def _text_output(output: PathLike | None) -> Iterator[IO[str]]:
    if output is None or output == "-":
        yield sys.stdout
        return
    opener: Any = gzip.open if str(output).lower().endswith(".gz") else open
    with new_file(output) as path, opener(path, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield file


def write_table(output: PathLike | None, columns: list[str], rows: Rows, types: dict[str, Any]) -> None:
    """`types` gives Parquet the Arrow type of any column whose first cells may be blank."""
    form = output_format(output)
    if output is not None and form in ("parquet", "xlsx"):
        with new_file(output) as path:
            _write_parquet(path, columns, rows, types) if form == "parquet" else _write_sheet(path, columns, rows)
        return
    with _text_output(output) as file:
        if form in ("csv", "tsv"):
            _write_delimited(file, columns, rows, "," if form == "csv" else "\t")
        else:
            _write_json(file, columns, rows, as_array=form == "json")
