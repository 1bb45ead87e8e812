"""The loop of asking, answering and refitting."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..data.answers import rows_with_ids
from ..data.fingerprints import RecordFinder
from ..data.pairs import Edge
from ..errors import LikewiseError
from ..matcher import Matcher, matcher_for
from ..records.running import Request
from ..storage.outputs import PathLike
from .answer_file import AnswerClash, AnswerFile
from .choosing import most_informative

# The result has settled when the last so many answers changed at most this share of its matches.
RECENT, _SETTLED = 20, 0.01


@dataclass(frozen=True)
class Question:
    """A pair of records.

    Attributes:
        left_id, right_id: as they were written.
        text_a, text_b: each record's fields as one text.
        fields_a, fields_b: the same, by column.
        fingerprints: what the two records are recognised by, whatever becomes of their ids.
    """

    left_id: Any
    right_id: Any
    text_a: str
    text_b: str
    fields_a: dict[str, str]
    fields_b: dict[str, str]
    fingerprints: tuple[str, str]


class Tally(NamedTuple):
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
        options: as for `Matcher.link`.
    """

    def __init__(
        self,
        matcher: Matcher | PathLike | None,
        left: Any,
        right: Any = None,
        *,
        output: PathLike,
        **options: Any,
    ) -> None:
        matcher = None if matcher is None else matcher_for(matcher)
        request = Request.of(options | {"learnt": matcher and matcher.learnt})
        self.tables = request.read([left] if right is None else [left, right])
        self._finders = [RecordFinder(table) for table in self.tables]
        self._file = AnswerFile(output, self._finders, [each for each in (left, right) if not isinstance(each, list)])
        model = (lambda texts: matcher_for(None, texts).scorer) if matcher is None else matcher.scorer
        self.matching = request.start(model, self.tables, self._file.asked)
        self._lock = threading.RLock()
        # What `undo` may take back: the answers that were there at the start, and this labeller's own.
        self._history = {row.edge: row.answer for row in self._file.table.rows if row.edge}
        self._learn()

    def _learn(self) -> None:
        self._file.catch_up()
        if (answers := self._file.table.answers) != self.matching.answers:
            self.matching.learn(answers)

    def _question(self, edge: Edge) -> Question:
        left, right = self.tables[0], self.tables[-1]
        first, second = edge[0], edge[1] - (0 if left is right else len(left))
        fingerprints = self._finders[0].fingerprint(first), self._finders[-1].fingerprint(second)
        texts, fields = (left.texts[first], right.texts[second]), (left.record(first), right.record(second))
        return Question(left.ids[first], right.ids[second], *texts, *fields, fingerprints)

    def _edge_shown_as(self, pair: Question) -> Edge:
        edge = rows_with_ids(pair.left_id, pair.right_id, self.tables)
        if self._question(edge).fingerprints != pair.fingerprints:
            raise AnswerClash("These ids stand for other records here. Answer the pairs that this labeller asks.")
        return edge

    def question(self, left_id: Any, right_id: Any) -> Question:
        """Any pair of records, by their ids."""
        return self._question(rows_with_ids(left_id, right_id, self.tables))

    def ask(self, count: int = 1) -> list[Question]:
        """The next pairs to answer: fewer than `count` if no more are open."""
        if count < 1:
            raise LikewiseError("Ask for at least 1 pair.")
        with self._lock:
            self._learn()
            rows = most_informative(self.matching, self._file.asked, count)
            return [self._question((first, second)) for first, second in self.matching.rows_of(rows).tolist()]

    def answer(self, pair: Question, is_same: bool | None, *, replace: bool | None = None) -> bool:
        """Save the answer, and learn from it. Gives False if the file already said as much.

        Args:
            pair: from `ask` or `question`.
            is_same: None skips the pair, which is not asked again. A skip never replaces a label.
            replace: whether it may replace the opposite answer. By default it may, unless another labeller gave that
                one while this one ran.
        """
        if is_same is not None and is_same not in (True, False):
            raise LikewiseError(f"An answer is True, False, or None to skip, and not {is_same!r}.")
        edge, answer = self._edge_shown_as(pair), None if is_same is None else bool(is_same)
        label = None if answer is None else int(answer)
        cells = pair.left_id, pair.right_id, pair.text_a, pair.text_b, label, *pair.fingerprints
        with self._lock:
            may_replace = self._history.get(edge) is not None if replace is None else replace
            if is_saved := self._file.put(edge, answer, cells, may_replace):
                self._history.pop(edge, None)
                self._history[edge] = answer
            self._learn()
        return is_saved

    def take_back(self, pair: Question, is_same: bool | None) -> None:
        """Take this answer out of the file. It is an error if the pair has since got another."""
        with self._lock:
            self._file.remove(edge := self._edge_shown_as(pair), is_same)
            self._history.pop(edge, None)
            self._learn()

    def undo(self) -> Question | None:
        """Take back the last answer, and give its pair, if there is one. Other labellers' new answers stay."""
        with self._lock:
            if not self._history:
                return None
            edge, answer = self._history.popitem()
            self.take_back(pair := self._question(edge), answer)
            return pair

    def progress(self) -> Tally:
        with self._lock:
            answers, matching = self.matching.answers, self.matching
            counts = (
                sum(answers.values()),
                len(answers) - sum(answers.values()),
                len(set(self._file.asked)) - len(answers),
            )
            if len(answers) < 2 * RECENT:
                return Tally(*counts, None, False)
            earlier = matching.fitted(dict(list(answers.items())[:-RECENT]))
            now, before = (matching.margins(weights) >= 0 for weights in (matching.weights, earlier))
            changed = int(np.count_nonzero(now != before))
            return Tally(*counts, changed, bool(changed <= _SETTLED * now.sum()))
