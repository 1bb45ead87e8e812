"""Evidence from what differs: conflicts, which cap a match's probability, and tallies for the probe."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..inputs.tokens import TokenPair, Tokens
from .characters import Clash, character_clash, rare_characters
from .lexicon import CONTENT, Lexicon, lexicon_of
from .pairing import Leftovers, WordPair, is_named
from .parsing import ParsedText, Word, parse
from .quantities import Quantity, unmatched
from .shared_text import kept_places, without_shared
from .signs import Extent, sign_clashes
from .word_order import Order, compare_order

# Before any label: how often texts match in spite of each conflict, if they are otherwise close, and if they are not.
PRIORS = {
    "number": (0.02, 0.15),
    "unit": (0.02, 0.2),
    "date": (0.03, 0.2),
    "denial": (0.03, 0.8),
    "opposite": (0.03, 0.4),
    "name": (0.04, 0.5),
    "word": (0.05, 0.9),
    "order": (0.04, 0.8),
    "characters": (0.02, 0.5),
    "one-sided": (0.7, 0.9),
    "glossary": (0.001, 0.001),
}
# These are facts about the two texts, where the others are guesses from word lists and grammar.
EXACT = ("number", "unit", "date", "characters", "glossary")
EXACT_CONFLICTS = tuple(f"{kind}, close" for kind in EXACT)
CONFLICTS = [f"{kind}, {closeness}" for kind in PRIORS for closeness in ("close", "apart")]
_TALLIES = {
    "vocabulary": ("least unmatched", "most unmatched", "all matched", "synonyms"),
    "identifiers": (
        *("fewest names unmatched", "most names unmatched", "names shared"),
        *("numbers shared", "numbers unmatched", "codes shared", "codes unmatched"),
    ),
    "phrasing": (
        "word pairs shared",
        "word triples shared",
        "longest run",
        "moved",
        "neighbours swapped",
        "length ratio",
    ),
    "shared text": ("text left out",),
}
TALLIES = [name for names in _TALLIES.values() for name in names]
# The details of each kind of evidence that an explanation names.
READER = "reader"
EVIDENCE = {kind: (f"{kind}, close", f"{kind}, apart") for kind in PRIORS} | _TALLIES | {READER: (READER,)}
DETAILS = [*CONFLICTS, *TALLIES]


def conflicts_among(names: Sequence[str]) -> list[str]:
    """A model lists its conflicts before its tallies."""
    return [name for name in names if name.endswith((", close", ", apart"))]


_CODE = re.compile(r"(?=[a-z\d]*\d)(?=[a-z\d]*[a-z])[a-z\d]{5,}|\d{6,}")
_INSIDE_CODE = re.compile(r" ?[-/] ?")
# Things that trade places still conflict when a few other words differ, and are looked for when many do.
_ORDER_SLACK, _ORDER_LOOKED_FOR = 0.35, 1.5
_MOST_LETTERS_REPLACED = 4
# A parsed text takes room in proportion to its text, so few long ones are remembered.
_LONGEST_SHORT, _SHORT_REMEMBERED, _LONG_REMEMBERED = 48, 16_384, 128


class Finding(NamedTuple):
    """A conflict. Each side has the atoms that it concerns, as places and sizes, or else the characters."""

    kind: str
    first: Sequence[Extent] | str
    second: Sequence[Extent] | str


class Details(NamedTuple):
    """All that was found of a pair. `tokens` is what the encoder reads of it, and `values` has the reader's `names`."""

    tokens: TokenPair
    values: list[float]
    findings: list[Finding]
    parsed: tuple[ParsedText, ParsedText]
    kept: list[list[int]] | None


def _finding(kind: str, first: Sequence[Word | Quantity], second: Sequence[Word | Quantity]) -> Finding:
    return Finding(kind, *([(each.place, each.size) for each in side] for side in (first, second)))


def _of_pairs(kind: str, pairs: Sequence[WordPair]) -> list[Finding]:
    return [_finding(kind, [first for first, _ in pairs], [second for _, second in pairs])] if pairs else []


def _of_quantities(first: list[Quantity], second: list[Quantity]) -> list[Finding]:
    firm = [[quantity for quantity in side if not quantity.is_loose] for side in (first, second)]
    if first and second:
        first, second = firm[0] or first, firm[1] or second
        same_value = any(one.readings & two.readings for one in first[:8] for two in second[:8])
        kind = "date" if first[0].is_month and second[0].is_month else "unit" if same_value else "number"
        return [_finding(kind, first, second)]
    return [_finding("one-sided", *firm)] if any(firm) else []


def _of_codes(first: ParsedText, second: ParsedText) -> list[Finding]:
    """The same digits, with another letter after them or in another order: 15B against 15C, or 03-04 against 04-03."""
    if not (first.quantities and second.quantities):
        return []
    for one, two in ((one, two) for one in first.quantities[:8] for two in second.quantities[:8]):
        ours, theirs = first.atoms[one.place : one.place + 3], second.atoms[two.place : two.place + 3]
        if min(len(ours), len(theirs)) < 2 or not ours[0].isdecimal():
            continue
        letters = ours[1] + theirs[1]
        if (
            ours[0] == theirs[0]
            and ours[1] != theirs[1]
            and len(letters) == 2
            and letters.isascii()
            and letters.isalpha()
        ):
            return [Finding("unit" if one.measures and two.measures else "number", [(one.place, 2)], [(two.place, 2)])]
        if ours == theirs[::-1] != theirs and ours[1] in "-/" and len(ours) == 3:
            return [Finding("number", [(one.place, 3)], [(two.place, 3)])]
    return []


def _of_signs(first: ParsedText, second: ParsedText) -> list[Finding]:
    return [Finding("characters", [ours], [theirs]) for ours, theirs in sign_clashes(first.atoms, second.atoms)[:1]]


def _overlaps(first: ParsedText, second: ParsedText) -> list[float]:
    """For runs of two words and of three: the share of them that the side with fewer finds in the other."""
    a, b = (list(filter(str.isalnum, side.atoms)) for side in (first, second))
    twos = set(pairwise(a)), set(pairwise(b))
    threes = set(zip(a, a[1:], a[2:], strict=False)), set(zip(b, b[1:], b[2:], strict=False))
    return [len(ours & theirs) / max(1, min(len(ours), len(theirs))) for ours, theirs in (twos, threes)]


def _codes(first: ParsedText, second: ParsedText) -> tuple[int, int]:
    """How many model numbers both sides hold, however they are spaced, and how many each lacks of the other's."""
    if not (first.quantities and second.quantities):
        return 0, 0
    found = [set(_CODE.findall(_INSIDE_CODE.sub("", side.text.lower()))) for side in (first, second)]
    squashed = ["".join(filter(str.isalnum, side.atoms)) for side in (second, first)]
    shared = [sum(code in other for code in codes) for codes, other in zip(found, squashed, strict=True)]
    return max(shared), min(len(codes) - count for codes, count in zip(found, shared, strict=True))


class _Comparison:
    """Finds the conflicts of one pair, in the order in which each step narrows what the next one sees."""

    def __init__(self, first: ParsedText, second: ParsedText, lexicon: Lexicon) -> None:
        self.first, self.second, self.lexicon = first, second, lexicon
        self.numbers = (
            unmatched(first.quantities, second.quantities) if first.quantities or second.quantities else [[], []]
        )
        self.left = Leftovers(first, second, lexicon)
        self.synonyms = self.left.synonyms()
        self.dates, self.opposites, self.rivals = (
            self.left.rivals("date"),
            self.left.opposites(),
            self.left.rivals("family"),
        )
        self.synonyms += self.left.spellings()
        self.rest = self.left.content()
        self.names = [
            [word for word in side if is_named(word)] if first.is_listed and second.is_listed else []
            for side in self.rest
        ]
        self.sizes = [
            sum(word.entry.role == CONTENT for word in side.words.values()) + len(side.quantities)
            for side in (first, second)
        ]
        self.order = Order()
        if self.closeness(slack=_ORDER_LOOKED_FOR) > 0:
            same = {two.entry.key: one.entry.key for one, two in self.synonyms}
            self.order = compare_order(first, second, same, lexicon)

    def closeness(self, explained: int = 0, slack: float = 0) -> float:
        """1 if every word has a partner, but for those `explained`, and 0 once a sixth have none."""
        return min(1.0, max(0.0, 1 + slack - 6 * (sum(map(len, self.rest)) - explained) / (sum(self.sizes) + 2)))

    def _denials(self) -> list[tuple[Finding, float]]:
        """A denial and an opposite cancel, as in "not safe" and "unsafe"."""
        opposed = [(finding, self.closeness()) for finding in _of_pairs("opposite", self.opposites)]
        counts = len(self.first.denials), len(self.second.denials)
        if counts[0] == counts[1] or (min(counts) and (counts[0] - counts[1]) % 2 == 0):
            return opposed
        affirming = self.rest[counts[0] > counts[1]]
        implicit = self.lexicon.lists["implicit denial"]
        if opposed or any(
            word.entry.key in implicit or word.text in implicit or self.lexicon.is_negated(word.text)
            for word in affirming
        ):
            return []
        # Another word on the side without the denial may say the same, as "closed" says "not open".
        closeness = self.closeness() * (0.3 if affirming and self.rest[counts[0] < counts[1]] else 1)
        return [(_finding("denial", self.first.denials, self.second.denials), closeness)]

    def _share_a_slot(self, ours: list[Word], theirs: list[Word]) -> bool:
        """Whether the same atom, or the text's edge, stands before one word of each side, or after."""
        first, second = (
            {(step > 0, ["", *side.atoms, ""][word.place + step]) for word in words for step in (0, word.size + 1)}
            for side, words in ((self.first, ours), (self.second, theirs))
        )
        return not first.isdisjoint(second)

    def _replacements(self) -> list[tuple[Finding, float]]:
        found = [(finding, self.closeness()) for finding in _of_pairs("name", self.rivals)]
        if all(self.names) and not found:
            # A word that no list knows is as often slang, so two are rivals only if they stand in the same place.
            are_rivals = self.names == list(self.rest) and self._share_a_slot(*self.names)
            closeness = self.closeness(sum(min(2, len(side)) for side in self.names)) * are_rivals
            return [(_finding("name", *self.names), closeness)]
        most = 1 if self.first.text.isascii() else _MOST_LETTERS_REPLACED
        if all(self.rest) and max(map(len, self.rest)) <= most and len(self.first.denials) == len(self.second.denials):
            around = [len(side.words) + len(side.quantities) for side in (self.first, self.second)]
            shared = (
                len(self.first.words.keys() & self.second.words.keys())
                + len(self.synonyms)
                + len(self.first.quantities)
            )
            frame = shared / max(1, *(size - len(side) for size, side in zip(around, self.rest, strict=True)))
            found.append((_finding("word", *self.rest), min(1.0, max(0.0, 2.5 * frame - 1.25))))
        return found

    def _is_fronted(self, runs: tuple[list[Word], list[Word]]) -> bool:
        """Whether each text starts with one of the runs. Many languages may put any part of a sentence first."""
        return all(
            side.sequence[0].entry.key == run[0].entry.key
            for side, run in zip((self.first, self.second), runs, strict=True)
        )

    def _order(self) -> list[tuple[Finding, float]]:
        order = self.order
        if order.traded and not order.turned:
            if not (self.first.is_listed and self.second.is_listed) and self._is_fronted(order.traded):
                return []
            keys = {word.entry.key for run in order.traded for word in run}
            there = [word for word in self.second.sequence if word.entry.key in keys and word.entry.role == CONTENT]
            runs = [(run[0].place, run[-1].place + run[-1].size - run[0].place) for run in order.traded]
            return [
                (
                    Finding("order", runs, [(word.place, word.size) for word in there]),
                    self.closeness(slack=_ORDER_SLACK),
                )
            ]
        if order.turned and not order.moved and not any(self.rest) and min(self.sizes) >= 3:
            markers = (
                [word for word in side.sequence if word.text in self.lexicon.lists["passive"]]
                for side in (self.first, self.second)
            )
            return [(_finding("order", *markers), self.closeness())]
        return []

    def conflicts(self) -> list[tuple[Finding, float]]:
        """Each with how close the texts otherwise are."""
        numbers = _of_codes(self.first, self.second) or _of_quantities(*self.numbers)
        plain = [*numbers, *_of_signs(self.first, self.second), *_of_pairs("date", self.dates)]
        if not plain and any(self.names) and not all(self.rest):
            plain.append(_finding("one-sided", *self.names))
        return [
            *((finding, self.closeness()) for finding in plain),
            *self._denials(),
            *self._replacements(),
            *self._order(),
        ]

    def tallies(self, has_conflict: bool) -> dict[str, float]:
        first, second, order = self.first, self.second, self.order
        shares = sorted(len(rest) / max(1, size) for rest, size in zip(self.rest, self.sizes, strict=True))
        names = sum(
            word.entry.role == CONTENT and is_named(word) and key in second.words for key, word in first.words.items()
        )
        numbers = min(
            len(side.quantities) - len(left) for side, left in zip((first, second), self.numbers, strict=True)
        )
        named, left = sorted(map(len, self.names)), min(map(len, self.numbers))
        codes, overlaps = _codes(first, second), _overlaps(first, second)
        counts = {
            "synonyms": len(self.synonyms),
            "fewest names unmatched": named[0],
            "most names unmatched": named[1],
            "names shared": names,
            "numbers shared": numbers,
            "numbers unmatched": left,
            "codes shared": codes[0],
            "codes unmatched": codes[1],
            "longest run": order.longest_run,
            "moved": order.moved,
            "neighbours swapped": order.neighbours_swapped,
        }
        lengths = sorted((len(first.atoms) + 1, len(second.atoms) + 1))
        return {name: math.log1p(count) for name, count in counts.items()} | {
            "least unmatched": shares[0],
            "most unmatched": shares[1],
            "all matched": float(not (has_conflict or any(self.rest))),
            "word pairs shared": overlaps[0],
            "word triples shared": overlaps[1],
            "length ratio": lengths[0] / lengths[1],
        }


def find_conflicts(first: ParsedText, second: ParsedText, lexicon: Lexicon) -> list[tuple[Finding, float]]:
    """Each with how close the texts otherwise are."""
    return _Comparison(first, second, lexicon).conflicts()


def _read_tokens(tokens: Sequence[int], lexicon: Lexicon) -> ParsedText:
    """From the tokens' spellings, so that every loader of a model sees the same words."""
    return parse(b"".join([lexicon.pieces[token] for token in tokens]).decode(errors="replace"), lexicon)


class DifferentPhrases:
    """Those of a glossary."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.others: dict[tuple[str, ...], set[tuple[str, ...]]] = {}
        for line in lexicon.lines["glossary"]:
            first, second = (tuple(parse(phrase, lexicon).atoms) for phrase in line.split("\t"))
            self.others.setdefault(first, set()).add(second)
            self.others.setdefault(second, set()).add(first)
        self.sizes = sorted(set(map(len, self.others)), reverse=True)

    def _found_in(self, parsed: ParsedText) -> dict[tuple[str, ...], Extent]:
        """A phrase inside a longer one doesn't count."""
        found, end = {}, 0
        for at in range(len(parsed.atoms) if self.others else 0):
            runs = (tuple(parsed.atoms[at : at + size]) for size in self.sizes)
            if (phrase := next((run for run in runs if run in self.others), ())) and at + len(phrase) > end:
                found[phrase], end = (at, len(phrase)), at + len(phrase)
        return found

    def between(self, first: ParsedText, second: ParsedText) -> tuple[Extent, Extent] | None:
        ours, theirs = self._found_in(first), self._found_in(second)
        only_theirs = [phrase for phrase in theirs if phrase not in ours]
        pairs = ((one, two) for one in ours if one not in theirs for two in only_theirs if two in self.others[one])
        return next(((ours[one], theirs[two]) for one, two in pairs), None)


class DetailReader:
    """Reads pairs of token ids by a checkpoint's packed tables.

    It gives the details that the checkpoint `names`, in that order. So a model gives no weight to evidence that is
    newer than itself, and evidence that is no longer read is 0.
    """

    def __init__(self, packed: bytes, unknown_id: int | None, names: Sequence[str] = DETAILS) -> None:
        self.names = list(names)
        self.packed, self.unknown_id, self.lexicon = packed, unknown_id, lexicon_of(packed)
        self.different = DifferentPhrases(self.lexicon)
        read = partial(_read_tokens, lexicon=self.lexicon)
        self.parse_short, self.parse_long = lru_cache(_SHORT_REMEMBERED)(read), lru_cache(_LONG_REMEMBERED)(read)

    def __reduce__(self) -> tuple[type["DetailReader"], tuple[bytes, int | None, list[str]]]:
        return type(self), (self.packed, self.unknown_id, self.names)

    def parse(self, tokens: Tokens) -> ParsedText:
        return (self.parse_short if len(tokens) <= _LONGEST_SHORT else self.parse_long)(tuple(tokens))

    def _kept(self, pair: TokenPair) -> list[list[int]] | None:
        return kept_places(*pair, self.lexicon.stops, self.lexicon.digits)

    def unshared(self, pair: TokenPair) -> TokenPair:
        """The `tokens` that `read` would give."""
        if pair[1] < pair[0]:
            return self.unshared(pair[::-1])[::-1]
        return without_shared(pair, self._kept(pair))

    def differ_in_quantities_alone(self, pair: TokenPair) -> bool:
        first, second = map(self.parse, pair)
        if not (first.quantities and second.quantities):
            return False
        places = ({quantity.place for quantity in side.quantities if not quantity.is_loose} for side in (first, second))
        ours, theirs = (
            [None if word.place in own else word.text for word in side.sequence]
            for side, own in zip((first, second), places, strict=True)
        )
        return ours == theirs and None in ours

    def clash(self, tokens: TokenPair, texts: Sequence[str]) -> Clash | None:
        has_unknown = all(self.unknown_id in side for side in tokens)
        first, second = texts
        return character_clash(first, second, self.lexicon.lines["emoji"]) or (
            rare_characters(first, second) if has_unknown else None
        )

    def read(self, pair: TokenPair, texts: Sequence[str] | None = None) -> Details:
        """`texts` shows what the tokenizer dropped. In either order, the values are exactly the same."""
        if (pair[1], texts and texts[1]) < (pair[0], texts and texts[0]):
            return _mirrored(self.read((pair[1], pair[0]), texts and texts[::-1]))
        kept = self._kept(pair)
        tokens = without_shared(pair, kept)
        first, second = self.parse(tokens[0]), self.parse(tokens[1])
        comparison = _Comparison(first, second, self.lexicon)
        conflicts = comparison.conflicts()
        if clash := self.clash(tokens, texts or (first.text, second.text)):
            conflicts.append((Finding("characters", *clash), comparison.closeness(explained=2)))
        if phrases := self.different.between(first, second):
            conflicts.append((Finding("glossary", [phrases[0]], [phrases[1]]), 1.0))
        conflicts = [(finding, closeness) for finding, closeness in conflicts if f"{finding.kind}, close" in self.names]
        values = comparison.tallies(bool(conflicts))
        for finding, closeness in conflicts:
            values[f"{finding.kind}, close"], values[f"{finding.kind}, apart"] = closeness, 1 - closeness
        values["text left out"] = 1 - sum(map(len, tokens)) / max(1, sum(map(len, pair))) if kept else 0.0
        findings = [finding for finding, _ in conflicts]
        return Details(tokens, [values.get(name, 0.0) for name in self.names], findings, (first, second), kept)


def _mirrored(details: Details) -> Details:
    findings = [Finding(kind, second, first) for kind, first, second in details.findings]
    (first, second), (one, two) = details.tokens, details.parsed
    return Details((second, first), details.values, findings, (two, one), details.kept and details.kept[::-1])


def read_details(
    reader: DetailReader | None, pairs: Sequence[TokenPair], texts: Sequence[Sequence[str]] | None = None
) -> tuple[list[TokenPair], np.ndarray]:
    """What the encoder reads of each pair, and the pair's values. A model without a reader has none."""
    if reader is None:
        return list(pairs), np.empty((len(pairs), 0), dtype=np.float32)
    tokens, values = [], np.empty((len(pairs), len(reader.names)), dtype=np.float32)
    for at, pair in enumerate(pairs):
        details = reader.read(pair, texts[at] if texts else None)
        tokens.append(details.tokens)
        values[at] = details.values
    return tokens, values
