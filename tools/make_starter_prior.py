"""Fits `likewise/scoring/starter/prior.json` on public sets: `python -m tools.make_starter_prior DATA WORK`.

For each default encoder it fits the first stage's weights, what each conflict costs, and how each reader is weighed.
Every set counts the same, and so do its matches and its other pairs. Sets draw the line between the two in different
places, so slopes are fitted with an intercept for each set, and one bias for all afterwards. WORK keeps the readings.
"""

import json
import sys
from collections.abc import Collection, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from benchmarks.pair_sets import NEAR_MISSES, TESTS_ONLY, family
from benchmarks.starter_evidence import Columns, SetEvidence, evidence_of
from likewise.arrays import discounted
from likewise.modeling.conflicts import prior_tolerance
from likewise.rules.certainty import CERTAIN_LOGIT
from likewise.rules.details import EXACT, EXACT_CONFLICTS, PRIORS
from likewise.scoring.cascade import ALWAYS, BIAS, FIRST_STAGE, SETTLED_BELOW, is_within, stage_inputs
from likewise.scoring.starter import ENGLISH, ENGLISH_READER, MULTILINGUAL
from likewise.scoring.starter.building import PRIOR
from likewise.training.linear import minimise

# These rise with similarity. They are fitted on the ordinary sets alone, since near misses are made to fool them.
SIMILARITIES = {"cosine": 1, "log distance": -1, "best cosine by IDF, lower": 1, "best cosine by IDF, higher": 1}
NO_DIFFERENCE = "all matched"
# It adds next to nothing on the sets that are left out, and fires on many matches.
UNEARNED = ("one-sided",)
PAIRS_IN_A_SET = 100
# In the first stage's logits. It is just below what a conflict leaves, so the reader can overrule a rule that misfired.
LEAST_READ = -4.5

# Of the mean AUC and balanced accuracy: what reading some pairs in one order alone may cost.
ACCURACY_GIVEN_UP = 0.002
_BAND_STEP = 0.5
_ALL = slice(None)

Prior = dict[str, Any]


def _table(columns: Columns, names: Collection[str]) -> np.ndarray:
    return np.column_stack([columns[name] for name in names])


def _balanced(labels: np.ndarray) -> np.ndarray:
    return PAIRS_IN_A_SET / 2 / np.where(labels == 1, labels.sum(), (1 - labels).sum())


def _scores(numbers: Tensor, conflicts: Tensor, weights: Tensor, bias: Tensor, tolerance: Tensor) -> Tensor:
    return discounted(numbers @ weights + bias, conflicts @ logsigmoid(tolerance), torch)


def first_logits(prior: Prior, each: SetEvidence) -> np.ndarray:
    given = _table(each.standardised, prior["weights"]), _table(each.numbers, prior["tolerance"])
    fitted = [*prior["weights"].values()], prior["bias"], [*prior["tolerance"].values()]
    scores = _scores(*(torch.tensor(np.array(part, dtype=float)) for part in (*given, *fitted))).numpy()
    return np.where(each.known, each.known * CERTAIN_LOGIT, scores.clip(1 - CERTAIN_LOGIT, CERTAIN_LOGIT - 1))


def _is_read(first: np.ndarray, each: SetEvidence) -> np.ndarray:
    has_exact = _table(each.numbers, list(EXACT_CONFLICTS)).any(1)
    return each.is_read & (first >= LEAST_READ) & (each.known == 0) & ~(has_exact & (first < SETTLED_BELOW))


def _stage_inputs(names: Collection[str], first: np.ndarray, each: SetEvidence, other_order: int = 1) -> np.ndarray:
    one, other = ({name: both[order] for name, both in each.readings.items()} for order in (0, other_order))
    return stage_inputs(names, first, one, other)


def _by_stage(stage: Prior, first: np.ndarray, each: SetEvidence) -> tuple[np.ndarray, np.ndarray]:
    """The logits once one order is read, and once both are."""
    weights = stage["weights"]
    after_one, after_both = (_stage_inputs(weights, first, each, order) @ [*weights.values()] for order in (0, 1))
    return after_one, after_both


def cascade_logits(prior: Prior, each: SetEvidence) -> np.ndarray:
    first, stage = first_logits(prior, each), prior["readers"][each.reader]
    after_one, after_both = _by_stage(stage, first, each)
    read = np.where(is_within(stage["second_band"], after_one), after_both, after_one)
    return np.where(_is_read(first, each), read, first)


def _loss(scores: Tensor, each: SetEvidence, rows: np.ndarray | slice = _ALL) -> Tensor:
    labels, shares = (torch.from_numpy(values[rows]) for values in (each.labels, _balanced(each.labels)))
    return binary_cross_entropy_with_logits(scores, labels, shares, reduction="sum")


def _slopes(
    sets: Sequence[SetEvidence], inputs: Sequence[np.ndarray], rows: Sequence[Any], signs: Sequence[int]
) -> np.ndarray:
    """By logistic regression on some `rows` of each set. A sign of 0 leaves a weight free."""
    count, tables = len(signs), [torch.from_numpy(table[own]) for table, own in zip(inputs, rows, strict=True)]

    def loss(flat: Tensor) -> Tensor:
        weights, shared, intercepts = flat[:count], flat[count], flat[count + 1 :]
        parts = zip(tables, intercepts, sets, rows, strict=True)
        return sum(
            (_loss(table @ weights + shared + own, each, read) for table, own, each, read in parts),
            flat.square().sum() / 2,
        )

    bounds = [{1: (0, None), -1: (None, 0), 0: (None, None)}[sign] for sign in (*signs, *[0] * (1 + len(sets)))]
    return minimise(loss, np.zeros(len(bounds)), [*bounds])[:count]


def _fit_first(evidence: Mapping[str, SetEvidence], conflicts: list[str]) -> Prior:
    """A conflict's tolerance starts where a trained head's does, and moves as far as the pairs call for."""
    ordinary = [each for name, each in evidence.items() if family(name) not in NEAR_MISSES]
    tables = [_table(each.standardised, SIMILARITIES) for each in ordinary]
    slopes = _slopes(ordinary, tables, [_ALL] * len(ordinary), [*SIMILARITIES.values()])
    names, start = [*SIMILARITIES, NO_DIFFERENCE], prior_tolerance(conflicts).double()
    parts = [
        (torch.from_numpy(_table(each.standardised, names)), torch.from_numpy(_table(each.numbers, conflicts)), each)
        for each in evidence.values()
    ]

    def loss(flat: Tensor) -> Tensor:
        fitted = torch.cat([torch.from_numpy(slopes), flat[:1]]), flat[1], start + flat[2:]
        return sum(
            (_loss(_scores(numbers, values, *fitted), each) for numbers, values, each in parts), flat.square().sum() / 2
        )

    flat = minimise(loss, np.zeros(2 + len(start)), [(0, None), *[(None, None)] * (1 + len(start))])
    return {
        "weights": dict(zip(names, np.r_[slopes, flat[0]].round(3).tolist(), strict=True)),
        "bias": round(float(flat[1]), 3),
        "tolerance": dict(zip(conflicts, (start.numpy() + flat[2:]).round(3).tolist(), strict=True)),
    }


def _accuracy(labels: np.ndarray, logits: np.ndarray) -> tuple[float, float]:
    """The AUC and the balanced accuracy."""
    matches, others = logits[labels == 1], np.sort(logits[labels == 0])
    return np.searchsorted(others, matches).mean() / len(others), ((matches >= 0).mean() + (others < 0).mean()) / 2


def _second_band(stage: Prior, sets: list[SetEvidence], firsts: list[np.ndarray]) -> list[float]:
    """The one with the fewest readings that keeps the accuracy."""
    parts = [
        (each.labels, _is_read(first, each), first, *_by_stage(stage, first, each))
        for each, first in zip(sets, firsts, strict=True)
    ]

    def figures(band: list[float]) -> np.ndarray:
        """The share of the pairs that are read twice, the AUC and the balanced accuracy."""
        found = []
        for labels, is_read, first, after_one, after_both in parts:
            is_read_twice = is_read & is_within(band, after_one)
            logits = np.select([is_read_twice, is_read], [after_both, after_one], first)
            found.append([is_read_twice.mean(), *_accuracy(labels, logits)])
        return np.mean(found, axis=0)

    reaches = np.arange(0, -LEAST_READ + _BAND_STEP, _BAND_STEP).tolist()
    choices = [*([0 - below, above] for below, above in product(reaches, repeat=2)), [*ALWAYS]]
    table = np.array([figures(band) for band in choices])
    is_accurate = (table[:, 1:] >= table[-1, 1:] - ACCURACY_GIVEN_UP).all(1)
    return choices[np.where(is_accurate, table[:, 0], np.inf).argmin()]


def _fit_stage(prior: Prior, sets: list[SetEvidence]) -> Prior:
    firsts = [first_logits(prior, each) for each in sets]
    rows = [_is_read(first, each) for first, each in zip(firsts, sets, strict=True)]
    names = [FIRST_STAGE, *(f"{name}, {side}" for name in sets[0].readings for side in ("lower", "higher"))]
    tables = [_stage_inputs(names, first, each) for first, each in zip(firsts, sets, strict=True)]
    slopes = _slopes(sets, tables, rows, [-1 if name.startswith("contradiction") else 1 for name in names])
    parts = [
        (torch.from_numpy(table[own] @ slopes), each, own) for table, each, own in zip(tables, sets, rows, strict=True)
    ]
    bias = minimise(
        lambda added: torch.stack([_loss(scores + added, each, own) for scores, each, own in parts]).sum(), np.zeros(1)
    )
    stage = {
        "languages": ["en"] if sets[0].reader == ENGLISH_READER else [],
        "weights": dict(zip([*names, BIAS], np.r_[slopes, bias].round(3).tolist(), strict=True)),
    }
    return stage | {"band": [LEAST_READ, CERTAIN_LOGIT], "second_band": _second_band(stage, sets, firsts)}


def fit(evidence: Mapping[str, SetEvidence], without: Collection[str] = UNEARNED) -> Prior:
    """On the sets whose terms allow it. `without` names kinds of conflict that are given no weight."""
    allowed = {name: each for name, each in evidence.items() if name not in TESTS_ONLY}
    kinds, sets = [kind for kind in PRIORS if kind not in without], list(allowed.values())
    # Between texts that differ in much else, only an exact conflict says anything.
    conflicts = [f"{kind}, close" for kind in kinds] + [f"{kind}, apart" for kind in kinds if kind in EXACT]
    prior = _fit_first(allowed, conflicts)
    readers = dict.fromkeys(each.reader for each in sets)
    return prior | {
        "readers": {name: _fit_stage(prior, [each for each in sets if each.reader == name]) for name in readers}
    }


def main(data: Path, work: Path) -> None:
    priors = {encoder: fit(evidence_of(data, work, encoder)) for encoder in (ENGLISH, MULTILINGUAL)}
    PRIOR.write_text(json.dumps(priors, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
