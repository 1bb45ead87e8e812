"""Finds the duplicates of a file's rows. Every row comes back, in order and with its own columns."""

from collections.abc import Iterator
from typing import Any

from ..data.record_sets import fields_alone, held_whole
from ..data.records import Records
from ..index import Index
from ..matcher import Matcher
from ..scoring.decision import Threshold
from ..search.ranking import Hit
from ..storage.staging import kept_progress
from ..tables.cells import rounded
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import chunks_of
from ..terminal import note
from .destination import Destination, Load, write_extended

_CHUNK_ROWS = 8192
# The columns that are added, each followed by a line end.
_CLUSTERED = r"cluster(_\d+)?\nrepresentative(_\d+)?\nis_representative(_\d+)?\n(\w+\n)*"
_CHECKED = r"is_duplicate(_\d+)?\nmatch_id(_\d+)?\n(\w+\n){3}"


def dedupe_file(load: Load, source: Any, destination: Destination, options: ReadOptions, **deciding: Any) -> None:
    """Adds each row's cluster, and the text of that cluster's first row as its representative."""
    with (
        open_table(source, options, single_texts=True) as table,
        destination.claimed("dedupe", [source, deciding.get("labels")], table.columns, _CLUSTERED) as write,
    ):
        fields, has_labels = fields_alone(table, options), "labels" in deciding
        records, firsts = Records(table, options, has_labels, fields), dict[int, str]()
        whole = held_whole(records) if has_labels or len(fields) > 1 else None
        texts = whole.texts if whole else [record.text for record in records]
        with kept_progress(destination.path) as kept:
            clusters = load(texts).clusters(whole or texts, kept_in=kept, **deciding)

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
    deciding, duplicates = (judge or index.matcher).scorer.decision.deciding(head), 0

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
            rounded(float(probability)),
            int(best.truncated),
        ]

    def rows(records: Records) -> Iterator[list[Any]]:
        nonlocal duplicates
        for chunk in chunks_of(records, lambda record: record.row, _CHUNK_ROWS):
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
        write_extended(write, table, added, rows(Records(table, options)))
    note(f"Rows that match a text of the index: {duplicates:,}.")
