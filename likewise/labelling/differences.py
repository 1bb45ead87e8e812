"""Two records side by side, with what differs marked."""

import re
from typing import NamedTuple

from ..linking.fields import amount
from ..linking.grams import plain
from ..portable.lexicon import HAN
from ..tables import names

_WORD = re.compile(rf"([{HAN}]|[^\W{HAN}]+(?:['’.,/-][^\W{HAN}]+)*)")

# A piece of text, and whether the other record lacks it.
Piece = tuple[str, bool]


class Line(NamedTuple):
    name: str
    left: list[Piece]
    right: list[Piece]


def _marked(text: str, beside: str, other: set[str]) -> list[Piece]:
    """A blank beside it is no evidence, and so nothing is marked."""
    if not beside or amount(text) == amount(beside):
        return [(text, False)]
    return [(piece, at % 2 == 1 and plain(piece) not in other) for at, piece in enumerate(_WORD.split(text)) if piece]


def side_by_side(left: dict[str, str], right: dict[str, str]) -> list[Line]:
    """Columns with the same name share a line. A word that stands in any field of the other record is not marked."""
    sides = [{names.plain(name) or name: text for name, text in side.items()} for side in (left, right)]
    words = [{plain(word) for text in side.values() for word in _WORD.findall(text)} for side in sides]
    lines = []
    for key, name in {names.plain(name) or name: name for name in (*left, *right)}.items():
        first, second = (side.get(key, "") for side in sides)
        beside = (other.get(key, " ") for other in sides[::-1])
        lines.append(Line(name, _marked(first, next(beside), words[1]), _marked(second, next(beside), words[0])))
    return lines
