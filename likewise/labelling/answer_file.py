"""The file of answers. It is replaced whole for each one, so a kill at any moment leaves it readable."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data.record_sets import RecordSet
from ..errors import LikewiseError
from ..linking.answers import COLUMNS, AnswerRow, read_answer_rows
from ..search.linkage import Edge
from ..storage.locks import locked
from ..storage.outputs import PathLike, file_output
from ..tables.writing import output_format, write_table


class AnswerFile:
    """Several writers may share it: each reads what the others wrote before it adds its own.

    Attributes:
        rows: oldest first, with the cells of any columns that the user has added.
    """

    def __init__(self, output: PathLike, tables: Sequence[RecordSet], inputs: Sequence[Any]) -> None:
        output_format(output)
        self.tables, self.columns, self.rows = tables, COLUMNS, list[AnswerRow]()
        self._version: tuple[int, ...] | None = None
        # Nothing is replaced: a file that is there must hold answers, and they are kept.
        with file_output(output, "label", lambda _: True, overwrite=True, inputs=inputs) as path:
            if path is None:
                raise LikewiseError("Answers need a file to be kept in. Give --output, such as labels.csv.")
            self.path: Path = path
            self._catch_up()

    def _current_version(self) -> tuple[int, ...] | None:
        found = self.path.stat() if self.path.exists() else None
        return (found.st_ino, found.st_size, found.st_mtime_ns) if found and found.st_size else None

    def _catch_up(self) -> None:
        version = self._current_version()
        if version not in (None, self._version):
            columns, rows = read_answer_rows(self.path, self.tables)
            if rows and not set(COLUMNS) <= set(columns):
                raise LikewiseError(f"{self.path} lacks some of the columns {COLUMNS}. Choose another --output.")
            self.columns, self.rows = columns if rows else COLUMNS, rows
        self._version = version

    @contextmanager
    def _changing(self) -> Iterator[list[AnswerRow]]:
        with locked(self.path, wait=True):
            self._catch_up()
            rows = list(self.rows)
            yield rows
            write_table(self.path, self.columns, (row.cells for row in rows), {"label": "int8"})
            with self.path.open("rb+") as file:
                os.fsync(file.fileno())
            self.rows, self._version = rows, self._current_version()

    def put(self, edge: Edge, answer: bool | None, cells: Sequence[Any]) -> None:
        """`cells` follows `COLUMNS`. The row takes the place of any earlier one for the pair."""
        with self._changing() as rows:
            earlier = next((row.cells for row in rows if row.edge == edge), [None] * len(self.columns))
            named = dict(zip(COLUMNS, cells, strict=True))
            written = [named.get(name, cell) for name, cell in zip(self.columns, earlier, strict=True)]
            rows[:] = [*(row for row in rows if row.edge != edge), AnswerRow(edge, answer, written)]

    def remove(self, edge: Edge) -> None:
        with self._changing() as rows:
            rows[:] = [row for row in rows if row.edge != edge]
