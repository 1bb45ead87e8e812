"""Which columns of the tables correspond, what each holds, and which one names its record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

import numpy as np

from ..data.record_sets import RecordSet
from ..errors import LikewiseError
from ..tables import names
from ..tables.options import listed
from . import normalising, tfidf
from .field_types import FieldType, recognise, word_count

_RECORDS_SAMPLED = 1000
# Two columns correspond if, in the likeliest pairs of records, their values are this much more alike than by chance.
_LEAST_LIKENESS = 0.2
_NAMING_TYPES = (FieldType.NAME, FieldType.COMPANY, FieldType.TEXT)
# A column names its records if it has this many different values for each row, and this many words in a value.
_LEAST_VARIETY = 0.25
_LEAST_WORDS = 1.5
_LONGEST_TITLE = 20
# A name is judged against its rivals. With fewer records than this in each table, the model reads it as a text.
_LEAST_FOR_RIVALS = 3


def _assignments(given: Any, flag: str, form: str) -> dict[str, str]:
    if isinstance(given, Mapping):
        return {str(name): str(value) for name, value in given.items()}
    parts = [item.rpartition("=") for item in listed(given)]
    if not all(name and value for name, _, value in parts):
        raise LikewiseError(f"Write {flag} as {form}.")
    return {name: value for name, _, value in parts}


@dataclass(frozen=True)
class FieldOptions:
    """What the user says of the fields. Each attribute is the flag of the same name."""

    pair: Mapping[str, str] = field(default_factory=dict)
    type: Mapping[str, FieldType] = field(default_factory=dict)
    equal: Sequence[str] = ()

    @classmethod
    def taken_from(cls, options: dict[str, Any]) -> FieldOptions:
        types = _assignments(options.pop("type", None), "--type", "FIELD=TYPE, such as zip=identifier")
        return cls(
            _assignments(options.pop("pair", None), "--pair", "LEFT=RIGHT, such as name=title"),
            {name: FieldType.named(kind) for name, kind in types.items()},
            tuple(listed(options.pop("equal", None))),
        )


@dataclass(frozen=True)
class Field:
    """Columns that hold the same thing, one from each table.

    Attributes:
        values: those of all tables' rows, as one list. A placeholder is a blank.
        must_be_equal: whether two records that differ in it can never match.
    """

    columns: tuple[str, ...]
    values: list[str] = field(repr=False)
    type: FieldType
    must_be_equal: bool = False

    @property
    def name(self) -> str:
        return self.columns[0] if len({names.plain(column) for column in self.columns}) == 1 else "=".join(self.columns)


@dataclass(frozen=True)
class Schema:
    """The fields of one table or two.

    Attributes:
        main: the field that names its record, such as a title or a question. A person's record has none.
        unpaired: for each row, the text of the columns that the other table lacks.
    """

    fields: list[Field]
    main: Field | None
    unpaired: list[str]

    @property
    def others(self) -> list[Field]:
        return [each for each in self.fields if each is not self.main]

    def describe(self) -> str:
        return ", ".join(f"{each.name[:40]!r} as {each.type}" for each in self.fields)


Columns = dict[str, list[str]]


def _usable_columns(table: RecordSet) -> Columns:
    """Without placeholders, the values of any row of totals, or the columns that then are blank."""
    totals = {at for at, row in enumerate(zip(*table.fields.values(), strict=True)) if normalising.is_total_row(row)}
    columns = {
        name: ["" if at in totals or normalising.is_placeholder(value) else value for at, value in enumerate(values)]
        for name, values in table.fields.items()
    }
    return {name: values for name, values in columns.items() if any(values)}


def _find(name: str, columns: Sequence[str], flag: str) -> list[str]:
    found = [column for column in columns if column == name]
    found = found or [column for column in columns if names.plain(column) == names.plain(name)]
    if not found:
        raise LikewiseError(
            f"{flag} names {name!r}, and the columns that are compared are {[*dict.fromkeys(columns)]}."
        )
    return found


def _joined(columns: Columns, count: int) -> list[str]:
    return [" ".join(filter(None, row)) for row in zip(*columns.values(), strict=True)] or [""] * count


def _likeness(left: Columns, right: Columns, wanted: Sequence[tuple[str, str]]) -> dict[tuple[str, str], float]:
    """How much more alike two columns are in the likeliest pairs of records than in others."""
    texts = [[normalising.words(text) for text in _joined(side, 0)] for side in (left, right)]
    vectors, sampled = tfidf.character_vectors([*texts[0], *texts[1]]), len(texts[0]) // _RECORDS_SAMPLED + 1
    first, second = tfidf.nearest(vectors[: len(texts[0]) : sampled], vectors[len(texts[0]) :], 1).T
    first *= sampled
    closeness = tfidf.cosines(vectors, first, second + len(texts[0]))
    likeliest = np.argsort(-closeness, kind="stable")[: (len(first) + 1) // 2]
    first, second, count, found = first[likeliest], second[likeliest], len(likeliest), {}
    for one, two in wanted:
        values = [*(left[one][row] for row in first), *(right[two][row] for row in second)]
        types = {recognise(name, [*filter(None, each)]) for name, each in ((one, left[one]), (two, right[two]))}
        if len(types) == 1 and types.isdisjoint((*_NAMING_TYPES, FieldType.PERSON, FieldType.IDENTIFIER)):
            # Two columns of phones or of prices correspond, however differently they are written.
            found[one, two] = _LEAST_LIKENESS
        vectors, rows = tfidf.character_vectors([*map(normalising.words, values)]), np.arange(count)
        filled = np.array([bool(value) for value in values]).reshape(2, count).all(0)
        if filled.any():
            together, by_chance = (
                tfidf.cosines(vectors, rows, count + each) for each in (rows, np.roll(rows, count // 2))
            )
            lift = together[filled].mean() - (by_chance[filled].mean() if count > _LEAST_FOR_RIVALS else 0)
            found[one, two] = found.get((one, two), 0) + max(0, lift)
    return found


def _paired_columns(left: Columns, right: Columns, given: Mapping[str, str]) -> list[tuple[str, str]]:
    """As the user says, then by their names, and then by their values."""
    pairs = [(_find(one, [*left], "--pair")[0], _find(two, [*right], "--pair")[0]) for one, two in given.items()]

    def is_free(one: str, two: str) -> bool:
        return all(one != first and two != second for first, second in pairs)

    for one, two in product(left, right):
        # The numbers that stand in for a missing header say nothing of what a column holds.
        is_named = not names.is_unnamed(one) and not names.is_numbered(one)
        if is_named and (names.plain(one) or one) == (names.plain(two) or two) and is_free(one, two):
            pairs.append((one, two))
    if open_pairs := [pair for pair in product(left, right) if is_free(*pair)]:
        likeness = _likeness(left, right, open_pairs)
        for pair in sorted(likeness, key=lambda pair: -likeness[pair]):
            if likeness[pair] >= _LEAST_LIKENESS and is_free(*pair):
                pairs.append(pair)
    return sorted(pairs, key=lambda pair: [*left].index(pair[0]))


def _naming_power(each: Field) -> float:
    """High for a column that is filled in, differs from row to row, and is short of a description."""
    filled = [value for value in each.values if value]
    words = np.mean([word_count(value[: normalising.LONGEST_VALUE]) for value in filled[:: 1 + len(filled) // 1000]])
    variety = len(set(filled)) / len(each.values)
    return 0.0 if words < _LEAST_WORDS else variety * min(words / 3, 1, _LONGEST_TITLE / words)


def _main_field(fields: Sequence[Field]) -> Field | None:
    naming = [each for each in fields if each.type in _NAMING_TYPES]
    if len(fields) == 1:
        return next(iter(naming), None)
    powers = [_naming_power(each) for each in naming]
    if not any(powers) or max(powers) < _LEAST_VARIETY * 2 / 3:
        return None
    # Of the columns that are about as good, the first is the one that the table's author meant.
    main = next(each for each, power in zip(naming, powers, strict=True) if power >= max(powers) / 2)
    if main.type == FieldType.TEXT and names.single_texts(main.columns):
        return main
    return None if any(each.type == FieldType.PERSON for each in fields[: fields.index(main)]) else main


def _field(columns: tuple[str, ...], values: list[str], given: FieldType | None, reads_names: bool) -> Field:
    kind = given or recognise(columns[0], [value for value in values if value])
    return Field(columns, values, FieldType.TEXT if reads_names and not given and kind == FieldType.NAME else kind)


def schema_of(tables: Sequence[RecordSet], options: FieldOptions) -> Schema:
    sides, compared = [_usable_columns(table) for table in tables], [name for each in tables for name in each.fields]
    if len(tables) == 1 and options.pair:
        raise LikewiseError("--pair is for the columns of two tables.")
    types = {column: kind for name, kind in options.type.items() for column in _find(name, compared, "--type")}
    equal = {column for name in options.equal for column in _find(name, compared, "--equal")}
    paired: Sequence[tuple[str, ...]] = [(name,) for name in sides[0]]
    if len(tables) == 2:
        paired = _paired_columns(sides[0], sides[1], options.pair) if all(sides) else []
    if not paired:
        # With nothing to compare field by field, each record is one text.
        sides = [{"text": _joined(side, len(table))} for side, table in zip(sides, tables, strict=True)]
        paired = [("text",) * len(tables)]
    # The model decides for a lone column of names, unless they have rivals to be measured against.
    reads_names = len(paired) == 1 and (len(tables) == 1 or max(map(len, tables)) < _LEAST_FOR_RIVALS)
    fields = []
    for columns in paired:
        values = [value for side, column in zip(sides, columns, strict=True) for value in side[column]]
        given = next((types[column] for column in columns if column in types), None)
        fields.append(replace(_field(columns, values, given, reads_names), must_be_equal=not equal.isdisjoint(columns)))
    left_over = [
        {name: values for name, values in side.items() if all(columns[at] != name for columns in paired)}
        for at, side in enumerate(sides)
    ]
    if all(sides) and (alone := [name for side in left_over for name in side if name in equal]):
        raise LikewiseError(
            f"--equal names {alone[0]!r}, which has no partner in the other table. Name it with --pair."
        )
    unpaired = [text for side, table in zip(left_over, tables, strict=True) for text in _joined(side, len(table))]
    return Schema(fields, _main_field(fields), unpaired)
