"""Writes a stream of rows in the format that the output's extension names. Cells read back as they went in."""

import csv
import gzip
import json
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

from ..errors import LikewiseError
from ..storage.outputs import PathLike
from ..storage.staging import new_file
from ..terminal import printable
from .cells import as_json_value, as_text
from .formulas import guarded
from .names import distinct
from .options import MAX_TEXT_CHARACTERS

Rows = Iterable[list[Any]]


def output_format(output: PathLike | None) -> str:
    """Standard output is CSV."""
    name = "-.csv" if output in (None, "-") else str(output).lower()
    if found := re.search(r"\.(csv|tsv|jsonl|json)(\.gz)?$|\.(parquet|xlsx)$", name):
        return found[1] or found[3]
    raise LikewiseError(f"Can't tell the format of {output}. End it in .csv, .tsv, .jsonl, .json, .parquet or .xlsx.")


def cut_to_fit(text: str, output: PathLike) -> str:
    """As much of a text as a cell of that file can hold and give back."""
    if output_format(output) == "xlsx":
        from .workbook_writer import cut_to_cell

        return cut_to_cell(text)
    return text[:MAX_TEXT_CHARACTERS]


def write_delimited(file: IO[str], rows: Rows, delimiter: str = ",", verbatim: bool = False) -> None:
    writer, is_screen = csv.writer(file, delimiter=delimiter), file.isatty()
    for row in rows:
        texts = [as_text(cell) for cell in (row if verbatim or is_screen else map(guarded, row))]
        if not (line := "".join(texts)).isascii() and re.search("[\ud800-\udfff]", line):
            raise LikewiseError(f"CSV can't hold half of an emoji, as in {line[:60]!a}. Write .jsonl or .xlsx.")
        writer.writerow(map(printable, texts) if is_screen else texts)


def json_record(columns: list[str], row: list[Any]) -> str:
    return json.dumps(dict(zip(columns, map(as_json_value, row), strict=True)), ensure_ascii=False)


def _write_json(file: IO[str], columns: list[str], rows: Rows, as_array: bool) -> None:
    file.write("[" * as_array)
    for at, row in enumerate(rows):
        record = json_record(columns, row)
        file.write(f"{',' * bool(at)}\n{record}" if as_array else f"{record}\n")
    file.write("\n]\n" * as_array)


@contextmanager
def _text_output(output: Path | None) -> Iterator[IO[str]]:
    if output is None:
        yield sys.stdout
        return
    opener: Any = gzip.open if output.suffix.lower() == ".gz" else open
    # Half of an emoji becomes the escape that JSON has for it.
    with new_file(output) as path, opener(path, "wt", encoding="utf-8", errors="backslashreplace", newline="") as file:
        yield file


def write_table(
    output: Path | None, columns: list[str], rows: Rows, types: dict[str, Any] | None = None, verbatim: bool = False
) -> None:
    """Write a table whole or not at all.

    Args:
        output: a path that `file_output` has allowed, or None for standard output.
        columns, rows: the header, and the cells.
        types: for Parquet, the Arrow type of each column for which it is known.
        verbatim: for CSV, put no apostrophe before a cell that a spreadsheet would run.
    """
    form = output_format(output)
    if output and form == "parquet":
        from .parquet_writer import write_parquet

        with new_file(output) as path:
            write_parquet(path, distinct(columns), rows, types or {})
    elif output and form == "xlsx":
        from .workbook_writer import write_workbook

        with new_file(output) as path:
            write_workbook(path, columns, rows)
    else:
        with _text_output(output) as file:
            if form in ("csv", "tsv"):
                write_delimited(file, chain([columns], rows), "," if form == "csv" else "\t", verbatim)
            else:
                _write_json(file, distinct(columns), rows, as_array=form == "json")
