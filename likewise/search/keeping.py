"""An index's rows between their folder and memory."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.arguments import as_texts
from ..data.texts import clean
from ..errors import LikewiseError
from ..portable.formats import FORMAT_VERSION
from ..scoring.protocol import Scorer
from ..storage.layouts import INDEX_ABOUT, INDEX_DATABASE
from ..storage.reading import mismatched, read_versioned
from ..tables.cells import as_json_value
from .collection import Collection, Encode, Entry
from .encoding import Encoder
from .format_1 import read_format_1


def write_rows(folder: Path, collection: Collection, model: str) -> None:
    about = {"format_version": FORMAT_VERSION, "model": model, "identity": collection.write(folder / INDEX_DATABASE)}
    (folder / INDEX_ABOUT).write_text(json.dumps(about, indent=2), encoding="utf-8")


def open_rows(folder: Path, scorer: Scorer) -> Collection:
    """In their file, or in memory if they are of format 1."""
    about = read_versioned(folder / INDEX_ABOUT, "index")
    if about["format_version"] == 1:
        return read_format_1(folder, scorer)
    collection = Collection(Encoder(scorer.embedder).width, folder / INDEX_DATABASE)
    if collection.identity != about["identity"]:
        raise mismatched(folder, INDEX_DATABASE)
    return collection


def check_in_place(collection: Collection) -> None:
    """What is written to a file that has been replaced would be lost."""
    folder = collection.file.parent if collection.file else None
    if folder and read_versioned(folder / INDEX_ABOUT, "index").get("identity") != collection.identity:
        raise LikewiseError(f"{folder} has been replaced since it was opened. Open it again.")


class Unsaved:
    """What was added and removed in memory, to be done again in the folder, where others may have written since."""

    def __init__(self) -> None:
        self.added, self.removed = dict[int, Entry](), list[Entry]()

    def note_removed(self, rows: dict[int, Entry]) -> None:
        self.removed += [entry for position, entry in rows.items() if self.added.pop(position, None) is None]

    def apply(self, saved: Collection, encode: Encode) -> None:
        with saved.transaction():
            saved.remove([entry.id for entry in self.removed if saved.text_of_id(entry.id) == clean(entry.text)])
            saved.add(list(self.added.values()), encode)
        saved.compact()


def _plain_id(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, str | int | float | None):
        raise LikewiseError(f"An id is a string or a number, and not a {type(value).__name__}.")
    return None if value != value else value


def entries_of(texts: Sequence[str], ids: Sequence[Any] | None, fields: Sequence[Any] | None) -> list[Entry]:
    """Checked, and with the fields' values as JSON can hold them."""
    as_texts(texts)
    if ids is not None and len(ids) != len(texts):
        raise LikewiseError(f"Give one id, a string or a number, for each of the {len(texts)} texts.")
    if fields is not None and (len(fields) != len(texts) or not all(isinstance(each, Mapping) for each in fields)):
        raise LikewiseError(f"Give one dict of fields for each of the {len(texts)} texts.")
    return [
        Entry(
            text,
            None if ids is None else _plain_id(ids[at]),
            {str(name): as_json_value(value) for name, value in fields[at].items()} if fields else None,
            has_id=ids is not None,
        )
        for at, text in enumerate(texts)
    ]
