"""The answers that need no model: equal texts match, and texts that were not read don't."""

from collections.abc import Sequence

import numpy as np

from ..arrays import Array, placed_like
from ..inputs.reading import Reader
from ..inputs.tokens import TokenPair, Tokens
from ..kinds.kind import Head
from .characters import without_emoji
from .details import DetailReader
from .lexicon import folded

SAME, OPEN, UNREAD = 1, 0, -1
CERTAIN_LOGIT = 16.0


def known_answer(reader: Reader, first: Tokens, second: Tokens) -> int:
    """SAME for equal tokens; UNREAD if the vocabulary can't read them, or they differ only past the limit."""
    unknown = reader.settings.unk_token_id
    unread = [side.count(-1 if unknown is None else unknown) / len(side) if side else 1.0 for side in (first, second)]
    if max(unread) == 1 or min(unread) >= 1 / 3:
        return UNREAD
    if first == second:
        return SAME
    first, second = reader.cut((first, second))
    return UNREAD if first == second else OPEN


def _unknown_parts(text: str) -> list[str]:
    """Whatever in it could be unknown to a vocabulary, but for emoji, which the details weigh."""
    return [each for each in folded(without_emoji(text)) if not each.isascii() and each not in "‘’“” \u200b"]


def known_answer_for_texts(
    reader: Reader, details: DetailReader | None, texts: Sequence[str], tokens: TokenPair
) -> int:
    """The texts tell what ids can't: whether two unknown tokens are the same one, and what the tokenizer dropped."""
    if texts[0] == texts[1]:
        return SAME
    answer = known_answer(reader, *tokens)
    if answer == SAME and reader.settings.unk_token_id in tokens[0]:
        first, second = (_unknown_parts(text) if details else text.casefold().split() for text in texts)
        if first != second:
            return UNREAD
    return OPEN if answer == SAME and details and details.clash(tokens, texts) else answer


def with_known_answers(heads: Sequence[Head], logits: Array, answers: Sequence[int] | np.ndarray) -> Array:
    """Certain logits where the answer is known. The model's own stay below them, so that these rank first."""
    same, unread = ([sign for head in heads for sign in head.kind.certain(is_same)] for is_same in (True, False))
    signs = np.array([[0] * len(same), same, unread], dtype=np.float32)[np.asarray(answers, dtype=int)]
    bounded = logits.clip(1 - CERTAIN_LOGIT, CERTAIN_LOGIT - 1)
    return bounded * placed_like(logits, signs == 0) + placed_like(logits, signs * np.float32(CERTAIN_LOGIT))
