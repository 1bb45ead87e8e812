"""Draws the plots, and writes the tables into the README and docs/, between their `<!-- figures: NAME -->` marks."""

import re
from pathlib import Path

from .plots import PLOTS, draw
from .tables import TABLES, Rows

ROOT = Path(__file__).parent.parent
_BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _markdown(rows: Rows) -> str:
    header, *body = (f"| {' | '.join(map(str, row))} |\n" for row in rows)
    if not body:
        return "Not measured yet.\n"
    return "".join([header, "|" + "---|" * (header.count(" | ") + 1) + "\n", *body])


def refreshed(page: str) -> str:
    return _BLOCK.sub(lambda block: block[1] + _markdown(TABLES[block[2]]()) + block[3], page)


if __name__ == "__main__":
    for path in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        path.write_text(refreshed(path.read_text(encoding="utf-8")), encoding="utf-8")
    for name, plot in PLOTS.items():
        draw(plot(), ROOT / f"docs/{name}.png")
