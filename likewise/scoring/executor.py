"""Shares a scorer's large jobs among processes, because its Python holds the interpreter and threads must wait."""

import multiprocessing
import threading
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import BrokenExecutor
from typing import Any

import numpy as np

from ..data.pairs import TextPair
from ..inputs.ragged import Texts, slices_under
from ..processes import thread_count
from ..storage.layouts import EXPORT, EXPORTS
from ..terminal import note
from .decision import Decision
from .pools import Call, LocalPool, Pool, RayPool
from .prediction import Prediction
from .protocol import Embeddings, Scores
from .scorer import Scorer

# In characters: the work that pays for starting one worker, the least that is worth sending, and a piece's most.
CHARACTERS_FOR_A_WORKER = 250_000
_LEAST_SENT = 10_000
_LARGEST_PIECE = 250_000
# So that a worker which is done early finds more to do.
_PIECES_FOR_EACH_WORKER = 4


def _predict(scorer: Scorer, *arguments: Any) -> Prediction:
    return scorer.predict(*arguments)


def _score(scorer: Scorer, pairs: Sequence[TextPair]) -> Scores:
    return scorer.score(pairs)


def _score_from_states(scorer: Scorer, *arguments: Any) -> Scores:
    return scorer.score_from_states(*arguments)


def _encode(scorer: Scorer, texts: Sequence[str]) -> tuple[Texts, int]:
    return scorer.encoder.states_of(texts)


def _embed(scorer: Scorer, texts: Sequence[str]) -> Embeddings:
    return scorer.encoder.embed(texts)


def _lengths(pairs: Sequence[TextPair]) -> list[int]:
    return [len(first) + len(second) for first, second in pairs]


def _joined(parts: Sequence[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


class Executor:
    """Gives the scorer's own results, and is an `Encoder`.

    An export gets worker processes once it has had enough work to pay for them. A model that torch runs gets none,
    since each would take seconds to start. With a `ray` address, all work goes to that cluster.
    """

    def __init__(self, scorer: Scorer, ray: str | None = None) -> None:
        self.scorer, self._lock, self._characters = scorer, threading.Lock(), 0
        self._cluster = RayPool(scorer, ray) if ray else None
        self._local: LocalPool | None = None
        self._local_fingerprint, self._may_start = "", scorer.layout in (EXPORT, EXPORTS)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.scorer,)

    @property
    def width(self) -> int:
        return self.scorer.encoder.width

    @property
    def token_limit(self) -> int:
        return self.scorer.encoder.token_limit

    @property
    def batch_scale(self) -> int:
        """How many times more than usual a caller should hand over at once, to keep a large cluster busy."""
        return 1 + self._cluster.count // 16 if self._cluster else 1

    def _pool_for(self, characters: int) -> Pool | None:
        if self._cluster:
            return self._cluster
        # A process that is some pool's worker already has its share of the cores.
        if characters < _LEAST_SENT or not self._may_start or multiprocessing.parent_process():
            return None
        with self._lock:
            self._characters += characters
            cores, fingerprint = thread_count(), self.scorer.fingerprint(as_saved=True)
            if fingerprint != self._local_fingerprint:
                self._local = None
            running = self._local.count if self._local else 0
            wanted = min(cores, self._characters // CHARACTERS_FOR_A_WORKER)
            if wanted > 1 and wanted >= min(2 * running, cores) and wanted != running:
                self._local, self._local_fingerprint = LocalPool(self.scorer, wanted, cores // wanted), fingerprint
            return self._local

    def _map(self, call: Call, sizes: Sequence[int], arguments: Callable[[slice], tuple[Any, ...]]) -> list[Any]:
        """The call's results for some runs of the items, in order. `sizes` are the items' characters."""
        if sizes and (pool := self._pool_for(sum(sizes))):
            most = min(_LARGEST_PIECE, max(_LEAST_SENT // 2, sum(sizes) // (_PIECES_FOR_EACH_WORKER * pool.count)))
            try:
                return pool.map(call, [arguments(piece) for piece in slices_under(most, sizes)])
            except BrokenExecutor:
                note("A worker process has died, perhaps for lack of memory, so this process goes on alone.")
                self._local, self._may_start = None, False
        return [call(self.scorer, *arguments(slice(None)))]

    def _map_pairs(self, call: Call, pairs: Sequence[TextPair], *others: Any) -> tuple[list[Any], np.ndarray]:
        """Also gives each pair's place in the results. Those of a rarer text stand together, and it is encoded once."""
        uses = Counter(text for pair in pairs for text in pair)
        order = sorted(range(len(pairs)), key=lambda at: min((uses[text], text) for text in pairs[at])[1])
        ordered = [pairs[at] for at in order]
        return self._map(call, _lengths(ordered), lambda piece: (ordered[piece], *others)), np.argsort(order)

    def predict(self, pairs: Sequence[TextPair], decision: Decision, ignoring: Collection[str] = ()) -> Prediction:
        return Prediction.joined(*self._map_pairs(_predict, pairs, decision, ignoring))

    def score(self, pairs: Sequence[TextPair]) -> Scores:
        parts, places = self._map_pairs(_score, pairs)
        return Scores(*(each[places] for each in _joined(parts)))

    def score_from_states(self, states: Texts, rows: np.ndarray, pairs: Sequence[TextPair]) -> Scores:
        def arguments(piece: slice) -> tuple[Any, ...]:
            if piece == slice(None):
                return states, rows, pairs
            needed, places = np.unique(rows[piece], return_inverse=True)
            return states.select(needed), places.reshape(-1, 2), pairs[piece]

        return Scores(*_joined(self._map(_score_from_states, _lengths(pairs), arguments)))

    def states_of(self, texts: Sequence[str]) -> tuple[Texts, int]:
        parts = self._map(_encode, [len(text) for text in texts], lambda piece: (texts[piece],))
        return Texts.joined([states for states, _ in parts]), sum(cut for _, cut in parts)

    def embed(self, texts: Sequence[str]) -> Embeddings:
        return Embeddings(*_joined(self._map(_embed, [len(text) for text in texts], lambda piece: (texts[piece],))))
