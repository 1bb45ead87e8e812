"""Links as a table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.record_sets import RecordSet
from ..tables.names import distinct
from .matching import Matching


@dataclass(frozen=True)
class Links:
    """`pairs` has the positions of the linked records in `left` and in `right`."""

    left: RecordSet
    right: RecordSet
    pairs: np.ndarray
    probabilities: np.ndarray

    @classmethod
    def of(cls, matching: Matching) -> Links:
        (left, right), (rows, probabilities) = matching.tables, matching.links()
        return cls(left, right, rows - np.array([0, len(left)]), probabilities)

    def unlinked(self, side: int) -> list[int]:
        return np.setdiff1d(np.arange(len((self.left, self.right)[side])), self.pairs[:, side]).tolist()

    def _fields(self) -> list[tuple[str, RecordSet, int]]:
        sides = ("left", self.left), ("right", self.right)
        return [
            (side, records, at)
            for side, records in sides
            for at in range(len(records.columns))
            if at != records.id_column
        ]

    @property
    def columns(self) -> list[str]:
        return distinct(
            [
                "left_id",
                "right_id",
                "probability",
                *(f"{side}_{records.columns[at]}" for side, records, at in self._fields()),
            ]
        )

    @property
    def types(self) -> dict[str, Any]:
        known = (records.types.get(records.columns[at]) for _, records, at in self._fields())
        return {name: kind for name, kind in zip(self.columns[2:], ["double", *known], strict=True) if kind}

    def _row(self, first: int | None, second: int | None, probability: float | None) -> list[Any]:
        places = {"left": first, "right": second}
        ids = (
            None if place is None else records.ids[place]
            for place, records in ((first, self.left), (second, self.right))
        )
        cells = (
            None if (place := places[side]) is None else records.rows[place][at] for side, records, at in self._fields()
        )
        return [*ids, probability, *cells]

    def rows(self) -> Iterator[list[Any]]:
        for (first, second), probability in zip(self.pairs.tolist(), self.probabilities.round(6).tolist(), strict=True):
            yield self._row(first, second, probability)

    def unlinked_rows(self) -> Iterator[list[Any]]:
        """Each record without a partner, with blanks for the other side."""
        yield from (self._row(first, None, None) for first in self.unlinked(0))
        yield from (self._row(None, second, None) for second in self.unlinked(1))

    def to_frame(self) -> Any:
        import pandas

        frame = pandas.DataFrame(list(self.rows()), columns=self.columns, dtype=object).infer_objects()
        sides = ("unlinked_left", self.left), ("unlinked_right", self.right)
        frame.attrs = {
            name: [records.ids[at] for at in self.unlinked(side)] for side, (name, records) in enumerate(sides)
        }
        return frame.astype({"probability": float})
