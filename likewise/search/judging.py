"""The model's answers for pairs of stored texts."""

import numpy as np

from ..portable.ragged import Comparison, Texts
from ..portable.tokens import Tokens
from ..scoring.decision import Decision
from ..scoring.model import ModelScorer
from ..scoring.prediction import Prediction, decide
from ..scoring.protocol import Scorer
from .store import Store, caching_model


def _whole_tokens(model: ModelScorer, store: Store, states: Texts, rows: np.ndarray) -> list[Tokens]:
    """The store keeps only the tokens that were read."""
    distinct, places = np.unique(rows, return_inverse=True)
    stored = zip(distinct.tolist(), states.tokens(distinct), strict=True)
    whole = [ids if len(ids) < model.reader.limit else model.tokenizer([store.texts[row]])[0] for row, ids in stored]
    return [whole[place] for place in places.tolist()]


def judge(scorer: Scorer, decision: Decision, store: Store, firsts: np.ndarray, seconds: np.ndarray) -> Prediction:
    """For each pair of the store's texts, from their states if it has them."""
    pairs = [(store.texts[first], store.texts[second]) for first, second in zip(firsts, seconds, strict=True)]
    model, states = caching_model(scorer), store.states
    if not (model and states and pairs):
        return decide(decision, scorer.score(pairs), pairs)
    tokens = list(zip(*(_whole_tokens(model, store, states, rows) for rows in (firsts, seconds)), strict=True))
    prepared = model.prepare(pairs, tokens)
    # Without the text that they share, two texts have other states than the stored ones.
    is_whole = np.array([len(read[0]) == len(pair[0]) for read, pair in zip(prepared.tokens, tokens, strict=True)])
    logits, head = np.empty((len(tokens), len(model.settings.id2label)), dtype=np.float32), model.backend.run_head
    if is_whole.any():
        stored = Comparison(states, firsts[is_whole], states, seconds[is_whole], prepared.details[is_whole])
        logits[is_whole] = stored.run(head)
    if shortened := np.flatnonzero(~is_whole).tolist():
        logits[shortened] = model.run(head, [prepared.tokens[at] for at in shortened], prepared.details[shortened])
    return decide(decision, model.finished(logits, prepared), pairs)
