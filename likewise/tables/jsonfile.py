"""JSON Lines, and a JSON array of records. Both are streamed."""

import json
import re
from collections.abc import Iterator
from typing import Any

from ..errors import LikewiseError
from .options import MAX_ROW_CHARACTERS
from .table import Row, Table
from .textfile import TextFile, row_too_long

_BETWEEN_ITEMS = re.compile(r"[\s,]*")
# Comments or a Markdown fence above the data, as when it is pasted from a page.
_PREAMBLE = re.compile(r"\ufeff?(?:\s*+(?:```|//|# )[^\r\n]*+)*+\s*+")
_START = re.compile(r'\{\s*"|\[\s*(\{|\[\s*"|\]\s*$|"[^"]*"\s*[,\]])')


def _after(pattern: re.Pattern[str], text: str, at: int = 0) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _opening(file: TextFile) -> str:
    with file.open() as text:
        start = text.read(2**16)
    return start[_after(_PREAMBLE, start) :]


def looks_like_json(file: TextFile) -> bool:
    return bool(_START.match(_opening(file)))


def _line_records(file: TextFile) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(file.lines(), 1):
        if not _PREAMBLE.fullmatch(line):
            try:
                yield number, json.loads(line.rstrip().removesuffix(","), strict=False)
            except (ValueError, RecursionError) as error:
                yield number, error


def _array_records(file: TextFile) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(strict=False)
    with file.open() as text:
        buffer = text.read(2 * MAX_ROW_CHARACTERS)
        counted, at, line = 0, _after(_PREAMBLE, buffer) + 1, 1
        while True:
            if len(buffer) - at < MAX_ROW_CHARACTERS and (more := text.read(MAX_ROW_CHARACTERS)):
                buffer, at, counted = buffer[counted:] + more, at - counted, 0
            at = _after(_BETWEEN_ITEMS, buffer, at)
            line, counted = line + buffer.count("\n", counted, at), at
            if buffer.startswith("]", at) and _PREAMBLE.fullmatch(buffer, at + 1):
                return
            try:
                record, at = decoder.raw_decode(buffer, at)
            except (ValueError, RecursionError) as error:
                if "Unterminated" in str(error) and len(buffer) - at >= MAX_ROW_CHARACTERS:
                    raise row_too_long(file.name, line) from None
                raise LikewiseError(f"{file.name}, line {line}: not valid JSON. Mend or remove that item.") from None
            yield line, record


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
