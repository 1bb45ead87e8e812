"""`ensemble`: chooses members and thresholds on dev, and measures the choice by cross-fitting."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from ...arrays import sigmoid
from ...data.consistency import require_variety
from ...data.pairs import Pairs
from ...data.training_pairs import TrainingPairs
from ...errors import LikewiseError
from ...evaluation.metrics import Answers, mean_metrics, paired_gain
from ...evaluation.report import cross_fit
from ...evaluation.thresholds import fit_thresholds
from ...matcher import Matcher, as_matcher
from ...model_cards.card import save_with_card
from ...scoring.decision import Decision, Goal, length_groups
from ...scoring.ensemble import RULES, EnsembleScorer
from ...scoring.protocol import Scores, score_both_orders
from ...storage.layouts import EXPORTS, MODELS
from ...storage.metrics import Metrics
from ...storage.outputs import PathLike, folder_output
from ...tables.options import ReadOptions
from ...terminal import note
from ..deciding import dev_metrics
from ..recipe import Recipe
from ..unrelated import with_unrelated


def _search(count: int, quality: Callable[[list[int]], float]) -> list[int]:
    """Drop the least useful member again and again, and keep the best set seen. Ties go to the larger set."""
    current = list(range(count))
    tried = [current]
    while len(current) > 1:
        current = max(([other for other in current if other != member] for member in current), key=quality)
        tried.append(current)
    return max(tried, key=quality)


class _Choice(NamedTuple):
    """`voters` has the members' own decisions, if they vote."""

    members: list[int]
    voters: list[Decision]
    decision: Decision
    answers: Answers


class _Committee:
    """The members' dev probabilities, (members, 2 orders, pairs, columns), and the choices that can be made on them.

    Any pairs past those that a `fitted` mask covers are unrelated ones, which choose thresholds and get no answer.
    """

    def __init__(self, probabilities: np.ndarray, dev: Pairs, blank: Decision, votes: bool) -> None:
        self.probabilities, self.dev, self.blank, self.votes = probabilities, dev, blank, votes
        self.groups, self.for_best_f1 = length_groups(dev.texts), replace(blank, goal=Goal())

    def _decide(self, blank: Decision, both: np.ndarray, fitted: np.ndarray) -> tuple[Decision, Answers]:
        rows = np.pad(fitted, (0, len(self.dev) - len(fitted)), constant_values=True)
        decision = fit_thresholds(blank, both[0, rows], self.dev.labels[rows], self.groups[rows])
        return decision, Answers.of(decision, both[:, : len(fitted)], self.groups[: len(fitted)])

    def alone(self, member: int, fitted: np.ndarray) -> Answers:
        return self._decide(self.blank, self.probabilities[member], fitted)[1]

    def choose(self, fitted: np.ndarray, search: bool) -> _Choice:
        """From the `fitted` rows alone."""
        voters = [self._decide(self.for_best_f1, both, fitted)[0] for both in self.probabilities if self.votes]
        votes = [
            [voter.votes(order, self.groups) for order in both]
            for voter, both in zip(voters, self.probabilities, strict=False)
        ]
        opinions = np.array(votes) if voters else self.probabilities

        def quality(members: list[int]) -> float:
            # Not by the precision goal: members that were chosen for meeting it would weaken its guarantee.
            _, answers = self._decide(self.for_best_f1, opinions[members].mean(0), fitted)
            return mean_metrics(self.dev.outputs, answers.select(fitted), self.dev.labels[np.flatnonzero(fitted)])[
                "score"
            ]

        members = _search(len(opinions), quality) if search else list(range(len(opinions)))
        kept_voters = [voters[member] for member in members] if voters else []
        return _Choice(members, kept_voters, *self._decide(self.blank, opinions[members].mean(0), fitted))


def combine(
    matchers: Sequence[Matcher],
    dev: Pairs,
    rule: str,
    goal: Goal,
    search: bool = True,
    seen: TrainingPairs | None = None,
) -> Matcher:
    scorers = [matcher.scorer for matcher in matchers]
    blank, seen = (
        replace(scorers[0].decision, goal=goal),
        seen or reduce(TrainingPairs.__add__, (each.seen for each in matchers)),
    )
    columns = [scorer.decision.columns_for(blank) for scorer in scorers]

    def scored(pairs: Pairs) -> tuple[list[Scores], np.ndarray]:
        given = [score_both_orders(scorer, pairs.texts) for scorer in scorers]
        return given, np.array([sigmoid(each.logits)[..., at] for each, at in zip(given, columns, strict=True)])

    scores, probabilities = scored(dev)
    fitting = dev if goal else with_unrelated(dev, [*map(blank.match_probabilities, probabilities[:, 0])])
    committee = _Committee(probabilities if fitting is dev else scored(fitting)[1], fitting, blank, rule == "vote")
    answers = cross_fit(dev, lambda fitted: committee.choose(fitted, search).answers)
    alone = [cross_fit(dev, partial(committee.alone, member)) for member in range(len(scorers))]
    figures = [round(mean_metrics(dev.outputs, each, dev.labels)["score"], 6) for each in alone]
    choice = committee.choose(np.ones(len(dev), dtype=bool), search)
    scorer = EnsembleScorer([scorers[member] for member in choice.members], choice.decision, choice.voters or None)
    truncated = np.any([scores[member].truncated for member in choice.members], axis=0)
    candidates = [
        {
            "kind": matcher.scorer.kind,
            "backbone": (matcher.metrics or {}).get("recipe", {}).get("backbone"),
            "score": figures[number],
            "chosen": number in choice.members,
        }
        for number, matcher in enumerate(matchers)
    ]
    gain = paired_gain(dev.outputs, [answers], [alone[int(np.argmax(figures))]], dev.labels)
    facts: Metrics = {"ensemble": {"rule": rule, "candidates": candidates}, "gain": gain}
    measured = dev_metrics(scorer, dev, answers, choice.answers.probabilities, truncated, seen)
    return Matcher(scorer, facts | measured, seen.tuned_on(dev.texts))


def ensemble(
    models: Sequence[Matcher | PathLike],
    dev: Any,
    output: PathLike,
    *,
    rule: str = "mean",
    keep_all: bool = False,
    precision: float | None = None,
    threshold: float | None = None,
    exclude: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Matcher:
    """Combine models into one folder.

    Args:
        models: two or more with the same heads.
        dev: labelled pairs. Those that a member trained on are left out.
        output: the folder to write.
        rule: "mean" of the probabilities, or "vote".
        keep_all: use every model, and don't search for the best set.
        precision, threshold: the goal for the thresholds. By default the strictest precision goal of any model.
        exclude: more pairs to leave out.
        overwrite: replace an earlier ensemble at `output`.
        options: the reading flags.
    """
    if rule not in RULES:
        raise LikewiseError(f"--rule must be one of {', '.join(RULES)}.")
    if isinstance(models, str) or len(models) < 2:
        raise LikewiseError("An ensemble needs at least two models.")
    goal = Recipe.load(precision=precision, threshold=threshold).goal
    with folder_output(output, [MODELS, EXPORTS], overwrite, [list(models), dev, exclude]) as claimed:
        first, *others = matchers = [as_matcher(model) for model in models]
        goal = goal or Goal(max(each.scorer.decision.goal.precision or 0 for each in matchers) or None)
        pairs, seen = first.unseen_pairs(dev, exclude, ReadOptions.of(options), others)
        require_variety(pairs, 1, "dev")
        matcher = combine(matchers, pairs, rule, goal, not keep_all, seen)
        candidates = (matcher.metrics or {})["ensemble"]["candidates"]
        if dropped := [str(number) for number, candidate in enumerate(candidates, 1) if not candidate["chosen"]]:
            note(f"Dev scores best without model {' and '.join(dropped)} of the {len(models)}. --keep-all keeps all.")
        save_with_card(matcher, claimed)
    return matcher
