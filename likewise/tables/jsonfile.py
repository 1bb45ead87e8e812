"""JSON Lines, and a JSON array of records. Both are streamed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..errors import LikewiseError
from .options import MAX_ROW_CHARACTERS
from .table import Row, Table
from .textfile import TextFile, row_too_long

# Comments or a Markdown fence above the data, as when it is pasted from a page.
_PREAMBLE = re.compile(r"\ufeff?(?:\s*+(?:```|//|# )[^\r\n]*+)*+\s*+")
# Python writes a missing value as NaN, which is not JSON.
_PYTHON_BLANK = re.compile(r'((?<![\\\s\[{,:])"\s*:\s*)NaN(?=\s*(?:[,}]|$))')
_START = re.compile(r'\{\s*"|\[\s*(\{|\[\s*"|\]\s*$|"[^"]*"\s*[,\]])')


def _opening(file: TextFile) -> str:
    with file.open() as text:
        start = text.read(2**16)
    return _PREAMBLE.sub("", start, count=1)


def looks_like_json(file: TextFile) -> bool:
    return bool(_START.match(_opening(file)))


def _line_records(file: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        if not _PREAMBLE.fullmatch(line):
            try:
                yield number, json.loads(line.rstrip().removesuffix(","), strict=False)
            except (ValueError, RecursionError) as error:
                yield number, error


def _array_pieces(file: TextFile) -> Iterator[tuple[int, str]]:
    """Each line, or part of a long one, with its number. A whole array may stand on one line."""
    number, starts_line, waiting = 1, True, ""
    with file.open() as text:
        for read in iter(lambda: text.readline(2**16), ""):
            if not (starts_line and _PREAMBLE.fullmatch(read)):
                piece = waiting + (read.removeprefix("\ufeff") if starts_line else read)
                end = piece.rfind("}") + 1 if "}" in piece and not piece.endswith(("\n", "\r")) else len(piece)
                yield number, _PYTHON_BLANK.sub(r"\1null", piece[:end])
                waiting = piece[end:]
            starts_line = read.endswith(("\n", "\r"))
            number += starts_line
    yield number, waiting


def _array_records(file: TextFile) -> Iterator[tuple[int, Any]]:
    # ijson's faster backends would replace half of an emoji, and refuse a long number.
    from ijson.backends import python as ijson
    from ijson.common import JSONError
    from ijson.utils import sendable_list

    records, line, unfinished = sendable_list(), 1, 0
    parser = ijson.items_coro(records, "item", use_float=True)
    try:
        for line, piece in _array_pieces(file):
            parser.send(piece.encode() or b" ")
            unfinished = 0 if records else unfinished + len(piece)
            if unfinished > MAX_ROW_CHARACTERS:
                raise row_too_long(file.name, line)
            yield from ((line, record) for record in records)
            records.clear()
        parser.close()
    except LikewiseError:
        raise
    except (JSONError, ValueError):
        raise LikewiseError(f"{file.name}, line {line}: not valid JSON. Mend or remove that item.") from None


def _as_record(value: Any) -> dict[str, Any] | None:
    if isinstance(value, list | str):
        return {f"column_{at}": cell for at, cell in enumerate([value] if isinstance(value, str) else value, 1)}
    return value if isinstance(value, dict) else None


def read_json(file: TextFile) -> Table:
    start = _opening(file)
    is_array = start.startswith("[") and not re.match(r'\[\s*".*\]\s*[\r\n]\s*\[', start)
    records = _array_records if is_array else _line_records
    columns = list({key: None for _, value in records(file) for key in _as_record(value) or ()})
    if not columns:
        raise LikewiseError(f"{file.name} holds no records. Give one JSON object to a line, or an array of objects.")

    def rows() -> Iterator[Row]:
        for line, value in records(file):
            record = _as_record(value)
            fault = "" if record is not None else "it is not a valid JSON object"
            yield Row(line, [(record or {}).get(name) for name in columns], fault)

    return Table(file.name, f"{'JSON array' if is_array else 'JSON Lines'}, {file.encoding}", columns, rows)
