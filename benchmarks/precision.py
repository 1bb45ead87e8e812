"""How often a precision goal holds on fresh pairs, over resamples of real ones."""

from typing import Any

import numpy as np

from likewise.evaluation.precision import guarantee_precision

from .harness import Bench

RESAMPLES = 200
CASES = ((0.8, 600), (0.9, 600), (0.9, 3000), (0.95, 3000), (0.99, 600))


def resampled(scores: np.ndarray, labels: np.ndarray, goal: float, size: int) -> dict[str, Any]:
    """Each dev set is drawn from the pool with replacement, so the pool's precision is that of fresh pairs."""
    generator, assured, broken, recalls, plain_broken = np.random.default_rng(0), 0, 0, [], 0
    for _ in range(RESAMPLES):
        rows = generator.integers(len(scores), size=size)
        found = guarantee_precision(scores[rows], labels[rows], goal)
        if found.holds:
            assured += 1
            broken += labels[scores >= found.threshold].mean() < goal
            recalls.append(labels[scores >= found.threshold].sum() / labels.sum())
        order = rows[np.argsort(-scores[rows])]
        reaches = labels[order].cumsum() / np.arange(1, size + 1) >= goal
        thresholds = scores[order][reaches]
        plain_broken += not len(thresholds) or labels[scores >= thresholds[-1]].mean() < goal
    return {
        "assured": assured,
        "broken": broken,
        "recall": np.mean(recalls) if recalls else None,
        "plain_broken": plain_broken,
    }


def quora(bench: Bench) -> dict[str, Any]:
    """The pool is every Quora pair that the model neither trained nor calibrated on."""
    task = bench.tasks["quora"]
    pool = (task.test + task.all_training_pairs).without(task.train)
    scores = bench.answers(bench.model(task), pool).probabilities[:, 0]
    cases = [{"goal": goal, "dev": size, **resampled(scores, pool.labels[:, 0], goal, size)} for goal, size in CASES]
    return {"pool": len(pool), "cases": cases}


def main() -> None:
    bench = Bench("precision", __doc__)
    bench.measure("quora", quora, bench)


if __name__ == "__main__":
    main()
