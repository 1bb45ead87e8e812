"""Runs an encoder and a head over any number of texts or pairs, each distinct one once and in bounded memory."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..data.pairs import TextPair
from ..inputs.ragged import Side, Texts, compare_rows, flatten, offsets_of, slices_under, spans
from ..inputs.reading import Reader
from ..inputs.tokens import Tokens
from .preparing import Prepared
from .protocol import Backend
from .workers import Job

# Tokens whose states are held at once.
_HELD_TOKENS = 200_000
_HEAD_TOKENS, _DETAILS_IN_A_JOB = 2048, 4
# About how many times less a token costs in the head than in the encoder.
_HEAD_CHEAPER = 8

RunHead = Callable[[Side, Side, np.ndarray], np.ndarray]
Key = tuple[int, ...]
KeyPair = tuple[Key, Key]


def _encode(
    backend: Backend,
    read: Callable[[list[Tokens]], Texts],
    texts: Sequence[Tokens],
    together: int,
    dtype: Any,
    meanwhile: Sequence[Job],
) -> Texts:
    """`read` encodes some of the texts, which come in runs of `together` that may not be parted."""
    settings, lengths = backend.settings, np.array([len(text) for text in texts], dtype=int)
    offsets, sizes = offsets_of(lengths), (lengths + 2).reshape(-1, together).sum(1)
    ids, states = flatten(texts).astype(np.int32), np.empty((offsets[-1], settings.hidden_size), dtype)

    def job(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        encoded = read([texts[row] for row in rows])
        states[spans(offsets[rows], lengths[rows])] = encoded.states
        return encoded.windows.astype(dtype), np.diff(encoded.window_offsets)

    # The longest text is one job, so only the rest can run beside it.
    workers, runs = backend.workers(int(sizes.sum() - sizes.max(initial=0))), np.argsort(-sizes, kind="stable")
    order = runs[:, None] * together + np.arange(together)
    parts = slices_under(workers.job_size(int(sizes.sum()), workers.most_tokens), sizes[runs].tolist())
    nothing = np.empty((0, settings.hidden_size * len(settings.pooling)), dtype), np.zeros(0, dtype=int)
    done = workers.run([partial(job, order[part].ravel()) for part in parts], meanwhile)
    windows, counts = map(np.concatenate, zip(nothing, *done, strict=True))
    back = order.ravel().argsort()
    return Texts(ids, states, offsets, windows[spans(offsets_of(counts)[back], counts[back])], offsets_of(counts[back]))


def encode_texts(
    backend: Backend, reader: Reader, texts: Sequence[Tokens], dtype: Any = np.float32, meanwhile: Sequence[Job] = ()
) -> Texts:
    """Each text alone."""
    read = partial(reader.read_texts, backend.run_encoder)
    return _encode(backend, read, [text[: reader.limit] for text in texts], 1, dtype, meanwhile)


def _encode_pairs(
    backend: Backend, reader: Reader, pairs: Sequence[KeyPair], meanwhile: Sequence[Job]
) -> tuple[Texts, np.ndarray]:
    """The encoded texts, and the two rows of each pair among them."""
    if not backend.settings.is_cross:
        places = {text: at for at, text in enumerate(sorted({text for pair in pairs for text in pair}))}
        texts = encode_texts(backend, reader, list(map(list, places)), meanwhile=meanwhile)
        return texts, np.array([(places[first], places[second]) for first, second in pairs])

    def read(sides: list[Tokens]) -> Texts:
        return reader.read_joined(backend.run_encoder, list(zip(sides[::2], sides[1::2], strict=True)))

    kept = [side for first, second in pairs for side in reader.cut((list(first), list(second)))]
    return _encode(backend, read, kept, 2, np.float32, meanwhile), np.arange(len(kept)).reshape(-1, 2)


def compare(
    backend: Backend, head: RunHead, texts: Texts, rows: np.ndarray, details: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`compare_rows`, on the backend's workers."""
    tokens = int(texts.lengths(rows).sum())
    workers = backend.workers(tokens // _HEAD_CHEAPER)
    # Padding about doubles the tokens of a small batch.
    budget = workers.job_size(2 * tokens, max(_HEAD_TOKENS, workers.most_tokens // _HEAD_CHEAPER))
    return compare_rows(texts, rows, details, head, budget, workers.run)


def blocks(pairs: Sequence[KeyPair] | Sequence[TextPair], most: int, shares_texts: bool = True) -> Iterator[slice]:
    """Runs of pairs whose texts come to about `most` in length. With `shares_texts`, a text counts once in a run."""
    start, held, size = 0, set[object](), 0
    for end, pair in enumerate(pairs, 1):
        size += sum(len(text) + 1 for text in set(pair) - held)
        held.update(pair if shares_texts else ())
        if size >= most or end == len(pairs):
            yield slice(start, end)
            start, held, size = end, set(), 0


def _run_block(
    backend: Backend, reader: Reader, head: RunHead, pairs: Sequence[KeyPair], given: Prepared, places: np.ndarray
) -> np.ndarray:
    """For the `given` pairs, whose tokens are those of the distinct `pairs` at their `places`."""
    details = np.empty((len(given), given.detail_count), dtype=np.float32)

    def read_details(start: int) -> None:
        rows = range(len(given))[start : start + _DETAILS_IN_A_JOB]
        details[rows] = given.details(rows)

    reading = [partial(read_details, start) for start in range(0, len(given), _DETAILS_IN_A_JOB)]
    texts, rows = _encode_pairs(backend, reader, pairs, reading if given.detail_count else ())
    firsts: dict[tuple[int, bytes], int] = {}
    copied = [firsts.setdefault((place, details[at].tobytes()), at) for at, place in enumerate(places.tolist())]
    distinct, back = np.unique(copied, return_inverse=True)
    return compare(backend, head, texts, rows[places[distinct]], lambda batch: details[distinct[batch]])[back]


def run_pairs(backend: Backend, reader: Reader, head: RunHead, prepared: Prepared) -> np.ndarray:
    """What `head` makes of each pair, once it is encoded."""
    settings = backend.settings
    # In one order, a swapped pair gets not just a close answer but the same one.
    ordered = (sorted(pair) if settings.symmetric else pair for pair in prepared.tokens)
    keys = [(tuple(first), tuple(second)) for first, second in ordered]
    # The pairs of a rarer text stand together, so that only the few common texts are encoded in several blocks.
    uses = Counter(text for pair in keys for text in pair)
    pairs = sorted(set(keys), key=lambda pair: (min(pair, key=uses.__getitem__), pair))
    numbers = {pair: number for number, pair in enumerate(pairs)}
    places, members, results = np.array([numbers[pair] for pair in keys]), [], []
    for block in blocks(pairs, _HELD_TOKENS, shares_texts=not settings.is_cross):
        members.append(rows := np.flatnonzero((places >= block.start) & (places < block.stop)))
        results.append(
            _run_block(backend, reader, head, pairs[block], prepared.select(rows), places[rows] - block.start)
        )
    return np.concatenate(results)[np.concatenate(members).argsort()]
