"""Runs an encoder over any number of texts or pairs, each distinct one once and in bounded memory."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..portable.ragged import Comparison, Texts, flatten, offsets_of, slices_under
from ..portable.reading import Reader
from ..portable.tokens import TokenPair, Tokens
from .protocol import Backend

# Tokens whose states are held at once, and tokens that go through the encoder between two copies into that store.
_HELD_TOKENS, _SLICE_TOKENS = 400_000, 32_768

Key = tuple[int, ...]


def encode_texts(backend: Backend, reader: Reader, texts: Sequence[Tokens], dtype: Any = np.float32) -> Texts:
    """Each text alone. Texts that come sorted by length need least padding."""
    texts, settings = [text[: reader.limit] for text in texts], backend.settings
    offsets = offsets_of([len(text) for text in texts])
    states = np.empty((offsets[-1], settings.hidden_size), dtype)
    windows, counts = [np.empty((0, settings.hidden_size * len(settings.pooling)), dtype)], [np.zeros(0, dtype=int)]
    for part in slices_under(_SLICE_TOKENS, [len(text) + 2 for text in texts]):
        encoded = reader.read_texts(backend.run_encoder, texts[part])
        states[offsets[part.start] : offsets[part.stop]] = encoded.states
        windows.append(encoded.windows.astype(dtype))
        counts.append(np.diff(encoded.window_offsets))
    ids = flatten(texts).astype(np.int32)
    return Texts(ids, states, offsets, np.concatenate(windows), offsets_of(np.concatenate(counts)))


class Distinct(NamedTuple):
    """Equal for the pairs that a model can't tell apart."""

    first: Key
    second: Key
    details: bytes


def _details_of(pairs: Sequence[Distinct]) -> np.ndarray:
    values = np.frombuffer(bytearray(b"".join(pair.details for pair in pairs)), dtype=np.float32)
    return values.reshape(len(pairs), len(values) // len(pairs))


def _blocks(pairs: Sequence[Distinct]) -> Iterator[tuple[Sequence[Distinct], set[Key]]]:
    start, held, size = 0, set[Key](), 0
    for end, (first, second, _) in enumerate(pairs, 1):
        size += sum(len(text) + 1 for text in {first, second} - held)
        held.update((first, second))
        if size >= _HELD_TOKENS or end == len(pairs):
            yield pairs[start:end], held
            start, held, size = end, set(), 0


def _apart(backend: Backend, reader: Reader, pairs: Sequence[Distinct]) -> Iterator[Comparison]:
    for block, held in _blocks(pairs):
        ordered = sorted(held, key=lambda text: (len(text), text))
        places = {text: place for place, text in enumerate(ordered)}
        rows = np.array([(places[pair.first], places[pair.second]) for pair in block])
        texts = encode_texts(backend, reader, [list(text) for text in ordered])
        yield Comparison(texts, rows[:, 0], texts, rows[:, 1], _details_of(block))


def _joined(backend: Backend, reader: Reader, pairs: Sequence[Distinct]) -> Iterator[Comparison]:
    for part in slices_under(_SLICE_TOKENS, [len(pair.first) + len(pair.second) + 3 for pair in pairs]):
        texts = reader.read_pairs(backend.run_encoder, [(list(pair.first), list(pair.second)) for pair in pairs[part]])
        yield Comparison.of_neighbours(texts, _details_of(pairs[part]))


def encode_pairs(
    backend: Backend, reader: Reader, pairs: Sequence[TokenPair], details: np.ndarray
) -> tuple[Iterator[Comparison], list[int]]:
    """The distinct pairs in blocks, ready for the head, and the place of each given pair among them."""
    settings = backend.settings
    # In one order, a swapped pair gets not just a close answer but the same one.
    ordered = (sorted(pair) if settings.symmetric else pair for pair in pairs)
    keys = [
        Distinct(tuple(first), tuple(second), row.tobytes())
        for (first, second), row in zip(ordered, details, strict=True)
    ]
    distinct = list(dict.fromkeys(keys))
    if settings.is_cross:
        distinct.sort(key=lambda pair: (len(pair.first) + len(pair.second), pair))
    places = {key: place for place, key in enumerate(distinct)}
    return (_joined if settings.is_cross else _apart)(backend, reader, distinct), [places[key] for key in keys]
