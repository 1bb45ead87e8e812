"""Fits a starter to the user's own texts, without labels: which words are rare, and where the scores part."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...arrays import sigmoid
from ...data.pairs import TextPair
from ...inputs.rarity import rarities
from ..cascade import Cascade
from ..model import ModelScorer
from ..protocol import Encoder
from ..scorer import Scorer

_LEAST_TEXTS, _LEAST_SCORES, _MOST_PAIRS = 200, 200, 1000
# In logits: how far from 0 a valley is looked for, the blur of the scores' histogram, and how deep a valley must be.
_REACH, _BLUR, _DEPTH = 2, 0.4, 0.5


# How far int8 may move a vector, as a share of its length.
_ROUNDING = 0.1


def valley_between_modes(logits: np.ndarray) -> float:
    """The bottom of a clear valley between two heaps of scores, or else 0, where the prior puts it."""
    if len(logits) < _LEAST_SCORES:
        return 0.0
    grid = np.linspace(-6, 6, 121)
    density = np.exp(-(((grid[:, None] - logits.clip(-6, 6)) / _BLUR) ** 2) / 2).sum(1)
    near = np.flatnonzero(np.abs(grid) <= _REACH)
    lowest = near[density[near].argmin()]
    is_valley = near[0] < lowest < near[-1] and density[lowest] < _DEPTH * min(
        density[:lowest].max(), density[lowest:].max()
    )
    return float(grid[lowest]) if is_valley else 0.0


def adapted(given: Scorer, texts: Sequence[str], pairs: Sequence[TextPair] = ()) -> Scorer:
    """For a starter that is no export, a copy that shares the encoder. Only `pairs` move its threshold."""
    if isinstance(given, Cascade) and given.is_starter:
        return replace(given, first=adapted(given.first, texts).encoder)
    if not given.is_starter or len(set(texts)) < _LEAST_TEXTS:
        return given
    starter = given.encoder
    if not (starter.trainable or starter.is_cached_copy):
        return given

    def halfway(table: np.ndarray) -> np.ndarray:
        """And only downwards: the prior was fitted without these, and a word that all texts hold says least."""
        return np.minimum(table, (table + rarities(starter.tokenizer, texts, len(table)).astype(table.dtype)) / 2)

    scorer = ModelScorer(starter.backend.with_rarities(halfway), starter.tokenizer)
    cut = valley_between_modes(scorer.score(pairs[:: 1 + len(pairs) // _MOST_PAIRS]).logits[:, 0])
    scorer.decision = scorer.decision.at(round(float(sigmoid(np.array(cut))), 4))
    return scorer


def share_an_encoder(first: Encoder, second: Encoder) -> bool:
    one, two = (each.embed(["Is this the same encoder?"]).vectors for each in (first, second))
    return one.shape == two.shape and np.linalg.norm(one - two) <= _ROUNDING * np.linalg.norm(one)
