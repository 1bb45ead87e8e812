"""Where a model's tokens and findings stand in the user's own text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate

from ..rules.lexicon import HAN
from ..rules.parsing import ParsedText
from ..rules.signs import Extent
from ..scoring.model import ModelScorer
from .explanation import Span

_WORD = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:['’.,:-]?[^\W{HAN}]|[\u0300-\u036f\u0900-\u0e7f])*")
_CONTRACTION = re.compile(r"\b\w+n['’]t\b", re.IGNORECASE)


class Placed:
    """One text's tokens, with the characters of each. `kept` has the places of those that the encoder reads."""

    def __init__(self, model: ModelScorer, text: str) -> None:
        # Spaces and composition are the tokenizer's own first steps, so these are the clean text's tokens.
        encoding = model.tokenizer.backend.encode(
            model.tokenizer.unescaped(text.encode(errors="replace").decode()), add_special_tokens=False
        )
        self.text, self.ids, self.offsets = text, encoding.ids, encoding.offsets
        self.kept: Sequence[int] = range(len(self.ids))

    def _span(self, first: int, last: int) -> Span:
        start, end = self.offsets[self.kept[first]][0], self.offsets[self.kept[last]][1]
        return end - len(self.text[start:end].lstrip()), end

    def of_atoms(self, parsed: ParsedText, extent: Extent, pieces: Sequence[bytes]) -> Span:
        ends = list(accumulate(len(pieces[self.ids[at]]) for at in self.kept))
        start, end = (len(parsed.text[:at].encode()) for at in parsed.span(*extent))
        start, end = self._span(bisect_right(ends, start), min(bisect_left(ends, end), len(ends) - 1))
        contraction = next(
            (each for each in _CONTRACTION.finditer(self.text) if each.start() <= start < each.end()), None
        )
        return contraction.span() if contraction else (start, end)

    def of_characters(self, characters: str) -> list[Span]:
        for form in ("NFC", "NFD"):
            if found := re.search(re.escape(unicodedata.normalize(form, characters)), self.text, re.IGNORECASE):
                return [found.span()]
        return []

    def words(self, read: int) -> dict[Span, list[int]]:
        """Each word among the first `read` kept tokens, with its tokens' positions among those."""
        spans = [found.span() for found in _WORD.finditer(self.text)]
        starts, ends = [start for start, _ in spans], [end for _, end in spans]
        words: dict[Span, list[int]] = {}
        for position, at in enumerate(self.kept[:read]):
            inside = spans[bisect_right(ends, self.offsets[at][0]) : bisect_left(starts, self.offsets[at][1])]
            if inside:
                words.setdefault((inside[0][0], inside[-1][1]), []).append(position)
        return words

    def unread(self, read: int) -> list[Span]:
        spans, kept = list[Span](), set(self.kept[:read])
        for at, (start, end) in enumerate(self.offsets):
            if at not in kept:
                spans.append((spans.pop()[0] if spans and at - 1 not in kept else start, end))
        return spans
