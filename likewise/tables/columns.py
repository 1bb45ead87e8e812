"""Which columns hold the texts, the labels and the ids."""

from functools import cached_property
from typing import Any

from . import names
from ..errors import LikewiseError
from .options import MAX_COLUMNS, ReadOptions, listed
from .table import Table, first_rows, is_blank
from .values import describe_values, is_value, label_reader, yes_or_no


class Columns:
    """Chooses by the user's flags, then by the usual names, then by content where that leaves a single reading."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        if len(table.columns) > MAX_COLUMNS:
            raise LikewiseError(f"{table.name} has more than {MAX_COLUMNS:,} columns. Keep the texts and the labels.")
        self.table, self.options, self.names = table, options, table.columns

    @cached_property
    def _samples(self) -> list[list[Any]]:
        rows = [row.cells for row in first_rows(self.table.rows()) if not row.fault]
        return [[cells[at] for cells in rows if not is_blank(cells[at])] for at in range(len(self.names))]

    def _unclear(self, problem: str, flags: str) -> LikewiseError:
        shown = ", ".join(repr(name[:40]) for name in self.names[:30])
        return LikewiseError(f"{self.table.name}: {problem}. Its columns are {shown}. Choose with {flags}.")

    def _find(self, name: str, flag: str) -> int:
        for same in (str, names.plain):
            found = [at for at, column in enumerate(self.names) if same(column) == same(name)]
            if len(found) == 1:
                return found[0]
        if name.isdigit() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise self._unclear(f"no single column is named {name!r}", f"{flag} and a name or a number from 1")

    def _others(self, taken: tuple[int, ...] = ()) -> list[int]:
        return [at for at, name in enumerate(self.names) if at not in taken and not names.is_id(name)]

    def _holding_text(self, taken: tuple[int, ...] = ()) -> list[int]:
        worded = [
            at for at in self._others(taken) if sum(map(is_value, self._samples[at])) < len(self._samples[at]) / 2
        ]
        return [at for at in worded if not names.is_label(self.names[at])]

    def _named_once(self, *positions: int) -> bool:
        plain = [names.plain(name) for name in self.names]
        return all(plain.count(plain[at]) == 1 for at in positions)

    def text_pair(self) -> tuple[int, int]:
        flags = {"--text-a": self.options.text_a, "--text-b": self.options.text_b}
        chosen = [self._find(name, flag) for flag, name in flags.items() if name]
        if len(set(chosen)) == 2:
            return chosen[0], chosen[1]
        if not chosen:
            named = names.text_pairs(self.names)
            own = named and names.plain(self.names[named[0][0]]) == "texta"
            if (len(named) == 1 or own) and self._named_once(*named[0]):
                return named[0]
            if not named and len(worded := self._holding_text()) == 2:
                return worded[0], worded[1]
        raise self._unclear("can't tell which two columns hold the texts", "--text-a and --text-b")

    def single_text(self) -> int:
        if self.options.text:
            return self._find(self.options.text, "--text")
        found = [0] if len(self.names) == 1 else names.single_texts(self.names) or self._holding_text()
        if len(found) != 1:
            raise self._unclear("can't tell which column holds the texts", "--text")
        return found[0]

    def id(self) -> int | None:
        if self.options.id:
            return self._find(self.options.id, "--id")
        found = [at for at, name in enumerate(self.names) if name.strip() and names.is_id(name)]
        found = [at for at in found if names.plain(self.names[at]) == "id"] or found
        if len(found) > 1:
            raise self._unclear("several columns could hold the ids", "--id")
        return found[0] if found else None

    def labels(self, texts: tuple[int, int], required: bool = True) -> dict[str, int]:
        """Each head's column."""
        others = self._others(texts)
        found = [self._find(name, "--label") for name in listed(self.options.label)]
        found = found or [at for at in others if names.is_label(self.names[at])] or self._labels_by_content(others)
        if required and not found:
            hints = "".join(
                f". --label {self.names[at][:40]!r} holds {describe_values(self._samples[at])}"
                for at in others[:5]
                if self._samples[at]
            )
            raise self._unclear(f"no column is clearly a yes/no label{hints}", "--label")
        heads = {names.head_name(self.names[at]): at for at in found}
        if len(heads) < len(found):
            raise self._unclear("several columns would give a head the same name", "--label")
        return heads

    def _labels_by_content(self, others: list[int]) -> list[int]:
        others = [at for at in others if self._samples[at]]
        if self.options.positive:
            read = label_reader(listed(self.options.positive))
            found = [at for at in others if {0, 1} <= set(map(read, self._samples[at]))]
            return found if len(found) == 1 else []
        known = {at: sum(yes_or_no(cell) is not None for cell in self._samples[at]) for at in others}
        return [at for at in others if known[at] >= 0.9 * len(self._samples[at])]
