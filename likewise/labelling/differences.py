"""Two records side by side, with what differs marked."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ..records import normalising
from ..rules.lexicon import HAN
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
    if not beside or "" != normalising.amount(text) == normalising.amount(beside):
        return [(text, False)]
    return [
        (piece, at % 2 == 1 and normalising.words(piece) not in other)
        for at, piece in enumerate(_WORD.split(text))
        if piece
    ]


def side_by_side(left: dict[str, str], right: dict[str, str], paired: Sequence[Sequence[str]] = ()) -> list[Line]:
    """`paired` columns share a line, as do those of one name. A word is marked if no field of the other has it."""
    partners = {columns[-1]: columns[0] for columns in paired}
    partners |= {name: f"{name} (right)" for name in right if name not in partners and name in partners.values()}
    right = {partners.get(name, name): text for name, text in right.items()}
    sides = [{names.plain(name) or name: text for name, text in side.items()} for side in (left, right)]
    words = [{normalising.words(word) for text in side.values() for word in _WORD.findall(text)} for side in sides]
    lines = []
    for key, name in {names.plain(name) or name: name for name in (*left, *right)}.items():
        first, second = (side.get(key, "") for side in sides)
        beside = (other.get(key, " ") for other in sides[::-1])
        lines.append(Line(name, _marked(first, next(beside), words[1]), _marked(second, next(beside), words[0])))
    return lines
