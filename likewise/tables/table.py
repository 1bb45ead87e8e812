"""What every format's reader produces."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from ..errors import LikewiseError
from ..terminal import note

SAMPLE_ROWS = 1000
_CHUNK_CHARACTERS = 8_000_000

Item = TypeVar("Item")


class Row(NamedTuple):
    """A row's cells as they were saved, and the line where it starts. `fault` says why it could not be read."""

    line: int
    cells: list[Any]
    fault: str = ""
    lines: int = 1


@dataclass
class Table:
    """Named columns, and rows that can be streamed any number of times.

    Attributes:
        types: the Arrow type of each column for which it is known.
        class_names: for a column of class numbers, what each number means.
        notes: what the user should know of how it was read.
        delimiter: what parts the cells of a text file.
    """

    name: str
    form: str
    columns: list[str]
    rows: Callable[[], Iterator[Row]]
    types: dict[str, Any] = field(default_factory=dict)
    class_names: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None

    @cached_property
    def samples(self) -> list[list[Any]]:
        """For each column, the first cells that are not blank, however far down the table they stand."""
        rows = (row for row in self.rows() if not row.fault)
        samples: list[list[Any]] = [[] for _ in self.columns]
        for chunk in chunks_of(rows, lambda row: row, SAMPLE_ROWS):
            for at in [at for at, sample in enumerate(samples) if not sample]:
                samples[at] = [row.cells[at] for row in chunk if not is_blank(row.cells[at])]
            if all(samples):
                break
        return samples

    def report(self) -> None:
        for remark in self.notes:
            note(f"{self.name}: {remark}.")


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip()) or (isinstance(cell, float) and cell != cell)


def chunks_of(items: Iterable[Item], row_of: Callable[[Item], Row], most: int) -> Iterator[list[Item]]:
    """Of at most so many rows, and of fewer if they are long. The last chunk may be empty."""
    chunk, size = list[Item](), 0
    for item in items:
        chunk.append(item)
        size += sum(len(cell) for cell in row_of(item).cells if isinstance(cell, str))
        if len(chunk) == most or size > _CHUNK_CHARACTERS:
            yield chunk
            chunk, size = [], 0
    yield chunk


def first_rows(rows: Iterator[Row]) -> list[Row]:
    """Enough rows to recognise a table by."""
    return next(chunks_of(rows, lambda row: row, SAMPLE_ROWS))


def rows_or_error(table: Table) -> Iterator[Row]:
    """A row whose cells can't be told apart can't be written back, so it stops the run."""
    for row in table.rows():
        if row.fault:
            raise LikewiseError(f"{table.name}, line {row.line}: {row.fault}. Mend that row and run again.")
        yield row
