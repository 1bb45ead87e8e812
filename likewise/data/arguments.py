"""Checks and cleans the texts that callers pass."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..errors import LikewiseError
from ..tables.columns import Columns
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from .pairs import TextPair
from .texts import clean


def is_table(value: Any) -> bool:
    """Iterating over one of these gives its column names or its records, and never its texts."""
    return isinstance(value, Mapping) or hasattr(value, "columns") or hasattr(value, "column_names")


def _text(value: Any, where: str) -> str:
    if not isinstance(value, str):
        raise LikewiseError(f"{where} holds {type(value).__name__} where a text should be. Give strings.")
    return clean(value, where)


def as_items(texts: Iterable[str]) -> list[str]:
    if is_table(texts):
        raise LikewiseError("Give one column of texts, such as table['text'], and not the whole table.")
    return [texts] if isinstance(texts, str) else list(texts)


def as_texts(texts: Iterable[str]) -> list[str]:
    return [_text(text, f"Item {at}") for at, text in enumerate(as_items(texts))]


def as_pairs(pairs: Any) -> list[TextPair]:
    if is_table(pairs):
        with open_table(pairs, ReadOptions()) as table:
            first, second = Columns(table, ReadOptions()).text_pair()
            pairs = [(row.cells[first[0]], row.cells[second[0]]) for row in table.rows()]
    items: list[Any] = [pairs] if isinstance(pairs, str) else list(pairs)
    if len(items) == 2 and all(isinstance(item, str) for item in items):
        items = [items]
    for at, item in enumerate(items):
        if isinstance(item, str | bytes | Mapping) or not hasattr(item, "__len__") or len(item) != 2:
            raise LikewiseError(f"Item {at} is not a pair. Give a list of (text, text).")
    return [(_text(first, f"Pair {at}"), _text(second, f"Pair {at}")) for at, (first, second) in enumerate(items)]
