"""A reader sees a few hundred tokens, so of two long texts it is given the passages that align best."""

import re
from textwrap import wrap

from ..data.pairs import TextPair
from ..data.texts import terms_of

# In bytes, so that a passage has about as many tokens in any script.
_PASSAGE_BYTES = 400
_MOST_PASSAGES = 64
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n+")


def _sentences(text: str) -> list[str]:
    width = _PASSAGE_BYTES * len(text) // max(1, len(text.encode()))
    return [part for sentence in _SENTENCE_END.split(text) for part in wrap(sentence, max(1, width))]


def _passages(sentences: list[str]) -> list[str]:
    passages: list[str] = []
    for sentence in sentences:
        is_short = passages and len(f"{passages[-1]} {sentence}".encode()) <= _PASSAGE_BYTES
        passages.append(f"{passages.pop()} {sentence}" if is_short else sentence)
    return passages[:_MOST_PASSAGES]


def best_aligned(pair: TextPair) -> TextPair:
    """Sentences that both texts have are left out first, since they would align best and say nothing."""
    if max(len(text.encode()) for text in pair) <= _PASSAGE_BYTES:
        return pair
    sides = [_sentences(text) for text in pair]
    shared = set(sides[0]) & set(sides[1])
    unshared = [[sentence for sentence in side if sentence not in shared] for side in sides]
    firsts, seconds = (
        {passage: terms_of(passage) for passage in _passages(side) or [""]}
        for side in (unshared if all(unshared) else sides)
    )

    def overlap(passages: TextPair) -> float:
        ours, theirs = firsts[passages[0]], seconds[passages[1]]
        return len(ours & theirs) / max(1, len(ours) + len(theirs))

    return max(((first, second) for first in firsts for second in seconds), key=overlap)
