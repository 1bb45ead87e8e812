"""What counts as a text, and when two texts are the same one."""

import unicodedata
from typing import Any

from ..errors import LikewiseError
from ..tables.options import MAX_TEXT_CHARACTERS
from ..tables.table import is_blank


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


def cell_text(cell: Any, table: str, line: int) -> str:
    """A cell's text; empty for a blank."""
    if isinstance(cell, list | dict | bytes):
        raise LikewiseError(f"{table}, line {line}: a {type(cell).__name__} stands where a text should. Give strings.")
    return "" if is_blank(cell) else clean(str(cell), f"{table}, line {line}: a text")


def pair_key(first: str, second: str, symmetric: bool = True) -> tuple[str, ...]:
    """Equal for a pair and its copies: in another case, with other spacing and, if symmetric, in the other order."""
    texts = [" ".join(text.casefold().split()) for text in (first, second)]
    return tuple(sorted(texts) if symmetric else texts)
