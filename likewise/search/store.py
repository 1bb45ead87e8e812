"""Many texts, each encoded once, for comparing many with many."""

from collections.abc import Sequence

import numpy as np

from ..data.pairs import TextPair
from ..scoring.executor import Executor
from ..scoring.protocol import Scores
from .checkpoint import Checkpoint
from .encoding import Vectoriser, note_cut
from .vectors import in_int8, nearest, ranks, unit

_MOST_STATE_BYTES = 2**29
_BYTES_A_TOKEN = 4
_RANDOM_PAIRS = 1000
_LEAST_ALIKE_SHARE = 0.05


def _nearest_of_each(pairs: np.ndarray, cosines: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window of a text finds neighbours, and the text keeps no more of them than a short one does."""
    order = np.lexsort([-cosines, pairs[:, 0]])
    order = order[np.sort(np.unique(pairs[order].view(np.int64), return_index=True)[1])]
    order = order[ranks(pairs[order, 0]) < count]
    return pairs[order], cosines[order]


class Store:
    """Every window is a vector, so a passage anywhere can be found.

    Attributes:
        vectors, owners: the vectors, and the number of each one's text.
        states: the tokens' states in half precision, if the model can use them and they fit in memory.
    """

    def __init__(self, executor: Executor, texts: Sequence[str], checkpoint: Checkpoint) -> None:
        self.executor, self.texts, self.checkpoint, self.states = executor, texts, checkpoint, None
        scorer, tokens_expected = executor.scorer, sum(len(text.encode()) for text in texts) / _BYTES_A_TOKEN
        if scorer.reuses_states and 2 * scorer.encoder.settings.hidden_size * tokens_expected <= _MOST_STATE_BYTES:
            self.states, cut = executor.states_of(texts)
            note_cut(executor, cut)
            self.vectors = in_int8(self.states.windows)
            self.owners = np.repeat(np.arange(len(texts)), np.diff(self.states.window_offsets))
        else:
            self.vectors, self.owners = Vectoriser(executor, checkpoint).stacked(texts)

    def score(self, rows: np.ndarray, pairs: list[TextPair]) -> Scores:
        """For `pairs` whose texts stand at these `rows`."""
        return self.executor.score_from_states(self.states, rows, pairs) if self.states else self.executor.score(pairs)

    def _unrelated_cosine(self) -> float:
        """That of the least alike texts: near 0 for some encoders, and near 0.7 for others."""
        first, second = (
            unit(self.vectors[rows])
            for rows in np.random.default_rng(0).integers(len(self.vectors), size=(2, _RANDOM_PAIRS))
        )
        return float(np.quantile((first * second).sum(1), _LEAST_ALIKE_SHARE).clip(0, 0.9))

    def neighbours(self, asking: np.ndarray, among: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of each text of `asking` and one of its nearest in `among`, and how close they are.

        Closeness is the cosine, on a scale that is 0 for unrelated texts whatever the encoder.
        """
        if not (len(asking) and len(among)):
            return np.empty((0, 2), dtype=np.int32), np.empty(0, dtype=np.float32)
        known, queries = (
            slice(None) if len(rows) == len(self.texts) else np.isin(self.owners, rows) for rows in (among, asking)
        )
        places, cosines = self.checkpoint.part(
            lambda: nearest(self.vectors[known], self.vectors[queries], count), self.vectors, among, count, asking
        )
        owners, unrelated = self.owners.astype(np.int32), self._unrelated_cosine()
        pairs = np.column_stack([np.repeat(owners[queries], places.shape[1]), owners[known][places].ravel()])
        closeness = (cosines.ravel() - unrelated) / (1 - unrelated)
        return (pairs, closeness) if len(owners) == len(self.texts) else _nearest_of_each(pairs, closeness, count)
