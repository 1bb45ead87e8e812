"""Cells as numbers, or as yes and no."""

import re
from typing import Any

_WORDS = dict.fromkeys(("true", "yes", "y", "t", "是"), 1) | dict.fromkeys(("false", "no", "n", "f", "否"), 0)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")


def number(cell: Any) -> float | None:
    text = str(cell).strip()
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def yes_or_no(cell: Any) -> int | None:
    value = number(cell)
    return int(value) if value in (0, 1) and value is not None else _WORDS.get(str(cell).strip().casefold())


def is_value(cell: Any) -> bool:
    """Whether a cell looks like a number or a label, and so not like a text or a column's name."""
    return number(cell) is not None or yes_or_no(cell) is not None


def canonical(cell: Any) -> float | str:
    """Equal for the spellings of one value, such as 1, "1.0" and "1,0"."""
    value = number(cell)
    return str(cell).strip().casefold() if value is None else value
