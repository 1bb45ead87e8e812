"""Writes a stream of rows as Parquet. A column's type may show only in its last rows, so the rows are spooled."""

import tempfile
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import UUID

import pyarrow
import pyarrow.feather
import pyarrow.parquet

from ..errors import LikewiseError, first_line

_CHUNK_ROWS = 16384
_UNFIT = (pyarrow.ArrowException, OverflowError, UnicodeError)


def _column(name: str, cells: Sequence[Any], kind: Any) -> Any:
    try:
        if kind == pyarrow.uuid():
            cells = [cell.bytes if isinstance(cell, UUID) else cell for cell in cells]
        if kind is None and any(isinstance(cell, int) and cell >= 2**63 for cell in cells):
            kind = pyarrow.uint64()
        if kind is None and len({isinstance(cell, bool) for cell in cells if cell is not None}) > 1:
            raise pyarrow.ArrowInvalid("it mixes true and false with other values")
        return pyarrow.array(cells, kind)
    except _UNFIT as error:
        raise LikewiseError(f"Parquet can't hold the column {name!r}: {first_line(error)}. Write .jsonl.") from error


def write_parquet(path: Path, columns: list[str], rows: Iterable[list[Any]], types: dict[str, Any]) -> None:
    """`types` gives the Arrow type of each column for which it is known."""
    rows, spooled = iter(rows), list[Path]()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
        try:
            schemas = [pyarrow.schema((name, types.get(name) or pyarrow.null()) for name in columns)]
            while chunk := list(islice(rows, _CHUNK_ROWS)):
                named = zip(columns, zip(*chunk, strict=True), strict=True)
                table = pyarrow.table({name: _column(name, cells, types.get(name)) for name, cells in named})
                spooled.append(Path(scratch) / str(len(spooled)))
                pyarrow.feather.write_feather(table, spooled[-1])
                schemas.append(table.schema)
            schema = pyarrow.unify_schemas(schemas, promote_options="permissive")
            with pyarrow.parquet.ParquetWriter(path, schema) as writer:
                for file in spooled:
                    writer.write_table(pyarrow.feather.read_table(file, memory_map=False).cast(schema))
        except _UNFIT as error:
            raise LikewiseError(f"Parquet can't hold these cells: {first_line(error)}. Write .jsonl.") from error
