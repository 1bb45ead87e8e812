"""Opens anything that holds a table. A file's content, not its extension, says what it is."""

import os
import re
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from ..errors import LikewiseError, first_line
from .delimited import read_delimited
from .header import table_from_grid
from .jsonfile import looks_like_json, read_json
from .options import MAX_WORKBOOK_BYTES, ReadOptions
from .table import Row, Table
from .textfile import TextFile

_HUB_DATASET = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+)(:(?P<subset>[\w.-]+))?(@(?P<split>\S+))?")
_FILE_ENDING = re.compile(r"\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx?|gz)$", re.IGNORECASE)


def as_sources(data: Any) -> list[Any]:
    """One source or a list of them, as a list."""
    if data is None:
        return []
    is_many = isinstance(data, list | tuple) and not any(isinstance(item, dict | list | tuple) for item in data)
    return list(data) if is_many else [data]


@contextmanager
def open_table(source: Any, options: ReadOptions, single_texts: bool = False) -> Iterator[Table]:
    """A path, "-" for standard input, a Hub data set's name, a Dataset, a DataFrame or a list of records."""
    if not isinstance(source, str | os.PathLike):
        yield _from_object(source, f"the {type(source).__name__}")
        return
    name, path = os.fspath(source), Path(source).expanduser()
    if name != "-" and not path.exists():
        yield _from_hub(name)
        return
    if path.is_dir():
        raise LikewiseError(f"{name} is a folder. Name the files in it.")
    with ExitStack() as stack:
        if name == "-" or not path.is_file():
            # A pipe can be read only once, and recognising a table takes several passes.
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
            with path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        name = "standard input" if name == "-" else name
        try:
            yield _from_file(path, name, options, single_texts)
        except UnicodeDecodeError as error:
            raise LikewiseError(
                f"{name} is not {error.encoding} text. Name its --encoding, or save it as CSV in UTF-8."
            ) from error
        except (EOFError, zlib.error) as error:
            raise LikewiseError(f"{name} is a damaged gzip file ({error}). Copy or compress it again.") from error


def _from_file(path: Path, name: str, options: ReadOptions, single_texts: bool) -> Table:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\xd0\xcf\x11\xe0":
        raise LikewiseError(f"{name} is an old or password-protected Excel file. Save it as a plain .xlsx or as CSV.")
    if magic == b"PAR1":
        return _from_parquet(path, name)
    if magic == b"PK\x03\x04":
        return table_from_grid(name, "xlsx, first sheet", lambda: _sheet_rows(path, name), options)
    text = TextFile(path, name, options.encoding)
    return read_json(text) if looks_like_json(text) else read_delimited(text, options, single_texts)


def _sheet_rows(path: Path, name: str) -> Iterator[Row]:
    import openpyxl
    from openpyxl.utils.escape import unescape

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_WORKBOOK_BYTES // 2**20} MB")
        with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
            sheet = book.worksheets[0]
            # Some writers declare a wrong size, which would hide rows.
            sheet.reset_dimensions()
            for line, cells in enumerate(sheet.iter_rows(values_only=True), 1):
                yield Row(line, [unescape(cell) if isinstance(cell, str) else cell for cell in cells])
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise LikewiseError(f"{name} can't be read as xlsx: {first_line(error)}. Save the sheet as CSV.") from error


def _arrow_rows(batches: Iterable[Any]) -> Iterator[Row]:
    cells = (row for batch in batches for row in zip(*(column.to_pylist() for column in batch.columns), strict=True))
    return (Row(number, list(row)) for number, row in enumerate(cells, 1))


def _from_parquet(path: Path, name: str) -> Table:
    import pyarrow.parquet

    try:
        schema = pyarrow.parquet.read_schema(path)
    except ValueError as error:
        raise LikewiseError(f"{name} is a damaged Parquet file ({first_line(error)}). Write it again.") from error

    def rows() -> Iterator[Row]:
        return _arrow_rows(pyarrow.parquet.ParquetFile(path, pre_buffer=False).iter_batches(1024))

    return Table(name, "Parquet", schema.names, rows, types={field.name: field.type for field in schema})


def _from_hub(name: str) -> Table:
    parts = _HUB_DATASET.fullmatch(name)
    if not parts or _FILE_ENDING.search(name) or Path(name).parent.is_dir():
        raise LikewiseError(f"There is no file {name}. Check the path.")
    import datasets

    try:
        loaded = datasets.load_dataset(parts["repo"], parts["subset"], split=parts["split"] or "train")
    except Exception as error:
        raise LikewiseError(
            f"{name} is neither a file nor a Hub data set that can be reached ({first_line(error)}). "
            "Check the name, which is OWNER/NAME[:SUBSET][@SPLIT], and the network."
        ) from error
    return _from_object(loaded, name)


def _from_object(source: Any, name: str) -> Table:
    import datasets
    import pandas

    if isinstance(source, datasets.DatasetDict):
        raise LikewiseError(f"Give one split, such as data['train'], and not all of {list(source)}.")
    if isinstance(source, datasets.Dataset):
        return Table(name, "Dataset", source.column_names, lambda: _arrow_rows(source.with_format("arrow").iter(1024)))
    if not isinstance(source, pandas.DataFrame | list | tuple | dict):
        raise LikewiseError(f"Can't read pairs from {name}. Give a path, a Hub name, a Dataset or a DataFrame.")
    frame = pandas.DataFrame(source, dtype=object)
    frame = frame.where(frame.notna(), None)
    columns = [f"column_{column + 1}" if isinstance(column, int) else str(column) for column in frame.columns]

    def rows() -> Iterator[Row]:
        return (Row(number, list(cells)) for number, cells in enumerate(frame.itertuples(index=False), 1))

    return Table(name, "DataFrame", columns, rows)
