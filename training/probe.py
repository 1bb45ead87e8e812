"""What the head learns before any fine-tuning: each token's rarity, and the probe, by logistic regression."""

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from ..data.pairs import Pairs
from ..modeling.ragged import compare, flatten
from ..scoring.backends.pytorch import TorchScorer
from .recipe import Recipe

_PAIRS_AT_ONCE, _RARE_CLASS_PAIRS, _RARITY_TEXTS = 64, 20, 100_000
_C_CHOICES, _FOLDS = (0.01, 0.03, 0.1, 0.3), 5


def _sample(pairs: Pairs, count: int, seed: int) -> Pairs:
    """A random sample, topped up so that no class of any head is missed."""
    order = np.random.default_rng(seed).permutation(len(pairs))
    classes = [order[np.rint(column[order]) == value] for column in pairs.labels.T for value in (0, 1)]
    return pairs.select(np.unique(np.concatenate([order[:count], *(rows[:_RARE_CLASS_PAIRS] for rows in classes)])))


def fit_rarity(scorer: TorchScorer, pairs: Pairs, table: torch.Tensor) -> None:
    texts = sorted({text for pair in pairs.texts for text in pair})
    tokens = scorer.tokenize(texts[:: 1 + len(texts) // _RARITY_TEXTS])
    counts = np.bincount(flatten([list(set(ids)) for ids in tokens]), minlength=len(table))
    table.copy_(torch.from_numpy(1 - np.log1p(counts) / np.log1p(len(tokens) + 1)))


@torch.no_grad()
def probe_numbers(scorer: TorchScorer, pairs: Pairs) -> np.ndarray:
    head, numbers = scorer.model.head, []
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        tokens = scorer.tokenize([text for pair in pairs.texts[start : start + _PAIRS_AT_ONCE] for text in pair])
        texts = scorer.reader.read_pairs(scorer.run_encoder, list(zip(tokens[::2], tokens[1::2], strict=True)))
        firsts = np.arange(0, len(tokens), 2)
        numbers.append(compare(lambda a, b: head.features(a, b).numbers, texts, firsts, texts, firsts + 1))
    return torch.cat(numbers).double().cpu().numpy()


def _regression(inputs: np.ndarray, targets: np.ndarray, c: float) -> LogisticRegression:
    """Each pair stands once as yes and once as no, weighted by its label, which a teacher may have made soft."""
    return LogisticRegression(C=c, max_iter=1000).fit(
        np.concatenate([inputs, inputs]), np.repeat([1, 0], len(inputs)), np.concatenate([targets, 1 - targets])
    )


def choose_c(inputs: np.ndarray, targets: np.ndarray) -> float:
    """By cross-validation. Fine-tuning hardly moves the probe, so weights that fit the sample's noise would stay."""
    folds = targets.argsort(kind="stable").argsort() % _FOLDS

    def held_out_loss(c: float) -> float:
        logits = np.zeros(len(targets))
        for held in (folds == fold for fold in np.unique(folds)):
            logits[held] = _regression(inputs[~held], targets[~held], c).decision_function(inputs[held])
        return (np.logaddexp(0, logits) - targets * logits).sum()

    return min(_C_CHOICES, key=held_out_loss)


@torch.no_grad()
def fit_probe(scorer: TorchScorer, pairs: Pairs, recipe: Recipe) -> None:
    probe, sample = scorer.model.head.probe, _sample(pairs, recipe.probe_pairs, recipe.seed)
    assert probe is not None
    numbers = probe_numbers(scorer, sample)
    # The floor keeps a number that hardly varies now from exploding once the encoder moves.
    center, spread = numbers.mean(0), np.maximum(numbers.std(0), 0.02)
    probe.center.copy_(torch.from_numpy(center))
    probe.spread.copy_(torch.from_numpy(spread))
    for head, labels in enumerate(sample.labels.T):
        inputs, targets = ((numbers - center) / spread)[~np.isnan(labels)], labels[~np.isnan(labels)]
        fitted = _regression(inputs, targets, recipe.probe_c or choose_c(inputs, targets))
        probe.linear.weight[head] = torch.from_numpy(fitted.coef_[0])
        probe.linear.bias[head] = float(fitted.intercept_[0])
