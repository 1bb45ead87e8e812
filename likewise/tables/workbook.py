"""Reads the sheet of an xlsx file that holds the table."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from ..errors import LikewiseError, first_line
from .header import TITLE_ROWS, names_texts, table_from_grid
from .options import MAX_WORKBOOK_BYTES, ReadOptions
from .table import Row, Table, is_blank


@contextmanager
def _opened(path: Path, name: str) -> Iterator[Any]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 2**20} MB")
        with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            yield book
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        LookupError,
        OSError,
        RuntimeError,
        SyntaxError,
        TypeError,
        ValueError,
    ) as error:
        raise LikewiseError(f"{name} can't be read as xlsx: {first_line(error)}. Save the sheet as CSV.") from error


def _rows_of(sheet: Any) -> Iterator[Row]:
    from openpyxl.utils.escape import unescape

    # Some writers declare a wrong size, which would hide rows.
    sheet.reset_dimensions()
    for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield Row(line, [unescape(cell) if isinstance(cell, str) else cell for cell in cells])


def _sheet_rows(path: Path, name: str, title: str) -> Iterator[Row]:
    with _opened(path, name) as book:
        yield from _rows_of(book[title])


def _choose_sheet(path: Path, name: str, options: ReadOptions) -> tuple[str, list[str]]:
    """The sheet to read, and the others that are not empty."""
    with _opened(path, name) as book:
        used = (filter(lambda row: not all(map(is_blank, row.cells)), _rows_of(sheet)) for sheet in book.worksheets)
        tops = {
            sheet.title: list(islice(rows, TITLE_ROWS + 1)) for sheet, rows in zip(book.worksheets, used, strict=True)
        }
        visible = {sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"}
    filled = [title for title, top in tops.items() if top] or list(tops)[:1]
    if options.sheet is not None:
        asked = str(options.sheet)
        chosen = [title for title in tops if title.casefold() == asked.casefold()]
        chosen = chosen or [title for at, title in enumerate(tops, 1) if str(at) == asked]
    else:
        headed = [title for title in filled if any(names_texts(row.cells, options) for row in tops[title][:-1])]
        chosen = filled if len(filled) == 1 else [title for title in headed or filled if title in visible]
    if len(chosen) != 1:
        shown = ", ".join(repr(title) + " (hidden)" * (title not in visible) for title in tops)
        raise LikewiseError(f"{name} has the sheets {shown}. Choose one with --sheet.")
    return chosen[0], [title for title in filled if title != chosen[0]]


def read_workbook(path: Path, name: str, options: ReadOptions) -> Table:
    title, others = _choose_sheet(path, name, options)
    table = table_from_grid(name, f"xlsx, the sheet {title!r}", partial(_sheet_rows, path, name, title), options)
    if others and options.sheet is None:
        table.notes.append(f"the sheet {title!r} was read, and not {', '.join(map(repr, others))}. --sheet chooses")
    return table
