"""What counts as a text, and when two texts are the same one."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from ..errors import LikewiseError
from ..rules.lexicon import HAN
from ..tables.options import MAX_TEXT_CHARACTERS
from ..tables.table import Row, Table, is_blank

_TERM = re.compile(rf"(?=([{HAN}]{{2}}))|([^\W{HAN}]+)")


def clean(text: str, where: str = "A text") -> str:
    """Without surrounding spaces, and with accents composed: neither may change a score."""
    if len(text) > MAX_TEXT_CHARACTERS:
        raise LikewiseError(
            f"{where} has {len(text):,} characters, and the limit is {MAX_TEXT_CHARACTERS:,}. Shorten or split it."
        )
    if text.isascii():
        return text.strip()
    # Half of a surrogate pair, as JSON cut inside an emoji holds, would crash the tokenizer.
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode()).strip()


def _written(cell: Any) -> str:
    if isinstance(cell, list | dict | bytes):
        raise LikewiseError(f"a {type(cell).__name__} stands where a text should. Give strings.")
    return "" if is_blank(cell) else str(cell)


def cell_text(table: Table, row: Row, at: int) -> str:
    """Empty for a blank."""
    cell = row.cells[at]
    try:
        return clean(cell if type(cell) is str else _written(cell), "a text")
    except LikewiseError as error:
        raise LikewiseError(f"{table.name}, line {row.line}: {error}") from None


def row_text(table: Table, row: Row, fields: Sequence[int]) -> str:
    """The text of one cell, or of several with a space between them."""
    return " ".join([text for at in fields if (text := cell_text(table, row, at))])


def text_key(text: str) -> str:
    """Equal for a text and its copies in another case or with other spacing."""
    return " ".join(text.casefold().split())


def pair_key(first: str, second: str, symmetric: bool = True) -> tuple[str, ...]:
    """Equal for a pair and its copies and, if symmetric, for them in the other order."""
    texts = text_key(first), text_key(second)
    return tuple(sorted(texts)) if symmetric else texts


def terms_of(text: str) -> set[str]:
    """Its words in lower case, and each two neighbouring Chinese characters."""
    return {pair or word for pair, word in _TERM.findall(text.lower())}
