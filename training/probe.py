"""What the head learns before any fine-tuning: each token's rarity, and the probe."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from ..data.pairs import TextPair
from ..modeling import PairModel
from ..modeling.tensors import side_on
from ..portable.kind import Head, Kind
from ..portable.ragged import Side
from ..scoring.model import ModelScorer
from .linear import fit_linear, summed_loss
from .privacy import text_counts
from .recipe import Recipe

_RARE_CLASS_PAIRS = 20
_C_CHOICES, _FOLDS = (0.01, 0.03, 0.1, 0.3), 5


def _sample(targets: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The rows of a random sample, topped up so that no class of any head is missed."""
    order = np.random.default_rng(seed).permutation(len(targets))
    classes = [order[np.rint(column[order]) == value] for column in targets.T for value in (0, 1)]
    return np.unique(np.concatenate([order[:count], *(rows[:_RARE_CLASS_PAIRS] for rows in classes)]))


def fit_rarity(scorer: ModelScorer, texts: Sequence[str], table: torch.Tensor) -> None:
    counts, total = text_counts(scorer.tokenizer, texts, len(table))
    table.copy_(torch.from_numpy(1 - np.log1p(counts) / np.log1p(total + 1)))


def probe_numbers(scorer: ModelScorer, model: PairModel, pairs: Sequence[TextPair]) -> np.ndarray:
    @torch.no_grad()
    def numbers(first: Side, second: Side) -> np.ndarray:
        sides = side_on(model.device, first), side_on(model.device, second)
        return model.classifier.features(*sides).numbers.cpu().numpy()

    return scorer.run(numbers, scorer.tokenize_pairs(pairs)).astype(float)


def choose_c(kind: Kind, inputs: np.ndarray, targets: np.ndarray) -> float:
    """By cross-validation. Fine-tuning hardly moves the probe, so weights that fit the sample's noise would stay."""
    folds = np.lexsort(targets.T).argsort() % _FOLDS

    def held_out_loss(c: float) -> float:
        scores = np.zeros(targets.shape)
        for held in (folds == fold for fold in np.unique(folds)):
            weights = fit_linear(kind, inputs[~held], targets[~held], c)
            scores[held] = inputs[held] @ weights[:-1] + weights[-1]
        return summed_loss(kind, scores, targets)

    return min(_C_CHOICES, key=held_out_loss)


@torch.no_grad()
def fit_probe(
    scorer: ModelScorer,
    model: PairModel,
    pairs: Sequence[TextPair],
    targets: np.ndarray,
    recipe: Recipe,
    heads: Collection[Head],
) -> None:
    """Fit these heads' rows. If they are not all, the others' standardisation stays."""
    probe, rows = model.classifier.probe, _sample(targets, recipe.probe_pairs, recipe.seed)
    assert probe is not None
    numbers = probe_numbers(scorer, model, [pairs[row] for row in rows])
    if len(heads) == len(model.config.heads):
        probe.center.copy_(torch.from_numpy(numbers.mean(0)))
        # The floor keeps a number that hardly varies now from exploding once the encoder moves.
        probe.spread.copy_(torch.from_numpy(np.maximum(numbers.std(0), 0.02)))
    standard = (numbers - probe.center.cpu().numpy()) / probe.spread.cpu().numpy()
    for head in heads:
        given = ~np.isnan(targets[rows, head.columns.start])
        inputs, wanted = standard[given], targets[rows[given], head.columns]
        weights = fit_linear(head.kind, inputs, wanted, recipe.probe_c or choose_c(head.kind, inputs, wanted))
        probe.linear.weight[head.columns] = torch.from_numpy(weights[:-1].T).to(probe.center)
        probe.linear.bias[head.columns] = torch.from_numpy(weights[-1]).to(probe.center)
