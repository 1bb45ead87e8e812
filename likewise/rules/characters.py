"""Differences that a tokenizer may drop or not know: accents and voicing marks, emoji, and rare characters."""

import re
import unicodedata
from collections.abc import Sequence

from .lexicon import HAN, folded

_KANA_OR_WORD = re.compile(
    rf"[\u30a0-\u30ff]+|[\u3040-\u309f]+|(?:[^\W\d_{HAN}\u3040-\u30ff]|[\u0300-\u036f\u0900-\u0e7f])+"
)
# In these scripts people often leave the marks out.
_OPTIONAL_MARKS = ("LATIN", "GREEK", "CYRILLIC", "ARABIC", "HEBREW")
_SKIN_TONES = re.compile("[\U0001f3fb-\U0001f3ff\ufe0f\u200d]")
_MAYBE_EMOJI = re.compile(f"[^\0-\u218f{HAN}]")
_SHORT_WORD = 3

Clash = tuple[str, str]


def is_emoji(character: str) -> bool:
    return character >= "\u2190" and unicodedata.category(character) == "So"


def without_emoji(text: str) -> str:
    return "".join(character for character in _SKIN_TONES.sub("", text) if not is_emoji(character))


def _marks(first: str, second: str) -> Clash | None:
    """Words that differ in their marks alone. A missing accent counts only if its writer uses accents."""
    words = [
        dict.fromkeys(_KANA_OR_WORD.findall(unicodedata.normalize("NFKC", text.replace("\u200b", "")).lower()))
        for text in (first, second)
    ]
    marked = [[word for word in side if not word.isascii() and folded(word) != word] for side in words]
    if not any(marked):
        return None
    others = {folded(word): word for word in words[1] if word not in words[0]}
    for word in (word for word in words[0] if word not in words[1] and folded(word) in others):
        other, bare = others[folded(word)], folded(word)
        is_optional = unicodedata.name(bare[0] if bare else "a", "").startswith(_OPTIONAL_MARKS)
        if not is_optional or all(marked) or (len(bare) <= _SHORT_WORD and sum(map(len, marked)) == 1):
            return word, other
    return None


def _emoji(first: str, second: str, moods: Sequence[str]) -> Clash | None:
    """Each side has one that the other lacks, and they are not of one mood."""
    found = [
        {next((mood for mood in moods if each in mood), each): each for each in side if is_emoji(each)}
        for side in map(_MAYBE_EMOJI.findall, (first, second))
    ]
    only = [[each for mood, each in side.items() if mood not in other] for side, other in (found, found[::-1])]
    return (only[0][0], only[1][0]) if all(only) else None


def rare_characters(first: str, second: str) -> Clash | None:
    """For texts that both hold something that the vocabulary lacks."""
    letters = [
        dict.fromkeys(each for each in folded(text) if each.isalpha() and not each.isascii())
        for text in (first, second)
    ]
    only = [[each for each in side if each not in other] for side, other in (letters, letters[::-1])]
    return (only[0][0], only[1][0]) if all(only) else None


def character_clash(first: str, second: str, moods: Sequence[str]) -> Clash | None:
    if first.isascii() and second.isascii():
        return None
    return _marks(first, second) or _emoji(first, second, moods)
