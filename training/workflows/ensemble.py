"""`ensemble`: chooses members and thresholds on dev, and measures the choice by cross-fitting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from ...data.pairs import Pairs
from ...errors import LikewiseError
from ...evaluation.metrics import Answers, mean_metrics, paired_gain
from ...evaluation.report import cross_fit
from ...evaluation.thresholds import Goal, fit_thresholds
from ...matcher import Matcher, as_matcher
from ...model_cards.card import save_with_card
from ...scoring.decision import Decision, length_groups
from ...scoring.ensemble import RULES, EnsembleScorer
from ...storage.outputs import PathLike, check_folder
from ...tables.options import ReadOptions
from ...terminal import note
from ..recipe import Recipe
from .calibrate import dev_metrics, load_dev


def _search(count: int, quality: Callable[[list[int]], float]) -> list[int]:
    """Drop the least useful member again and again, and keep the best set seen. Ties go to the larger set."""
    current = list(range(count))
    seen = [current]
    while len(current) > 1:
        current = max(([other for other in current if other != member] for member in current), key=quality)
        seen.append(current)
    return max(seen, key=quality)


class _Committee:
    """The members' dev probabilities, (members, 2 orders, pairs, heads), and the choices that can be made on them."""

    def __init__(self, probabilities: np.ndarray, dev: Pairs, blank: Decision, goal: Goal, votes: bool) -> None:
        self.probabilities, self.dev, self.blank, self.goal, self.votes = probabilities, dev, blank, goal, votes
        self.groups = length_groups(dev.texts)

    def _decide(self, both: np.ndarray, fitted: np.ndarray, goal: Goal) -> tuple[Decision, Answers]:
        decision = fit_thresholds(self.blank, both[0, fitted], self.dev.labels[fitted], self.groups[fitted], goal)
        return decision, Answers(both[0], decision(both[0], self.groups), decision(both[1], self.groups))

    def alone(self, member: int, fitted: np.ndarray) -> Answers:
        return self._decide(self.probabilities[member], fitted, self.goal)[1]

    def choose(self, fitted: np.ndarray, search: bool) -> tuple[list[int], list[Decision], Decision, Answers]:
        """The members, their own decisions if they vote, and the ensemble's, all from the `fitted` rows alone."""
        voters = [self._decide(both, fitted, Goal()) for both in self.probabilities] if self.votes else []
        opinions = np.array([(own.matches, own.swapped) for _, own in voters]) if voters else self.probabilities

        def quality(members: list[int]) -> float:
            _, answers = self._decide(opinions[members].mean(0), fitted, self.goal)
            return mean_metrics(answers.select(fitted), self.dev.labels[fitted])["f1"]

        members = _search(len(opinions), quality) if search else list(range(len(opinions)))
        kept_voters = [voters[member][0] for member in members] if voters else []
        return members, kept_voters, *self._decide(opinions[members].mean(0), fitted, self.goal)


def combine(matchers: Sequence[Matcher], dev: Pairs, rule: str, goal: Goal, search: bool = True) -> Matcher:
    scorers = [matcher.scorer for matcher in matchers]
    blank = replace(scorers[0].decision, thresholds=None)
    columns = [scorer.columns_for(blank.heads) for scorer in scorers]
    scores = [scorer.score_both_orders(dev.texts) for scorer in scorers]
    probabilities = np.array(
        [expit(own.logits.astype(float))[..., at] for own, at in zip(scores, columns, strict=True)]
    )
    committee = _Committee(probabilities, dev, blank, goal, votes=rule == "vote")
    answers = cross_fit(dev, lambda fitted: committee.choose(fitted, search)[-1])
    alone = [cross_fit(dev, partial(committee.alone, member)) for member in range(len(scorers))]
    alone_f1 = [round(mean_metrics(own, dev.labels)["f1"], 6) for own in alone]
    members, voters, decision, _ = committee.choose(np.ones(len(dev), dtype=bool), search)
    scorer = EnsembleScorer([scorers[member] for member in members], decision, voters or None)
    truncated = np.any([scores[member].truncated for member in members], axis=0)
    candidates = [
        {
            "kind": matcher.scorer.kind,
            "backbone": (matcher.metrics or {}).get("recipe", {}).get("backbone"),
            "f1": alone_f1[number],
            "chosen": number in members,
        }
        for number, matcher in enumerate(matchers)
    ]
    gain = paired_gain([answers], [alone[int(np.argmax(alone_f1))]], dev.labels)
    facts = {"ensemble": {"rule": rule, "candidates": candidates}, "gain": gain}
    return Matcher(scorer, facts | dev_metrics(scorer, dev, answers, truncated, goal))


def ensemble(
    models: Sequence[Matcher | PathLike],
    dev: Any,
    output: PathLike,
    *,
    rule: str = "mean",
    keep_all: bool = False,
    precision: float | None = None,
    exclude: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Matcher:
    """Combine models with the same heads, by their "mean" probability or by "vote", into one folder."""
    if rule not in RULES:
        raise LikewiseError(f"--rule must be one of {', '.join(RULES)}.")
    if isinstance(models, str) or len(models) < 2:
        raise LikewiseError("An ensemble needs at least two models.")
    goal = Recipe.load(precision=precision).goal
    check_folder(output, overwrite)
    matchers = [as_matcher(model) for model in models]
    matcher = combine(matchers, load_dev(matchers[0], dev, exclude, ReadOptions(**options)), rule, goal, not keep_all)
    candidates = (matcher.metrics or {})["ensemble"]["candidates"]
    if dropped := [str(number) for number, candidate in enumerate(candidates, 1) if not candidate["chosen"]]:
        note(f"Dev scores best without model {' and '.join(dropped)} of the {len(models)}. --keep-all keeps every one.")
    save_with_card(matcher, output, overwrite)
    return matcher
