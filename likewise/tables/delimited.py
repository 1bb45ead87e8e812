"""Comma-, semicolon- and tab-separated text, whose quotes may be CSV quoting or plain text."""

import csv
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..errors import LikewiseError
from .header import names_texts, table_from_grid
from .options import MAX_ROW_CHARACTERS, ReadOptions
from .table import Row, Table, first_rows
from .textfile import TextFile, row_too_long

_DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma"}

Grid = Callable[[], Iterator[Row]]


def _plain_rows(file: TextFile, delimiter: str | None) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        line = line.rstrip("\r\n")
        yield Row(number, line.split(delimiter) if delimiter else [line])


def _quoted_rows(file: TextFile, delimiter: str, spaced: bool = False) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_CHARACTERS))
    start, size = 1, 0

    def lines() -> Iterator[str]:
        nonlocal size
        for line in file.lines():
            size += len(line)
            if size > MAX_ROW_CHARACTERS + 1:
                raise row_too_long(file.name, start)
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, strict=True, skipinitialspace=spaced)
    while True:
        try:
            yield Row(start, next(reader), lines=reader.line_num - start + 1)
        except StopIteration:
            return
        except csv.Error:
            where = "" if reader.line_num == start else f", and takes in the lines up to {reader.line_num}"
            yield Row(start, [], f"a quote is not closed where its cell ends{where}", reader.line_num - start + 1)
        start, size = reader.line_num + 1, 0


class _Fit(NamedTuple):
    """How well a reading makes a table: the lines that don't fit its commonest width, and the rows that do."""

    misfits: float
    width: int
    rows: int


def _fit(grid: Callable[[], Iterable[Row]]) -> _Fit:
    rows, lines = Counter[int](), Counter[int]()
    try:
        for row in grid():
            if row.fault or any(row.cells):
                rows[len(row.cells)] += len(row.cells) > 1
                lines[len(row.cells)] += row.lines
    except LikewiseError:
        # Under the wrong quoting, a stray quote can make one endless row of a sound file.
        return _Fit(math.inf, 0, 0)
    width, count = rows.most_common(1)[0] if rows else (0, 0)
    return _Fit(lines.total() - lines[width], width, count) if count else _Fit(math.inf, 0, 0)


def _choose_delimiter(file: TextFile, options: ReadOptions) -> tuple[str, bool, _Fit]:
    """The delimiter, whether it shows a header with known names, and how the first rows fit it."""

    def evidence(delimiter: str) -> tuple[str, bool, _Fit]:
        plain = first_rows(_plain_rows(file, delimiter))
        named = any(len(row.cells) > 1 and names_texts(row.cells, options) for row in plain[:20])
        fits = _fit(lambda: first_rows(_quoted_rows(file, delimiter))), _fit(lambda: plain)
        return delimiter, named, min(fits, key=lambda fit: fit.misfits)

    # Commas and semicolons stand in texts, and tabs hardly ever.
    return min(map(evidence, _DELIMITERS), key=lambda e: (not e[1], e[2].misfits, e[0] != "\t", -e[2].width))


def _leaves_quotes_bare(rows: Iterator[Row]) -> bool:
    """Whether some cell holds a quote that no CSV writer would have left as it is."""
    return any('"' in cell.strip().strip('"').replace('""', "") for row in rows for cell in row.cells)


def _choose_quoting(file: TextFile, delimiter: str) -> tuple[str, Grid]:
    """The reading that fits the whole file best: one misread quote can merge rows anywhere in it."""
    plain, quoted = partial(_plain_rows, file, delimiter), partial(_quoted_rows, file, delimiter)
    if not any('"' in line for line in file.lines()):
        return "no quotes", plain
    as_quoted, as_plain = _fit(quoted), _fit(plain)
    readings = [(as_quoted, "CSV quoting", quoted), (as_plain, "quotes as plain text", plain)]
    if as_plain.width == as_quoted.width and (as_plain.rows > as_quoted.rows or _leaves_quotes_bare(plain())):
        readings.reverse()
    if delimiter != "\t" and all(f'{delimiter}"' not in line for line in file.lines()):
        spaced = partial(_quoted_rows, file, delimiter, True)
        if (as_spaced := _fit(spaced)) != as_quoted:
            readings.insert(0, (as_spaced, "CSV quoting after spaces", spaced))
    return min(readings, key=lambda reading: reading[0].misfits)[1:]


def read_delimited(file: TextFile, options: ReadOptions, single_texts: bool) -> Table:
    """With `single_texts`, a file that shows no table is a list of texts, one to a line."""
    delimiter, named, fit = _choose_delimiter(file, options)
    is_csv = file.name.lower().removesuffix(".gz").endswith(".csv")
    if single_texts and not named and (fit.misfits or not (is_csv or delimiter == "\t")):
        quoted = partial(_quoted_rows, file, ",")
        is_quoted = is_csv and all(len(row.cells) <= 1 and not row.fault for row in quoted())
        lines = quoted if is_quoted else partial(_plain_rows, file, None)
        return table_from_grid(file.name, f"one text to a line, {file.encoding}", lines, options)
    quoting, rows = _choose_quoting(file, delimiter)
    return table_from_grid(file.name, f"{_DELIMITERS[delimiter]}-separated, {quoting}, {file.encoding}", rows, options)
