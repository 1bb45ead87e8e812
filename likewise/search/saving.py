"""An index's files, bound together so that one from another index is refused."""

import hashlib
import json
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from ..data.arguments import as_texts
from ..portable.formats import FORMAT_VERSION
from ..portable.ragged import Texts
from ..scoring.protocol import Scorer
from ..storage.layouts import INDEX_ABOUT, INDEX_ARRAYS, INDEX_ROWS, INDEX_VECTORS
from ..storage.reading import file_hash, mismatched
from .collection import Collection
from .store import Store, caching_model, encode
from .vectors import Nearest, unit

_SAMPLED_BYTES, _SAMPLED_TEXTS = 2**20, 8


def _mark(file: Path) -> str:
    """A hash of a large file's size and two ends, so that opening an index needn't read all of it."""
    size = file.stat().st_size
    if file.name == INDEX_ROWS or size <= 2 * _SAMPLED_BYTES:
        return file_hash(file)
    with file.open("rb") as stream:
        start = stream.read(_SAMPLED_BYTES)
        stream.seek(size - _SAMPLED_BYTES)
        return hashlib.sha256(str(size).encode() + start + stream.read()).hexdigest()


def save_collection(folder: Path, collection: Collection, model: str) -> str:
    """Returns the revision, which is new for each save."""
    store = collection.store
    (folder / INDEX_ROWS).write_text(json.dumps({"texts": collection.texts, "ids": collection.ids}), encoding="utf-8")
    (folder / INDEX_VECTORS).write_bytes(store.nearest.graph_bytes())
    for field, name in INDEX_ARRAYS.items():
        np.save(folder / name, getattr(store.states, field))
    marks = {name: _mark(folder / name) for name in (INDEX_ROWS, INDEX_VECTORS, *INDEX_ARRAYS.values())}
    about = {"format_version": FORMAT_VERSION, "model": model, "texts": len(collection.texts), "files": marks}
    (folder / INDEX_ABOUT).write_text(
        json.dumps(about | {"revision": (revision := uuid.uuid4().hex)}, indent=2), "utf-8"
    )
    return revision


def revision_of(about: dict[str, Any]) -> str:
    return about.get("revision") or f"{about['model']}-{about['texts']}"


def _fit_their_texts(scorer: Scorer, texts: list[str], states: Texts) -> bool:
    """Format 1 has no hashes, so a few texts are encoded again."""
    sizes = [
        len(states.token_offsets) - 1,
        len(states.window_offsets) - 1,
        len(states.ids),
        len(states.states),
        len(states.windows),
    ]
    if sizes != [len(texts), len(texts), *[states.token_offsets[-1]] * 2, states.window_offsets[-1]]:
        return False
    rows = np.unique(np.linspace(0, len(texts) - 1, min(len(texts), _SAMPLED_TEXTS)).astype(int))
    stored, fresh = states.select(rows), encode(scorer, [texts[row] for row in rows])
    if not all(
        np.array_equal(getattr(stored, name), getattr(fresh, name))
        for name in ("ids", "token_offsets", "window_offsets")
    ):
        return False
    compared = [(stored.windows, fresh.windows), *[(stored.states, fresh.states)] * bool(caching_model(scorer))]
    return all(old.shape == new.shape and ((unit(old) * unit(new)).sum(1) > 0.99).all() for old, new in compared)


def _from_format_1(folder: Path, scorer: Scorer, texts: list[str], states: Texts) -> Store:
    """It stored every row's states, repeats too."""
    from usearch.index import Index

    graph = Index.restore(str(folder / INDEX_VECTORS)) if texts else None
    ends = np.array([0, len(states.windows) - 1])
    if not _fit_their_texts(scorer, texts, states):
        raise mismatched(folder, "one of its arrays")
    if graph is not None and (
        len(graph) != len(states.windows) or not np.allclose(np.array(graph.get(ends)), states.windows[ends], atol=0.01)
    ):
        raise mismatched(folder, INDEX_VECTORS)
    distinct = list(dict.fromkeys(texts))
    if len(distinct) == len(texts):
        return Store(texts, states, Nearest(states.windows, graph))
    rows = {text: row for row, text in enumerate(texts)}
    return Store(distinct, states.select(np.array([rows[text] for text in distinct])))


def load_collection(folder: Path, about: dict[str, Any], scorer: Scorer) -> Collection:
    """The states stay on disk, and are paged in as searches touch them."""
    for name, mark in about.get("files", {}).items():
        if _mark(folder / Path(name).name) != mark:
            raise mismatched(folder, name)
    rows = json.loads((folder / INDEX_ROWS).read_bytes())
    states = Texts(**{field: np.load(folder / name, mmap_mode="r") for field, name in INDEX_ARRAYS.items()})
    cleaned = as_texts(rows["texts"])
    if about["format_version"] == 1:
        store = _from_format_1(folder, scorer, cleaned, states)
    else:
        store = Store(list(dict.fromkeys(cleaned)), states, Nearest.load(states.windows, folder / INDEX_VECTORS))
    return Collection(store, rows["texts"], rows["ids"])


def let_go_of_files(store: Store) -> None:
    """Windows can't replace a folder whose files are mapped."""
    store.states = Texts(*(np.array(array) if isinstance(array, np.memmap) else array for array in store.states))
    store.nearest.grow_to(store.states.windows)
