"""Cells as yes, no or blank."""

import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from ..errors import LikewiseError
from .table import is_blank

_WORDS = dict.fromkeys(("true", "yes", "y", "t", "是"), 1) | dict.fromkeys(("false", "no", "n", "f", "否"), 0)
_NUMBER = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?")
_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}

# Gives 1 or 0 for a cell that is not blank, or None for a value that it doesn't know.
LabelReader = Callable[[Any], int | None]


def number(cell: Any) -> float | None:
    text = str(cell).strip()
    return float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None


def yes_or_no(cell: Any) -> int | None:
    value = number(cell)
    return int(value) if value in (0, 1) and value is not None else _WORDS.get(str(cell).strip().casefold())


def is_value(cell: Any) -> bool:
    """Whether a cell looks like a number or a label, and so not like a text or a column's name."""
    return number(cell) is not None or yes_or_no(cell) is not None


def _canonical(cell: Any) -> float | str:
    value = number(cell)
    return str(cell).strip().casefold() if value is None else value


def label_reader(positive: Sequence[str]) -> LabelReader:
    """The reader for `--positive`: values such as "3,5" or "ENTAILMENT", or one comparison such as ">=4"."""
    if not positive:
        return yes_or_no
    comparison = re.fullmatch(r"\s*([<>]=?)(.*)", positive[0])
    if not comparison:
        wanted = {_canonical(value) for values in positive for value in values.split(",")}
        return lambda cell: int(_canonical(cell) in wanted)
    holds, bound = _COMPARISONS[comparison[1]], number(comparison[2])
    if bound is None or len(positive) > 1:
        raise LikewiseError(f"--positive takes values, or one comparison with a number such as '>=4', not {positive}.")
    return lambda cell: None if (value := number(cell)) is None else int(holds(value, bound))


def describe_values(cells: Iterable[Any]) -> str:
    """The values of a column that is no yes/no label, and the flag that would make it one."""
    counts = Counter(str(cell).strip()[:30] for cell in cells if not is_blank(cell))
    numbers = sorted(value for cell in counts if (value := number(cell)) is not None)
    shown = ", ".join(f"{value} ({count})" for value, count in counts.most_common(8))
    if numbers and len(numbers) == len(counts):
        shown = f"numbers from {numbers[0]:g} to {numbers[-1]:g}" if len(counts) > 8 else shown
        return f"{shown}; say which mean yes, such as --positive '>={numbers[len(numbers) // 2]:g}'"
    return f"{shown}{', ...' * (len(counts) > 8)}; say which mean yes, as --positive VALUE,VALUE"
