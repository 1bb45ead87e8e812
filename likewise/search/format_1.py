"""Reads an index of format 1, which kept JSON, token states and a usearch graph."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np

from ..data.arguments import as_texts
from ..inputs.ragged import Texts
from ..scoring.scorer import Scorer
from ..storage.layouts import INDEX_ARRAYS, INDEX_ROWS, INDEX_VECTORS
from ..storage.reading import mismatched
from .collection import Collection, Entry
from .vectors import in_int8, unit

_SAMPLED_TEXTS = 8


def _fit_their_texts(scorer: Scorer, texts: list[str], states: Texts) -> bool:
    """Nothing binds its files together, so a few texts are encoded again."""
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
    model = scorer.encoder
    stored, fresh = states.select(rows), model.states_of([texts[row] for row in rows])[0]
    kept = ["window_offsets", *["ids", "token_offsets"] * scorer.reuses_states]
    if not all(np.array_equal(getattr(stored, name), getattr(fresh, name)) for name in kept):
        return False
    compared = [(stored.windows, fresh.windows), *[(stored.states, fresh.states)] * scorer.reuses_states]
    return all(old.shape == new.shape and ((unit(old) * unit(new)).sum(1) > 0.99).all() for old, new in compared)


def _check(folder: Path, scorer: Scorer, texts: list[str], states: Texts) -> None:
    from usearch.index import Index

    graph = Index.restore(str(folder / INDEX_VECTORS)) if texts else None
    ends = np.array([0, len(states.windows) - 1])
    if not _fit_their_texts(scorer, texts, states):
        raise mismatched(folder, "one of its arrays")
    if graph is not None and (
        len(graph) != len(states.windows) or not np.allclose(np.array(graph.get(ends)), states.windows[ends], atol=0.01)
    ):
        raise mismatched(folder, INDEX_VECTORS)


def read_format_1(folder: Path, scorer: Scorer) -> Collection:
    rows = json.loads((folder / INDEX_ROWS).read_bytes())
    states = Texts(**{field: np.load(folder / name, mmap_mode="r") for field, name in INDEX_ARRAYS.items()})
    _check(folder, scorer, cleaned := as_texts(rows["texts"]), states)
    spans = dict(zip(cleaned, pairwise(states.window_offsets.tolist()), strict=True))
    collection = Collection(states.windows.shape[1])
    entries = [Entry(text, given) for text, given in zip(rows["texts"], rows["ids"], strict=True)]
    vectors = {text: in_int8(states.windows[slice(*span)]).tobytes() for text, span in spans.items()}
    collection.add(entries, vectors, as_they_are=True)
    return collection
