"""What the head learns before any fine-tuning: each token's rarity, and the probe."""

from collections.abc import Collection, Sequence

import numpy as np
import torch

from ..arrays import sigmoid
from ..data.pairs import TextPair
from ..kinds.kind import Head, Kind
from ..modeling import PairModel
from ..scoring.backends.pytorch import probe_numbers, standardise
from ..scoring.model import ModelScorer
from .linear import fit_linear, out_of_fold, summed_loss
from .recipe import Recipe
from .tolerance import fit_with_conflicts
from .unrelated import needs_unrelated, unrelated_pairs

_RARE_CLASS_PAIRS, _CONFLICT_PAIRS, _PAIRS_SEARCHED = 20, 80, 20_000
_C_CHOICES, _FOLDS = (0.01, 0.03, 0.1, 0.3), 5


def _sample(targets: np.ndarray, count: int, seed: int) -> np.ndarray:
    """The rows of a random sample, topped up so that no class of any head is missed."""
    order = np.random.default_rng(seed).permutation(len(targets))
    classes = [order[np.rint(column[order]) == value] for column in targets.T for value in (0, 1)]
    return np.unique(np.concatenate([order[:count], *(rows[:_RARE_CLASS_PAIRS] for rows in classes)]))


def _with_conflicts(scorer: ModelScorer, pairs: Sequence[TextPair], targets: np.ndarray, seed: int) -> np.ndarray:
    """Some rows for each conflict and head. A plain sample has too few to challenge the prior."""
    order = np.random.default_rng(seed).permutation(len(pairs))[:_PAIRS_SEARCHED]
    close = [at for at, name in enumerate(scorer.settings.details) if name.endswith(", close")]
    has = scorer.prepare([pairs[row] for row in order.tolist()]).details(range(len(order)))[:, close] > 0.5
    given = np.unique(~np.isnan(targets[order]), axis=1)
    return np.concatenate([order[found & labelled][:_CONFLICT_PAIRS] for found in has.T for labelled in given.T])


def _folds(targets: np.ndarray) -> np.ndarray:
    return np.lexsort(targets.T).argsort() % _FOLDS


def _standardised(model: PairModel, numbers: np.ndarray) -> np.ndarray:
    probe = model.classifier.probe
    assert probe is not None
    return (numbers - probe.center.cpu().numpy()) / probe.spread.cpu().numpy()


def _learns_only_yes(model: PairModel, kind: Kind, numbers: np.ndarray, targets: np.ndarray) -> bool:
    if targets.mean() <= 0.5:
        return False
    scores = out_of_fold(kind, _standardised(model, numbers), targets, _folds(targets), _C_CHOICES[0])
    return needs_unrelated(sigmoid(scores[:, 0]), targets[:, 0])


def choose_c(kind: Kind, inputs: np.ndarray, targets: np.ndarray) -> float:
    """By cross-validation. Fine-tuning hardly moves the probe, so weights that fit the sample's noise would stay."""
    folds = _folds(targets)
    return min(_C_CHOICES, key=lambda c: summed_loss(kind, out_of_fold(kind, inputs, targets, folds, c), targets))


@torch.no_grad()
def fit_head(
    model: PairModel, head: Head, numbers: np.ndarray, targets: np.ndarray, c: float | None, from_prior: bool = False
) -> None:
    probe, conflicts = model.classifier.probe, model.classifier.conflicts
    assert probe is not None
    inputs = _standardised(model, numbers)
    if conflicts is None or head.kind.class_names:
        weights = fit_linear(head.kind, inputs, targets, c or choose_c(head.kind, inputs, targets))
    else:
        count = len(conflicts.names)
        inputs, values = inputs[:, :-count], numbers[:, -count:]
        present = torch.cat([probe.linear.weight[head.columns.start, :-count], probe.linear.bias[head.columns]])
        prior, c = (
            present.cpu().double().numpy() * from_prior,
            c or (_C_CHOICES[0] if from_prior else choose_c(head.kind, inputs, targets)),
        )
        fitted, tolerance = fit_with_conflicts(head.kind, inputs, conflicts.names, values, targets, c, prior)
        weights = np.insert(fitted, [-1] * count, 0, axis=0)
        conflicts.tolerance[head.columns] = torch.from_numpy(tolerance).to(probe.center)
    probe.linear.weight[head.columns] = torch.from_numpy(weights[:-1].T).to(probe.center)
    probe.linear.bias[head.columns] = torch.from_numpy(weights[-1]).to(probe.center)


@torch.no_grad()
def fit_probe(
    scorer: ModelScorer,
    model: PairModel,
    pairs: Sequence[TextPair],
    targets: np.ndarray,
    recipe: Recipe,
    heads: Collection[Head],
    from_prior: bool = False,
) -> None:
    """Fit these heads' rows. If they are not all, the others' standardisation stays."""
    rows = _sample(targets, recipe.probe_pairs, recipe.seed)
    if model.config.details:
        rows = np.union1d(rows, _with_conflicts(scorer, pairs, targets, recipe.seed))
    numbers = probe_numbers(scorer, model, [pairs[row] for row in rows])
    if len(heads) == len(model.config.heads) and not from_prior:
        standardise(model, numbers)
    for head in heads:
        given = ~np.isnan(targets[rows, head.columns.start])
        inputs, wanted = numbers[given], targets[rows[given], head.columns]
        if head.kind.tunes_threshold and _learns_only_yes(model, head.kind, inputs, wanted):
            unrelated = probe_numbers(scorer, model, unrelated_pairs([pairs[row] for row in rows]))
            inputs, wanted = np.vstack([inputs, unrelated]), np.vstack([wanted, np.zeros((len(unrelated), 1))])
        fit_head(model, head, inputs, wanted, recipe.probe_c, from_prior)
