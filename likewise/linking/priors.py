"""What is believed of a pair of records before any answer, as the inputs and weights of a linear model."""

from typing import NamedTuple

import numpy as np

from .evidence import Evidence, margins

# The share of each similarity in a pair's first score. The other fields share theirs.
_SHARES = {
    "main: characters": 0.4,
    "whole: characters": 0.3,
    "main: numbers": 0.05,
    "whole: numbers": 0.05,
    "encoder": 0.1,
}
_OTHER_FIELDS = 0.1
# The logit rises by this much with the score, and with each of its two margins up to the most that counts.
_PER_SCORE, _PER_MARGIN, _MOST_MARGIN = 12.0, 20.0, 0.12
_LEAST_FOR_MIXTURE, _FLOOR_WITHOUT_MIXTURE, _LOWEST_FLOOR, _HIGHEST_FLOOR = 30, 0.45, 0.25, 0.9
# True links lie around this logit or above. Decoys were second best, and so lag by this many deviations.
_USUAL_LINK, _LINK_DEVIATION, _DECOY_LAG = 12.0, 2.5, 0.4


class Prior(NamedTuple):
    """`inputs` is (pairs, numbers), and ends in a column of ones. Each weight is known up to its deviation."""

    inputs: np.ndarray
    weights: np.ndarray
    deviations: np.ndarray


def first_score(evidence: Evidence) -> np.ndarray:
    """A weighted mean of the similarities that a pair has, from 0 to 1."""
    others = [name for name in evidence if name.startswith("field ")]
    shares = {name: share for name, share in _SHARES.items() if name in evidence} | {
        name: _OTHER_FIELDS / len(others) for name in others
    }
    total = sum(share * np.nan_to_num(evidence[name]).clip(0) for name, share in shares.items())
    return total / np.maximum(sum(share * ~np.isnan(evidence[name]) for name, share in shares.items()), 1e-6)


def _density(values: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    return np.exp(-(((values - mean) / deviation) ** 2) / 2) / deviation + 1e-12


def _best_for_each_other(scores: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each pair is the best of both its records and, for those that are, the logit before any floor."""
    leads = margins(scores, pairs)
    is_mutual = leads.min(1) >= 0
    return is_mutual, (_PER_SCORE * scores + _PER_MARGIN * leads.clip(max=_MOST_MARGIN).sum(1))[is_mutual]


def floor_of(scores: np.ndarray, pairs: np.ndarray) -> float:
    """What a score, with its margins, must pass for two records to be more likely partners than not.

    Pairs that are each other's best are a mixture of true links and of records without a partner (Fellegi and Sunter,
    1969). The second part is known from decoys: the pairs that become best once the best are taken out.
    """
    is_mutual, best = _best_for_each_other(scores, pairs)
    decoys = _best_for_each_other(scores[~is_mutual], pairs[~is_mutual])[1]
    if min(len(best), len(decoys)) < _LEAST_FOR_MIXTURE:
        return _FLOOR_WITHOUT_MIXTURE
    spread = max(float(decoys.std()), 1)
    unlinked = _density(best, float(decoys.mean()) + _DECOY_LAG * spread, spread)
    is_link = np.full(len(best), 0.5)
    for _ in range(50):
        share, mean = np.clip(is_link.mean(), 0.01, 0.99), max(np.average(best, weights=is_link + 1e-9), _USUAL_LINK)
        linked = share * _density(best, mean, _LINK_DEVIATION)
        is_link = linked / (linked + (1 - share) * unlinked)
    cut = np.quantile(best, (is_link < 0.5)[best < mean].sum() / len(best)) - 0.5
    return float(np.clip(cut / _PER_SCORE, _LOWEST_FLOOR, _HIGHEST_FLOOR))


def _standardised(evidence: Evidence, usual: np.ndarray) -> np.ndarray:
    """Each similarity against that of the `usual` pairs, with 0 for a blank."""
    columns = []
    for values in evidence.values():
        known = values[usual & ~np.isnan(values)]
        center, spread = (known.mean(), max(known.std(), 0.1)) if len(known) else (0, 1)
        columns.append(np.nan_to_num((values - center) / spread))
    return np.column_stack(columns).astype(np.float32)


def for_links(evidence: Evidence, pairs: np.ndarray, model: np.ndarray | None, many: bool) -> Prior:
    """For two tables. `model` has a trained model's logits; the starter adds nothing to its encoder's cosine."""
    scores = first_score(evidence)
    leads = margins(scores, pairs)
    rivalry = np.column_stack([leads.min(1), leads.max(1)]).clip(-0.3, _MOST_MARGIN)
    # With many, a record needn't be the best for its partner, if that partner is the best for it.
    per_margin = [0.0, 2 * _PER_MARGIN] if many else [_PER_MARGIN, _PER_MARGIN]
    main = [scores - floor_of(scores, pairs), *rivalry.T, (leads >= 0).all(1) - 0.5, (leads >= 0).any(1) - 1.0]
    weights, deviations = [_PER_SCORE, *per_margin, 0.0 if many else 2.0, 2.0], [4.0, 6.0, 6.0, 1.0, 1.0]
    if model is not None:
        main, weights, deviations = (
            [*main, model.clip(-8, 8)],
            [*(weight / 2 for weight in weights), 0.6],
            [*deviations, 0.3],
        )
    others = _standardised(evidence, leads.max(1) >= 0)
    inputs = np.column_stack([*main, others, np.ones(len(pairs))]).astype(np.float32)
    return Prior(
        inputs, np.r_[weights, np.zeros(others.shape[1]), -1], np.r_[deviations, np.full(others.shape[1], 0.4), 1]
    )


def for_duplicates(evidence: Evidence, model: np.ndarray) -> Prior:
    """For one table, where a record may have any number of copies. The model decides, and fields tip the scale."""
    centred = np.column_stack([np.nan_to_num(values - 0.5) for values in evidence.values()])
    others = np.array([name.startswith("field ") for name in evidence])
    weights = np.r_[1, 3 * others / max(1, others.sum()), 0]
    inputs = np.column_stack([model.clip(-8, 8), centred, np.ones(len(model))]).astype(np.float32)
    return Prior(inputs, weights, np.r_[0.3, np.full(len(evidence), 1.5), 1])
