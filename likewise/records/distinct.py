"""The different records of one table or two. Rows that say the same are compared once."""

from collections.abc import Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from ..data.record_sets import RecordSet
from ..data.texts import text_key
from .comparisons import COMPARISONS, Comparison, Level
from .field_types import FieldType
from .schema import Field, Schema

_SWAPPABLE = (FieldType.PERSON, FieldType.NAME, FieldType.ADDRESS, FieldType.PHONE, FieldType.EMAIL)
_WORDED = {FieldType.PERSON, FieldType.NAME}


def _normalised(field: Field, is_main: bool) -> list[str]:
    """A value that isn't of its field's type is kept as it is. A sign in a main field may be what decides."""
    if is_main and field.type != FieldType.COMPANY:
        return [text_key(value) for value in field.values]
    distinct = sorted(set(field.values) - {""})
    spellings = dict(zip(distinct, COMPARISONS[field.type].normalise(distinct), strict=True))
    return [value and (spellings[value] or text_key(value)) for value in field.values]


class CodedField:
    """A field of the distinct records, with each value as its place among the field's values. A blank is -1."""

    def __init__(self, field: Field, values: Sequence[str]) -> None:
        self.field, self.values = field, values

    @cached_property
    def _places(self) -> dict[str, int]:
        return {value: place for place, value in enumerate(sorted(set(self.values) - {""}))}

    @cached_property
    def codes(self) -> np.ndarray:
        return np.array([self._places.get(value, -1) for value in self.values], dtype=np.int64)

    @cached_property
    def counts(self) -> np.ndarray:
        """How many records have each value."""
        return np.bincount(self.codes[self.codes >= 0], minlength=1)

    @cached_property
    def _comparison(self) -> Comparison:
        return COMPARISONS[self.field.type](list(self._places))

    def levels(self, pairs: np.ndarray) -> np.ndarray:
        """Each pair of values is compared once, however many pairs of records have it."""
        codes = self.codes[pairs].T
        first, second = np.minimum(*codes), np.maximum(*codes)
        levels = np.where(first < 0, Level.BLANK, Level.EQUAL).astype(np.int8)
        if len(unequal := np.flatnonzero((first >= 0) & (first != second))):
            keys, places = np.unique(first[unequal] * len(self._places) + second[unequal], return_inverse=True)
            levels[unequal] = self._comparison(*np.divmod(keys, len(self._places)))[places]
        return levels


class DistinctRecords:
    """They are numbered as one list, the left table's first, in an order that doesn't depend on that of the rows.

    Attributes:
        of_row: each row's record, or -1 for a row with nothing to compare.
        rows: one row of each record.
        sides: the numbers of the left table's records, and of the right one's. For one table the two are the same.
    """

    def __init__(self, tables: Sequence[RecordSet], schema: Schema) -> None:
        self.schema, self.is_one_table = schema, len(tables) == 1
        columns = [_normalised(field, field is schema.main) for field in schema.fields]
        written = [text for table in tables for text in table.texts]
        main = schema.main.values if schema.main else [""] * len(written)
        keys, firsts = list[tuple[object, ...] | None](), dict[tuple[object, ...], int]()
        for row, values in enumerate(zip(*columns, strict=True)):
            # Rows that hold little, such as only a city, may be equal and still stand for different things.
            is_sparse = not main[row] and 2 * sum(map(bool, values)) <= len(values)
            key = row >= len(tables[0]), len(values[0]), *values, text_key(schema.unpaired[row]), row * is_sparse
            keys.append(key if any(values) else None)
            if keys[-1] and written[row] <= written[firsts.setdefault(key, row)]:
                firsts[key] = min(row, firsts[key], key=lambda each: (written[each], each))
        numbers = {key: number for number, key in enumerate(sorted(firsts))}
        self.of_row = np.array([numbers[key] if key else -1 for key in keys], dtype=np.int64)
        self.rows = np.array([firsts[key] for key in numbers], dtype=np.int64)
        on_left, every = int((self.rows < len(tables[0])).sum()), np.arange(len(self.rows))
        self.sides = (every, every) if self.is_one_table else (every[:on_left], every[on_left:])
        self.fields = [CodedField(field, self.of(values)) for field, values in zip(schema.fields, columns, strict=True)]
        self.others = [each for each in self.fields if each.field is not schema.main]
        self.texts = self.of(written)
        self.main = [name or text for name, text in zip(self.of(main), self.texts, strict=True)]

    def __len__(self) -> int:
        return len(self.rows)

    def of(self, values: Sequence[str]) -> list[str]:
        """Each record's, from each row's."""
        return [values[row] for row in self.rows.tolist()]

    @property
    def pair_count(self) -> int:
        return len(self) * (len(self) - 1) // 2 if self.is_one_table else len(self.sides[0]) * len(self.sides[1])

    @cached_property
    def _crossings(self) -> list[tuple[int, int, CodedField]]:
        """The pairs of fields that could be typed into each other's place, with their values as one field."""
        found = []
        for (at, one), (other_at, two) in combinations(enumerate(self.others), 2):
            types = {one.field.type, two.field.type}
            is_alike = (len(types) == 1 and one.field.type in _SWAPPABLE) or types == _WORDED
            if is_alike and not set(one.values).isdisjoint(filter(None, two.values)):
                found.append((at, other_at, CodedField(one.field, [*one.values, *two.values])))
        return found

    def levels(self, pairs: np.ndarray) -> np.ndarray:
        """(pairs, other fields). Two fields are read crosswise where that makes one equal and the other no worse."""
        columns = [each.levels(pairs) for each in self.others]
        levels = np.array(columns, dtype=np.int8).reshape(len(columns), len(pairs)).T
        for at, other_at, both in self._crossings:
            straight = levels[:, [at, other_at]]
            rows = np.flatnonzero(((straight == Level.BLANK) | (straight >= Level.LOOSE)).all(1))
            crossed = pairs[rows] + np.array([[[0, len(self)]], [[len(self), 0]]])
            one, two = both.codes[crossed].T
            has_equal = ((one == two) & (one >= 0)).any(1)
            rows, swapped = rows[has_equal], np.column_stack([both.levels(each[has_equal]) for each in crossed])
            is_better = (swapped <= Level.SIMILAR).all(1)
            levels[rows[is_better, None], [at, other_at]] = swapped[is_better]
        return levels

    @cached_property
    def binding_codes(self) -> np.ndarray:
        """(records, fields that must be equal)."""
        codes = [each.codes for each in self.fields if each.field.must_be_equal]
        return np.array(codes, dtype=np.int64).reshape(len(codes), len(self)).T
