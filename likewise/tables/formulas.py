"""Keeps a spreadsheet from running a cell of a CSV file, by the apostrophe that spreadsheets themselves use."""

import re
from typing import Any

# Apostrophes already in front count too, so that adding one can always be undone.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@＝＋－＠]\s*\S)")
_SIGNED_NUMBER = re.compile(r"'*\s*[+-](\d[\d.,]*|[.,]\d+)([eE][+-]?\d+)?\s*%?\s*", re.ASCII)


def _would_run(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)


def guarded(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _would_run(cell) else cell


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _would_run(cell) else cell
