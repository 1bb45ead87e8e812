"""Reads labelled pairs from any number of sources into one table. No row is left out in silence."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np

from ..errors import LikewiseError
from ..tables.columns import Columns
from ..tables.options import ReadOptions, listed
from ..tables.sources import as_sources, open_table
from ..tables.table import Table, is_blank
from ..tables.values import describe_values, label_reader
from ..terminal import LINES_SHOWN, note
from .pairs import Pairs
from .texts import cell_text

Labelling = Literal["required", "optional", "ignored"]


@dataclass
class Reading:
    """How one source was read. `skipped` gives the reason for each line that was left out."""

    name: str
    form: str
    text_columns: list[str]
    label_columns: dict[str, str]
    other_columns: list[str]
    skipped: dict[int, str]
    notes: list[str]
    pairs: Pairs

    def report(self) -> None:
        for remark in self.notes:
            note(f"{self.name}: {remark}.")
        for line, reason in list(self.skipped.items())[:LINES_SHOWN]:
            note(f"{self.name}, line {line}: skipped, because {reason}.")
        if len(self.skipped) > LINES_SHOWN:
            note(f"{self.name}: {len(self.skipped)} rows were skipped in all; `likewise check` lists them.")


def _read_labels(table: Table, column: int, cells: list[Any], options: ReadOptions) -> np.ndarray:
    """1, 0, NaN for a blank, and -1 for a slip. More than a few slips mean that this is another kind of label."""
    read = label_reader(listed(options.positive))
    values = {text: read(text) for text in {str(cell) for cell in cells if not is_blank(cell)}}
    known = {text: -1 if value is None else value for text, value in values.items()}
    labels = np.array([np.nan if is_blank(cell) else known[str(cell)] for cell in cells], dtype=float)
    slips, given = (labels == -1).sum(), (~np.isnan(labels)).sum()
    if slips > max(2, given / 50) or 0 < given <= 2 * slips:
        raise LikewiseError(
            f"{table.name}: {table.columns[column]!r} is not yes/no. It holds {describe_values(cells)}."
        )
    if options.positive and given and not (labels == 1).any():
        raise LikewiseError(
            f"{table.name}: no row is --positive {options.positive}. It holds {describe_values(cells)}."
        )
    return labels


def read_source(source: Any, options: ReadOptions, labelling: Labelling = "required") -> Reading:
    with open_table(source, options) as table:
        columns = Columns(table, options)
        sides = columns.text_pair()
        heads = columns.labels(sides, required=labelling == "required") if labelling != "ignored" else {}
        lines, texts, cells, skipped = [], [], [], {}
        for row in table.rows():
            first, second = ("", "") if row.fault else (cell_text(row.cells[at], table.name, row.line) for at in sides)
            if first and second:
                lines.append(row.line)
                texts.append((first, second))
                cells.append([row.cells[at] for at in heads.values()])
            else:
                skipped[row.line] = row.fault or "a text is missing"
    labels = np.empty((len(texts), len(heads)))
    for at, column in enumerate(heads.values()):
        labels[:, at] = _read_labels(table, column, [row[at] for row in cells], options)
    slipped, unlabelled = (labels == -1).any(1), np.isnan(labels).all(1) & (labelling == "required")
    skipped |= {lines[at]: "it has no label" for at in np.flatnonzero(unlabelled)}
    for at in np.flatnonzero(slipped).tolist():
        value = str(cells[at][labels[at].tolist().index(-1)])[:40]
        skipped[lines[at]] = f"its label {value!r} is neither yes nor no"
    pairs = Pairs(texts, list(heads), labels, [f"{table.name}, line {line}" for line in lines])
    return Reading(
        table.name,
        table.form,
        [table.columns[at] for at in sides],
        {head: table.columns[at] for head, at in heads.items()},
        [name for at, name in enumerate(table.columns) if at not in (*sides, *heads.values())],
        dict(sorted(skipped.items())),
        table.notes,
        pairs.select(np.flatnonzero(~slipped & ~unlabelled)),
    )


def load_pairs(
    data: Any, options: ReadOptions, heads: Sequence[str] | None = None, labelling: Labelling = "required"
) -> Pairs:
    """All sources as one table; with `heads`, in the columns of a model's heads."""
    parts = []
    for source in as_sources(data):
        if not isinstance(source, Pairs):
            reading = read_source(source, options, labelling)
            reading.report()
            if not reading.pairs:
                raise LikewiseError(f"{reading.name} has no usable pairs. `likewise check` shows how it was read.")
            source = reading.pairs
        if heads:
            source = source.for_heads(heads) if source.heads else source.with_heads(heads)
        parts.append(source)
    if not parts:
        raise LikewiseError("No data was given. Name at least one file of pairs.")
    return reduce(Pairs.__add__, parts)


def read_pairs(data: Any, **options: Any) -> Pairs:
    """Read labelled pairs as `train` does. `options` are the reading flags, such as `text_a` or `positive`."""
    return load_pairs(data, ReadOptions(**options))
