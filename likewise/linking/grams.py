"""TF-IDF vectors of characters and words. They find the model numbers and names that an encoder blurs."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from ..portable.lexicon import folded

_LONGEST, _TEXTS_AT_ONCE, _PAIRS_AT_ONCE, _BUCKETS = 1000, 10_000, 20_000, 2**21
_JOINERS, _MARKS = re.compile(r"(?<=\w)[-/'](?=\w)"), re.compile(r"(?<!\d)[.,]|[.,](?!\d)|[^\w.,]+")
# A gram that more records hold is left out of the search for candidates: it says little, and costs most.
_MOST_HOLDERS, _PRODUCTS_AT_ONCE = 600, 5_000_000

Matrix = Any


def plain(text: str) -> str:
    """In lower case, without punctuation, and with "DX-350" as "dx350"."""
    return " ".join(_MARKS.sub(" ", _JOINERS.sub("", folded(text[:_LONGEST]))).split())


def _weighted(counts: Matrix) -> Matrix:
    holders = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = np.log((1 + counts.shape[0]) / (1 + holders)).astype(np.float32) + np.float32(0.1)
    counts.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    return normalize(counts, copy=False)


def _gram_counts(texts: Sequence[str]) -> Matrix:
    """Runs of three and four characters, hashed. NumPy does it for all texts at once."""
    codes = np.frombuffer("".join(f" {text} \0" for text in texts).encode("utf-32-le"), dtype=np.uint32).astype(
        np.uint64
    )
    owners, padded = np.cumsum(codes == 0) - (codes == 0), np.append(codes, np.zeros(3, dtype=np.uint64))
    hashes, whole, rows, columns = np.zeros(len(codes), dtype=np.uint64), np.ones(len(codes), dtype=bool), [], []
    for size in range(1, 5):
        letters = padded[size - 1 : size - 1 + len(codes)]
        hashes, whole = (hashes + letters) * np.uint64(0x9E3779B97F4A7C15), whole & (letters != 0)
        # Two characters are a word in Chinese.
        kept = whole if size > 2 else whole & (codes >= 0x3040) & (size == 2)
        rows.append(owners[kept])
        columns.append((hashes[kept] >> np.uint64(40)) % np.uint64(_BUCKETS))
    places = np.concatenate(rows).astype(np.int32), np.concatenate(columns).astype(np.int32)
    return sparse.csr_matrix((np.ones(len(places[0]), dtype=np.float32), places), shape=(len(texts), _BUCKETS))


def character_vectors(texts: Sequence[str]) -> Matrix:
    parts = [_gram_counts(texts[start : start + _TEXTS_AT_ONCE]) for start in range(0, len(texts), _TEXTS_AT_ONCE)]
    return _weighted(sparse.vstack(parts, format="csr"))


def word_vectors(texts: Sequence[str], pattern: str = r"\S+") -> Matrix:
    if not any(re.search(pattern, text) for text in texts):
        return sparse.csr_matrix((len(texts), 1), dtype=np.float32)
    return _weighted(CountVectorizer(token_pattern=pattern, dtype=np.float32).fit_transform(texts))


def products(first: Matrix, second: Matrix, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
    """The dot product of each pair of rows."""
    parts = (slice(start, start + _PAIRS_AT_ONCE) for start in range(0, len(rows), _PAIRS_AT_ONCE))
    sums = [np.asarray(first[rows[part]].multiply(second[other_rows[part]]).sum(1)).ravel() for part in parts]
    return np.concatenate([np.zeros(0, dtype=np.float32), *sums])


def nearest(queries: Matrix, known: Matrix, count: int) -> np.ndarray:
    """(query, known row) for the `count` rows that share most with each query."""
    holders = np.bincount(known.indices, minlength=known.shape[1])
    holders[holders > _MOST_HOLDERS] = 0
    postings = known.copy()
    postings.data *= holders[postings.indices] > 0
    postings.eliminate_zeros()
    postings, found = postings.T.tocsr(), [np.empty((0, 2), dtype=int)]
    step = max(1, int(_PRODUCTS_AT_ONCE * queries.shape[0] / max(1, holders[queries.indices].sum())))
    for start in range(0, queries.shape[0], step):
        scores = queries[start : start + step] @ postings
        for row, (first, last) in enumerate(zip(scores.indptr[:-1], scores.indptr[1:], strict=True), start):
            best = scores.indices[first:last]
            best = best[scores.data[first:last].argpartition(-count)[-count:]] if len(best) > count else best
            found.append(np.column_stack([np.full(len(best), row), best]))
    return np.concatenate(found)
