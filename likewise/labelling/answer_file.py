"""The file of answers. It is replaced whole for each one, so a kill at any moment leaves it readable."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data.answers import COLUMNS, REQUIRED_COLUMNS, AnswerRow, AnswerTable, read_answer_table, report_answers
from ..data.fingerprints import RecordFinder
from ..data.pairs import Edge
from ..errors import LikewiseError
from ..storage.locks import locked
from ..storage.outputs import PathLike, file_output
from ..tables.writing import cut_to_fit, output_format, write_table


class AnswerClash(LikewiseError):
    """An answer can't be taken, because the pair has another or is not the one that was shown."""


class AnswerFile:
    """Several writers may share it: each reads what the others wrote before it adds its own.

    Attributes:
        table: its rows, oldest first, with those that are set aside and any columns that the user has added.
    """

    def __init__(self, output: PathLike, finders: Sequence[RecordFinder], inputs: Sequence[Any]) -> None:
        output_format(output)
        self.finders, self.table = finders, AnswerTable(str(output), COLUMNS, [])
        self._version: tuple[int, ...] | None = None
        # Nothing is replaced: a file that is there must hold answers, and they are kept.
        with file_output(output, "label", lambda _: True, overwrite=True, inputs=inputs) as path:
            if path is None:
                raise LikewiseError("Answers need a file to be kept in. Give --output, such as labels.csv.")
            self.path: Path = path
            self.catch_up()
        report_answers(self.table, len(finders) == 1)

    @property
    def asked(self) -> list[Edge]:
        """The pairs that were answered or skipped, oldest first."""
        return [row.edge for row in self.table.rows if row.edge]

    def _current_version(self) -> tuple[int, ...] | None:
        found = self.path.stat() if self.path.exists() else None
        return (found.st_ino, found.st_size, found.st_mtime_ns) if found and found.st_size else None

    def catch_up(self) -> None:
        version = self._current_version()
        if version not in (None, self._version):
            name, columns, rows = read_answer_table(self.path, self.finders)
            if not set(REQUIRED_COLUMNS) <= set(columns):
                raise LikewiseError(f"{name} lacks some of the columns {REQUIRED_COLUMNS}. Choose another --output.")
            lacking = [column for column in COLUMNS if column not in columns]
            rows = [row._replace(cells=[*row.cells, *[None] * len(lacking)]) for row in rows]
            self.table = AnswerTable(name, [*columns, *lacking], rows)
        self._version = version

    @contextmanager
    def _changing(self) -> Iterator[list[AnswerRow]]:
        with locked(self.path, wait=True):
            self.catch_up()
            rows = list(self.table.rows)
            yield rows
            write_table(self.path, self.table.columns, (row.cells for row in rows), {"label": "int8"})
            with self.path.open("rb+") as file:
                os.fsync(file.fileno())
            self.table, self._version = self.table._replace(rows=rows), self._current_version()

    def put(self, edge: Edge, answer: bool | None, cells: Sequence[Any], replace: bool) -> bool:
        """Whether the answer was new, and so was saved. `cells` follows `COLUMNS`. A skip never replaces a label."""
        with self._changing() as rows:
            label = self.table.answers.get(edge)
            if edge in self.asked and answer in (None, label):
                return False
            if label is not None and not replace:
                raise AnswerClash(
                    f"That pair was answered {'yes' if label else 'no'} elsewhere, and that answer stays."
                )
            earlier = next((row.cells for row in rows if row.edge == edge), [None] * len(self.table.columns))
            named = dict(zip(COLUMNS, cells, strict=True))
            named |= {name: cut_to_fit(named[name], self.path) for name in ("text_a", "text_b")}
            written = [named.get(name, cell) for name, cell in zip(self.table.columns, earlier, strict=True)]
            rows[:] = [*(row for row in rows if row.edge != edge), AnswerRow(edge, answer, written)]
        return True

    def remove(self, edge: Edge, answer: bool | None) -> None:
        with self._changing() as rows:
            if self.table.answers.get(edge, answer) != answer:
                raise AnswerClash("That pair has since got another answer elsewhere, and that answer stays.")
            rows[:] = [row for row in rows if row.edge != edge]
