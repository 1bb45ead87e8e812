"""`evaluate`: a scorer's figures on labelled pairs."""

import time
from typing import Any

import numpy as np

from ..arrays import sigmoid
from ..data.pairs import Pairs, TextPair
from ..data.training_pairs import TrainingPairs
from ..scoring.decision import Decision, length_groups
from ..scoring.protocol import score_both_orders
from ..scoring.scorer import Scorer
from .metrics import Answers, paired_gain
from .report import full_report

_LATENCY_PAIRS, _MISTAKES = 21, 5


def answer(scorer: Scorer, pairs: Pairs, decision: Decision | None = None) -> tuple[Answers, np.ndarray]:
    """The answers in both orders of the texts, and which pairs were cut."""
    logits, truncated = score_both_orders(scorer, pairs.texts)
    return Answers.of(decision or scorer.decision, sigmoid(logits), length_groups(pairs.texts)), truncated


def latency(scorer: Scorer, pairs: list[TextPair]) -> float:
    """The median time for one pair alone, over pairs taken evenly from the shortest to the longest."""
    ordered = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))
    times = []
    for at in np.linspace(0, len(ordered) - 1, _LATENCY_PAIRS + 2)[1:-1].astype(int):
        start = time.perf_counter()
        scorer.score([ordered[at]])
        times.append(time.perf_counter() - start)
    return round(1000 * float(np.median(times)), 1)


def _as_answers_of(decision: Decision, other: Scorer, pairs: Pairs) -> Answers:
    probabilities, verdicts, swapped = answer(other, pairs)[0]
    heads = [other.decision.position(head.name) for head in other.decision.as_heads_of(decision)]
    return Answers(probabilities[:, other.decision.columns_for(decision)], verdicts[:, heads], swapped[:, heads])


def _mistakes(pairs: Pairs, answers: Answers) -> list[dict[str, Any]]:
    """The wrong answers whose probabilities lie furthest from their labels."""
    found = []
    for at, (name, kind, columns) in enumerate(pairs.outputs):
        probabilities, targets = answers.probabilities[:, columns], kind.targets(pairs.labels[:, [at]])
        errors = np.nan_to_num(np.abs(probabilities - targets).max(1))
        is_wrong = answers.verdicts[:, at] != kind.verdicts(targets, targets[:, 0] >= kind.default_threshold)
        for row in np.argsort(-errors * is_wrong, kind="stable")[:_MISTAKES]:
            if is_wrong[row] and errors[row]:
                label = kind.answers(targets[[row]], targets[[row], 0] == 1)[0].item()
                about = {"head": name, "origin": pairs.origins[row], "label": label}
                probability = round(float(kind.match_probability(probabilities[[row]])[0]), 6)
                texts = dict(zip(("text_a", "text_b"), pairs.texts[row], strict=True))
                found.append((errors[row], about | texts | {"probability": probability}))
    return [mistake for _, mistake in sorted(found, key=lambda each: -each[0])[:_MISTAKES]]


def evaluate(
    scorer: Scorer, decision: Decision, pairs: Pairs, seen: TrainingPairs, against: Scorer | None
) -> dict[str, Any]:
    answers, truncated = answer(scorer, pairs, decision)
    report = full_report(pairs, answers, truncated, seen)
    report |= {"size_mb": round(scorer.size() / 1e6, 1), "latency_ms": latency(scorer, pairs.texts)}
    report["mistakes"] = _mistakes(pairs, answers)
    if against is not None:
        theirs = _as_answers_of(decision, against, pairs)
        report["gain"] = paired_gain(pairs.outputs, [answers], [theirs], pairs.labels)
    return report
