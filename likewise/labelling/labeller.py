"""The loop of asking, answering and refitting."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.record_sets import RecordSet, read_alone, read_both
from ..errors import LikewiseError
from ..linking.answers import edge_of
from ..linking.linker import Linker
from ..matcher import Matcher, matcher_for
from ..search.linkage import Edge
from ..storage.outputs import PathLike
from ..tables.options import ReadOptions
from .answer_file import AnswerFile
from .choosing import most_telling

# The result has settled when the last so many answers changed at most this share of its matches.
RECENT, _SETTLED = 20, 0.01


@dataclass(frozen=True)
class Question:
    """A pair of records.

    Attributes:
        left_id, right_id: as they were written.
        text_a, text_b: each record's fields as one text.
        fields_a, fields_b: the same, by column.
    """

    left_id: Any
    right_id: Any
    text_a: str
    text_b: str
    fields_a: dict[str, str]
    fields_b: dict[str, str]


class Progress(NamedTuple):
    """`changed` counts the other pairs whose decision the last 20 answers changed, once there are twice as many."""

    yes: int
    no: int
    skipped: int
    changed: int | None
    settled: bool


class Labeller:
    """Asks about the pairs that will teach the most. It is safe to share between threads.

    Args:
        matcher: a model, its folder or Hub id, or None for the default starter.
        left, right: two tables to link, or one to find duplicates in.
        output: the file of answers. Those that it holds are kept, and are not asked again.
        many, head: as for `Matcher.link`.
        options: the reading flags, such as `text` and `id`.
    """

    def __init__(
        self,
        matcher: Matcher | PathLike | None,
        left: Any,
        right: Any = None,
        *,
        output: PathLike,
        many: bool = False,
        head: str | None = None,
        **options: Any,
    ) -> None:
        reading = ReadOptions.of(options)
        self.tables: list[RecordSet] = (
            [read_alone(left, reading)] if right is None else [*read_both(left, right, reading)]
        )
        self._file = AnswerFile(output, self.tables, [each for each in (left, right) if not isinstance(each, list)])
        texts = [text for table in self.tables for text in table.texts]
        scorer = matcher_for(matcher, texts).adapted(texts if right is None else ()).scorer
        self.linker = Linker(scorer, self.tables, head, many, [row.edge for row in self._file.rows])
        self._lock = threading.RLock()
        self._learn()

    def _learn(self) -> None:
        self.linker.learn({row.edge: row.answer for row in self._file.rows if row.answer is not None})

    def _question(self, edge: Edge) -> Question:
        left, right = self.tables[0], self.tables[-1]
        first, second = edge[0], edge[1] - (0 if left is right else len(left))
        fields = (
            {name: cells[at] for name, cells in table.fields.items()} for table, at in ((left, first), (right, second))
        )
        return Question(left.ids[first], right.ids[second], left.texts[first], right.texts[second], *fields)

    def question(self, left_id: Any, right_id: Any) -> Question:
        """Any pair of records, by their ids."""
        return self._question(edge_of(left_id, right_id, self.tables))

    def ask(self, count: int = 1) -> list[Question]:
        """The next pairs to answer: fewer than `count` if no more are open."""
        if count < 1:
            raise LikewiseError("Ask for at least 1 pair.")
        with self._lock:
            rows = most_telling(self.linker, [row.edge for row in self._file.rows], count)
            return [self._question((first, second)) for first, second in self.linker.pairs[rows].tolist()]

    def answer(self, pair: Question, is_same: bool | None) -> None:
        """Save the answer, and learn from it. None skips the pair, which is not asked again."""
        if is_same is not None and is_same not in (True, False):
            raise LikewiseError(f"An answer is True, False, or None to skip, and not {is_same!r}.")
        edge, label = edge_of(pair.left_id, pair.right_id, self.tables), None if is_same is None else int(is_same)
        with self._lock:
            cells = pair.left_id, pair.right_id, pair.text_a, pair.text_b, label
            self._file.put(edge, None if label is None else bool(label), cells)
            self._learn()

    def undo(self) -> Question | None:
        """Take back the last answer in the file, and give its pair, if there is one."""
        with self._lock:
            if not self._file.rows:
                return None
            self._file.remove(edge := self._file.rows[-1].edge)
            self._learn()
            return self._question(edge)

    def progress(self) -> Progress:
        with self._lock:
            answers, linker = self.linker.answers, self.linker
            counts = sum(answers.values()), len(answers) - sum(answers.values()), len(self._file.rows) - len(answers)
            if len(answers) < 2 * RECENT:
                return Progress(*counts, None, False)
            earlier = linker.fitted(dict(list(answers.items())[:-RECENT]))
            now, before = (linker.probabilities(weights) >= 0.5 for weights in (linker.weights, earlier))
            changed = int(np.count_nonzero(now != before))
            return Progress(*counts, changed, bool(changed <= _SETTLED * now.sum()))
