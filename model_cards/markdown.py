"""Users' words and our figures, as they appear in a card."""

import re

from ..terminal import printable


def text(value: object) -> str:
    """One line that Markdown shows as it is: anything that could be markup becomes a character reference."""
    line = printable(" ".join(str(value).split()))
    return re.sub(r"[^\w ,;'/-]|(?<![^\W_])_|_(?![^\W_])", lambda match: f"&#{ord(match[0])};", line)


def interval(figure: dict[str, float]) -> str:
    return f"{figure['value']:.3f} ({figure['low']:.3f} to {figure['high']:.3f})"
