"""Fits `likewise/scoring/starter/prior.json` on public sets: `python -m tools.make_starter_prior DATA WORK`.

For each default encoder it fits the first stage's weights, what each conflict costs, and how each reader is weighed.
Every set counts the same, and so do its matches and its other pairs. Sets draw the line between the two in different
places, so slopes are fitted with an intercept for each set, and one bias for all afterwards. WORK keeps the readings.
"""

import json
import sys
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid

from benchmarks.pair_sets import NEAR_MISSES, TESTS_ONLY, family
from benchmarks.starter_evidence import Columns, SetEvidence, evidence_of
from likewise.modeling.conflicts import discounted, prior_tolerance
from likewise.rules.certainty import CERTAIN_LOGIT
from likewise.rules.details import EXACT, PRIORS
from likewise.scoring.cascade import BIAS, FIRST_STAGE, SETTLED_BELOW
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

_ALL = slice(None)

Prior = dict[str, Any]


def _table(columns: Columns, names: Collection[str]) -> np.ndarray:
    return np.column_stack([columns[name] for name in names])


def _balanced(labels: np.ndarray) -> np.ndarray:
    return PAIRS_IN_A_SET / 2 / np.where(labels == 1, labels.sum(), (1 - labels).sum())


def _scores(numbers: Tensor, conflicts: Tensor, weights: Tensor, bias: Tensor, tolerance: Tensor) -> Tensor:
    return discounted(numbers @ weights + bias, conflicts @ logsigmoid(tolerance))


def first_logits(prior: Prior, each: SetEvidence) -> np.ndarray:
    given = _table(each.standardised, prior["weights"]), _table(each.numbers, prior["tolerance"])
    fitted = [*prior["weights"].values()], prior["bias"], [*prior["tolerance"].values()]
    scores = _scores(*(torch.tensor(np.array(part, dtype=float)) for part in (*given, *fitted))).numpy()
    return np.where(each.known, each.known * CERTAIN_LOGIT, scores.clip(1 - CERTAIN_LOGIT, CERTAIN_LOGIT - 1))


def _stage_inputs(first: np.ndarray, each: SetEvidence) -> tuple[np.ndarray, Columns]:
    """Which pairs are read, and what a stage weighs of each pair."""
    has_exact = _table(each.numbers, [f"{kind}, close" for kind in EXACT]).any(1)
    is_read = each.is_read & (first >= LEAST_READ) & (each.known == 0) & ~(has_exact & (first < SETTLED_BELOW))
    return is_read, {FIRST_STAGE: first, **each.readings, BIAS: np.ones(len(first))}


def cascade_logits(prior: Prior, each: SetEvidence) -> np.ndarray:
    first, weights = first_logits(prior, each), prior["readers"][each.reader]["weights"]
    is_read, inputs = _stage_inputs(first, each)
    return np.where(is_read, _table(inputs, weights) @ [*weights.values()], first)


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


def _fit_stage(prior: Prior, sets: list[SetEvidence]) -> Prior:
    rows, inputs = zip(*(_stage_inputs(first_logits(prior, each), each) for each in sets), strict=True)
    names = [name for name in inputs[0] if name != BIAS]
    tables = [_table(each, names) for each in inputs]
    slopes = _slopes(sets, tables, rows, [-1 if name.startswith("contradiction") else 1 for name in names])
    parts = [
        (torch.from_numpy(table[own] @ slopes), each, own) for table, each, own in zip(tables, sets, rows, strict=True)
    ]
    bias = minimise(
        lambda added: torch.stack([_loss(scores + added, each, own) for scores, each, own in parts]).sum(), np.zeros(1)
    )
    return {
        "languages": ["en"] if sets[0].reader == ENGLISH_READER else [],
        "band": [LEAST_READ, CERTAIN_LOGIT],
        "weights": dict(zip([*names, BIAS], np.r_[slopes, bias].round(3).tolist(), strict=True)),
    }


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
