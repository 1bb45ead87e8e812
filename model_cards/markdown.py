"""Users' words, as they appear in a card."""

import re

from ..terminal import printable


def text(value: object) -> str:
    """One line that Markdown shows as it is: anything that could be markup becomes a character reference."""
    line = printable(" ".join(str(value).split()))
    return re.sub(r"[^\w ,;'/-]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"&#{ord(match[0])};", line)


def code(value: object) -> str:
    """One line between backticks, which nothing in it can end."""
    return "`" + printable(" ".join(str(value).split())).replace("`", "'") + "`"
