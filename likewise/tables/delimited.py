"""Comma-, semicolon- and tab-separated text, whose quotes may be CSV quoting or plain text."""

import csv
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from ..errors import LikewiseError
from .formulas import unguarded
from .header import TITLE_ROWS, is_header, names_texts, table_from_grid
from .options import MAX_ROW_CHARACTERS, ReadOptions
from .table import Row, Table, first_rows
from .textfile import TextFile, row_too_long
from .values import is_value

_DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma"}
# Excel's way to name the delimiter, on a line above the table.
_DECLARED = re.compile(r'"?sep=([^\w"\r\n])"?\W*', re.IGNORECASE)
# Commas as sentences and numbers have them.
_IN_PROSE = re.compile(r"[,;] |(?<=\d),(?=\d)")
_NO_DELIMITER = "\ud800"

Grid = Callable[[], Iterator[Row]]


def _plain_rows(file: TextFile, delimiter: str | None) -> Iterator[Row]:
    for number, line in enumerate(file.lines(), 1):
        line = line.rstrip("\r\n")
        yield Row(number, [*map(unguarded, line.split(delimiter) if delimiter else [line])])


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
            yield Row(start, [*map(unguarded, next(reader))], lines=reader.line_num - start + 1)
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


def _names_columns(cells: list[str], options: ReadOptions) -> bool:
    """A text such as "Question, please help me" is no header, though it starts with a column's name."""
    is_prose = any(cell.startswith(" ") and len(cell.split()) > 2 for cell in cells)
    return len(cells) > 1 and not is_prose and names_texts(cells, options)


def _choose_delimiter(file: TextFile, options: ReadOptions, choices: str) -> tuple[str, bool, _Fit]:
    """The delimiter, whether it shows a header with known names, and how the first rows fit it."""

    def evidence(delimiter: str) -> tuple[str, bool, _Fit]:
        plain = first_rows(_plain_rows(file, delimiter))
        named = any(_names_columns(row.cells, options) for row in plain[:TITLE_ROWS])
        fits = _fit(lambda: first_rows(_quoted_rows(file, delimiter))), _fit(lambda: plain)
        return delimiter, named, min(fits, key=lambda fit: fit.misfits)

    # Commas and semicolons stand in texts, and tabs hardly ever.
    return min(map(evidence, choices), key=lambda e: (not e[1], e[2].misfits, e[0] != "\t", -e[2].width))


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


def _shows_table(file: TextFile, delimiter: str, fit: _Fit, options: ReadOptions) -> bool:
    """Whether lines with no header that we know are records, and not single texts that happen to hold the delimiter."""
    if fit.misfits >= fit.rows:
        return False
    if delimiter == "\t" or options.named_columns:
        return True
    rows = [row for row in first_rows(_quoted_rows(file, delimiter)) if len(row.cells) == fit.width]
    if not rows:
        return False
    has_ids = all(is_value(row.cells[0]) and not is_value(row.cells[1]) for row in rows[1:])
    lines = [row.cells[0] for row in first_rows(_plain_rows(file, None))]
    parted = sum(delimiter in _IN_PROSE.sub("", line) for line in lines) > len(rows) / 2
    has_header = delimiter in _IN_PROSE.sub("", delimiter.join(rows[0].cells)) and is_header(
        rows[0], rows[1:], fit.width
    )
    return has_header or (_is_named_csv(file) and (parted or (has_ids and len(rows) > 1)))


def _is_named_csv(file: TextFile) -> bool:
    return file.name.lower().removesuffix(".gz").endswith(".csv")


def _list_rows(file: TextFile) -> Grid:
    """One text to a line. A spreadsheet puts quotes around some of them, and a person around none."""
    quoted = partial(_quoted_rows, file, _NO_DELIMITER)
    is_quoted = _is_named_csv(file) and not any(row.fault for row in quoted())
    return quoted if is_quoted else partial(_plain_rows, file, None)


def _below_first_line(grid: Grid) -> Iterator[Row]:
    return (row for row in grid() if row.line > 1)


def read_delimited(file: TextFile, options: ReadOptions, single_texts: bool) -> Table:
    """With `single_texts`, a file that shows no table is a list of texts, one to a line."""
    declared = _DECLARED.fullmatch(next(file.lines(), ""))
    delimiter, named, fit = _choose_delimiter(file, options, declared[1] if declared else "".join(_DELIMITERS))
    is_list = single_texts and not named and not _shows_table(file, delimiter, fit, options)
    if is_list:
        form, rows = "one text to a line", _list_rows(file)
    else:
        quoting, rows = _choose_quoting(file, delimiter)
        form = f"{_DELIMITERS.get(delimiter, delimiter)}-separated, {quoting}"
    grid = partial(_below_first_line, rows) if declared else rows
    table = table_from_grid(file.name, f"{form}, {file.encoding}", grid, options)
    table.delimiter = None if is_list else delimiter
    return table
