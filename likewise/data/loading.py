"""Reads labelled pairs from any number of sources into one table. No row is left out in silence."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any, Literal

import numpy as np

from ..errors import LikewiseError
from ..kinds.kind import Kind
from ..tables.columns import Columns
from ..tables.options import ReadOptions, listed
from ..tables.sources import as_sources, open_table
from ..terminal import LINES_SHOWN, note
from .labels import label_columns, read_labels
from .pairs import Pairs
from .texts import row_text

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


def read_source(
    source: Any, options: ReadOptions, labelling: Labelling = "required", expected: Mapping[str, Kind] | None = None
) -> Reading:
    with open_table(source, options) as table:
        columns = Columns(table, options)
        sides = columns.text_pair()
        in_texts = sides[0] + sides[1]
        heads = (
            {} if labelling == "ignored" else label_columns(columns, in_texts, expected or {}, labelling == "required")
        )
        lines, texts, cells, skipped = [], [], [], {}
        for row in table.rows():
            first, second = ("", "") if row.fault else (row_text(table, row, fields) for fields in sides)
            if first and second:
                lines.append(row.line)
                texts.append((first, second))
                cells.append([row.cells[column.position] for column in heads.values()])
            else:
                skipped[row.line] = row.fault or "a text is missing"
    labels, kinds, usable = np.empty((len(texts), len(heads))), {}, np.ones(len(texts), dtype=bool)
    for at, (head, column) in enumerate(heads.items()):
        kinds[head], labels[:, at], slips = read_labels(
            table, column, [row[at] for row in cells], listed(options.positive)
        )
        usable &= ~slips
        for slip in np.flatnonzero(slips).tolist():
            skipped[lines[slip]] = f"its label {str(cells[slip][at])[:40]!r} is not {column.kind.replace('_', '/')}"
    unlabelled = np.isnan(labels).all(1) & usable & (labelling == "required")
    skipped |= {lines[at]: "it has no label" for at in np.flatnonzero(unlabelled)}
    pairs = Pairs(texts, list(heads), labels, [f"{table.name}, line {line}" for line in lines], kinds)
    used = {*in_texts, *(column.position for column in heads.values())}
    return Reading(
        table.name,
        table.form,
        [table.columns[at] for at in in_texts],
        {head: table.columns[column.position] for head, column in heads.items()},
        [name for at, name in enumerate(table.columns) if at not in used],
        dict(sorted(skipped.items())),
        table.notes,
        pairs.select(np.flatnonzero(usable & ~unlabelled)),
    )


def load_parts(
    data: Any, options: ReadOptions, expected: Mapping[str, Kind] | None, labelling: Labelling
) -> list[Pairs]:
    """Each source's pairs, with the heads that its own columns give."""
    parts = []
    for source in as_sources(data):
        if not isinstance(source, Pairs):
            reading = read_source(source, options, labelling, expected)
            reading.report()
            if not reading.pairs:
                raise LikewiseError(f"{reading.name} has no usable pairs. `likewise check` shows how it was read.")
            source = reading.pairs
        parts.append(source)
    if not parts:
        raise LikewiseError("No data was given. Name at least one file of pairs.")
    return parts


def load_pairs(
    data: Any, options: ReadOptions, heads: Mapping[str, Kind] | None = None, labelling: Labelling = "required"
) -> Pairs:
    """All sources as one table; with `heads`, in the columns and terms of a model's heads."""
    parts = load_parts(data, options, heads, labelling)
    if not heads:
        return reduce(Pairs.__add__, parts)
    parts = [part.for_heads(heads) if part.heads else part.with_heads(heads) for part in parts]
    return reduce(Pairs.__add__, parts).with_heads(heads)


def read_pairs(data: Any, **options: Any) -> Pairs:
    """Read labelled pairs as `train` does.

    Args:
        data: a path, a Hub data set's name, a Dataset, a DataFrame, or a list of them.
        options: the reading flags, such as `text_a`, `positive` or `graded`.
    """
    return load_pairs(data, ReadOptions.of(options))
