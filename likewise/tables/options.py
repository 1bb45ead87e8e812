"""The options that overrule how a table is read, and the limits on what is read."""

from collections.abc import Sequence
from dataclasses import dataclass

MAX_TEXT_CHARACTERS = 1_000_000
MAX_ROW_CHARACTERS = 4_000_000
MAX_COLUMNS = 16_384
MAX_WORKBOOK_BYTES = 2**30


@dataclass(frozen=True)
class ReadOptions:
    """Each field is the command-line flag of the same name. Whatever is left out is recognised from the file."""

    text_a: str | None = None
    text_b: str | None = None
    text: str | None = None
    id: str | None = None
    label: str | Sequence[str] | None = None
    positive: str | Sequence[str] | None = None
    encoding: str | None = None
    header: bool | None = None

    @property
    def named_columns(self) -> list[str]:
        return [name for name in (self.text_a, self.text_b, self.text, self.id, *listed(self.label)) if name]


def listed(values: str | Sequence[str] | None) -> list[str]:
    return [values] if isinstance(values, str) else [str(value) for value in values or ()]
