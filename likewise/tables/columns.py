"""Which columns hold the texts and the ids."""

from typing import Any

from ..errors import LikewiseError
from . import names
from .options import MAX_COLUMNS, Names, ReadOptions, listed
from .table import Table
from .values import is_value

# The columns whose cells make one text.
Fields = tuple[int, ...]


class Columns:
    """Chooses by the user's flags, then by the usual names, then by content where that leaves a single reading."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        if len(table.columns) > MAX_COLUMNS:
            raise LikewiseError(f"{table.name} has more than {MAX_COLUMNS:,} columns. Keep the texts and the labels.")
        self.table, self.options, self.names = table, options, table.columns

    @property
    def samples(self) -> list[list[Any]]:
        return self.table.samples

    def unclear(self, problem: str, flags: str) -> LikewiseError:
        shown = ", ".join(repr(name[:40]) for name in self.names[:30])
        return LikewiseError(f"{self.table.name}: {problem}. Its columns are {shown}. Choose with {flags}.")

    def find(self, name: str, flag: str) -> int:
        for same in (str, names.plain):
            found = [at for at, column in enumerate(self.names) if same(column) == same(name)]
            if len(found) == 1:
                return found[0]
        if name.isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        raise self.unclear(f"no single column is named {name!r}", f"{flag} and a name or a number from 1")

    def others(self, taken: tuple[int, ...] = ()) -> list[int]:
        return [at for at, name in enumerate(self.names) if at not in taken and not names.is_id(name)]

    def counts_rows(self, at: int) -> bool:
        """Whether it is a column of row numbers without a name of its own, such as pandas saves."""
        return names.is_unnamed(self.names[at]) and all(str(cell).strip().isdecimal() for cell in self.samples[at])

    def holding_text(self, taken: tuple[int, ...] = ()) -> list[int]:
        worded = [at for at in self.others(taken) if sum(map(is_value, self.samples[at])) < len(self.samples[at]) / 2]
        return [at for at in worded if not names.is_label(self.names[at])]

    def holding_prose(self) -> list[int]:
        """The columns whose cells are mostly more than a word or a code."""
        worded = self.holding_text()
        wordy = [
            at
            for at in worded
            if sum(len(str(cell).split()) > 1 for cell in self.samples[at]) > len(self.samples[at]) / 2
        ]
        return wordy or worded

    def _named_once(self, *positions: int) -> bool:
        plain = [names.plain(name) for name in self.names]
        return all(plain.count(plain[at]) == 1 for at in positions)

    def find_all(self, flag_value: Names, flag: str) -> Fields:
        return tuple(self.find(name, flag) for name in listed(flag_value))

    def text_pair(self) -> tuple[Fields, Fields]:
        first, second = self.find_all(self.options.text_a, "--text-a"), self.find_all(self.options.text_b, "--text-b")
        if first and second and first != second:
            return first, second
        if not (first or second):
            named = names.text_pairs(self.names)
            is_ours = named and names.plain(self.names[named[0][0]]) == "texta"
            if (len(named) == 1 or is_ours) and self._named_once(*named[0]):
                return named[0][:1], named[0][1:]
            if not named and len(worded := self.holding_text()) == 2:
                return (worded[0],), (worded[1],)
        raise self.unclear("can't tell which two columns hold the texts", "--text-a and --text-b")

    def likely_texts(self) -> list[int]:
        return [0] if len(self.names) == 1 else names.single_texts(self.names) or self.holding_text()

    def single_text(self) -> Fields:
        if self.options.text:
            return self.find_all(self.options.text, "--text")
        if len(found := self.likely_texts()) != 1:
            raise self.unclear("can't tell which column holds the texts", "--text, which can be repeated")
        return (found[0],)

    def id(self) -> int | None:
        if self.options.id:
            return self.find(str(self.options.id), "--id")
        found = names.id_columns(self.names)
        if len(found) > 1:
            raise self.unclear("several columns could hold the ids", "--id")
        return found[0] if found else None
