"""Runs a model over a file of pairs. Every row comes back, in order and with its own columns."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..data.texts import row_text
from ..matcher import Matcher
from ..processes import gathered, my_share
from ..scoring.decision import Threshold
from ..tables.cells import rounded
from ..tables.columns import Columns, Fields
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import Row, Table, chunks_of, rows_or_error
from ..terminal import LINES_SHOWN, note, progress
from .destination import Destination, Load, write_extended

_CHUNK_ROWS = 8192
_ARROW_TYPES = {"f": "double", "i": "int8", "U": "string"}
# The columns that are added, each followed by a line end.
_PREDICTED = r"(.+_(probability|decision|score|class)(_\d+)?\n){2,}truncated(_\d+)?\n"


def _chunks(table: Table) -> Iterator[list[Row]]:
    return chunks_of(rows_or_error(table), lambda row: row, _CHUNK_ROWS)


def _pairs(table: Table, rows: list[Row], sides: tuple[Fields, Fields]) -> list[tuple[str, str]]:
    return [(row_text(table, row, sides[0]), row_text(table, row, sides[1])) for row in rows]


def _answers(matcher: Matcher, pairs: list[tuple[str, str]], threshold: Threshold) -> list[list[Any]]:
    """Each process scores an equal share, and all get every answer."""
    result = matcher.predict(pairs[my_share(len(pairs))], threshold=threshold)
    columns = (column.tolist() for column in (*result.table.values(), result.truncated.astype(np.int8)))
    return gathered([[rounded(cell) for cell in cells] for cells in zip(*columns, strict=True)])


def _scored_rows(
    matcher: Matcher, table: Table, sides: tuple[Fields, Fields], threshold: Threshold, width: int, total: int
) -> Iterator[list[Any]]:
    done = blank = cut = 0
    with progress("Scoring", "row", delay=1) as show:
        for chunk in _chunks(table):
            pairs = _pairs(table, chunk, sides)
            answers = iter(_answers(matcher, [pair for pair in pairs if all(pair)], threshold))
            for row, pair in zip(chunk, pairs, strict=True):
                cells = next(answers) if all(pair) else [None] * width
                blank, cut = blank + (not all(pair)), cut + bool(cells[-1])
                if not all(pair) and blank <= LINES_SHOWN:
                    note(f"{table.name}, line {row.line}: a text is missing, so the answer is blank.")
                yield [*row.cells, *cells]
            done += len(chunk)
            show(done, total)
    if blank > LINES_SHOWN:
        note(f"{blank:,} rows lack a text in all.")
    if cut:
        note(f"Pairs too long to be read whole: {cut:,}. The column 'truncated' marks them.")


def predict_file(
    load: Load,
    source: Any,
    destination: Destination,
    options: ReadOptions,
    threshold: Threshold = None,
) -> None:
    """Streams, so memory doesn't grow with the file. A row that lacks a text gets blank answers."""
    with (
        open_table(source, options) as table,
        destination.claimed("predict", [source], table.columns, _PREDICTED) as write,
    ):
        table.report()
        sides = Columns(table, options).text_pair()
        sample = _pairs(table, next(_chunks(table)), sides)
        every_text = (text for chunk in _chunks(table) for pair in _pairs(table, chunk, sides) for text in pair)
        matcher = load(every_text).adapted(pairs=filter(all, sample))
        columns = matcher.predict([], threshold=threshold).table
        added = {name: _ARROW_TYPES[cells.dtype.kind] for name, cells in columns.items()} | {"truncated": "int8"}
        total = sum(1 for _ in rows_or_error(table))
        write_extended(write, table, added, _scored_rows(matcher, table, sides, threshold, len(added), total))
    if destination.output not in (None, "-"):
        note(f"Saved {destination.output}: {total:,} rows.")
