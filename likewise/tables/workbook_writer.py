"""Writes a stream of rows as an xlsx sheet. What a sheet would round or run is written as text."""

import math
import re
from collections.abc import Iterable
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from ..errors import LikewiseError
from .cells import as_text

_SHEET_ROWS, _CELL_CHARACTERS, _DIGITS = 1_048_576, 32_767, 15
# What XML can't hold or would change, and text that would itself be read as such an escape.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")


def _fits(value: Any) -> bool:
    """Whether a sheet has a type that holds the value exactly."""
    if isinstance(value, int | Decimal):
        return Decimal(value).is_finite() and len(Decimal(value).as_tuple().digits) <= _DIGITS
    if isinstance(value, datetime | time):
        finer = value.microsecond % 1000 or getattr(value, "nanosecond", 0)
        return not (finer or value.tzinfo) and getattr(value, "year", 2000) > 1900
    return isinstance(value, date) and value.year > 1900


def _escaped(text: str) -> str:
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def cut_to_cell(text: str) -> str:
    while len(escaped := _escaped(text)) > _CELL_CHARACTERS:
        text = text[: len(text) * _CELL_CHARACTERS // len(escaped)]
    return text


def _cell(sheet: Any, value: Any) -> Any:
    if value is None or value != value:
        return None
    if _fits(value):
        return value
    # openpyxl itself would keep 16 of a float's 17 digits.
    is_number = isinstance(value, float) and math.isfinite(value)
    text = repr(value) if is_number else _escaped(as_text(value))
    if len(text) > _CELL_CHARACTERS:
        raise LikewiseError(f"A text is longer than a sheet's cell, {_CELL_CHARACTERS:,} characters. Write .csv.")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "n" if is_number else "s"
    return cell


def write_workbook(path: Path, columns: list[str], rows: Iterable[list[Any]]) -> None:
    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    try:
        sheet.append([_cell(sheet, name) for name in columns])
        for count, row in enumerate(rows, 2):
            if count > _SHEET_ROWS:
                raise LikewiseError(f"A sheet holds at most {_SHEET_ROWS:,} rows. Write .csv or .parquet.")
            sheet.append([_cell(sheet, value) for value in row])
    finally:
        book.save(path)
