"""Opens anything that holds a table. A file's content, not its extension, says what it is."""

import gzip
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from ..errors import LikewiseError, first_line
from .arrow import read_object, read_parquet
from .delimited import read_delimited
from .jsonfile import looks_like_json, read_json
from .options import ReadOptions
from .table import Table
from .textfile import TextFile
from .workbook import read_workbook

_HUB_DATASET = re.compile(r"(?P<repo>\w[\w.-]*/[\w.-]+)(:(?P<subset>[\w.-]+))?(@(?P<split>\S+))?")
FILE_ENDING = re.compile(r"\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx?|gz)$", re.IGNORECASE)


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
        yield read_object(source, f"the {type(source).__name__}")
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
        except UnicodeError as error:
            raise LikewiseError(
                f"{name} is not text in that encoding ({error}). Name its --encoding, or save it as CSV in UTF-8."
            ) from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise LikewiseError(f"{name} is a damaged gzip file ({error}). Copy or compress it again.") from error


def _from_file(path: Path, name: str, options: ReadOptions, single_texts: bool) -> Table:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"\xd0\xcf\x11\xe0":
        raise LikewiseError(f"{name} is an old or password-protected Excel file. Save it as a plain .xlsx or as CSV.")
    if magic == b"PAR1":
        return read_parquet(path, name)
    if magic == b"PK\x03\x04":
        return read_workbook(path, name, options)
    text = TextFile(path, name, options.encoding)
    table = read_json(text) if looks_like_json(text) else read_delimited(text, options, single_texts)
    table.notes += text.notes
    return table


def _from_hub(name: str) -> Table:
    parts = _HUB_DATASET.fullmatch(name)
    if not parts or FILE_ENDING.search(name) or Path(name).parent.is_dir():
        raise LikewiseError(f"There is no file {name}. Check the path.")
    import datasets

    try:
        loaded = datasets.load_dataset(parts["repo"], parts["subset"], split=parts["split"] or "train")
    except Exception as error:
        raise LikewiseError(
            f"{name} is neither a file nor a Hub data set that can be reached ({first_line(error)}). "
            "Check the name, which is OWNER/NAME[:SUBSET][@SPLIT], and the network."
        ) from error
    return read_object(loaded, name)
