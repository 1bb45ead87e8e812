"""How the values of each type of field are compared. Any two of them agree at one of five levels."""

from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cpdist

from ..processes import thread_count
from . import normalising, tfidf
from .field_types import FieldType

Normalise = Callable[[Sequence[str]], Iterable[str]]


class Level(IntEnum):
    BLANK = -1
    EQUAL = 0
    CLOSE = 1
    SIMILAR = 2
    LOOSE = 3
    DIFFERENT = 4


class Assumption(NamedTuple):
    """The chance of each level among matches and among other pairs, until a table shows its own."""

    matches: tuple[float, ...]
    others: tuple[float, ...]


# A name is often mistyped or shortened, and seldom replaced.
_MISTYPED = Assumption((0.8, 0.13, 0.05, 0.01, 0.01), (0.005, 0.005, 0.02, 0.27, 0.7))
# The next code in a series is another thing's, so nearly equal is no better than different.
_EXACT = Assumption((0.97, 0.005, 0.005, 0.005, 0.015), (0.005, 0.1, 0.1, 0.195, 0.6))
# A price or a description varies from one source to the next.
_VARYING = Assumption((0.4, 0.2, 0.2, 0.1, 0.1), (0.02, 0.05, 0.13, 0.2, 0.6))
_LONGEST_EDITED = 40
_SHORTEST_PHONE = 7


def _by_cuts(similarities: np.ndarray, cuts: tuple[float, float, float]) -> np.ndarray:
    """CLOSE, SIMILAR and LOOSE start at these similarities."""
    return Level.DIFFERENT - np.searchsorted(cuts[::-1], similarities, side="right")


def _each(normalise: Callable[[str], str]) -> Normalise:
    return partial(map, normalise)


class Comparison:
    """Compares names by their spelling, or by their rarer letters and words if that finds them more alike.

    It is made for a field's distinct, normalised `values`, and is called with places among them.
    """

    assumption: ClassVar[Assumption] = _MISTYPED
    normalise: ClassVar[Normalise] = _each(normalising.words)

    def __init__(self, values: Sequence[str]) -> None:
        self.values, self.lengths = np.array(values, dtype=object), np.array([len(value) for value in values])

    @cached_property
    def vectors(self) -> tfidf.Matrix:
        return tfidf.character_vectors(self.values.tolist())

    def edits(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """How many characters must be added, dropped, changed or swapped."""
        ones, twos = self.values[first], self.values[second]
        return cpdist(ones, twos, scorer=OSA.distance, score_cutoff=_LONGEST_EDITED, workers=thread_count())

    def spelling(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        longer = np.maximum(self.lengths[first], self.lengths[second])
        return np.where(longer <= _LONGEST_EDITED, 1 - self.edits(first, second) / longer, 0)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The levels of values that are not equal."""
        spelling, terms = self.spelling(first, second), tfidf.cosines(self.vectors, first, second)
        return np.minimum(_by_cuts(spelling, (0.85, 0.75, 0.6)), _by_cuts(terms, (0.8, 0.6, 0.4)))


def _level_of_parts(first: str, second: str) -> int:
    """For one part of each person's name. An initial, a short form and a nickname are close."""
    if first.startswith(second) or second.startswith(first) or second in normalising.nicknames().get(first, ()):
        return Level.CLOSE
    edits, longer = OSA.distance(first, second), max(len(first), len(second))
    if edits == 1 and longer > 3:
        return Level.CLOSE
    return Level.SIMILAR if 3 * edits <= longer else Level.LOOSE if 2 * edits <= longer else Level.DIFFERENT


class PersonComparison(Comparison):
    """Each part of the shorter name needs a partner. Relatives share one part and not another, which is loose."""

    normalise = _each(normalising.person)

    @staticmethod
    def _level(first: str, second: str) -> int:
        if " " not in first and " " not in second:
            return _level_of_parts(first, second)
        fewer, more = sorted((first.split(), second.split()), key=len)
        levels = []
        for part in sorted(fewer, key=lambda part: part not in more):
            level, _, partner = min((_level_of_parts(part, other), other != part, other) for other in more)
            more.remove(partner)
            levels.append(level)
        if max(levels) == Level.DIFFERENT:
            return Level.LOOSE if min(levels) == Level.CLOSE else Level.DIFFERENT
        return max(*levels, Level.SIMILAR if len(fewer) == 1 else Level.CLOSE)

    @cached_property
    def _marks(self) -> np.ndarray:
        """(3, values): each name's first letter, whether it has several parts, and whether it has nicknames."""
        return np.array([(ord(name[0]), " " in name, name in normalising.nicknames()) for name in self.values]).T

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Most candidates' names are plainly different, and those are told apart all at once."""
        (initial, other_initial), have_parts, have_nicknames = self._marks[:, np.stack([first, second])]
        is_near = 2 * self.edits(first, second) <= np.maximum(self.lengths[first], self.lengths[second])
        rows = np.flatnonzero(is_near | (initial == other_initial) | have_parts.any(0) | have_nicknames.all(0))
        levels = np.full(len(first), Level.DIFFERENT)
        levels[rows] = [*map(self._level, self.values[first[rows]], self.values[second[rows]], strict=True)]
        return levels


class CompanyComparison(Comparison):
    normalise = _each(normalising.company)

    @cached_property
    def vectors(self) -> tfidf.Matrix:
        return tfidf.character_vectors([normalising.without_legal_form(value) for value in self.values])


class AddressComparison(Comparison):
    """Another number or direction is another place, however alike the rest. A floor or a cross street may be absent."""

    normalise = _each(normalising.address)

    @cached_property
    def _parts(self) -> list[set[str]]:
        return [set(value.split()) for value in self.values]

    @cached_property
    def _marks(self) -> list[tuple[set[str], set[str]]]:
        return [({part for part in each if part[0].isdecimal()}, each & normalising.DIRECTIONS) for each in self._parts]

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        levels = super().__call__(first, second)
        for at, (one, two) in enumerate(zip(first.tolist(), second.tolist(), strict=True)):
            ours, theirs = self._parts[one], self._parts[two]
            if min(len(ours), len(theirs)) > 1 and (ours <= theirs or theirs <= ours):
                levels[at] = min(levels[at], Level.SIMILAR)
            elif levels[at] < Level.LOOSE:
                marks = zip(self._marks[one], self._marks[two], strict=True)
                if any(left - right and right - left for left, right in marks):
                    levels[at] = Level.LOOSE
        return levels


class IdentifierComparison(Comparison):
    """By the number of edits, as long as they leave most of the code."""

    assumption = _EXACT
    normalise = _each(normalising.code)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        edits = self.edits(first, second).astype(int)
        is_mostly_kept = 2 * edits <= np.maximum(self.lengths[first], self.lengths[second])
        return np.where(is_mostly_kept, edits.clip(max=Level.DIFFERENT), Level.DIFFERENT)


class EmailComparison(IdentifierComparison):
    normalise = _each(normalising.email)


class UrlComparison(IdentifierComparison):
    normalise = _each(normalising.url)


class PhoneComparison(IdentifierComparison):
    """A number without its area code is the same number."""

    normalise = normalising.phones

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        levels, lengths = super().__call__(first, second), (self.lengths[first], self.lengths[second])
        for at in np.flatnonzero((lengths[0] != lengths[1]) & (np.minimum(*lengths) >= _SHORTEST_PHONE)).tolist():
            one, two = self.values[first[at]], self.values[second[at]]
            levels[at] = Level.EQUAL if one.endswith(two) or two.endswith(one) else levels[at]
        return levels


class DateComparison(IdentifierComparison):
    """A day and a month that have changed places are close."""

    normalise = normalising.dates

    @cached_property
    def _turned(self) -> np.ndarray:
        return np.array([date[:4] + date[6:] + date[4:6] for date in self.values], dtype=object)

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.where(self._turned[first] == self.values[second], Level.CLOSE, super().__call__(first, second))


class AmountComparison(Comparison):
    """By the ratio of the two."""

    assumption = _VARYING
    normalise = _each(normalising.amount)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return np.array([float(normalising.amount(value) or "nan") for value in self.values])

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        one, two = self._numbers[first], self._numbers[second]
        gaps = np.abs(one - two) / np.maximum(np.abs(one), np.abs(two)).clip(1e-12)
        return _by_cuts(np.nan_to_num(1 - gaps), (0.95, 0.8, 0.5))


class TextComparison(Comparison):
    """For a text that is not its record's main field, and so is not read by the model."""

    assumption = _VARYING

    def __call__(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return _by_cuts(tfidf.cosines(self.vectors, first, second), (0.8, 0.5, 0.25))


COMPARISONS: dict[FieldType, type[Comparison]] = {
    FieldType.PERSON: PersonComparison,
    FieldType.COMPANY: CompanyComparison,
    FieldType.NAME: Comparison,
    FieldType.ADDRESS: AddressComparison,
    FieldType.PHONE: PhoneComparison,
    FieldType.EMAIL: EmailComparison,
    FieldType.URL: UrlComparison,
    FieldType.DATE: DateComparison,
    FieldType.IDENTIFIER: IdentifierComparison,
    FieldType.AMOUNT: AmountComparison,
    FieldType.TEXT: TextComparison,
}
