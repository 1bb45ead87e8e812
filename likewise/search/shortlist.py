"""A cheap first stage: of the nearest texts, those that the model is most likely to put first."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..data.languages import ENGLISH, language_of
from ..data.texts import terms_of
from ..rules.lexicon import HAN

_CHARACTERS_READ = 2000


class ShortlistSizes(NamedTuple):
    """How many of the nearest texts are looked at, how many the model judges, and what shared terms weigh."""

    pool: int
    judged: int
    overlap_weight: float


def sizes_for(query: str) -> ShortlistSizes:
    """Outside English, vectors blur the names that decide, and in Chinese most of all."""
    if re.search(f"[{HAN}]", query):
        return ShortlistSizes(4096, 96, 4.0)
    # Loading the identifier would double the time of a search command, so plain letters pass for English.
    is_english = all(letter.isascii() for letter in query if letter.isalpha()) or language_of(query) == ENGLISH
    return ShortlistSizes(200, 16, 0.5) if is_english else ShortlistSizes(1000, 24, 0.5)


def shortlist(query: str, texts: Sequence[str], cosines: np.ndarray, count: int, overlap_weight: float) -> list[int]:
    """By cosine, and by how much of the query a text holds: a term counts for more, the fewer of `texts` have it."""
    if len(texts) <= count:
        return list(range(len(texts)))
    terms = terms_of(query[:_CHARACTERS_READ])
    shared = [terms & terms_of(text[:_CHARACTERS_READ]) for text in texts]
    frequencies = Counter(term for each in shared for term in each)
    weights = {term: math.log((len(texts) + 1) / (frequencies[term] + 0.5)) for term in terms}
    overlaps = np.array([math.fsum(map(weights.__getitem__, each)) for each in shared]) / (
        math.fsum(weights.values()) or 1
    )
    return np.argsort(-(cosines + overlap_weight * overlaps), kind="stable")[:count].tolist()
