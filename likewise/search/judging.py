"""The model's answers for pairs among many texts."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial

import numpy as np

from ..arrays import logit, sigmoid
from ..data.pairs import TextPair
from ..scoring.decision import Decision, length_groups
from ..scoring.executor import Executor
from ..scoring.protocol import Scores
from ..terminal import Tick, counting
from .checkpoint import Checkpoint
from .sifting import judged_edges
from .store import Store

PAIRS_AT_ONCE = 8192
_NEIGHBOURS = 10
_QUICK_NEIGHBOURS = 2
# Between two tables a text has one partner or a few, and looks for it from both sides.
_LINK_NEIGHBOURS = 3
_LEAST_PROBABILITY = 1e-7
_UNREACHABLE_LOGIT = 100.0


class TextJudge:
    """Judges pairs of `texts` by their places, each pair once.

    Args:
        head: the one that decides. By default all must say yes.
        finds_duplicates: duplicates have no order, so a model that has one must then say yes both ways. And a text that
            can't be read to its end is the duplicate of no other.
    """

    def __init__(
        self,
        executor: Executor,
        decision: Decision,
        head: str | None,
        texts: Sequence[str],
        finds_duplicates: bool,
        checkpoint: Checkpoint,
    ) -> None:
        self.executor, self.scorer = executor, executor.scorer
        self.decision, self.deciding = decision, decision.deciding(head)
        self.texts, self.finds_duplicates, self.checkpoint = texts, finds_duplicates, checkpoint.for_model(self.scorer)
        self._store: Store | None = None
        # The pairs that were judged to find the candidates: their keys in order, and their logits and cuts.
        self._keys, self._judged = np.zeros(0, dtype=np.int64), np.zeros((2, 0))

    def _scores(self, rows: np.ndarray, pairs: list[TextPair]) -> Scores:
        return self._store.score(rows, pairs) if self._store else self.executor.score(pairs)

    def _one_way(self, rows: np.ndarray) -> np.ndarray:
        """(2, pairs): the logit of the head that is least convinced, and that of its threshold."""
        pairs = [(self.texts[first], self.texts[second]) for first, second in rows.tolist()]
        logits, truncated = self.checkpoint.part(partial(self._scores, rows, pairs), "scores", pairs)
        probabilities = self.decision.match_probabilities(sigmoid(logits))
        both = np.stack([probabilities, self.decision.threshold_table[length_groups(pairs)]])
        both = logit(both.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))[
            ..., self.decision.with_implied(self.deciding)
        ]
        found = both[:, np.arange(len(pairs)), (both[0] - both[1]).argmin(1)]
        if self.finds_duplicates:
            is_unequal = np.array([first != second for first, second in pairs], dtype=bool)
            found[1, truncated & is_unequal] = _UNREACHABLE_LOGIT
        return found

    def _judge(self, rows: np.ndarray, tick: Tick) -> np.ndarray:
        parts, step = [np.zeros((2, 0))], PAIRS_AT_ONCE * self.executor.batch_scale
        for start in range(0, len(rows), step):
            given = self._one_way(part := rows[start : start + step])
            if self.finds_duplicates and not self.scorer.symmetric:
                swapped = self._one_way(part[:, ::-1])
                given = np.where(given[0] - given[1] <= swapped[0] - swapped[1], given, swapped)
            parts.append(given)
            tick(len(part))
        return np.hstack(parts)

    def logits(self, pairs: np.ndarray, tick: Tick | None = None) -> np.ndarray:
        """(2, pairs): each pair's logit, and the logit from which it matches."""
        keys = pairs @ np.array([len(self.texts), 1])
        places = np.searchsorted(self._keys, keys)
        is_new, found = np.append(self._keys, -1)[places] != keys, np.empty((2, len(pairs)))
        found[:, ~is_new] = self._judged[:, places[~is_new]]
        with nullcontext(tick) if tick else counting("Judging", "pair", int(is_new.sum())) as count:
            found[:, is_new] = self._judge(pairs[is_new], count)
        return found

    def promising_pairs(self, asking: np.ndarray, among: np.ndarray, is_quick: bool) -> np.ndarray:
        """Each text's nearest neighbours, as far as they were worth judging."""
        self._store = self._store or Store(self.executor, self.texts, self.checkpoint)
        count = _QUICK_NEIGHBOURS if is_quick else _NEIGHBOURS if self.finds_duplicates else _LINK_NEIGHBOURS
        pairs, closeness = self._store.neighbours(asking, among, count + self.finds_duplicates)
        keys, judged = [self._keys], [self._judged]

        def matches(edges: np.ndarray, tick: Tick) -> np.ndarray:
            keys.append(edges @ np.array([len(self.texts), 1]))
            judged.append(self.logits(edges, tick))
            return judged[-1][0] >= judged[-1][1]

        edges = judged_edges(pairs, closeness, matches, is_quick)
        self._keys, firsts = np.unique(np.concatenate(keys), return_index=True)
        self._judged = np.hstack(judged)[:, firsts]
        return edges

    def too_long(self) -> np.ndarray:
        """Whether each text has more tokens than some model reads. No token is shorter than a byte."""
        marks = np.zeros(len(self.texts), dtype=bool)
        for model in self.scorer.models:
            rows = [row for row, text in enumerate(self.texts) if len(text.encode()) > model.token_limit]
            tokens = model.tokenizer([self.texts[row] for row in rows])
            marks[rows] |= np.array([len(ids) > model.token_limit for ids in tokens], dtype=bool)
        return marks
