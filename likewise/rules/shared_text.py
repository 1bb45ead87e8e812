"""Leaves out a preamble, template or footer that two texts share, so that the answer follows the rest."""

from collections.abc import Sequence, Set
from itertools import accumulate
from os.path import commonprefix

from ..inputs.tokens import TokenPair, Tokens

# Less than this is part of what is being said, and not boilerplate.
LEAST_SHARED = 16
_SHORTEST_SENTENCE = 4
# Where no sentence ends, the shared tokens that stay beside a difference, and the least that must be left out.
_CONTEXT, _LEAST_UNPUNCTUATED = 4, 24


def _sentences(tokens: Tokens, stops: Set[int], digits: Set[int]) -> list[tuple[int, ...]]:
    """A stop between digits is a decimal point."""
    ends = [
        at + 1
        for at, token in enumerate(tokens[:-1])
        if token in stops and not (at and tokens[at - 1] in digits and tokens[at + 1] in digits)
    ]
    return [tuple(tokens[start:end]) for start, end in zip([0, *ends], [*ends, len(tokens)], strict=True)]


def _unshared_sentences(first: Tokens, second: Tokens, stops: Set[int], digits: Set[int]) -> list[list[int]] | None:
    sides = [_sentences(tokens, stops, digits) for tokens in (first, second)]
    shared = {sentence for sentence in set(sides[0]) & set(sides[1]) if len(sentence) >= _SHORTEST_SENTENCE}
    if sum(len(sentence) for sentence in sides[0] if sentence in shared) < LEAST_SHARED:
        return None
    kept: list[list[int]] = [[], []]
    for places, side in zip(kept, sides, strict=True):
        for sentence, end in zip(side, accumulate(map(len, side)), strict=True):
            places += () if sentence in shared else range(end - len(sentence), end)
    return kept if all(kept) else None


def kept_places(first: Tokens, second: Tokens, stops: Set[int], digits: Set[int]) -> list[list[int]] | None:
    """The places of each side's tokens that stay, or None if all do."""
    if min(len(first), len(second)) <= LEAST_SHARED or first == second:
        return None
    unshared = _unshared_sentences(first, second, stops, digits)
    rest = without_shared((first, second), unshared)
    kept: Sequence[Sequence[int]] = unshared or [range(len(first)), range(len(second))]
    start = len(commonprefix(rest))
    end = len(commonprefix([tokens[start:][::-1] for tokens in rest]))
    # If one side only adds to the other, nothing of that other would be left to compare.
    if start + end < min(map(len, rest)):
        start, end = (size - _CONTEXT if size >= _LEAST_UNPUNCTUATED else 0 for size in (start, end))
        kept = [places[start : len(places) - end] for places in kept]
    return list(map(list, kept)) if len(kept[0]) < len(first) else None


def without_shared(pair: TokenPair, places: list[list[int]] | None) -> TokenPair:
    return pair if places is None else ([pair[0][at] for at in places[0]], [pair[1][at] for at in places[1]])
