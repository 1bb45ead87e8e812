"""An index's rows between their folder and memory."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..data.arguments import as_texts
from ..data.texts import clean
from ..errors import LikewiseError
from ..formats import FORMAT_VERSION
from ..scoring.scorer import Scorer
from ..storage.layouts import INDEX, INDEX_ABOUT, INDEX_DATABASE, INDEX_MODEL, layout_of
from ..storage.outputs import PathLike, folder_output
from ..storage.reading import mismatched, read_versioned
from ..storage.staging import discard_leftovers, found_again
from ..tables.cells import as_json_value
from ..terminal import note
from .collection import Changes, Collection, Encode, Entry
from .format_1 import read_format_1


def _write_rows(folder: Path, collection: Collection, model: str) -> None:
    about = {"format_version": FORMAT_VERSION, "model": model, "identity": collection.write(folder / INDEX_DATABASE)}
    (folder / INDEX_ABOUT).write_text(json.dumps(about, indent=2), encoding="utf-8")


def open_rows(folder: Path, scorer: Scorer) -> Collection:
    """In their file, or in memory if they are of format 1."""
    about = read_versioned(folder / INDEX_ABOUT, "index")
    if about["format_version"] == 1:
        return read_format_1(folder, scorer)
    collection = Collection(scorer.encoder.width, folder / INDEX_DATABASE)
    if collection.identity != about["identity"]:
        raise mismatched(folder, INDEX_DATABASE)
    return collection


def check_model(folder: Path, scorer: Scorer, as_saved: bool) -> None:
    if read_versioned(folder / INDEX_ABOUT, "index")["model"] != scorer.without_reader().fingerprint(as_saved):
        raise LikewiseError(f"{folder} was built with another model. Use that one, or build the index again.")


def _check_in_place(collection: Collection) -> None:
    """What is written to a file that has been replaced would be lost."""
    folder = collection.file.parent if collection.file else None
    if folder and read_versioned(folder / INDEX_ABOUT, "index").get("identity") != collection.identity:
        raise LikewiseError(f"{folder} has been replaced since it was opened. Open it again.")


class KeptRows:
    """A collection and its folder. Unless it is `writable`, it changes in a copy until it is saved.

    Attributes:
        home: the folder that it came from, if any.
        lock: held by whoever uses the collection.
    """

    def __init__(self, collection: Collection) -> None:
        self.writable, self.lock = False, threading.RLock()
        self.hold(collection, None)

    def hold(self, collection: Collection, home: Path | None) -> None:
        self.collection, self.home = collection, home
        self._about = home and (home / INDEX_ABOUT).read_bytes()
        # To be done again in the folder, where others may have written since.
        self._added, self._removed = dict[int, Entry](), list[Entry]()

    def is_outdated(self) -> bool:
        """Whether its folder has been replaced. A copy with changes of its own follows no folder."""
        if self.home is None or self._about is None or self._added or self._removed:
            return False
        if self.collection.file:
            about = read_versioned(found_again(self.home) / INDEX_ABOUT, "index")
            return about.get("identity") != self.collection.identity
        return (found_again(self.home) / INDEX_ABOUT).read_bytes() != self._about

    def __getstate__(self) -> dict[str, Any]:
        """A copy is in memory."""
        return {name: value for name, value in vars(self).items() if name != "lock"} | {
            "writable": False,
            "_about": None,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, lock=threading.RLock())

    @contextmanager
    def _changing(self) -> Iterator[Collection]:
        with self.lock:
            if self.collection.file and not self.writable:
                self.collection = self.collection.in_memory()
            _check_in_place(self.collection)
            yield self.collection
            _check_in_place(self.collection)

    def _record(self, changes: Changes) -> None:
        if self.home and not self.writable:
            self._removed += [entry for at, entry in changes.removed.items() if self._added.pop(at, None) is None]
            self._added |= changes.added
        if changes.removed:
            self.collection.compact()
            if self.home and self.writable:
                discard_leftovers(self.home)

    def add(self, entries: Sequence[Entry], encode: Encode) -> list[Entry]:
        """The model runs outside the lock and the transaction, so another writer may remove a text meanwhile."""
        vectors: dict[str, bytes] = {}
        while True:
            with self._changing() as collection:
                with collection.transaction():
                    missing = [text for text in collection.missing_texts(entries) if text not in vectors]
                    changes = None if missing else collection.add(entries, vectors)
                if changes:
                    self._record(changes)
                    break
            vectors.update(zip(missing, encode(missing), strict=True))
        if changes.removed:
            note(f"Rows whose fields were updated: {len(changes.removed):,}.")
        if unchanged := len(entries) - len(changes.added):
            note(f"Rows that were passed over, because they are already in the index: {unchanged:,}.")
        return list(changes.added.values())

    def remove(self, ids: Sequence[Any]) -> int:
        with self._changing() as collection:
            self._record(changes := collection.remove(ids))
        return len(changes.removed)

    def _with_changes(self, saved: Collection) -> Collection:
        added = list(self._added.values())
        with saved.transaction():
            saved.remove([entry.id for entry in self._removed if saved.text_of_id(entry.id) == clean(entry.text)])
            missing = saved.missing_texts(added)
            saved.add(added, dict(zip(missing, self.collection.vectors_of(missing), strict=True)))
        saved.compact()
        return saved

    def save(self, folder: PathLike, overwrite: bool, scorer: Scorer, write_model: Callable[[Path], None]) -> None:
        is_home = self.home == Path(folder).expanduser().resolve()
        with self.lock, folder_output(folder, [INDEX], overwrite or is_home, wait=True) as output:
            rows = self.collection
            if is_home and layout_of(output.path):
                check_model(output.path, scorer, as_saved=True)
                rows = self._with_changes(open_rows(output.path, scorer))
            if rows.file != output.path / INDEX_DATABASE or not rows.file.exists():
                with output.staged() as staged:
                    (staged / INDEX_MODEL).mkdir()
                    write_model(staged / INDEX_MODEL)
                    _write_rows(staged, rows, scorer.without_reader().fingerprint(as_saved=True))
            if is_home or not self.writable:
                self.hold(open_rows(output.path, scorer), output.path)
        discard_leftovers(output.path)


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
    if fields is not None and (
        len(fields) != len(texts) or not all(isinstance(each, Mapping | None) for each in fields)
    ):
        raise LikewiseError(f"Give one dict of fields for each of the {len(texts)} texts.")
    return [
        Entry(
            text,
            None if ids is None else _plain_id(ids[at]),
            None if fields is None or fields[at] is None else as_json_value(dict(fields[at])),
            has_id=ids is not None,
        )
        for at, text in enumerate(texts)
    ]
