"""A run's result for a person to look over. What they confirm or take out is saved as answers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..data.records import id_key
from ..records.explaining import explain_rows
from ..records.results import Result
from .labeller import Labeller

_BINS = 10
_LARGEST_SHOWN = 5
_ROWS_SHOWN = 30
_TEXT_SHOWN = 200


class Review:
    """A group is a cluster or a link, and is known by its place in the result."""

    def __init__(self, result: Result, labeller: Labeller) -> None:
        self.result, self.labeller, self.ids = result, labeller, result.ids
        self.records = [table.record(row) for table in result.tables for row in range(len(table))]
        self.sureness = np.array([min(result.confidence[row] for row in rows) for rows in result.groups])

    def _field_weights(self) -> list[tuple[str, float]]:
        """For each field, how much more it adds to the logit of a matching candidate than to that of another."""
        run = self.labeller.matching
        is_match, shares = run.margins() >= 0, run.judge.evidence.shares
        if is_match.all() or not is_match.any():
            return []
        names = [field.name for field in run.records.schema.fields]
        gaps = [(name, float(shares[name][is_match].mean() - shares[name][~is_match].mean())) for name in names]
        return sorted(gaps, key=lambda each: -each[1])

    def summary(self) -> dict[str, Any]:
        groups, texts = self.result.groups, [text for table in self.result.tables for text in table.texts]
        largest = sorted((rows for rows in groups if len(rows) > 2), key=len, reverse=True)[:_LARGEST_SHOWN]
        return {
            "are_links": len(self.result.tables) == 2,
            "rows": len(self.ids),
            "groups": len(groups),
            "grouped": len({row for rows in groups for row in rows}),
            "spread": np.histogram(self.sureness, _BINS, (0, 1))[0].tolist(),
            "fields": self._field_weights(),
            "largest": [(len(rows), texts[rows[0]][:_TEXT_SHOWN]) for rows in largest],
        }

    def _remaining(self, number: int) -> list[int]:
        """Its rows, less those that were answered no against every other."""
        rows, answers = self.result.groups[number], self.labeller.matching.answers

        def is_out(row: int) -> bool:
            return all(answers.get((min(row, other), max(row, other))) is False for other in rows if other != row)

        return [row for row in rows if not is_out(row)]

    def _is_open(self, number: int) -> bool:
        rows = self._remaining(number)
        return not all(self.labeller.matching.answers.get((rows[0], row)) for row in rows[1:])

    def _shown(self, number: int) -> dict[str, Any]:
        rows = sorted(self._remaining(number), key=self.result.confidence.__getitem__)
        (verdict,) = explain_rows(
            self.labeller.matching, (min(rows[0], rows[-1]), max(rows[0], rows[-1]))
        ).heads.values()
        return {
            "number": number,
            "sureness": self.sureness[number],
            "size": len(rows),
            "rows": [
                {"row": row, "id": id_key(self.ids[row]), "fields": self.records[row]} for row in rows[:_ROWS_SHOWN]
            ],
            "compared": [id_key(self.ids[row]) for row in sorted((rows[0], rows[-1]))],
            "reasons": [{"share": each.share, "text": each.text} for each in verdict.reasons],
        }

    def doubtful(self, count: int) -> list[dict[str, Any]]:
        """The least sure groups that have no answer yet."""
        waiting = filter(self._is_open, self.sureness.argsort(kind="stable").tolist())
        return [self._shown(number) for number, _ in zip(waiting, range(count), strict=False)]

    def _answer(self, row: int, others: Sequence[int], is_same: bool) -> None:
        for other in others:
            pair = self.labeller.question(self.ids[min(row, other)], self.ids[max(row, other)])
            self.labeller.answer(pair, is_same, replace=True)

    def confirm(self, number: int) -> None:
        if rows := self._remaining(number):
            self._answer(rows[0], rows[1:], is_same=True)

    def take_out(self, number: int, row: int) -> None:
        self._answer(row, [other for other in self.result.groups[number] if other != row], is_same=False)
