"""How a pair stands against the other pairs of its two records."""

import numpy as np

from ..search.vectors import ranks


class Rivals:
    """Each record's best three pairs among the candidates, by a score. Where it has fewer, the score is `floor`."""

    def __init__(self, pairs: np.ndarray, scores: np.ndarray, record_count: int, floor: float) -> None:
        owners, partners, both = pairs.ravel(), pairs[:, ::-1].ravel(), scores.repeat(2)
        order = np.lexsort([partners, -both, owners])
        places = ranks(owners[order])
        best, places = order[places < 3], places[places < 3]
        self.scores, self.partners = np.full((record_count, 3), floor), np.full((record_count, 3), -1)
        self.scores[owners[best], places], self.partners[owners[best], places] = both[best], partners[best]

    def best(self, pairs: np.ndarray) -> np.ndarray:
        """(pairs, 2): the highest score of any other pair of the first record, and of the second."""
        return self.scores[pairs, (self.partners[pairs, 0] == pairs[:, ::-1]).astype(int)]

    def decoys(self, records: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What these records would have without their best partners: the next pair, its score, and its best rivals."""
        pairs = np.column_stack([records, self.partners[records, 1]])
        return pairs, self.scores[records, 1], np.column_stack([self.scores[records, 2], self.best(pairs)[:, 1]])
