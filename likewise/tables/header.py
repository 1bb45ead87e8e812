"""Finds the header, or its absence, in a grid of cells from a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..errors import LikewiseError
from . import names
from .options import ReadOptions
from .table import Row, Table, first_rows, is_blank
from .values import is_value

TITLE_ROWS = 20
_LIST_TITLE_ROWS, _LONGEST_NAME = 5, 4
_NAME = re.compile(r"[A-Za-z_][\w.-]{0,30}", re.ASCII)


def _filled(row: Row) -> int:
    return sum(not is_blank(cell) for cell in row.cells)


def _used_width(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row.cells) if not is_blank(cell)), default=0)


def _is_fence(row: Row) -> bool:
    """A table that was copied from a chat or a page can stand between Markdown's code fences."""
    return len(row.cells) == 1 and row.cells[0] in ("```", "```csv", "```tsv")


def names_texts(cells: Sequence[Any], options: ReadOptions) -> bool:
    """Whether these cells name the columns that the user asked for, or the usual columns of texts."""
    asked = {names.plain(name) for name in options.named_columns}
    named = bool(asked) and asked <= {names.plain(cell) for cell in cells}
    filled = [str(cell) for cell in cells if not is_blank(cell)]
    if named or names.text_pairs(cells) or names.single_texts(cells):
        return True
    # A less usual name counts only among other short ones: "name" or "note" can be a text.
    is_known = any(map(names.is_text, filled)) or (len(filled) > 1 and any(map(_names_ids, filled)))
    return is_known and all(len(name.split()) <= _LONGEST_NAME and not is_value(name) for name in filled)


def _names_ids(cell: str) -> bool:
    return names.is_id(cell) and names.plain(cell).endswith("id")


def is_header(first: Row, below: list[Row], width: int) -> bool:
    """For names that we don't know: words above a column of values, or single words above sentences."""
    if width == 1 or not below:
        return False
    top = [*first.cells, *[None] * width][:width]
    for at, cell in enumerate(top):
        column = [row.cells[at] for row in below if at < len(row.cells) and not is_blank(row.cells[at])]
        if column and sum(map(is_value, column)) > len(column) / 2 and (at or not is_blank(cell)):
            return not is_blank(cell) and not is_value(cell)
    worded = [all(_NAME.fullmatch(str(cell).strip()) for cell in row.cells[:width]) for row in (first, *below)]
    return worded[0] and sum(worded[1:]) < len(below) / 2


def _start_of_list(name: str, sample: list[Row], options: ReadOptions) -> tuple[Row, bool]:
    """A single column's first row, and whether it is a header. A title stands on one line, or above an empty one."""
    if options.header is False:
        return sample[0], False
    for at, row in enumerate(sample[:_LIST_TITLE_ROWS]):
        could_follow_title = at <= 1 or row.line > sample[at - 1].line + sample[at - 1].lines
        is_alone = sum(other.cells == row.cells for other in sample) == 1 or at == 0
        if could_follow_title and is_alone and names_texts(row.cells, options):
            return row, True
    first, *others = (str(row.cells[0]).split() if row.cells else [] for row in sample)
    stands_out = len(first) == 1 and len(others) >= 5 and all(len(words) > 2 for words in others)
    if options.header is None and stands_out and not name.lower().endswith(".txt"):
        raise LikewiseError(f"{name}: is {first[0][:40]!r} a header or a text? Say so with --header or --no-header.")
    return sample[0], bool(options.header)


def _groups_columns(row: Row, below: list[Row], options: ReadOptions) -> bool:
    """Whether it is the upper row of a header, whose cells each span several of the names below."""
    return any(
        _filled(lower) > _filled(row) and not any(map(is_value, lower.cells)) and names_texts(lower.cells, options)
        for lower in below
    )


def _find_start(name: str, sample: list[Row], options: ReadOptions) -> tuple[Row, bool, int]:
    """The table's first row, whether that is a header, and the table's width."""
    if all(_used_width(row) <= 1 for row in sample):
        return *_start_of_list(name, sample, options), 1
    width = Counter(len(row.cells) for row in sample).most_common(1)[0][0]
    for at, row in enumerate(sample[:TITLE_ROWS] if options.header is not False else ()):
        # A column may be named "y" or "2024", but "a,b,1" is a row.
        is_certain = any(len(str(row.cells[first])) > 1 for first, _ in names.text_pairs(row.cells))
        could_be_names = _filled(row) > 1 and (is_certain or not any(map(is_value, row.cells)))
        is_usual = names.text_pairs(row.cells) or names.single_texts(row.cells) or options.named_columns
        below_titles = all(_filled(above) < _filled(row) for above in sample[:at])
        has_ids = at < _LIST_TITLE_ROWS and any(_names_ids(str(cell)) for cell in row.cells)
        if could_be_names and names_texts(row.cells, options) and (is_usual or below_titles or has_ids):
            if not is_usual and _groups_columns(row, sample[at + 1 : at + 2], options):
                continue
            return row, True, max(_used_width(row), min(width, len(row.cells)))
    at = next((at for at, row in enumerate(sample[:TITLE_ROWS]) if _filled(row) > 1), 0)
    width = max(width, _used_width(sample[at]))
    has_header = is_header(sample[at], sample[at + 1 :], width) if options.header is None else options.header
    return sample[at if has_header else 0], has_header, width


def table_from_grid(name: str, form: str, grid: Callable[[], Iterator[Row]], options: ReadOptions) -> Table:
    def used_rows() -> Iterator[Row]:
        return (row for row in grid() if row.fault or not (all(map(is_blank, row.cells)) or _is_fence(row)))

    sample = first_rows(used_rows())
    if not sample:
        raise LikewiseError(f"{name} is empty. It needs a row for each pair or text.")
    first, has_header, width = _find_start(name, sample, options)
    header = ["" if cell is None else str(cell) for cell in first.cells[:width]]

    def rows() -> Iterator[Row]:
        for row in used_rows():
            if row.line < first.line + has_header:
                continue
            if len(row.cells) == width:
                yield row
            elif _used_width(row) > width:
                yield row._replace(fault=f"it has {_used_width(row)} cells, and the table has {width} columns")
            else:
                yield row._replace(cells=[*row.cells, *[None] * width][:width])

    columns = header if has_header else [f"column_{at + 1}" for at in range(width)]
    notes = [f"the lines above the header, which is line {first.line}, were left out"] * (first is not sample[0])
    return Table(name, form + ", no header" * (not has_header), columns, rows, notes=notes)
