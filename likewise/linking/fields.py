"""Compares records field by field: columns with the same name with each other. A blank is no evidence."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ..data.record_sets import RecordSet
from ..tables.names import plain as plain_name
from .grams import character_vectors, plain, products, word_vectors

_AMOUNT = re.compile(r"[^\w-]{0,2}(-?\d[\d,. ]*)(?:[^\w]{0,2}| ?[A-Z]{3})")
_SCIENTIFIC = re.compile(r"-?\d(\.\d+)?[Ee][+-]\d\d")
_GROUPED = re.compile(r"-?\d{1,3}(,\d{3})+(\.\d+)?")
_WITH_DIGIT = r"\S*\d\S*"
_MOSTLY = 0.9


def amount(text: str) -> float:
    """The value of a cell such as "$1,299.00" or "12,5", or NaN."""
    text = unicodedata.normalize("NFKC", text)
    if _SCIENTIFIC.fullmatch(text):
        return float(text)
    found = _AMOUNT.fullmatch(text)
    digits = found[1].replace(" ", "") if found else ""
    if "," in digits:
        digits = digits.replace(",", "") if _GROUPED.fullmatch(digits) else digits.replace(".", "").replace(",", ".")
    return float(digits) if re.fullmatch(r"-?\d+\.?\d*", digits) else np.nan


class Comparer(Protocol):
    names: list[str]

    def __call__(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        """(pairs, names), with NaN where there is nothing to compare. Both tables' rows are numbered as one."""


class TextField:
    """`thorough` also compares its words, and its numbers and codes."""

    def __init__(self, name: str, texts: Sequence[str], thorough: bool = False) -> None:
        cleaned = [plain(text) for text in texts]
        self.filled = np.array([bool(text) for text in cleaned])
        self.vectors = {f"{name}: characters": character_vectors(cleaned)}
        if thorough:
            self.vectors |= {
                f"{name}: words": word_vectors(cleaned),
                f"{name}: numbers": word_vectors(cleaned, _WITH_DIGIT),
            }
        self.characters, self.names = self.vectors[f"{name}: characters"], list(self.vectors)

    def __call__(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        columns = []
        for vectors in self.vectors.values():
            has = np.diff(vectors.indptr) > 0
            columns.append(np.where(has[rows] & has[other_rows], products(vectors, vectors, rows, other_rows), np.nan))
        return np.column_stack(columns)


class NumberField:
    def __init__(self, name: str, values: np.ndarray) -> None:
        self.names, self.values = [f"{name}: ratio", f"{name}: equal"], values

    def __call__(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        first, second = self.values[rows], self.values[other_rows]
        gap = np.abs(first - second) / np.maximum(np.maximum(np.abs(first), np.abs(second)), 1e-12)
        return np.column_stack([1 - gap.clip(max=1), np.where(np.isnan(gap), np.nan, gap == 0)])


def _as_numbers(texts: Sequence[str]) -> np.ndarray | None:
    filled = [text for text in texts if text][:1000]
    if not filled or np.mean([not np.isnan(amount(text)) for text in filled]) < _MOSTLY:
        return None
    return np.array([amount(text) for text in texts])


def _telling(texts: Sequence[str]) -> float:
    """High for a column that names its record: filled in, different in each row, and short of a description."""
    filled = [text for text in texts if text]
    length = np.mean([len(text) for text in filled]) if filled else 0
    return len(set(filled)) / len(texts) * min(length / 20, 1, np.sqrt(80 / max(length, 1)))


class Fields:
    """What can be compared of some tables' records, which are numbered as one list.

    Attributes:
        main: each record's most telling text, such as its name or title.
        whole: all of its fields that are not numbers, as one text.
        comparers: for `main`, then for `whole`, and then for each other column that all tables have.
    """

    def __init__(self, tables: Sequence[RecordSet]) -> None:
        columns = [{plain_name(name) or name: texts for name, texts in table.fields.items()} for table in tables]
        shared = {
            name: [text for table in columns for text in table[name]]
            for name in columns[0]
            if all(name in table for table in columns)
        }
        numbers = {name: values for name, texts in shared.items() if (values := _as_numbers(texts)) is not None}
        worded = [{name: texts for name, texts in table.items() if name not in numbers} or table for table in columns]
        best = [max(table.items(), key=lambda column: _telling(column[1]))[0] for table in worded]
        if any(name in shared for name in best):
            best = [max((name for name in best if name in shared), key=lambda name: _telling(shared[name]))] * len(best)
        self.whole = [" ".join(filter(None, cells)) for table in worded for cells in zip(*table.values(), strict=True)]
        named = [text for table, name in zip(columns, best, strict=True) for text in table[name]]
        self.main = [text or whole for text, whole in zip(named, self.whole, strict=True)]
        self.of_main = TextField("main", self.main, thorough=True)
        self.of_whole = self.of_main if self.whole == self.main else TextField("whole", self.whole, thorough=True)
        others = (name for name in shared if name not in numbers and name not in best)
        self.comparers: list[Comparer] = [
            *dict.fromkeys([self.of_main, self.of_whole]),
            *(TextField(f"field {name}", shared[name]) for name in others),
            *(NumberField(f"field {name}", values) for name, values in numbers.items()),
        ]

    def compare(self, rows: np.ndarray, other_rows: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: column
            for comparer in self.comparers
            for name, column in zip(comparer.names, comparer(rows, other_rows).T.astype(np.float32), strict=True)
        }
