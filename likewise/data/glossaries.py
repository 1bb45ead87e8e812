"""Reads a glossary: rows of a phrase, another phrase, and "same" or "different"."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import LikewiseError
from ..rules.glossary import Glossary
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import is_blank, rows_or_error
from .texts import clean

MOST_ENTRIES = 2000
_IS_SAME = dict.fromkeys(("same", "yes", "true", "1", "1.0"), True)
_IS_SAME |= dict.fromkeys(("different", "differ", "no", "false", "0", "0.0"), False)


def _rows(source: Any) -> Iterable[Iterable[Any]]:
    if not isinstance(source, str | Path):
        return source.itertuples(index=False) if hasattr(source, "itertuples") else source
    with open_table(source, ReadOptions(header=False)) as table:
        return [row.cells for row in rows_or_error(table)]


def read_glossary(source: Any) -> Glossary:
    """From a file, a DataFrame or a list of rows. A first row that names no relation is a header."""
    entries: dict[bool, list[list[str]]] = {True: [], False: []}
    for number, row in enumerate(_rows(source), 1):
        given = row.values() if isinstance(row, dict) else row
        cells = [" ".join(clean(str(cell)).split()) for cell in given if not is_blank(cell)]
        relation = cells.pop(0 if cells[0].lower() in ("same", "different") else -1).lower() if len(cells) == 3 else ""
        if relation in _IS_SAME:
            entries[_IS_SAME[relation]].append(cells)
        elif cells and not (number == 1 and relation):
            raise LikewiseError(
                f"Row {number} of the glossary must be a phrase, another phrase, and same or different."
            )
        if number > MOST_ENTRIES + 1:
            raise LikewiseError(f"A glossary holds at most {MOST_ENTRIES:,} rows. For more, train on them as pairs.")
    glossary = Glossary(entries[True], entries[False])
    for first, second in glossary.different:
        if glossary.rewritten(first).lower() == glossary.rewritten(second).lower():
            raise LikewiseError(f"The glossary makes {first!r} and {second!r} both the same and different. Drop one.")
    return glossary
