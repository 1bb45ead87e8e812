"""Fits likewise/scoring/starter/prior.json: `python -m tools.make_starter_prior`.

It uses only model-written, model-labelled pairs: the starter's own, the near misses' development set, and the example
headlines' training pairs. No figure in the docs is measured on any of them. With so few pairs most numbers get no
weight, and each of the others has the sign that it must have.
"""

import json
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import logsigmoid

from benchmarks.near_miss_sets import is_chinese, read_set
from likewise import read_pairs
from likewise.kinds.yes_no import YesNo
from likewise.modeling.conflicts import discounted, prior_tolerance
from likewise.rules.details import CONFLICTS, TALLIES
from likewise.scoring.backends import Placement
from likewise.scoring.backends.pytorch import probe_numbers
from likewise.scoring.starter import ENGLISH, MULTILINGUAL
from likewise.scoring.starter.building import PRIOR, untrained, written_pairs
from likewise.storage.reading import locate_backbone
from likewise.training.linear import minimise

C = 0.1
FIRST_TALLY = 32
# These pairs share no subject, so they can't show what a user's texts will: that a rare word without a partner counts.
RARE_WORDS, LEAST_FOR_RARE_WORDS = 9, 0.25
# The cosine and its logarithm, and each side's best cosines, weighted by rarity.
SIGNS = {0: 1, 1: -1, RARE_WORDS: 1, 23: 1}
SIGNS |= {FIRST_TALLY + TALLIES.index(name): -1 for name in ("least unmatched", "most unmatched")}
SIGNS |= {FIRST_TALLY + TALLIES.index("all matched"): 1}


def examples(encoder: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The standardised numbers, the conflicts and the labels."""
    near, headlines = (
        read_set("dev"),
        read_pairs(Path(__file__).parent.parent / "examples/train.csv", label="label_event"),
    )
    near = near.select(np.flatnonzero(~is_chinese(near) | (encoder == MULTILINGUAL)))
    pairs, labels = written_pairs()
    pairs, labels = (
        [*pairs, *near.texts, *headlines.texts[::4]],
        [*labels, *near.labels[:, 0], *headlines.labels[::4, 0]],
    )
    scorer = untrained(locate_backbone(encoder, allow_pickle=False), Placement("cpu"))
    assert scorer.trainable
    probe = scorer.trainable.classifier.probe
    assert probe
    numbers = probe_numbers(scorer, scorer.trainable, pairs)
    return (numbers - probe.center.numpy()) / probe.spread.numpy(), numbers[:, -len(CONFLICTS) :], np.array(labels)


def main() -> None:
    inputs, conflicts, labels = (
        torch.from_numpy(np.concatenate(part)) for part in zip(*map(examples, (ENGLISH, MULTILINGUAL)), strict=True)
    )
    used, cap = inputs[:, list(SIGNS)], conflicts @ logsigmoid(prior_tolerance(CONFLICTS).double())

    def loss(weights: torch.Tensor) -> torch.Tensor:
        scores = discounted(used @ weights[:-1] + weights[-1], cap)
        return YesNo().loss(scores[:, None], labels[:, None]).sum() / 2 + weights[:-1].square().sum() / (2 * C)

    bounds: list[tuple[float | None, float | None]] = [(0, None) if sign > 0 else (None, 0) for sign in SIGNS.values()]
    bounds[list(SIGNS).index(RARE_WORDS)] = LEAST_FOR_RARE_WORDS, None
    fitted, weights = minimise(loss, np.zeros(len(SIGNS) + 1), [*bounds, (None, None)]), np.zeros(inputs.shape[1])
    weights[list(SIGNS)] = fitted[:-1]
    PRIOR.write_text(json.dumps({"weights": weights.round(3).tolist(), "bias": round(fitted[-1], 3)}) + "\n")


if __name__ == "__main__":
    main()
