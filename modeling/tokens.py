"""Rules that need token ids alone: finding a pair's two sides, and the answers that are certain."""

from typing import Any

import torch
from torch import Tensor

from .configuration import PairConfig

Tokens = list[int]
TokenPair = tuple[Tokens, Tokens]

CERTAIN_LOGIT = 16.0


def split_sides(config: PairConfig, encoding: Tokens) -> tuple[Tokens, Tokens | None]:
    """Undo `tokenizer(a, b)`, or `tokenizer(a)`, by its separators: segment ids may be lost or never made."""
    body = encoding[len(config.prefix_ids) : len(encoding) - len(config.suffix_ids)]
    if config.separator_ids[0] not in body:
        return body, None
    end = body.index(config.separator_ids[0])
    return body[:end], body[end + len(config.separator_ids) :]


def split_evenly(tokens: Tokens, longest: int) -> list[Tokens]:
    """The fewest windows that hold the tokens, of equal size, so that the last one is no scrap."""
    count = max(1, -(-len(tokens) // longest))
    return [tokens[len(tokens) * part // count : len(tokens) * (part + 1) // count] for part in range(count)]


def known_answer(config: PairConfig, first: Tokens, second: Tokens) -> int:
    """1 for the same tokens, -1 for texts that the vocabulary can't read, and 0 where the model must decide."""
    unknown: Any = config.unk_token_id
    unread = [side.count(unknown) / len(side) if side else 1.0 for side in (first, second)]
    if max(unread) == 1 or min(unread) >= 1 / 3:
        return -1
    return int(first == second)


def with_known_answers(logits: Tensor, answers: list[int]) -> Tensor:
    known = torch.tensor(answers, device=logits.device)[:, None]
    return torch.where(known == 0, logits.clamp(1 - CERTAIN_LOGIT, CERTAIN_LOGIT - 1), known * CERTAIN_LOGIT)
