"""Reads typed tables: Parquet files, Datasets and DataFrames."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..errors import LikewiseError, first_line
from .table import Row, Table


def _cells(column: Any) -> list[Any]:
    # Python's own times stop at microseconds.
    if "time64[ns]" in str(column.type):
        return [cell if cell.is_valid else None for cell in column]
    return column.to_pylist()


def _rows(batches: Iterable[Any]) -> Iterator[Row]:
    cells = (row for batch in batches for row in zip(*map(_cells, batch.columns), strict=True))
    return (Row(number, list(row)) for number, row in enumerate(cells, 1))


def _class_names(schema: Any) -> dict[str, list[str]]:
    """The `datasets` library saves a ClassLabel as numbers, and keeps their names in the schema."""
    saved = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = saved.get("info", {}).get("features", {})
    return {
        name: kind["names"]
        for name, kind in features.items()
        if isinstance(kind, dict) and kind.get("_type") == "ClassLabel"
    }


def read_parquet(path: Path, name: str) -> Table:
    import pyarrow.parquet

    def damaged(error: Exception) -> LikewiseError:
        return LikewiseError(f"{name} is a damaged Parquet file ({first_line(error)}). Write it again.")

    def rows() -> Iterator[Row]:
        try:
            yield from _rows(pyarrow.parquet.ParquetFile(path, pre_buffer=False).iter_batches(1024))
        except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
            raise damaged(error) from error

    try:
        schema = pyarrow.parquet.read_schema(path)
        types = {field.name: field.type for field in schema}
        return Table(name, "Parquet", schema.names, rows, types=types, class_names=_class_names(schema))
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise damaged(error) from error


def read_object(source: Any, name: str) -> Table:
    """A Dataset, a DataFrame, or anything that makes a DataFrame."""
    if hasattr(source, "column_names") and isinstance(source, dict):
        raise LikewiseError(f"Give one split, such as data['train'], and not all of {list(source)}.")
    if hasattr(source, "features") and hasattr(source, "with_format"):
        names = {column: kind.names for column, kind in source.features.items() if hasattr(kind, "int2str")}
        batches = source.with_format("arrow").iter
        return Table(name, "Dataset", source.column_names, lambda: _rows(batches(1024)), class_names=names)
    import pandas

    if not isinstance(source, pandas.DataFrame | list | tuple | dict):
        raise LikewiseError(f"Can't read a table from {name}. Give a path, a Hub name, a Dataset or a DataFrame.")
    frame = pandas.DataFrame(source, dtype=object)
    frame = frame.where(frame.notna(), None)
    columns = [f"column_{column + 1}" if isinstance(column, int) else str(column) for column in frame.columns]

    def rows() -> Iterator[Row]:
        return (Row(number, list(cells)) for number, cells in enumerate(frame.itertuples(index=False), 1))

    return Table(name, "DataFrame", columns, rows)
