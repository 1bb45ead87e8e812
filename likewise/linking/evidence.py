"""The candidate pairs of one table or two, and all that is known of any pair."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ..data.record_sets import RecordSet
from ..portable.arrays import logit
from ..portable.ragged import Texts
from ..scoring.protocol import Scorer
from ..search import vectors
from ..search.judging import Judging
from ..search.progress import Arrays, Progress
from ..search.sifting import ranks
from ..search.store import kept_states
from ..terminal import Tick
from .fields import Fields
from .grams import nearest

_NEIGHBOURS, _TEXTS_AT_ONCE, _PAIRS_AT_ONCE, _TOKENS_EMBEDDED = 5, 2048, 2048, 64

Evidence = dict[str, np.ndarray]


def _embedded(scorer: Scorer, texts: Sequence[str], tick: Tick, progress: Progress) -> np.ndarray:
    """A unit vector for each text's start, in half precision. Equal texts are encoded once."""
    model, distinct = scorer.embedder, sorted(set(texts), key=lambda text: (len(text), text))
    parts, longest = list[np.ndarray](), min(_TOKENS_EMBEDDED, model.reader.room)

    def encoded(starts: list[str]) -> Arrays:
        windows = model.encode([ids[:longest] for ids in model.tokenizer(starts)], np.float16).windows
        return [vectors.unit(windows).astype(np.float16)]

    for start in range(0, len(distinct), _TEXTS_AT_ONCE):
        starts = [text[: 20 * longest] for text in distinct[start : start + _TEXTS_AT_ONCE]]
        parts += progress.part(partial(encoded, starts), "starts", starts)
        tick(len(starts))
    places = {text: place for place, text in enumerate(distinct)}
    return np.concatenate(parts)[[places[text] for text in texts]]


class Pool:
    """The records of one table or two, numbered as one list: the right table's follow the left one's."""

    def __init__(self, scorer: Scorer, tables: Sequence[RecordSet], tick: Tick, progress: Progress) -> None:
        self.scorer, self.tables, self.fields, self.progress = scorer, tables, Fields(tables), progress
        self.texts = [text for table in tables for text in table.texts]
        self.vectors = _embedded(scorer, self.fields.main, tick, progress)
        self.is_blank = np.array([not text for text in self.texts])
        self._states: Texts | None = None

    def _near(self, asking: slice, among: slice, count: int) -> np.ndarray:
        found = vectors.nearest(self.vectors[among], self.vectors[asking], count)[0]
        by_meaning = np.column_stack([np.repeat(np.arange(len(found)), found.shape[1]), found.ravel()])
        grams = (field.characters for field in dict.fromkeys([self.fields.of_main, self.fields.of_whole]))
        by_characters = [nearest(each[asking], each[among], count) for each in grams]
        return np.concatenate([by_meaning, *by_characters]) + np.array([asking.start, among.start])

    def candidates(self) -> np.ndarray:
        """(pairs, 2), each with the lower number first: every record's nearest by the encoder and by characters."""
        left, right = slice(0, len(self.tables[0])), slice(len(self.tables[0]), len(self.texts))
        if len(self.tables) == 1:
            pairs = self._near(left, left, 2 * _NEIGHBOURS)
        else:
            pairs = np.concatenate([self._near(left, right, _NEIGHBOURS), self._near(right, left, _NEIGHBOURS)])
        pairs = np.sort(pairs[(pairs[:, 0] != pairs[:, 1]) & ~self.is_blank[pairs].any(1)], axis=1)
        return np.column_stack(np.divmod(np.unique(pairs[:, 0] * len(self.texts) + pairs[:, 1]), len(self.texts)))

    def similarities(self, pairs: np.ndarray) -> Evidence:
        parts = np.array_split(pairs, 1 + len(pairs) // 20_000)
        cosines = [np.einsum("ij,ij->i", *(self.vectors[side].astype(np.float32) for side in part.T)) for part in parts]
        return self.fields.compare(*pairs.T) | {"encoder": np.concatenate(cosines)}

    def _judging(self, pair_count: int) -> Judging:
        """The texts' states are worth keeping once each is wanted twice."""
        if self._states is None and pair_count > len(self.texts):
            self._states = kept_states(self.scorer, self.texts)
        return Judging(self.scorer, self.scorer.decision, self.texts, self._states, self.progress)

    def model_logits(self, pairs: np.ndarray, heads: list[int], tick: Tick) -> np.ndarray:
        """How far the least convinced of these heads stands above its threshold."""
        decision, parts = self.scorer.decision, [np.zeros(0)]
        cuts = np.array([decision.threshold(head) for head in decision.heads])
        judging = self._judging(len(pairs))
        judge = judging.either_way if len(self.tables) == 1 else judging
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            said = judge(pairs[start : start + _PAIRS_AT_ONCE]).probabilities
            parts.append((logit(said.clip(1e-7, 1 - 1e-7)) - logit(cuts.clip(1e-6, 1 - 1e-6)))[:, heads].min(1))
            tick(len(said))
        return np.concatenate(parts)


def best_other(scores: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """For each pair, the highest score among the other pairs of its owner. It is 0 if there is none."""
    order = np.lexsort([-scores, owners])
    ranked, ranked_owners = scores[order], owners[order]
    is_first = np.diff(ranked_owners, prepend=-1) != 0
    best = ranked[np.maximum.accumulate(np.where(is_first, np.arange(len(order)), 0))]
    second = np.where(np.append(~is_first[1:], False)[: len(order)], np.roll(ranked, -1), 0)
    result = np.empty(len(scores), dtype=scores.dtype)
    result[order] = np.where(is_first, second, best)
    return result


def standings(scores: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(pairs, 2): how many pairs of its left record score higher than each, and how many of its right one."""
    places = np.empty(pairs.shape, dtype=int)
    for side, owners in enumerate(pairs.T):
        order = np.lexsort([-scores, owners])
        places[order, side] = ranks(owners[order])
    return places


def margins(scores: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """(pairs, 2): how far each pair stands above the best rival of its left record, and of its right one."""
    return np.column_stack([scores - best_other(scores, side) for side in pairs.T])
