"""Pairs up the words that only one of two texts has: as synonyms, other spellings, opposites or rivals."""

import itertools
from collections.abc import Callable
from os.path import commonprefix

from .lexicon import CONTENT, Lexicon
from .parsing import ParsedText, Word

# Past this many words on a side the texts are far apart, and only the lists are consulted.
_MOST_COMPARED = 8
# "Indian" is of India, and "Germany" of the Germans.
_OF_A_PLACE = ("n", "ns", "an", "ian", "ese", "i", "y")
_PARTICLES = ("on", "off", "in", "out", "up", "down")
_NO_MARKS = frozenset[str]()

WordPair = tuple[Word, Word]


def _within_one_edit(first: str, second: str) -> bool:
    """A letter more, a letter changed, or two neighbours swapped."""
    at = len(commonprefix([first, second]))
    a, b = first[at:], second[at:]
    return a[1:] in (b, b[1:]) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])


def is_named(word: Word) -> bool:
    return word.entry.is_name or (not word.entry.is_known and word.text.isascii())


def _are_spellings(first: Word, second: Word) -> bool:
    """A slip of the finger, or forms of one stem. Two names are two things, however alike."""
    a, b = first.text, second.text
    # Whatever is allowed below leaves one end of a word as it is.
    if min(len(a), len(b)) < 4 or (a[0] != b[0] and a[-1] != b[-1]):
        return False
    if first.entry.is_known != second.entry.is_known and _within_one_edit(a, b):
        return True
    if all(map(is_named, (first, second))) and any(max(a, b) == min(a, b) + ending for ending in _OF_A_PLACE):
        return True
    stem = len(commonprefix([a, b]))
    is_form = stem >= max(4, min(len(a), len(b)) - 2) and (stem > 4 or stem == min(len(a), len(b)))
    return (
        is_form
        and not (first.entry.is_name and second.entry.is_name)
        and (first.entry.is_known or second.entry.is_known)
    )


def _exclude_each_other(first: Word, second: Word, kind: str) -> bool:
    places = dict(second.entry.members)
    shared = [
        place == places[family] for family, place in first.entry.members if family in places and family.startswith(kind)
    ]
    return bool(shared) and not any(shared)


def _with_particle(word: Word, parsed: ParsedText, lexicon: Lexicon) -> Word:
    """A verb may stand apart from its particle, as in "switch the alarm off"."""
    for particle in (particle for particle in _PARTICLES if particle in parsed.words):
        phrase = f"{word.entry.key}_{particle}"
        if parsed.words[particle].place > word.place and (phrase in lexicon.listed or phrase in lexicon.english):
            joined = lexicon.entry(phrase)
            return word._replace(
                entry=word.entry._replace(
                    senses=word.entry.senses | joined.senses, opposed=word.entry.opposed | joined.opposed
                )
            )
    return word


def _only_in(parsed: ParsedText, other: ParsedText, lexicon: Lexicon) -> list[Word]:
    """Less the words that the other side writes in two parts, or as part of one."""
    words = [word for key, word in parsed.words.items() if key not in other.words]
    if len(words) > _MOST_COMPARED:
        return words
    ours, theirs = ([atom for atom in side.atoms if atom != "-"] for side in (parsed, other))
    joined_there = {a + b: None for a, b in itertools.pairwise(theirs)}
    parts = {part for a, b in itertools.pairwise(ours) if a + b in other.words and (a + b).isascii() for part in (a, b)}
    kept = (word for word in words if word.text.replace("_", "") not in joined_there or not word.text.isascii())
    return [_with_particle(word, parsed, lexicon) for word in kept if word.text not in parts]


def _content(words: list[Word]) -> list[Word]:
    return [word for word in words if word.entry.role == CONTENT]


def _senses_of(words: list[Word]) -> frozenset[str]:
    return _NO_MARKS.union(*[word.entry.senses for word in words])


class Leftovers:
    """The words of each side that the other lacks. Each step takes out the pairs that it explains."""

    def __init__(self, first: ParsedText, second: ParsedText, lexicon: Lexicon) -> None:
        self.lexicon, self.parsed = lexicon, (first, second)
        self.first, self.second = _only_in(first, second, lexicon), _only_in(second, first, lexicon)

    @property
    def are_few(self) -> bool:
        return max(len(self.first), len(self.second)) <= _MOST_COMPARED

    def take(
        self, related: Callable[[Word, Word], object], among: Callable[[list[Word]], list[Word]]
    ) -> list[WordPair]:
        """`among` picks the words of a side that could be related to any, so that few pairs are tried."""
        pairs, others = [], among(self.second)
        for word in among(self.first) if others else ():
            if partner := next((other for other in others if related(word, other)), None):
                pairs.append((word, partner))
                self.first.remove(word)
                self.second.remove(partner)
                others.remove(partner)
        return pairs

    def _differ_by_prefix(self, first: Word, second: Word) -> bool:
        a, b = first.entry.key, second.entry.key
        stem = len(commonprefix([a[::-1], b[::-1]])) if a[-3:] == b[-3:] else 0
        for length in range(stem, max(2, stem - 2), -1):
            prefixes = a[:-length], b[:-length]
            if prefixes in self.lexicon.contrasting_prefixes and (all(prefixes) or a[-length:] in self.lexicon.english):
                return all(prefixes) or length > 3 or "un" in prefixes
        return "less" in a + b and {a.replace("less", "ful"), b.replace("less", "ful")} in ({a}, {b})

    def _are_opposed(self, first: Word, second: Word) -> bool:
        a, b = first.entry, second.entry
        if a.opposed.isdisjoint(b.senses) and b.opposed.isdisjoint(a.senses):
            return False
        if CONTENT in (a.role, b.role) or not first.text.isascii():
            return True
        # Small words come and go with a paraphrase, so they must stand in the same place.
        ours, theirs = (side.atoms for side in self.parsed)
        return any(ours[first.place + step :][:1] == theirs[second.place + step :][:1] for step in (-1, 1))

    def opposites(self) -> list[WordPair]:
        ours, theirs = (_NO_MARKS.union(*[word.entry.opposed for word in side]) for side in (self.first, self.second))
        marks = (ours & _senses_of(self.second)) | (theirs & _senses_of(self.first))

        def marked(side: list[Word]) -> list[Word]:
            return [word for word in side if marks & word.entry.opposed or marks & word.entry.senses]

        pairs = self.take(self._are_opposed, marked) if marks else []
        if self.are_few:
            pairs += self.take(self._differ_by_prefix, lambda side: [word for word in side if len(word.text) > 2])
        return pairs

    def rivals(self, kind: str) -> list[WordPair]:
        """Members of one "date" or "family" list."""
        return self.take(
            lambda a, b: _exclude_each_other(a, b, kind), lambda side: [word for word in side if word.entry.members]
        )

    def synonyms(self) -> list[WordPair]:
        def agree(first: Word, second: Word) -> bool:
            is_shared = not first.entry.senses.isdisjoint(second.entry.senses)
            return is_shared and not (self._are_opposed(first, second) or _exclude_each_other(first, second, ""))

        shared = _senses_of(self.first) & _senses_of(self.second)
        return self.take(agree, lambda side: [word for word in side if not shared.isdisjoint(word.entry.senses)])

    def spellings(self) -> list[WordPair]:
        return self.take(_are_spellings, _content) if self.are_few else []

    def content(self) -> tuple[list[Word], list[Word]]:
        return _content(self.first), _content(self.second)
