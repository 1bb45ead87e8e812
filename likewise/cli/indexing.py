"""Puts a file's rows in an index."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from ..data.records import Record, Records
from ..index import Index
from ..search.checkpoint import Checkpoint
from ..search.collection import Collection, Entry
from ..search.encoding import Vectoriser
from ..search.keeping import entries_of
from ..storage.staging import kept_progress
from ..tables.table import chunks_of
from ..terminal import counting, is_main_process, note, rank
from .destination import Load
from .display import show

_CHUNK_ROWS, _SAMPLED_TEXTS, _SAMPLED_CHARACTERS = 32_768, 100_000, 20_000_000


def _arguments(
    records: Records, chunk: list[Record]
) -> tuple[list[str], list[Any] | None, list[dict[str, Any] | None]]:
    ids = None if records.id_column is None else [record.id for record in chunk]
    return [record.text for record in chunk], ids, [records.other_cells(record) or None for record in chunk]


def _chunks(records: Records) -> Iterator[list[Entry]]:
    for chunk in chunks_of(records, lambda record: record.row, _CHUNK_ROWS):
        yield entries_of(*_arguments(records, chunk))


def _surveyed(records: Records) -> tuple[int, list[str]]:
    """The number of rows, and an even sample of their texts. A faulty row stops the run here, before any work."""
    count, sample, size, step = 0, list[str](), 0, 1
    for count, entry in enumerate(chain.from_iterable(_chunks(records)), 1):
        if (count - 1) % step == 0:
            sample.append(entry.text)
            size += len(entry.text)
            if len(sample) > _SAMPLED_TEXTS or size > _SAMPLED_CHARACTERS:
                sample, step = sample[::2], 2 * step
                size = sum(map(len, sample))
    return count, sample


def _report(index: Index, output: str) -> None:
    show(f"Saved {output}: {len(index):,} texts, {index.bytes_per_text():,} bytes each, and a copy of the model.")


def _fill(index: Index, records: Records, count: int, checkpoint: Checkpoint) -> None:
    with counting("Indexing", "text", count) as tick:
        encoder = Vectoriser(index.vectoriser.model, checkpoint, is_shared=True, tick=tick)
        for entries in _chunks(records):
            missing = index.collection.missing_texts(entries)
            index.collection.add(entries, dict(zip(missing, encoder(missing), strict=True)))
    if repeated := count - len(index):
        note(f"Rows that repeat an earlier row's id and text, and give it their fields: {repeated:,}.")


def build_index(load: Load, records: Records, output: str, overwrite: bool) -> None:
    """Streams, so memory doesn't grow with the file."""
    count, sample = _surveyed(records)
    index = Index(load(record.text for record in records).adapted(sample))
    with kept_progress(Path(output).expanduser().resolve()) as folder:
        assert folder
        with Collection.scratch(index.collection.width, folder / f"rows-{rank()}.sqlite") as index.rows.collection:
            _fill(index, records, count, Checkpoint(folder).for_model(index.matcher.scorer))
            if is_main_process():
                index.save(output, overwrite)
                _report(index, output)


def add_rows(index: Index, records: Records, output: str) -> None:
    """All of them or none."""
    index.vectoriser = Vectoriser(index.vectoriser.model, is_shared=True)
    index.add(*_arguments(records, list(records)))
    _report(index, output)
