"""Runs a model over a file. Every input row comes back, in order and with its own columns."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from accelerate.utils import gather_object

from ..data.texts import cell_text
from ..matcher import Matcher
from ..processes import processes
from ..storage.outputs import PathLike
from ..tables.columns import Columns
from ..tables.names import unused
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import Row, Table, sound_rows
from ..tables.writing import write_table
from ..terminal import LINES_SHOWN, note, progress

_CHUNK_ROWS, _CHUNK_CHARACTERS = 8192, 4_000_000


def _chunks(table: Table) -> Iterator[list[Row]]:
    chunk, size = [], 0
    for row in sound_rows(table):
        chunk.append(row)
        size += sum(len(cell) for cell in row.cells if isinstance(cell, str))
        if len(chunk) == _CHUNK_ROWS or size > _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    yield chunk


def answer_columns(heads: list[str]) -> dict[str, str]:
    """The names and Arrow types of a probability and a decision for each head."""
    return {
        f"{head}_{name}": kind for head in heads for name, kind in (("probability", "double"), ("decision", "int8"))
    }


def answer_cells(probabilities: Any, matches: Any) -> list[Any]:
    pairs = zip(probabilities.tolist(), matches.tolist(), strict=True)
    return [cell for probability, match in pairs for cell in (round(probability, 6), int(match))]


def _write_extended(table: Table, added: dict[str, str], rows: Iterator[list[Any]], output: PathLike | None) -> None:
    types = {unused(name, table.columns): kind for name, kind in added.items()}
    for remark in table.notes:
        note(f"{table.name}: {remark}.")
    write_table(output, [*table.columns, *types], rows, table.types | types)


def _answers(matcher: Matcher, pairs: list[tuple[str, str]]) -> list[list[Any]]:
    """Each process scores an equal share, and all get every answer."""
    team = processes()
    start, end = (len(pairs) * (team.process_index + step) // team.num_processes for step in (0, 1))
    result = matcher.predict(pairs[start:end])
    answers = zip(result.probabilities, result.matches, result.truncated, strict=True)
    return gather_object([[*answer_cells(scores, matches), int(cut)] for scores, matches, cut in answers])


def predict_file(matcher: Matcher, source: Any, output: PathLike | None, options: ReadOptions) -> None:
    """Streams, so memory doesn't grow with the file. A row that lacks a text gets blank answers."""
    added = answer_columns(matcher.heads) | {"truncated": "int8"}
    with open_table(source, options) as table, progress("Scoring", "row", delay=1) as show:
        sides, total = Columns(table, options).text_pair(), sum(1 for _ in sound_rows(table))

        def rows() -> Iterator[list[Any]]:
            done = blank = cut = 0
            for chunk in _chunks(table):
                pairs = [tuple(cell_text(row.cells[at], table.name, row.line) for at in sides) for row in chunk]
                answers = iter(_answers(matcher, [(first, second) for first, second in pairs if first and second]))
                for row, pair in zip(chunk, pairs, strict=True):
                    cells = next(answers) if all(pair) else [None] * len(added)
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

        if processes().is_main_process:
            _write_extended(table, added, rows(), output)
        else:
            deque(rows(), maxlen=0)
    if output not in (None, "-"):
        note(f"Saved {output}: {total:,} rows.")


def dedupe_file(matcher: Matcher, source: Any, output: PathLike | None, head: str | None, options: ReadOptions) -> None:
    """Adds each row's cluster, and the text of that cluster's first row as its representative."""
    with open_table(source, options, single_texts=True) as table:
        at = Columns(table, options).single_text()
        texts = [cell_text(row.cells[at], table.name, row.line) for row in sound_rows(table)]
        clusters, firsts = matcher.dedupe(texts, head).tolist(), dict[int, str]()

        def rows() -> Iterator[list[Any]]:
            for row, text, number in zip(sound_rows(table), texts, clusters, strict=True):
                is_first = number not in firsts
                yield [*row.cells, number, firsts.setdefault(number, text and str(row.cells[at])), int(is_first)]

        _write_extended(
            table, {"cluster": "int64", "representative": "string", "is_representative": "int8"}, rows(), output
        )
    note(f"{len(texts):,} rows fall into {len(firsts):,} clusters.")
