"""Which rows a search's `where` lets through."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from ..data.labels import COMPARISONS
from ..errors import LikewiseError
from ..tables.cells import as_json_value
from ..tables.table import is_blank

Where = Mapping[str, Any]
# With a leading zero, digits are a code and not a number.
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d{1,3})?")
_TRUTH = {"true": 1, "false": 0}


def _number(value: Any) -> Decimal | None:
    text = str(value).strip()
    if text.casefold() in _TRUTH:
        return Decimal(_TRUTH[text.casefold()])
    return Decimal(text) if _NUMBER.fullmatch(text) else None


def _is_range(wanted: Any) -> bool:
    return isinstance(wanted, dict) and bool(wanted) and set(wanted) <= set(COMPARISONS)


def _is_within(cell: Any, sign: str, bound: Any) -> bool:
    """Numbers are compared as numbers, and other texts, such as ISO dates, letter by letter."""
    if (limit := _number(bound)) is not None:
        return (value := _number(cell)) is not None and COMPARISONS[sign](value, limit)
    return isinstance(cell, str) and not is_blank(cell) and COMPARISONS[sign](cell, bound)


def _matches(cell: Any, wanted: Any) -> bool:
    """A value is the same whether a file gave it as text or with a type."""
    if cell == wanted:
        return True
    if isinstance(wanted, list):
        return any(_matches(cell, each) for each in wanted)
    if isinstance(cell, list):
        return any(_matches(each, wanted) for each in cell)
    if _is_range(wanted):
        return all(_is_within(cell, sign, bound) for sign, bound in wanted.items())
    if is_blank(wanted):
        return is_blank(cell)
    if isinstance(cell, str) == isinstance(wanted, str):
        return False
    return (value := _number(wanted)) is not None and value == _number(cell)


def _objects_in(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list):
        return [found for each in value for found in _objects_in(each)]
    return [value] if isinstance(value, dict) else []


class Filter:
    """Is called with a row's fields as JSON, and says whether the row has all that is wanted."""

    def __init__(self, where: Where) -> None:
        self.where: dict[str, Any] = as_json_value(dict(where))
        # The fields for which an object is wanted, until some row is seen to hold one there.
        self._doubtful = set[str]()
        for name, wanted in ((name, each) for name, value in self.where.items() for each in _objects_in(value)):
            if not _is_range(wanted):
                self._doubtful.add(name)
            elif not all(isinstance(bound, str | int | float) for bound in wanted.values()):
                raise LikewiseError(f"A bound of the range for {name!r} is not a number or a text.")

    def __bool__(self) -> bool:
        return bool(self.where)

    def __call__(self, saved: str | None) -> bool:
        if not self.where:
            return True
        fields = json.loads(saved or "{}")
        self._doubtful -= {name for name in self._doubtful if _objects_in(fields.get(name))}
        return all(_matches(fields.get(name), wanted) for name, wanted in self.where.items())

    def check(self, field_names: list[str]) -> None:
        """After every row has been seen: refuse a filter that could never match, since it must be a slip."""
        if unknown := set(self.where) - set(field_names):
            raise LikewiseError(f"No row has the field {min(unknown)!r}. The fields are {field_names}.")
        if self._doubtful:
            raise LikewiseError(
                f"No row holds an object as {min(self._doubtful)!r}. A range has the keys {', '.join(COMPARISONS)}."
            )
