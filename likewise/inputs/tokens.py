"""Cutting token ids: a pair into its two sides, and a text into windows."""

from .settings import Settings

Tokens = list[int]
TokenPair = tuple[Tokens, Tokens]


def split_sides(settings: Settings, encoding: Tokens) -> tuple[Tokens, Tokens | None]:
    """Undo `tokenizer(a, b)`, or `tokenizer(a)`, by its separators: segment ids may be lost or never made."""
    body = encoding[len(settings.prefix_ids) : len(encoding) - len(settings.suffix_ids)]
    if settings.separator_ids[0] not in body:
        return body, None
    end = body.index(settings.separator_ids[0])
    return body[:end], body[end + len(settings.separator_ids) :]


def split_evenly(tokens: Tokens, longest: int) -> list[Tokens]:
    """The fewest windows that hold the tokens, of equal size, so that the last one is no scrap."""
    count = max(1, -(-len(tokens) // longest))
    return [tokens[len(tokens) * part // count : len(tokens) * (part + 1) // count] for part in range(count)]
