"""The model's answers for pairs of stored texts."""

import numpy as np

from ..portable.ragged import Comparison
from ..portable.tokens import Tokens
from ..scoring.decision import Decision
from ..scoring.model import ModelScorer
from ..scoring.prediction import Prediction, decide
from ..scoring.protocol import Scorer, Scores
from .store import Store, caching_model

_PAIRS_AT_ONCE = 20_000


def _whole_tokens(model: ModelScorer, store: Store, rows: np.ndarray) -> list[Tokens]:
    """The store keeps only the tokens that were read."""
    distinct, places = np.unique(rows, return_inverse=True)
    stored = zip(distinct.tolist(), store.states.tokens(distinct), strict=True)
    whole = [ids if len(ids) < model.reader.limit else model.tokenizer([store.texts[row]])[0] for row, ids in stored]
    return [whole[place] for place in places.tolist()]


def judge(
    scorer: Scorer, decision: Decision, left: Store, left_rows: np.ndarray, right: Store, right_rows: np.ndarray
) -> Prediction:
    """For each pair (left[i], right[j]), from the stored states where the model can use them."""
    pairs = [(left.texts[first], right.texts[second]) for first, second in zip(left_rows, right_rows, strict=True)]
    model = caching_model(scorer)
    if not (model and pairs):
        return decide(decision, scorer.score(pairs), pairs)
    parts = []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        firsts, seconds = left_rows[part], right_rows[part]
        tokens = list(zip(_whole_tokens(model, left, firsts), _whole_tokens(model, right, seconds), strict=True))
        prepared = model.prepare(pairs[part], tokens)
        # Without the text that they share, two texts have other states than the stored ones.
        is_whole = np.array([len(read[0]) == len(pair[0]) for read, pair in zip(prepared.tokens, tokens, strict=True)])
        logits, head = np.empty((len(tokens), len(model.settings.id2label)), dtype=np.float32), model.backend.run_head
        if is_whole.any():
            stored = left.states, firsts[is_whole], right.states, seconds[is_whole], prepared.details[is_whole]
            logits[is_whole] = Comparison(*stored).run(head)
        if shortened := np.flatnonzero(~is_whole).tolist():
            logits[shortened] = model.run(head, [prepared.tokens[at] for at in shortened], prepared.details[shortened])
        parts.append(model.finished(logits, prepared))
    return decide(decision, Scores(*map(np.concatenate, zip(*parts, strict=True))), pairs)
