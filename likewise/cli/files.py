"""Runs a model over a file. Every input row comes back, in order and with its own columns."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..data.record_sets import fields_alone, from_table
from ..data.records import Record, Records
from ..data.texts import row_text
from ..errors import LikewiseError
from ..matcher import Index, Matcher
from ..processes import gathered, my_share
from ..scoring.decision import Threshold
from ..search.ranking import Hit
from ..storage.outputs import file_output
from ..storage.staging import kept_progress
from ..tables.columns import Columns
from ..tables.names import distinct, unused
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import Row, Table, rows_or_error
from ..tables.writing import output_format, write_table
from ..terminal import LINES_SHOWN, is_main_process, note, progress

_CHUNK_ROWS, _CHUNK_CHARACTERS = 8192, 4_000_000
_ARROW_TYPES = {"f": "double", "i": "int8", "U": "string"}
# The columns that each command adds, each followed by a line end.
_PREDICTED = r"(.+_(probability|decision|score|class)(_\d+)?\n){2,}truncated(_\d+)?\n"
_CHECKED = r"is_duplicate(_\d+)?\nmatch_id(_\d+)?\n(\w+\n){3}"
_CLUSTERED = r"cluster(_\d+)?\nrepresentative(_\d+)?\nis_representative(_\d+)?\n(\w+\n)*"

# Is given some of the texts that the model is for.
Load = Callable[[Sequence[str]], Matcher]
Write = Callable[[list[str], Iterable[list[Any]], dict[str, Any]], None]


class Destination(NamedTuple):
    output: str | None
    overwrite: bool = False
    verbatim: bool = False

    @classmethod
    def taken_from(cls, output: str | None, flags: dict[str, Any]) -> "Destination":
        output_format(output)
        return cls(output, flags.pop("overwrite", False), flags.pop("verbatim", False))

    @property
    def path(self) -> Path | None:
        return None if self.output in (None, "-") else Path(str(self.output)).expanduser().resolve()

    @contextmanager
    def claimed(self, command: str, inputs: Sequence[Any], carried: Sequence[str], added: str) -> Iterator[Write]:
        """An earlier output is known by its columns: some of those `carried` from the input, and then those `added`."""

        def is_earlier_output(file: Path) -> bool:
            with suppress(LikewiseError), open_table(file, ReadOptions(header=True)) as earlier:
                known, columns = {*carried, *distinct(carried)}, earlier.columns
                start = next((at for at, name in enumerate(columns) if name not in known), len(columns))
                return bool(re.fullmatch(added, "".join(f"{name}\n" for name in columns[start:])))
            return False

        with file_output(self.output, command, is_earlier_output, self.overwrite, inputs) as path:

            def write(columns: list[str], rows: Iterable[list[Any]], types: dict[str, Any]) -> None:
                write_table(path, columns, rows, types, self.verbatim) if is_main_process() else deque(rows, maxlen=0)

            yield write


def written(cell: Any) -> Any:
    return round(cell, 6) if isinstance(cell, float) else cell


def write_extended(write: Write, table: Table, added: dict[str, str], rows: Iterable[list[Any]]) -> None:
    """The table's own columns, and then those `added`, by name and Arrow type."""
    types = {unused(name, table.columns): kind for name, kind in added.items()}
    write([*table.columns, *types], rows, table.types | types)


def _chunks(table: Table) -> Iterator[list[Row]]:
    chunk, size = [], 0
    for row in rows_or_error(table):
        chunk.append(row)
        size += sum(len(cell) for cell in row.cells if isinstance(cell, str))
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    yield chunk


def _answers(matcher: Matcher, pairs: list[tuple[str, str]], threshold: Threshold) -> list[list[Any]]:
    """Each process scores an equal share, and all get every answer."""
    result = matcher.predict(pairs[my_share(len(pairs))], threshold=threshold)
    columns = (column.tolist() for column in (*result.table.values(), result.truncated.astype(np.int8)))
    return gathered([[written(cell) for cell in cells] for cells in zip(*columns, strict=True)])


def _scored_rows(
    matcher: Matcher, table: Table, options: ReadOptions, threshold: Threshold, width: int
) -> Iterator[list[Any]]:
    sides, total = Columns(table, options).text_pair(), sum(1 for _ in rows_or_error(table))
    done = blank = cut = 0
    with progress("Scoring", "row", delay=1) as show:
        for chunk in _chunks(table):
            pairs = [(row_text(table, row, sides[0]), row_text(table, row, sides[1])) for row in chunk]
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
        sample = [(row_text(table, row, sides[0]), row_text(table, row, sides[1])) for row in next(_chunks(table))]
        matcher, count = load([text for pair in sample for text in pair]).adapted(pairs=filter(all, sample)), 0
        columns = matcher.predict([], threshold=threshold).table
        added = {name: _ARROW_TYPES[cells.dtype.kind] for name, cells in columns.items()} | {"truncated": "int8"}

        def counted() -> Iterator[list[Any]]:
            nonlocal count
            for row in _scored_rows(matcher, table, options, threshold, len(added)):
                count += 1
                yield row

        write_extended(write, table, added, counted())
    if destination.output not in (None, "-"):
        note(f"Saved {destination.output}: {count:,} rows.")


def dedupe_file(load: Load, source: Any, destination: Destination, options: ReadOptions, **deciding: Any) -> None:
    """Adds each row's cluster, and the text of that cluster's first row as its representative."""
    with (
        open_table(source, options, single_texts=True) as table,
        destination.claimed("dedupe", [source, deciding.get("labels")], table.columns, _CLUSTERED) as write,
    ):
        fields, has_labels = fields_alone(table, options), "labels" in deciding
        records, firsts = Records(table, options, fields=fields), dict[int, str]()
        whole = from_table(table, options, fields, with_ids=has_labels) if has_labels or len(fields) > 1 else None
        texts = whole.texts if whole else [record.text for record in records]
        with kept_progress(destination.path) as kept:
            clusters = load(texts).clusters(whole or texts, progress=kept, **deciding)

        def rows() -> Iterator[list[Any]]:
            for record, number, is_cut in zip(records, clusters.numbers.tolist(), clusters.truncated, strict=True):
                is_first = number not in firsts
                yield [*record.row.cells, number, firsts.setdefault(number, record.text), int(is_first), int(is_cut)]

        added = {"cluster": "int64", "representative": "string", "is_representative": "int8", "truncated": "int8"}
        write_extended(write, table, added, rows())
    note(f"{len(texts):,} rows fall into {len(firsts):,} clusters.")


def check_file(
    index: Index,
    judge: Matcher | None,
    source: Any,
    destination: Destination,
    options: ReadOptions,
    head: str | None = None,
    threshold: Threshold = None,
) -> None:
    """Adds to each row the index's text that it matches best or, if it matches none, comes closest to."""
    decision, duplicates = (judge or index.matcher).scorer.decision, 0
    deciding = slice(None) if head is None else [decision.position(head)]

    def checked(text: str, hits: list[Hit]) -> list[Any]:
        if not (text and hits):
            return [0, None, None, None, 0]
        # A text that can't be read to its end is never called the same as another, unless the two are equal.
        said = [
            (hit.matches[deciding].all() and (not hit.truncated or hit.text == text), hit.probabilities[deciding].min())
            for hit in hits
        ]
        (is_match, probability), best = max(zip(said, hits, strict=True), key=lambda each: each[0])
        return [
            int(is_match),
            None if best.id is None else str(best.id),
            best.text,
            written(float(probability)),
            int(best.truncated),
        ]

    def rows(records: Iterator[Record]) -> Iterator[list[Any]]:
        nonlocal duplicates
        while chunk := list(islice(records, _CHUNK_ROWS)):
            found = index.search([record.text for record in chunk], judge=judge, threshold=threshold)
            for record, hits in zip(chunk, found, strict=True):
                cells = checked(record.text, hits)
                duplicates += cells[0]
                yield [*record.row.cells, *cells]

    with (
        open_table(source, options, single_texts=True) as table,
        destination.claimed("dedupe", [source], table.columns, _CHECKED) as write,
    ):
        added = {
            "is_duplicate": "int8",
            "match_id": "string",
            "match_text": "string",
            "probability": "double",
            "truncated": "int8",
        }
        write_extended(write, table, added, rows(iter(Records(table, options))))
    note(f"Rows that match a text of the index: {duplicates:,}.")
