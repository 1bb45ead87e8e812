"""How much each field's agreement counts, estimated from the table by expectation maximisation (EM).

The model is Fellegi and Sunter's (1969): a level counts by the ratio of its chance among matches to its chance among
other pairs. It has one more kind of pair, lookalikes, such as twins or two sizes of one product. They agree in most
fields and not by chance, so that much agreement can't outweigh one plain difference unless the table's matches often
have such a difference.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays import sigmoid, sorted_distinct
from .comparisons import COMPARISONS, Level
from .distinct import DistinctRecords
from .field_types import FieldType
from .rivals import Rivals

_LEVELS = Level.DIFFERENT + 1
_MOST_ROUNDS = 30
# A main field's evidence is fixed, and with more rounds the others would only learn to echo their own votes.
_ROUNDS_BESIDE_MAIN = 3
_RANDOM_PAIRS = 20_000
# An assumption weighs as much as this many pairs of the table. Beside a text, little is assumed of the other fields.
_ASSUMED_PAIRS = 20
_ASSUMED_BESIDE_TEXT = 2
# A value's frequency is counted as if the table had this many more records without it.
_ASSUMED_RECORDS = 100
# The chance that a lookalike has any one field in common with its partner.
_LOOKALIKE_SHARES = 0.75


class Shares(NamedTuple):
    """Parts of each pair's logit: (pairs,) from the main field or else the prior odds, and (pairs, fields)."""

    base: np.ndarray
    fields: np.ndarray

    @property
    def logits(self) -> np.ndarray:
        return self.base + self.fields.sum(1)


def _counts(levels: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(fields, levels), leaving out blanks."""
    counts = [np.bincount(column + 1, weights, _LEVELS + 1)[1:] for column in levels.T]
    return np.array(counts).reshape(-1, _LEVELS)


def _falling(ratios: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Isotonic regression: less agreement never counts for more."""
    sums, totals = np.r_[0, (ratios * masses).cumsum()], np.r_[0, masses.cumsum()]

    def mean(start: int, end: int) -> float:
        return (sums[end + 1] - sums[start]) / (totals[end + 1] - totals[start])

    places = range(len(ratios))
    return np.array([min(max(mean(start, end) for end in places[at:]) for start in places[: at + 1]) for at in places])


def _random_pairs(records: DistinctRecords, candidates: np.ndarray) -> np.ndarray:
    generator = np.random.default_rng(0)
    pairs = np.sort(np.column_stack([generator.choice(side, _RANDOM_PAIRS) for side in records.sides]), axis=1)
    keys = sorted_distinct(pairs[pairs[:, 0] != pairs[:, 1]] @ [len(records), 1])
    return np.column_stack(
        np.divmod(keys[~np.isin(keys, candidates @ [len(records), 1], assume_unique=True)], len(records))
    )


class FieldWeights:
    """Fitted to the candidate `pairs`, whose main field gives the logits in `main`, if the records have one.

    Attributes:
        weights: (fields, levels), what each level adds to the logit.
        counts: by field, its levels among matches and among other pairs. Those of an `earlier` run are built on.
    """

    def __init__(
        self,
        records: DistinctRecords,
        pairs: np.ndarray,
        levels: np.ndarray,
        main: np.ndarray | None,
        is_text: bool,
        earlier: Mapping[str, Any],
        not_asking: int,
    ) -> None:
        self.records, self.has_main = records, main is not None
        self.has_lookalikes = len(records.fields) > 1 and not is_text
        assumptions = [COMPARISONS[each.field.type].assumption for each in records.others]
        assumed = np.array(assumptions, dtype=float).reshape(-1, 2, _LEVELS)
        is_serial = np.array([each.field.type == FieldType.IDENTIFIER for each in records.others])
        self._serial_chances = assumed[:, 1] * is_serial[:, None] * (np.arange(_LEVELS) != Level.EQUAL)
        assumed *= _ASSUMED_BESIDE_TEXT if is_text else _ASSUMED_PAIRS
        for at, each in enumerate(records.others):
            assumed[at] = earlier.get(each.field.name, assumed[at])
        self.counts: dict[str, list[list[float]]] = {}
        self._prior_odds, self._odds_against_lookalike = 0.0, 0.0
        self.weights, self._equal_by_chance = np.zeros((len(assumed), _LEVELS)), np.ones(len(assumed))
        if not len(assumed):
            return
        # The candidates stand for all pairs but those of two records that didn't look for partners.
        pair_count = records.pair_count - not_asking * (not_asking - 1) // 2
        # Beside a main field, a pair is measured against the other candidates, and else against all other pairs.
        unseen = np.zeros((len(assumed), _LEVELS))
        if main is None and len(pairs) < pair_count and len(sample := _random_pairs(records, pairs)):
            unseen = _counts(records.levels(sample), np.full(len(sample), (pair_count - len(pairs)) / len(sample)))
        matching = np.zeros(len(pairs)) if main is None else sigmoid(main)
        expected, lookalikes = max(1, len(records.sides[0]) - not_asking) / 2, 0.0
        for _ in range(_MOST_ROUNDS if main is None else _ROUNDS_BESIDE_MAIN):
            # One pair is taken off the counts of unequal codes, so that in a small table it can't vouch for itself.
            among_matches = (_counts(levels, matching) - (self._serial_chances > 0)).clip(0)
            self._maximise(assumed[:, 0] + among_matches, assumed[:, 1] + unseen + _counts(levels, 1 - matching))
            self._prior_odds = np.log(expected / max(pair_count, expected))
            against_chance, against_lookalike = self._hypotheses(pairs, levels, main)
            odds = np.stack([np.zeros(len(pairs)), -against_chance.logits, -against_lookalike.logits])
            matching, _, alike = np.exp(odds - np.logaddexp.reduce(odds))
            if not records.is_one_table:
                # Two records that are each other's best could as well be a match with errors, so they aren't counted.
                rivals = Rivals(pairs, against_chance.logits, len(records), -np.inf).best(pairs).max(1)
                is_best = against_chance.logits >= rivals
                alike *= ~is_best
            has_settled = abs(matching.sum() + 1 - expected) < 1e-3 * expected
            expected, lookalikes = matching.sum() + 1, alike.sum()
            self._odds_against_lookalike = np.log((expected + _ASSUMED_PAIRS) / (lookalikes + _ASSUMED_PAIRS))
            if has_settled:
                break

    def _maximise(self, among_matches: np.ndarray, among_others: np.ndarray) -> None:
        both = np.stack([among_matches, among_others], axis=1).tolist()
        self.counts = {each.field.name: counts for each, counts in zip(self.records.others, both, strict=True)}
        matches, others = (counts / counts.sum(1, keepdims=True) for counts in (among_matches, among_others))
        self.weights = np.array([*map(_falling, np.log(matches / others), matches + others, strict=True)])
        self._equal_by_chance = others[:, Level.EQUAL]
        # A lookalike has the next code in a series more often than other pairs do.
        self._nearness = np.log((self._serial_chances / others).clip(1))

    def _ratios(self, pairs: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """The log of each field's likelihood ratio. An equal value counts for less, the more records have it."""
        ratios = np.where(levels == Level.BLANK, 0, self.weights[np.arange(levels.shape[1]), levels])
        for at, each in enumerate(self.records.others):
            first, second = each.codes[pairs].T
            rows = np.flatnonzero((first == second) & (first >= 0))
            frequencies = (each.counts[first[rows]] - 1).clip(1) / (each.counts.sum() + _ASSUMED_RECORDS)
            gain = np.log(self._equal_by_chance[at] / frequencies)
            # Among candidates, a rare value is shared more often than its frequency says.
            adjusted = ratios[rows, at] + (gain.clip(max=0) if self.has_main else gain)
            ratios[rows, at] = adjusted.clip(min=min(0, self.weights[at, Level.EQUAL]))
        return ratios

    def _hypotheses(self, pairs: np.ndarray, levels: np.ndarray, main: np.ndarray | None) -> tuple[Shares, Shares]:
        """The evidence for a match against chance, and against a lookalike."""
        ratios = self._ratios(pairs, levels)
        against_chance = Shares(np.full(len(pairs), self._prior_odds) if main is None else main, ratios)
        if not self.has_lookalikes:
            return against_chance, Shares(np.full(len(pairs), np.inf), ratios)
        shared, own = np.log(_LOOKALIKE_SHARES), np.log(1 - _LOOKALIKE_SHARES)
        nearness = self._nearness[np.arange(levels.shape[1]), levels]
        fields = np.where(levels == Level.BLANK, 0, -np.logaddexp(shared, own + nearness - ratios))
        # A lookalike differs in at least one field, so the case in which it shares them all is taken out.
        sharing_all = np.exp(shared * (levels != Level.BLANK).sum(1) + fields.sum(1))
        base = self._odds_against_lookalike - np.log1p(-sharing_all.clip(max=1 - 1e-9))
        return against_chance, Shares(base, fields)

    def shares(self, pairs: np.ndarray, levels: np.ndarray, main: np.ndarray | None) -> Shares:
        """Each field's share is the mean of its two, weighted by which other explanation of the pair is likelier."""
        against_chance, against_lookalike = self._hypotheses(pairs, levels, main)
        logits = -np.logaddexp(-against_chance.logits, -against_lookalike.logits)
        by_chance = np.exp(logits - against_chance.logits)[:, None]
        fields = by_chance * against_chance.fields + (1 - by_chance) * against_lookalike.fields
        return Shares(logits - fields.sum(1), fields)
