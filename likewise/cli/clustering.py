"""Clusters a file's rows, by themselves or with saved ones. Every row comes back, with its own columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..data.answers import read_answers
from ..data.record_sets import RecordSet, fields_alone, held_whole
from ..data.records import Records, id_key
from ..index import Index, add_clustered, save_clusters
from ..records.matching import Clusters, Matching
from ..records.merging import merged_columns, merged_rows
from ..records.neighbourhood import Neighbourhood
from ..records.running import Request
from ..records.saved_clusters import SavedClusters, entries_for, lowest_numbers
from ..storage.layouts import INDEX
from ..storage.outputs import FolderOutput, folder_output
from ..storage.staging import kept_progress
from ..tables.cells import rounded
from ..tables.columns import Columns
from ..tables.names import only_id_column
from ..tables.sources import open_table
from ..terminal import note
from .destination import Destination, Write, write_extended
from .opening import Opening

# The columns that are added, each followed by a line end.
_CLUSTERED = r"cluster(_\d+)?\nrepresentative(_\d+)?\nis_representative(_\d+)?\n(\w+\n)*"
_MERGED = r"cluster(_\d+)?\nmembers(_\d+)?\nmember_ids(_\d+)?\n"
_ADDED = {
    "cluster": "int64",
    "representative": "string",
    "is_representative": "int8",
    "truncated": "int8",
    "confidence": "double",
    "match_id": "string",
}


@contextmanager
def _opened(
    source: Any, destination: Destination, request: Request, labels: Any, merged: str | None, with_ids: bool
) -> Iterator[tuple[Records, Write, Write]]:
    """The rows, and how to write them and the merged records."""
    with (
        open_table(source, request.reading, single_texts=True) as table,
        destination.claimed("dedupe", [source, labels], table.columns, _CLUSTERED) as write,
        destination._replace(output=merged).claimed("dedupe", [source, labels], table.columns, _MERGED) as write_merged,
    ):
        yield Records(table, request.reading, with_ids, fields_alone(table, request.reading)), write, write_merged


def _added_cells(run: Matching, clusters: Clusters, texts: Sequence[str], ids: Sequence[Any]) -> Iterator[list[Any]]:
    firsts: dict[int, int] = {}
    columns = (each.tolist() for each in (*clusters, *run.places_in(clusters.numbers)))
    for row, (number, is_cut, matched, sureness) in enumerate(zip(*columns, strict=True)):
        first, partner = firsts.setdefault(number, row), None if matched < 0 else id_key(ids[matched])
        yield [number, texts[first], int(first == row), int(is_cut), rounded(sureness), partner]


def dedupe_file(
    opening: Opening,
    source: Any,
    destination: Destination,
    request: Request,
    labels: Any,
    merged: str | None,
    save: str | None,
) -> None:
    """A cluster's representative is the text of its first row."""
    if save:
        FolderOutput(save, Path(save).expanduser(), [INDEX], destination.overwrite).check()
    is_held = bool(labels is not None or merged or save)
    with _opened(source, destination, request, labels, merged, labels is not None or bool(save)) as (
        records,
        write,
        write_merged,
    ):
        with kept_progress(destination.path) as kept:
            whole = held_whole(records, keep_rows=is_held)
            run = replace(request, kept_in=kept, learnt=opening.learnt).run(opening.source, [whole], labels)
            clusters = run.clusters()
        columns = Columns(records.table, request.reading)
        id_column = columns.id() if request.reading.id else only_id_column(columns.names)
        ids, texts = [], []
        for record, given in zip(records, whole.ids, strict=True):
            ids.append(given if id_column is None else record.row.cells[id_column])
            texts.append(record.text)
        added = _added_cells(run, clusters, texts, ids)
        write_extended(
            write,
            records.table,
            _ADDED,
            ([*each.row.cells, *cells] for each, cells in zip(records, added, strict=True)),
        )
        if merged:
            write_merged(merged_columns(whole), merged_rows(whole, clusters.numbers, ids), whole.types)
        if save:
            save_clusters(opening.matcher(run.records.main), run, clusters.numbers, save, destination.overwrite)
    note(f"{len(whole):,} rows fall into {len(np.unique(clusters.numbers)):,} clusters.")


def _answers_among(saved: SavedClusters, every: RecordSet, labels: Any) -> dict[tuple[int, int], bool]:
    return dict.fromkeys(saved.apart, False) | read_answers(labels, [every])


def _saved_rows(index: Index, neighbourhood: Neighbourhood, new: RecordSet, needs_all: bool) -> SavedClusters:
    if needs_all:
        return SavedClusters([entry for _, entry in index.collection.entries()], str(index.rows.home))
    learnt, records = index.matcher.learnt, list(zip(*new.fields.values(), strict=True))
    texts = new.texts if learnt is None or learnt.needs_vectors else []
    return SavedClusters(neighbourhood.around(records, new.ids, texts, index.vectoriser), str(index.rows.home))


def add_file(
    index: Index, source: Any, destination: Destination, request: Request, labels: Any, merged: str | None
) -> None:
    """The index gets all of the rows in one transaction."""
    with (
        folder_output(str(index.rows.home), [INDEX], overwrite=True, wait=True),
        _opened(source, destination, request, labels, merged, with_ids=True) as (records, write, write_merged),
    ):
        new, neighbourhood = held_whole(records), Neighbourhood(index.collection)
        neighbourhood.catch_up()
        # Answers may name any row, and the merged records are made of all.
        saved = _saved_rows(index, neighbourhood, new, needs_all=labels is not None or bool(merged))
        every, rows = saved.with_rows(new, index.collection.free_ids())
        answers, settled = _answers_among(saved, every, labels), len(saved.numbers)
        run = replace(request, learnt=index.matcher.learnt, settled=settled).start(
            index.matcher.scorer, [every], [*answers]
        )
        run.learn(answers)
        clusters = run.clusters(saved.current_numbers())
        numbers, merges = saved.renumbered(clusters.numbers, neighbourhood.next_number)
        added = list(_added_cells(run, clusters, every.texts, every.ids))
        # A row that was saved before is not judged again, so it has no confidence and no match.
        added[:settled] = [[*cells[:-2], None, None] for cells in added[:settled]]
        cells = ([numbers[row], *added[row][1:], " ".join(map(str, merges.get(row, ()))) or None] for row in rows)
        extended = ([*each.row.cells, *own] for each, own in zip(records, cells, strict=True))
        write_extended(write, records.table, _ADDED | {"merges": "string"}, extended)
        if merged:
            lowest = lowest_numbers(clusters.numbers, numbers)
            write_merged(merged_columns(every), merged_rows(every, lowest, every.ids), {})
        add_clustered(index, entries_for(every, run, np.array(numbers), merges)[settled:])
    joined = np.isin(numbers[settled:], saved.numbers).sum()
    note(
        f"Of {len(every) - settled:,} new rows, {joined:,} joined a saved cluster. Merges of clusters: {len(merges):,}."
    )
