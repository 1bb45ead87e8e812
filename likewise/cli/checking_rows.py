"""Checks a file's rows against an index. Every row comes back, in order and with its own columns."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..data.record_sets import RecordSet, fields_alone, fields_to_index, held_whole
from ..data.records import Records
from ..errors import LikewiseError
from ..index import Index
from ..matcher import Matcher
from ..records.normalising import is_placeholder
from ..records.running import Request
from ..records.schema import FieldOptions
from ..search.ranking import Hit
from ..tables import names
from ..tables.cells import rounded
from ..tables.sources import open_table
from ..tables.table import chunks_of
from ..terminal import note
from .destination import Destination, write_extended

_CHUNK_ROWS = 8192
# The columns that are added, each followed by a line end.
_CHECKED = r"is_duplicate(_\d+)?\nmatch_id(_\d+)?\n(\w+\n){3}"
_CHECKED_TYPES = {
    "is_duplicate": "int8",
    "match_id": "string",
    "match_text": "string",
    "probability": "double",
    "truncated": "int8",
}
_NO_MATCH = [0, None, None, None, 0]


def _checked_as_texts(index: Index, judge: Matcher | None, records: Records, request: Request) -> Iterator[list[Any]]:
    """Streams, so memory doesn't grow with the file."""
    deciding = (judge or index.matcher).scorer.decision.deciding(request.head)

    def checked(text: str, hits: list[Hit]) -> list[Any]:
        if is_placeholder(text.strip()) or not hits:
            return _NO_MATCH
        # A text that can't be read to its end is never called the same as another, unless the two are equal.
        said = [
            (hit.matches[deciding].all() and (not hit.truncated or hit.text == text), hit.probabilities[deciding].min())
            for hit in hits
        ]
        (is_match, probability), best = max(zip(said, hits, strict=True), key=lambda each: each[0])
        given = None if best.id is None else str(best.id)
        return [int(is_match), given, best.text, rounded(float(probability)), int(best.truncated)]

    for chunk in chunks_of(records, lambda record: record.row, _CHUNK_ROWS):
        found = index.search([record.text for record in chunk], judge=judge, threshold=request.threshold)
        yield from (checked(record.text, hits) for record, hits in zip(chunk, found, strict=True))


def _known_records(index: Index, records: Records) -> tuple[RecordSet, list[str]] | None:
    """The index's rows in the file's columns, and their texts. None if they have only a text to compare."""
    wanted = names.distinct([records.table.columns[at] for at in records.fields])
    kept = {names.plain(name): name for name in index.collection.field_names()}
    missing = [name for name in wanted if names.plain(name) not in kept]
    if len(wanted) < 2 or len(missing) > 1 or not len(index):
        return None
    entries = [entry for _, entry in index.collection.entries()]
    # An index keeps every column as a field but the one that is its whole text.
    rows = [
        [entry.text if name in missing else (entry.fields or {}).get(kept[names.plain(name)]) for name in wanted]
        for entry in entries
    ]
    known = RecordSet.of_rows("the index", wanted, rows, [entry.id for entry in entries])
    return known, [entry.text for entry in entries]


def _checked_as_records(
    model: Matcher, new: RecordSet, known: RecordSet, texts: list[str], request: Request
) -> Iterator[list[Any]]:
    matching = replace(request, many=True).run(model.scorer, [new, known])
    for partner, probability, is_match in zip(*(each.tolist() for each in matching.closest()), strict=True):
        if partner < 0:
            yield _NO_MATCH
        else:
            given = known.ids[partner - len(new)]
            yield [
                int(is_match),
                None if given is None else str(given),
                texts[partner - len(new)],
                rounded(probability),
                0,
            ]


def check_file(index: Index, judge: Matcher | None, source: Any, destination: Destination, request: Request) -> None:
    """Adds to each row the index's row that it matches best or, if it matches none, comes closest to."""
    options, duplicates = request.reading, 0

    def rows(checked: Iterator[list[Any]]) -> Iterator[list[Any]]:
        nonlocal duplicates
        for record, cells in zip(records, checked, strict=True):
            duplicates += cells[0]
            yield [*record.row.cells, *cells]

    with (
        open_table(source, options, single_texts=True) as table,
        destination.claimed("dedupe", [source], table.columns, _CHECKED) as write,
    ):
        records = Records(table, options, fields=fields_alone(table, options))
        if known := _known_records(index, records):
            checked = _checked_as_records(judge or index.matcher, held_whole(records, keep_rows=False), *known, request)
        else:
            if request.fields != FieldOptions():
                raise LikewiseError(
                    "The index has no fields to compare with this file's. Leave out --type and --equal."
                )
            records = Records(table, options, fields=fields_to_index(table, options))
            if len(records.fields) < len(fields_alone(table, options)):
                column = table.columns[records.fields[0]]
                note(f"The index lacks some of the file's columns, so only {column!r} is compared.")
            checked = _checked_as_texts(index, judge, records, request)
        write_extended(write, table, _CHECKED_TYPES, rows(checked))
    note(f"Rows that match a row of the index: {duplicates:,}.")
