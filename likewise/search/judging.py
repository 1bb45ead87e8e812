"""The model's answers for pairs among many texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..data.pairs import TextPair
from ..portable.arrays import sigmoid
from ..portable.ragged import Texts
from ..portable.tokens import Tokens
from ..scoring.batching import compare
from ..scoring.decision import Decision, length_groups
from ..scoring.model import ModelScorer
from ..scoring.protocol import Scorer, Scores
from .progress import Progress


class Judged(NamedTuple):
    """As in a `Prediction`."""

    probabilities: np.ndarray
    matches: np.ndarray
    truncated: np.ndarray


@dataclass(frozen=True)
class Judging:
    """Is called with the two texts' places of each pair. `states` are those of all `texts`, if they are kept."""

    scorer: Scorer
    decision: Decision
    texts: Sequence[str]
    states: Texts | None
    progress: Progress

    def _whole_tokens(self, model: ModelScorer, states: Texts, rows: np.ndarray) -> list[Tokens]:
        """The states have only the tokens that were read."""
        distinct, places = np.unique(rows, return_inverse=True)
        kept = zip(distinct.tolist(), states.tokens(distinct), strict=True)
        whole = [ids if len(ids) < model.reader.limit else model.tokenizer([self.texts[row]])[0] for row, ids in kept]
        return [whole[place] for place in places.tolist()]

    def _scores(self, rows: np.ndarray, pairs: list[TextPair]) -> Scores:
        model, states = self.scorer.embedder, self.states
        if states is None or not pairs:
            return self.scorer.score(pairs)
        firsts, seconds = (self._whole_tokens(model, states, side) for side in rows.T)
        prepared, head = model.prepare(pairs, list(zip(firsts, seconds, strict=True))), model.backend.run_head
        # Without the text that they share, two texts have other states than the kept ones.
        is_whole = np.array([len(read[0]) == len(first) for read, first in zip(prepared.tokens, firsts, strict=True)])
        logits = np.empty((len(pairs), len(model.settings.id2label)), dtype=np.float32)
        if len(whole := np.flatnonzero(is_whole)):
            logits[whole] = compare(model.backend, head, states, rows[whole], prepared.select(whole).details)
        if len(shortened := np.flatnonzero(~is_whole)):
            logits[shortened] = model.run(head, prepared.select(shortened))
        return model.finished(logits, prepared)

    def __call__(self, rows: np.ndarray) -> Judged:
        pairs = [(self.texts[first], self.texts[second]) for first, second in rows.tolist()]
        logits, truncated = self.progress.part(lambda: self._scores(rows, pairs), "scores", pairs)
        outputs = sigmoid(logits)
        matches = self.decision(outputs, length_groups(pairs))
        return Judged(self.decision.match_probabilities(outputs), matches, truncated)

    def either_way(self, rows: np.ndarray) -> Judged:
        """Duplicates have no order, so a model that has one must say yes both ways."""
        given = self(rows)
        if self.scorer.symmetric:
            return given
        swapped = self(rows[:, ::-1])
        least = np.minimum(given.probabilities, swapped.probabilities)
        return Judged(least, given.matches & swapped.matches, given.truncated)
