"""Numbers by their value, with their units, and months."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .lexicon import CONTENT, FUNCTION, Lexicon

Term = tuple[str, int, int]
_MONTH = "month of the year"
_CURRENCY_SIGNS = ("$", "€", "£", "¥", "₹", "rs")
_AMBIGUOUS_MONTHS = ("may", "march", "mar", "jan", "august", "sep", "dec")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:(,)\d{2,3})*(?:(,)\d{3})(?:\.\d+)?|[1-9]\d{0,2}(\.\d{3})+(?:,\d+)?")
_LONGEST_EXACT = 15
_OVER = ("/", "⁄")
_VERSION = re.compile(r"\d{1,2}\.[1-4]0")


class Quantity(NamedTuple):
    """A number as it stands in a text.

    Attributes:
        readings: each value that it may have: "1.000" is one or a thousand, and "3 pm" is also 15.
        measures: for each thing that its unit may measure, the amount in that thing's base unit.
        is_loose: whether it is as often an ordinary word, as "one" is.
    """

    value: float
    readings: frozenset[float | str]
    measures: frozenset[tuple[str, float]]
    place: int
    size: int
    is_loose: bool = False
    is_month: bool = False


def _rounded(value: float) -> float:
    return float(f"{value:.15g}")


def values_of(written: str) -> list[float]:
    """What digits with separators may mean, the likeliest first: "1.000" is one or a thousand."""
    values, grouped = [], _THOUSANDS.fullmatch(written)
    if len(re.findall("[,.:]", written)) <= 1 and not (grouped and grouped[2]):
        values.append(float(re.sub("[,:]", ".", written)))
    if grouped:
        values.append(float(written.replace(".", "").replace(",", ".") if grouped[3] else written.replace(",", "")))
    return values


class _Reader:
    """Walks a text's terms. Each method reads one part of a quantity, and moves past it."""

    def __init__(self, terms: Sequence[Term], lexicon: Lexicon, is_english: bool) -> None:
        self.terms, self.lexicon, self.at = terms, lexicon, 0
        self.texts = [text for text, _, _ in terms]
        self.numbers = lexicon.values["number"] if is_english else lexicon.all_numbers
        self.multipliers = lexicon.values["multiplier"]

    def peek(self, ahead: int = 0) -> str:
        return self.texts[self.at + ahead] if 0 <= self.at + ahead < len(self.texts) else ""

    def digits(self) -> list[float | str]:
        """The readings of digits with any separators between them, the likeliest first."""
        parts = [self.peek()]
        while self.peek(len(parts)) in (",", ".", ":") and self.peek(len(parts) + 1).isdecimal():
            if self.peek(len(parts)) == "," and len(self.peek(len(parts) + 1)) > 3:
                break
            parts += [self.peek(len(parts)), self.peek(len(parts) + 1)]
        written = "".join(part if part.isascii() else "".join(str(int(digit)) for digit in part) for part in parts)
        readings: list[float | str] = [*values_of(written)] if len(written) <= _LONGEST_EXACT else []
        if not readings and "," in parts:
            # A list, such as 3, 5, 7.
            parts, readings = parts[:1], [float(parts[0][:_LONGEST_EXACT])]
        self.at += len(parts)
        return readings or [written]

    def fraction(self) -> list[float | str]:
        """As in "3/4 cup" or "1 1/2 cups". With no unit after it, it is as likely a date."""
        start, has_whole = self.at, self.peek(1).isdecimal() or (self.peek(1) == "-" and self.peek(3) in _OVER)
        whole, skipped = (self.peek(), 1 + (self.peek(1) == "-")) if has_whole else ("0", 0)
        top, over, bottom = (self.peek(skipped + step) for step in range(3))
        is_small = all(part.isdecimal() and len(part) <= 3 for part in (whole, top, bottom))
        if is_small and over in _OVER and 0 < int(top) < int(bottom):
            self.at = end = start + skipped + 3
            has_unit, self.at = self.unit(), end
            if has_unit or over != "/" or has_whole:
                return [int(whole) + int(top) / int(bottom)]
        self.at = start
        return []

    def version(self, start: int, end: int) -> str | None:
        """After a name, 3.10 is not 3.1. Halves and whole numbers keep their values, as 2.50 and 4.0 do."""
        written, before = "".join(self.texts[start:end]), self.texts[start - 1] if start else "the"
        entry = self.lexicon.entry(before)
        is_named = entry.role == CONTENT and entry.key == before and before.isascii() and before.isalpha()
        return written if is_named and _VERSION.fullmatch(written) else None

    def spelt(self, value: float | None) -> float:
        """Goes on from digits, or starts at a word: "two hundred and five", "三千五百", "1.2 million"."""
        total, group, current, largest = 0.0, 0.0, value, 0.0
        while True:
            word = self.peek()
            if word in self.multipliers:
                size = self.multipliers[word]
                if size > largest and size >= 1000:
                    total, group = (total + group + (current or 0) or 1) * size, 0.0
                else:
                    group += (1 if current is None else current) * size
                current, largest = None, max(largest, size)
            elif word in self.numbers and (
                current is None or (value is None and _continues(current, self.numbers[word], word))
            ):
                current = (current or 0) * (1 if word.isascii() else 10) + self.numbers[word]
            elif not (word in ("and", "-") and self.peek(1) in self.numbers and _leaves_room(current, largest, word)):
                return total + group + (current or 0)
            self.at += 1

    def unit(self) -> list[tuple[str, float]]:
        for skipped in range(3):
            word = self.peek(skipped)
            word = f"°{word}" if word in ("c", "f") and skipped else word
            if units := self.lexicon.units.get(word) or (
                len(word) > 2 and self.lexicon.units.get(word.removesuffix("s"))
            ):
                self.at += skipped + 1
                return units
            if word not in self.lexicon.lists["before unit"]:
                break
        return []

    def number(self) -> Quantity:
        start, word, before = self.at, self.peek(), self.peek(-1)
        is_negative = before == "minus" or (
            before == "-" and (start == 1 or self.lexicon.entry(self.peek(-2)).role == FUNCTION)
        )
        readings = (self.fraction() or self.digits()) if word.isdecimal() else []
        if not readings or (self.peek() in self.multipliers and not isinstance(readings[0], str)):
            readings = [self.spelt(float(readings[0]) if readings else None)]
        values = [_rounded(-value if is_negative else value) for value in readings if not isinstance(value, str)]
        others = [
            value * size for value in values if (size := self.lexicon.values["short multiplier"].get(self.peek()))
        ]
        end = self.at
        units = self.lexicon.units[before] if before in _CURRENCY_SIGNS else self.unit()
        if self.at == end and (others or self.peek() in self.lexicon.lists["ordinal ending"]):
            self.at += 1
        others += [value + 12 for value in values if ("afternoon", 1) in units]
        measures = frozenset((dimension, _rounded(value * size)) for dimension, size in units for value in values)
        is_loose = self.at == start + 1 and not units and word in self.lexicon.lists["loose number"]
        all_readings = frozenset([*values, *map(_rounded, others)] or readings)
        if not units and (version := self.version(start, end)):
            all_readings = frozenset([version])
        return Quantity(values[0] if values else 0.0, all_readings, measures, *self.extent(start), is_loose)

    def extent(self, start: int) -> tuple[int, int]:
        (_, first, _), (_, last, size) = self.terms[start], self.terms[self.at - 1]
        return first, last + size - first

    def is_month(self) -> bool:
        if self.peek() not in _AMBIGUOUS_MONTHS:
            return True
        beside = self.peek(-1)[:1] + self.peek(1)[:1]
        return (
            any(map(str.isdecimal, beside))
            or self.peek(-1) in self.lexicon.lists["before month"] | self.lexicon.lists["ordinal ending"]
        )

    def read(self) -> list[Quantity]:
        found, words = [], self.lexicon.quantity_words
        for start in [at for at, word in enumerate(self.texts) if word in words or word.isdecimal()]:
            if start < self.at:
                continue
            self.at, word = start, self.texts[start]
            if word.isdecimal() or word in self.numbers or word in self.multipliers:
                found.append(self.number())
            elif word in self.lexicon.months and self.is_month():
                self.at += 1
                month = float(self.lexicon.months[word])
                found.append(
                    Quantity(
                        month,
                        frozenset([month]),
                        frozenset([(_MONTH, month)]),
                        *self.extent(self.at - 1),
                        is_month=True,
                    )
                )
        return found


def _continues(current: float, following: float, word: str) -> bool:
    """As "five" does after "twenty", and any Chinese digit after another."""
    return not word.isascii() or (current >= 20 and current % 10 == 0 and 1 <= following < 10)


def _leaves_room(current: float | None, largest: float, word: str) -> bool:
    return (
        current is None and largest > 0
        if word == "and"
        else current is not None and current >= 20 and current % 10 == 0
    )


def read_quantities(terms: Sequence[Term], lexicon: Lexicon, is_english: bool) -> list[Quantity]:
    return _Reader(terms, lexicon, is_english).read()


def _are_equal(first: Quantity, second: Quantity, by_value: bool) -> bool:
    if first.measures & second.measures:
        return True
    return by_value and not (first.measures and second.measures) and bool(first.readings & second.readings)


def unmatched(first: Sequence[Quantity], second: Sequence[Quantity]) -> list[list[Quantity]]:
    """Each side's quantities that the other lacks. A month's name is its number only if the other side names none."""
    both_name_months = all(any(quantity.is_month for quantity in side) for side in (first, second))
    left = []
    for side, other in ((first, second), (second, first)):
        by_reading: dict[object, list[Quantity]] = {}
        for quantity in other:
            for reading in (*quantity.readings, *quantity.measures):
                by_reading.setdefault(reading, []).append(quantity)
        left.append(
            [
                one
                for one in side
                if not any(
                    _are_equal(one, two, by_value=not (both_name_months and (one.is_month or two.is_month)))
                    for reading in (*one.readings, *one.measures)
                    for two in by_reading.get(reading, ())
                )
            ]
        )
    return left
