"""Calibrates a model, chooses its thresholds on dev, and measures it without flattery."""

import platform
from contextlib import nullcontext
from importlib.metadata import version
from typing import Any

import numpy as np
import torch
from scipy.special import expit

from ... import __version__
from ...data.audit import require_both_classes, scorable
from ...data.loading import load_pairs
from ...data.pairs import Pairs
from ...evaluation.metrics import Answers
from ...evaluation.report import cross_fit, curves, full_report
from ...evaluation.thresholds import Goal, fit_platt, fit_thresholds
from ...matcher import Matcher, as_matcher
from ...model_cards.card import save_with_card
from ...modeling.heads import Calibration
from ...modeling.tokens import CERTAIN_LOGIT, with_known_answers
from ...scoring.backends.pytorch import TorchScorer
from ...scoring.decision import length_groups
from ...scoring.model import Scorer
from ...storage.outputs import PathLike, check_folder
from ...tables.options import ReadOptions
from ...terminal import note
from ..recipe import Recipe


def _calibrate(layer: Calibration, raw: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Fit the model's layer on the labels that are not blank, and apply it. Certain answers take no part."""
    known = np.sign(raw[..., 0]) * (np.abs(raw[..., 0]) == CERTAIN_LOGIT)
    for head, column in enumerate(labels.T):
        rows = ~np.isnan(column) & (known[0] == 0)
        layer.scale[head], layer.shift[head] = fit_platt(raw[0, rows, head].astype(float), column[rows])
    logits = layer(torch.as_tensor(raw, device=layer.scale.device).flatten(0, 1))
    return with_known_answers(logits, known.ravel().tolist()).cpu().numpy().reshape(raw.shape)


def decide_on_dev(scorer: Scorer, dev: Pairs, goal: Goal) -> dict[str, Any]:
    """Set the scorer's calibration and thresholds, and return its cross-fitted metrics.

    An export's calibration is fixed in its graph, and an ensemble's in its members, so these get thresholds only.
    """
    layer = scorer.model.calibration if isinstance(scorer, TorchScorer) else None
    with layer.register_forward_hook(lambda _, inputs, calibrated: inputs[0]) if layer else nullcontext():
        raw, truncated = scorer.score_both_orders(dev.texts)
    groups, decision = length_groups(dev.texts), scorer.decision

    def answer(fitted: np.ndarray) -> Answers:
        nonlocal decision
        labels = np.where(fitted[:, None], dev.labels, np.nan)
        forward, backward = expit((_calibrate(layer, raw, labels) if layer else raw).astype(float))
        decision = fit_thresholds(decision, forward, labels, groups, goal)
        return Answers(forward, decision(forward, groups), decision(backward, groups))

    answers = cross_fit(dev, answer)
    answer(np.ones(len(dev), dtype=bool))
    scorer.decision = decision
    return dev_metrics(scorer, dev, answers, truncated, goal)


def dev_metrics(scorer: Scorer, dev: Pairs, answers: Answers, truncated: np.ndarray, goal: Goal) -> dict[str, Any]:
    """The part of metrics.json that every kind of model has."""
    report = full_report(dev, answers, truncated)
    for head, figures in report["heads"].items():
        if goal.precision and figures["precision"]["value"] < goal.precision:
            note(f"The head {head!r} reaches a precision of {figures['precision']['value']:.3f} on unseen dev pairs.")
    libraries = {name: version(name) for name in ("transformers", "torch", "accelerate", "datasets")}
    return {
        "fingerprint": scorer.fingerprint(),
        "dev": report,
        "dev_data": dev.summary(),
        "curves": curves(dev, answers.probabilities),
        "thresholds": scorer.decision.thresholds,
        "goal": vars(goal),
        "versions": {"likewise": __version__, **libraries, "python": platform.python_version()},
    }


def load_dev(matcher: Matcher, dev: Any, exclude: Any, options: ReadOptions) -> Pairs:
    """Dev pairs for a trained model, less any that stand in `exclude`."""
    seen = None if exclude is None else load_pairs(exclude, options, labelling="ignored")
    scorer = matcher.scorer
    pairs = scorable(load_pairs(dev, options, matcher.heads), seen, scorer.decision.implies, scorer.symmetric)
    require_both_classes(pairs, 1, "dev")
    return pairs


def calibrate(
    model: Matcher | PathLike,
    dev: Any,
    output: PathLike,
    *,
    precision: float | None = None,
    threshold: float | None = None,
    exclude: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Matcher:
    """Set calibration, thresholds, metrics and card anew on `dev`: after further training, or for a new goal."""
    goal = Recipe.load(precision=precision, threshold=threshold).goal
    check_folder(output, overwrite)
    matcher = as_matcher(model)
    pairs = load_dev(matcher, dev, exclude, ReadOptions(**options))
    # How the weights were made still holds; what was measured on another dev set doesn't.
    history = {
        key: value
        for key, value in (matcher.metrics or {}).items()
        if key not in ("dev_labels", "gain", "inherited", "run")
    }
    matcher.metrics = history | decide_on_dev(matcher.scorer, pairs, goal)
    save_with_card(matcher, output, overwrite)
    return matcher
