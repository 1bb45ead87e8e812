"""What a run has learnt, which judges later tables with no new answers. It holds no cell of any table."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ..formats import FORMAT_VERSION
from ..storage.layouts import LEARNT
from ..storage.reading import read_versioned
from .field_types import FieldType
from .schema import FieldOptions


@dataclass(frozen=True)
class Learnt:
    """Each dict is by name.

    Attributes:
        is_one_table: whether it comes from `dedupe`, and not from `link`.
        columns, types, equal: each field's columns and its type, and the fields that must be equal.
        counts: for each field, how often each level was seen among matches and among other pairs.
        weights, scales: what the answers made of each piece of evidence, and each measure's mean and spread.
    """

    is_one_table: bool
    columns: dict[str, list[str]]
    types: dict[str, str]
    equal: list[str]
    counts: dict[str, list[list[float]]] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    scales: dict[str, list[float]] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> Learnt | None:
        return cls(**read_versioned(folder / LEARNT, "model")["learnt"]) if (folder / LEARNT).is_file() else None

    def write(self, folder: Path) -> None:
        saved = {"format_version": FORMAT_VERSION, "learnt": asdict(self)}
        (folder / LEARNT).write_text(json.dumps(saved, indent=1), encoding="utf-8")

    @property
    def needs_vectors(self) -> bool:
        """Whether the encoder finds this table's candidates. Several short fields are compared by their spelling."""
        return len(self.types) == 1 or FieldType.TEXT in self.types.values()

    def fits(self, tables: list[list[str]]) -> bool:
        """Whether tables with these columns have every field."""
        return (len(tables) == 1) == self.is_one_table and all(
            column in table for columns in self.columns.values() for column, table in zip(columns, tables, strict=True)
        )

    def under(self, given: FieldOptions) -> FieldOptions:
        """What the user says now comes first."""
        types = {columns[0]: FieldType(self.types[name]) for name, columns in self.columns.items()}
        pairs = {columns[0]: columns[1] for columns in self.columns.values() if len(columns) == 2}
        equal = [self.columns[name][0] for name in self.equal]
        return replace(given, pair=given.pair or pairs, type=types | dict(given.type), equal=(*equal, *given.equal))
