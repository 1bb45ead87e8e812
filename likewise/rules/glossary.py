"""A user's own terms: phrases that are the same, and phrases that differ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from .lexicon import HAN

# Chinese and Japanese put no space around a word.
_LETTER = rf"[^\W{HAN}\u3040-\u30ff]"


def _pattern(phrase: str) -> str:
    """It means the same to Python and to the tokenizers library."""
    before, after = (re.fullmatch(_LETTER, end) for end in (phrase[0], phrase[-1]))
    words = r"\s+".join(re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", word) for word in phrase.split())
    return f"{f'(?<!{_LETTER})' if before else ''}{words}{f'(?!{_LETTER})' if after else ''}"


@dataclass(frozen=True)
class Glossary:
    """Each entry is two phrases. Case doesn't matter."""

    same: Sequence[Sequence[str]] = ()
    different: Sequence[Sequence[str]] = ()

    @cached_property
    def replacements(self) -> list[tuple[str, str]]:
        """A pattern for each group of phrases that are the same, and its longest, which an encoder knows best."""
        groups: dict[str, frozenset[str]] = {}
        for entry in self.same:
            group = frozenset[str]().union(*(groups.get(phrase.lower(), {phrase.lower()}) for phrase in entry))
            groups.update(dict.fromkeys(group, group))
        ordered = sorted(sorted(group, key=lambda phrase: (-len(phrase), phrase)) for group in set(groups.values()))
        ordered.sort(key=lambda group: -len(group[-1]))
        return [("(?i)" + "|".join(map(_pattern, group)), group[0]) for group in ordered]

    @cached_property
    def _compiled(self) -> list[tuple[re.Pattern[str], str]]:
        return [(re.compile(pattern), phrase) for pattern, phrase in self.replacements]

    def rewritten(self, text: str) -> str:
        for pattern, phrase in self._compiled:
            text = pattern.sub(phrase.replace("\\", "\\\\"), text)
        return text

    def replaced_in(self, text: str) -> list[tuple[tuple[int, int], str]]:
        """Where the text has a phrase that is read as another, and that other."""
        found = ((each, phrase) for pattern, phrase in self._compiled for each in pattern.finditer(text))
        return [(each.span(), phrase) for each, phrase in found if each[0].lower() != phrase]

    def lines(self) -> list[str]:
        """The phrases that differ, for the word tables."""
        return ["\t".join(map(self.rewritten, entry)) for entry in self.different]
