"""TF-IDF vectors of characters and of words. They find the model numbers and names that an encoder blurs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sparse_dot_topn import sp_matmul_topn

from ..processes import thread_count

_TEXTS_AT_ONCE = 10_000
_PAIRS_AT_ONCE = 20_000
_HASH_BUCKETS = 2**21
# A term that more records hold is left out of the search for neighbours: it says little, and costs most.
MOST_POSTINGS = 600
_FIRST_IDEOGRAPH = 0x3040
_ASSUMED_TEXTS = 100

Matrix = Any


def _frequencies(counts: Matrix) -> np.ndarray:
    """How many rows hold each term. A part at a time, since counting makes a copy of twice the size."""
    parts = np.array_split(counts.indices, 1 + counts.nnz // _HASH_BUCKETS)
    return sum((np.bincount(part, minlength=counts.shape[1]) for part in parts), np.zeros(counts.shape[1], dtype=int))


def _weighted(counts: Matrix) -> Matrix:
    # As if more texts held none of the terms, so that in a tiny table a shared term still counts.
    idf = np.log((_ASSUMED_TEXTS + counts.shape[0]) / _frequencies(counts).clip(1)).astype(np.float32)
    for start in range(0, counts.shape[0], _TEXTS_AT_ONCE):
        bounds = counts.indptr[start : start + _TEXTS_AT_ONCE + 1]
        own, rows = slice(bounds[0], bounds[-1]), np.arange(len(bounds) - 1).repeat(np.diff(bounds))
        weights = (1 + np.log(counts.data[own])) * idf[counts.indices[own]]
        counts.data[own] = weights / np.sqrt(np.bincount(rows, weights**2))[rows]
    return counts


def _ngram_counts(texts: Sequence[str]) -> Matrix:
    """Runs of three and four characters, hashed for all texts at once. That is several times scikit-learn's speed."""
    joined = "".join(f" {text} \0" if text else "\0" for text in texts)
    codes = np.frombuffer(joined.encode("utf-32-le"), dtype=np.uint32).astype(np.uint64)
    owners, padded = np.cumsum(codes == 0) - (codes == 0), np.append(codes, np.zeros(3, dtype=np.uint64))
    hashes, whole, rows, columns = np.zeros(len(codes), dtype=np.uint64), np.ones(len(codes), dtype=bool), [], []
    for size in range(1, 5):
        letters = padded[size - 1 : size - 1 + len(codes)]
        hashes, whole = (hashes + letters) * np.uint64(0x9E3779B97F4A7C15), whole & (letters != 0)
        # Two characters are a word in Chinese.
        kept = whole if size > 2 else whole & (codes >= _FIRST_IDEOGRAPH) & (size == 2)
        rows.append(owners[kept])
        columns.append((hashes[kept] >> np.uint64(40)) % np.uint64(_HASH_BUCKETS))
    places = np.concatenate(rows).astype(np.int32), np.concatenate(columns).astype(np.int32)
    return sparse.csr_matrix((np.ones(len(places[0]), dtype=np.float32), places), shape=(len(texts), _HASH_BUCKETS))


def character_vectors(texts: Sequence[str]) -> Matrix:
    starts = range(0, max(1, len(texts)), _TEXTS_AT_ONCE)
    counts = sparse.vstack([_ngram_counts(texts[start : start + _TEXTS_AT_ONCE]) for start in starts], format="csr")
    is_used = _frequencies(counts) > 0
    columns = (is_used.cumsum(dtype=np.int32) - 1)[counts.indices]
    return _weighted(sparse.csr_matrix((counts.data, columns, counts.indptr), (len(texts), max(1, is_used.sum()))))


def term_vectors(texts: Iterable[Iterable[Any]]) -> Matrix:
    """Each text is given as its terms."""
    vocabulary: dict[Any, int] = {}
    rows = [sorted({vocabulary.setdefault(term, len(vocabulary)) for term in terms}) for terms in texts]
    columns = np.array([column for row in rows for column in row], dtype=np.int32)
    content = np.ones(len(columns), dtype=np.float32), columns, np.cumsum([0, *map(len, rows)])
    return _weighted(sparse.csr_matrix(content, shape=(len(rows), max(1, len(vocabulary)))))


def cosines(vectors: Matrix, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each pair of rows."""
    parts = (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(first), _PAIRS_AT_ONCE))
    sums = [np.asarray(vectors[first[part]].multiply(vectors[second[part]]).sum(1)).ravel() for part in parts]
    return np.concatenate([np.zeros(0, dtype=np.float32), *sums])


def postings_of(known: Matrix, reach: float = 1) -> Matrix:
    """(terms, rows), without the terms that too many rows hold. `reach` multiplies that limit."""
    is_kept = (_frequencies(known) <= reach * MOST_POSTINGS)[known.indices]
    starts = np.append(np.int32(0), is_kept.cumsum(dtype=known.indptr.dtype))[known.indptr]
    return sparse.csr_matrix((known.data[is_kept], known.indices[is_kept], starts), known.shape).T.tocsr()


def nearest_among(queries: Matrix, postings: Matrix, count: int) -> np.ndarray:
    """(query, known row) for the `count` rows that share most with each query."""
    if not (postings.nnz and queries.nnz):
        return np.empty((0, 2), dtype=int)
    found = sp_matmul_topn(queries, postings, count, threshold=0.0, n_threads=thread_count()).tocoo()
    return np.column_stack([found.row, found.col]).astype(int)


def nearest(queries: Matrix, known: Matrix, count: int) -> np.ndarray:
    return nearest_among(queries, postings_of(known.tocsr()), count)
