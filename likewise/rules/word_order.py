"""Who does what to whom: whether two things have traded places around a third."""

import itertools
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from .lexicon import CONTENT, MARK, Lexicon
from .parsing import ParsedText, Word

_MOST_WORDS, _MOST_RUNS = 160, 24
_SKIPPED = ("the", "a", "an", "`", "'", '"', "的", "了")


class Run(NamedTuple):
    """Words that stand in both texts in the same order, and where they start in each."""

    first: int
    second: int
    size: int


class Order(NamedTuple):
    """`traded` has two runs of the first text that changed places; `turned` says that only one side is passive."""

    traded: tuple[list[Word], list[Word]] | None = None
    turned: bool = False
    neighbours_swapped: int = 0
    moved: int = 0
    longest_run: int = 0


def common_runs(first: list[str], second: list[str]) -> list[Run]:
    """The longest first, with no word used twice. Of equals, the one that has moved least."""
    places = defaultdict(list)
    for at, key in enumerate(second):
        places[key].append(at)
    candidates = []
    for i, key in enumerate(first):
        for j in places.get(key, ()):
            if not (i and j and first[i - 1] == second[j - 1]):
                size = 1
                while i + size < len(first) and j + size < len(second) and first[i + size] == second[j + size]:
                    size += 1
                candidates.append((-size, abs(i - j), i, j))
    runs, used_first, used_second = [], set[int](), set[int]()
    for negative_size, _, i, j in sorted(candidates):
        free = [step for step in range(-negative_size) if i + step not in used_first and j + step not in used_second]
        if free and free[-1] - free[0] + 1 == len(free):
            runs.append(Run(i + free[0], j + free[0], len(free)))
            used_first.update(i + step for step in free)
            used_second.update(j + step for step in free)
    return sorted(runs)


class _Comparison:
    def __init__(self, first: ParsedText, second: ParsedText, same: Mapping[str, str], lexicon: Lexicon) -> None:
        self.first, self.second = (
            [word for word in side.sequence if word.text not in _SKIPPED] for side in (first, second)
        )
        self.keys = (
            [word.entry.key for word in self.first],
            [same.get(word.entry.key, word.entry.key) for word in self.second],
        )
        self.lexicon, self.runs = lexicon, common_runs(*self.keys)

    def words(self, run: Run) -> list[Word]:
        return self.first[run.first : run.first + run.size]

    def has_content(self, run: Run) -> bool:
        return any(word.entry.role == CONTENT for word in self.words(run))

    def _is_free(self, between: list[Word]) -> bool:
        """Whether what stands between two things makes a list of them, or a relation that holds both ways."""
        texts = {word.text for word in between}
        if not between or (
            not texts.isdisjoint(self.lexicon.lists["mutual"] - {"is", "are", "was", "were"}) and len(between) <= 3
        ):
            return True
        is_listing = between[0].text in self.lexicon.joining and between[-1].text in self.lexicon.joining
        return (
            is_listing
            or texts <= self.lexicon.lists["mutual"]
            or all(word.entry.role == MARK and word.text != ":" for word in between)
        )

    def _counts(self, run: Run) -> bool:
        """Whether it holds numbers and no other content. A year doesn't trade roles with a place."""
        return all(word.entry.key[-1].isdecimal() for word in self.words(run) if word.entry.role == CONTENT)

    def _takes_slot(self, leaving: Run, coming: Run) -> bool:
        """Whether `coming` has, in the second text, a neighbour that `leaving` had in the first."""
        first, second = self.keys
        before = first[leaving.first - 1 : leaving.first] == second[coming.second - 1 : coming.second]
        after = first[leaving.first + leaving.size :][:1] == second[coming.second + coming.size :][:1]
        return before or after

    def traded(self) -> tuple[Run, Run] | None:
        things = [run for run in self.runs if self.has_content(run)]
        for at, x in enumerate(things):
            for y in (y for y in things[at + 1 :] if y.second < x.second):
                pivots = [
                    run for run in self.runs if x.first < run.first < y.first and y.second < run.second < x.second
                ]
                between = self.first[x.first + x.size : y.first], self.second[y.second + y.size : x.second]
                has_pivot = any(
                    word.entry.role != MARK
                    and not word.entry.key[-1].isdecimal()
                    and word.text not in self.lexicon.joining
                    for run in pivots
                    for word in self.words(run)
                )
                are_alike = self._counts(x) == self._counts(y)
                if (
                    has_pivot
                    and are_alike
                    and not any(map(self._is_free, between))
                    and (self._takes_slot(x, y) or self._takes_slot(y, x))
                ):
                    return x, y
        return None

    def neighbours_swapped(self) -> int:
        """Two single words, side by side."""
        pairs = zip(self.runs, self.runs[1:], strict=False)
        swaps = ((x, y) for x, y in pairs if y.first == x.first + x.size and x.second == y.second + y.size)
        return sum(x.size == y.size == 1 and self.has_content(x) and self.has_content(y) for x, y in swaps)


def _is_passive(parsed: ParsedText, lexicon: Lexicon) -> bool:
    for before, word in zip(parsed.sequence, parsed.sequence[1:], strict=False):
        is_participle = before.text != before.entry.key and not before.text.endswith(("s", "ing"))
        if word.text in lexicon.lists["passive"] and (is_participle or not word.text.isascii()):
            return True
    return False


def compare_order(first: ParsedText, second: ParsedText, same: Mapping[str, str], lexicon: Lexicon) -> Order:
    """`same` gives, for a key of the second text, the key of its synonym in the first."""
    if max(len(first.sequence), len(second.sequence)) > _MOST_WORDS:
        return Order()
    comparison = _Comparison(first, second, same, lexicon)
    things = [run for run in comparison.runs if comparison.has_content(run)]
    moved = sum(later.second < earlier.second for earlier, later in itertools.pairwise(things))
    longest = max((run.size for run in comparison.runs), default=0)
    traded = comparison.traded() if moved and len(things) <= _MOST_RUNS else None
    turned = _is_passive(first, lexicon) != _is_passive(second, lexicon)
    words = (comparison.words(traded[0]), comparison.words(traded[1])) if traded else None
    return Order(words, turned, comparison.neighbours_swapped() if moved else 0, moved, longest)
