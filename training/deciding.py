"""Calibrates a model, chooses its thresholds on dev, and measures it without flattery."""

import platform
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from ..arrays import sigmoid
from ..data.pairs import Pairs
from ..data.training_pairs import TrainingPairs
from ..evaluation.caveats import NO_BETTER_THAN_YES, goal_caveat
from ..evaluation.metrics import Answers
from ..evaluation.report import cross_fit, full_report, plots
from ..evaluation.thresholds import fit_thresholds, guarantee_report
from ..kinds.kind_registry import saved_form
from ..modeling import PairModel
from ..modeling.tensors import batch_on
from ..rules.certainty import OPEN
from ..scoring.backends.pytorch import probe_numbers
from ..scoring.decision import Decision, length_groups
from ..scoring.model import ModelScorer
from ..scoring.preparing import Prepared
from ..scoring.protocol import both_orders, by_order
from ..scoring.scorer import Calibrate, Scorer
from ..storage.metrics import Metrics
from ..terminal import note
from .linear import fit_calibration
from .unrelated import beats_always_yes, with_unrelated

_ANCHOR_PAIRS = 256


def _raw_scores(scorer: ModelScorer, model: PairModel, prepared: Prepared) -> np.ndarray:
    @torch.no_grad()
    def scores(*batch: Any) -> np.ndarray:
        return model.classifier(*batch_on(model.device, *batch)).cpu().numpy()

    return scorer.run(scores, prepared)


def _anchor(scorer: ModelScorer, model: PairModel, dev: Pairs) -> None:
    """Let each head of classes learn which of them fits equal texts, and which unrelated ones."""
    kinds = scorer.decision.kinds
    for (name, kind, columns), labels in zip(model.config.outputs, dev.labels.T, strict=True):
        if kind.class_names and len(rows := np.flatnonzero(~np.isnan(labels))[:_ANCHOR_PAIRS]):
            pairs = dev.select(rows).texts
            texts = [first for first, _ in pairs]
            made_up = [*zip(texts, texts, strict=True), *zip(texts, texts[1:] + texts[:1], strict=True)]
            halves = torch.from_numpy(_raw_scores(scorer, model, scorer.prepare(made_up))[:, columns]).chunk(2)
            same, unrelated = (kind.activate(half).mean(0).numpy() for half in halves)
            closeness = probe_numbers(scorer, model, pairs)[:, 0].argsort().argsort() / len(pairs)
            kinds = {**kinds, name: kind.anchored(same, unrelated, closeness, labels[rows])}
    model.config.kinds = saved_form(kinds)


def _calibrator(whole: Scorer, dev: Pairs, stand_ins: np.ndarray | None) -> tuple[Calibrate, np.ndarray]:
    """`stand_ins` may be for only the first of these pairs."""
    if whole.trainable is None:
        return whole.calibrator(dev.texts)
    scorer, model = whole.encoder, whole.trainable
    prepared, layer = scorer.prepare(both_orders(scorer, dev.texts)), model.calibration
    raw, is_open = _raw_scores(scorer, model, prepared), prepared.known[: len(dev)] == OPEN

    def calibrate(labels: np.ndarray) -> np.ndarray:
        for (_, kind, columns), given, in_dev in zip(dev.outputs, labels.T, dev.labels.T, strict=True):
            if stand_ins is not None and np.isnan(in_dev).all():
                rows = np.flatnonzero(is_open[: len(stand_ins)])
                targets = stand_ins[rows, columns]
            elif np.isnan(in_dev).all():
                continue
            else:
                rows = is_open & ~np.isnan(given)
                targets = kind.calibration_targets(given[rows, None])
            scale, shift = fit_calibration(kind, raw[: len(dev)][rows, columns], targets)
            layer.scale[columns], layer.shift[columns] = scale, torch.from_numpy(shift).to(layer.shift)
        logits = layer(torch.from_numpy(raw).to(layer.scale)).cpu().numpy()
        probabilities = sigmoid(scorer.finished(logits, prepared).logits)
        return by_order(probabilities, len(dev))

    return calibrate, prepared.truncated[: len(dev)]


def decide_on_dev(
    scorer: Scorer, dev: Pairs, aim: Decision, seen: TrainingPairs, stand_ins: np.ndarray | None = None
) -> Metrics:
    """Set the scorer's calibration and thresholds, and return its cross-fitted metrics.

    An export's calibration is fixed in its graph, and an ensemble's in its members, so these get thresholds only.

    Args:
        aim: gives the goal, and the thresholds of any head that dev has no labels for.
        stand_ins: probabilities for dev, to which such a head is calibrated.
    """
    if scorer.trainable:
        scorer.encoder.settings.starter = False
        _anchor(scorer.encoder, scorer.trainable, dev)
    calibrate, truncated = _calibrator(scorer, dev, stand_ins)
    blank, count = replace(scorer.decision, goal=aim.goal, thresholds=aim.thresholds), len(dev)
    fitting = dev if aim.goal else with_unrelated(dev, [blank.match_probabilities(calibrate(dev.labels)[0])])
    if fitting is not dev:
        calibrate = _calibrator(scorer, fitting, stand_ins)[0]
    groups = length_groups(fitting.texts)

    def decided_on(fitted: np.ndarray) -> tuple[Decision, np.ndarray]:
        labels = fitting.labels.copy()
        labels[:count][~fitted] = np.nan
        probabilities = calibrate(labels)
        return fit_thresholds(blank, probabilities[0], labels, groups), probabilities[:, :count]

    answers = cross_fit(dev, lambda fitted: Answers.of(*decided_on(fitted), groups[:count]))
    scorer.decision, final = decided_on(np.ones(count, dtype=bool))
    return dev_metrics(scorer, dev, answers, final[0], truncated, seen)


def _no_better_than_yes(dev: Pairs, answers: Answers) -> list[str]:
    heads = []
    for (head, kind), verdicts, labels in zip(dev.kinds.items(), answers.verdicts.T, dev.labels.T, strict=True):
        given = ~np.isnan(labels)
        if kind.tunes_threshold and given.any() and not beats_always_yes(verdicts[given], labels[given]):
            heads.append(head)
    return heads


def dev_metrics(
    scorer: Scorer, dev: Pairs, answers: Answers, final: np.ndarray, truncated: np.ndarray, seen: TrainingPairs
) -> Metrics:
    """The part of metrics.json that every model has. `answers` are cross-fitted, and `final` is the model's own."""
    decision = scorer.decision
    guarantees = guarantee_report(decision, final, dev.labels)
    for head, guarantee in guarantees.items():
        note(f"The head {head!r}: {goal_caveat(decision.goal.precision or 0, guarantee)}.")
    # A goal of the user's own gives up F1 on purpose.
    uninformed = [] if decision.goal else _no_better_than_yes(dev, answers)
    for head in uninformed:
        note(f"The head {head!r}: {NO_BETTER_THAN_YES}.")
    libraries = {name: version(name) for name in ("likewise", "transformers", "torch", "accelerate", "datasets")}
    return {
        "fingerprint": scorer.fingerprint(as_saved=True),
        "dev": full_report(dev, answers, truncated, seen.tuned_on([])),
        "dev_data": dev.summary(),
        "plots": plots(dev, answers.probabilities),
        "thresholds": decision.thresholds,
        "goal": vars(decision.goal),
        "guarantee": guarantees,
        "no_better_than_yes": uninformed,
        "versions": {**libraries, "python": platform.python_version()},
    }
