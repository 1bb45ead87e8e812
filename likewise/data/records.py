"""Files of single texts."""

from typing import Any

from ..tables.columns import Columns
from ..tables.options import ReadOptions
from ..tables.sources import as_sources, open_table
from ..tables.table import Table, sound_rows
from ..tables import names
from .pairs import Pairs
from .texts import cell_text


def read_collection(source: Any, options: ReadOptions) -> tuple[list[str], list[Any] | None]:
    """Each row's text as it stands, and the rows' ids if they have any."""
    with open_table(source, options, single_texts=True) as table:
        columns = Columns(table, options)
        text_at, id_at = columns.single_text(), columns.id()
        texts, ids = [], []
        for row in sound_rows(table):
            texts.append(str(row.cells[text_at]) if cell_text(row.cells[text_at], table.name, row.line) else "")
            own = None if id_at is None else row.cells[id_at]
            ids.append(own if isinstance(own, str | int | float | None) else str(own))
    return texts, None if id_at is None else ids


def _text_columns(table: Table, options: ReadOptions) -> tuple[int, ...]:
    columns = Columns(table, options)
    is_single = options.text or len(table.columns) == 1 or names.single_texts(table.columns)
    is_pair = options.text_a or options.text_b or (names.text_pairs(table.columns) and not options.text)
    return (columns.single_text(),) if is_single and not is_pair else columns.text_pair()


def all_texts(data: Any, options: ReadOptions) -> set[str]:
    """The different texts in sources of pairs or of single texts."""
    texts = set[str]()
    for source in as_sources(data):
        if isinstance(source, Pairs):
            texts.update(text for pair in source.texts for text in pair)
            continue
        with open_table(source, options, single_texts=True) as table:
            columns = _text_columns(table, options)
            texts.update(cell_text(row.cells[at], table.name, row.line) for row in sound_rows(table) for at in columns)
    return texts - {""}
