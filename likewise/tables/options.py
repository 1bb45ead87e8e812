"""The options that overrule how a table is read, and the limits on what is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from ..errors import LikewiseError
from ..kinds.kind_registry import FLAGGED_KINDS

MAX_TEXT_CHARACTERS = 1_000_000
MAX_ROW_CHARACTERS = 4_000_000
MAX_COLUMNS = 16_384
MAX_WORKBOOK_BYTES = 2**30

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name. Whatever is left out is recognised from the file.

    Attributes:
        text_a, text_b, text: one column, or several whose cells are joined.
        kinds: the columns of each flag that names a kind of head, such as `graded`.
    """

    text_a: Names = None
    text_b: Names = None
    text: Names = None
    id: str | None = None
    label: Names = None
    positive: Names = None
    kinds: Mapping[str, Names] = field(default_factory=dict)
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None

    @classmethod
    def split(cls, keywords: Mapping[str, Any]) -> tuple["ReadOptions", dict[str, Any]]:
        """The keywords that say how to read, and the rest."""
        plain = {each.name for each in fields(cls)} - {"kinds"}
        kinds = {name: keywords[name] for name in FLAGGED_KINDS if keywords.get(name)}
        options = cls(kinds=kinds, **{name: value for name, value in keywords.items() if name in plain})
        return options, {name: value for name, value in keywords.items() if name not in {*plain, *FLAGGED_KINDS}}

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "ReadOptions":
        options, rest = cls.split(keywords)
        if rest:
            raise LikewiseError(f"There is no option {min(rest)!r}. The options are named as the command's flags are.")
        return options

    @property
    def named_columns(self) -> list[str]:
        flags = (self.text_a, self.text_b, self.text, self.id, self.label, *self.kinds.values())
        return [name for flag in flags for name in listed(flag)]


def listed(values: Any) -> list[str]:
    return [str(values)] if isinstance(values, str | int | float) else [str(value) for value in values or ()]
