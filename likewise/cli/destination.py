"""Where a command writes its table."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import LikewiseError
from ..matcher import Matcher
from ..storage.outputs import file_output
from ..tables.names import distinct, unused
from ..tables.options import ReadOptions
from ..tables.sources import open_table
from ..tables.table import Table
from ..tables.writing import output_format, write_table
from ..terminal import is_main_process

# Is given the texts that the model is for.
Load = Callable[[Iterable[str]], Matcher]
Write = Callable[[list[str], Iterable[list[Any]], dict[str, Any]], None]


class Destination(NamedTuple):
    output: str | None
    overwrite: bool = False
    verbatim: bool = False

    @classmethod
    def taken_from(cls, output: str | None, flags: dict[str, Any]) -> Destination:
        output_format(output)
        return cls(output, flags.pop("overwrite", False), flags.pop("verbatim", False))

    @property
    def path(self) -> Path | None:
        return None if self.output in (None, "-") else Path(str(self.output)).expanduser().resolve()

    @contextmanager
    def claimed(self, command: str, inputs: Sequence[Any], carried: Sequence[str], added: str) -> Iterator[Write]:
        """An earlier output is known by its columns: some of those `carried` from the input, and then those `added`."""

        def is_earlier_output(file: Path) -> bool:
            with suppress(LikewiseError), open_table(file, ReadOptions(header=True)) as earlier:
                known, columns = {*carried, *distinct(carried)}, earlier.columns
                start = next((at for at, name in enumerate(columns) if name not in known), len(columns))
                return bool(re.fullmatch(added, "".join(f"{name}\n" for name in columns[start:])))
            return False

        with file_output(self.output, command, is_earlier_output, self.overwrite, inputs) as path:

            def write(columns: list[str], rows: Iterable[list[Any]], types: dict[str, Any]) -> None:
                write_table(path, columns, rows, types, self.verbatim) if is_main_process() else deque(rows, maxlen=0)

            yield write


def write_extended(write: Write, table: Table, added: dict[str, str], rows: Iterable[list[Any]]) -> None:
    """The table's own columns, and then those `added`, by name and Arrow type."""
    types = {unused(name, table.columns): kind for name, kind in added.items()}
    write([*table.columns, *types], rows, table.types | types)


def beside(file: str, purpose: str) -> str:
    """links.csv gives links.unlinked.csv."""
    stem, _, ending = Path(file).name.removesuffix(".gz").rpartition(".")
    return str(Path(file).with_name(f"{stem}.{purpose}.{ending}"))
