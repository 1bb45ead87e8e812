"""Scores the candidate pairs of one table or two, learns from answers, and gives links or clusters."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..data.record_sets import RecordSet
from ..data.texts import text_key
from ..portable.arrays import sigmoid
from ..scoring.protocol import Scorer, is_starter
from ..search.linkage import CompleteLinkage, Edge, numbered
from ..search.progress import NOT_KEPT, Progress
from ..terminal import Tick, counting
from .evidence import Evidence, Pool, margins, standings
from .priors import Prior, first_score, for_duplicates, for_links
from .refitting import refit

# A trained model reads only the pairs that come this close to the best of one of their records, and only a few.
_READ_WITHIN, _MOST_READ, _UNREAD_LOGIT = 0.12, 2, -6.0
# The starter follows its encoder, so pairs that are less alike than this needn't be read.
_STARTER_NEVER_MATCHES = 0.5


class Linker:
    """Records are numbered as one list, and a pair has the lower number first.

    Args:
        tables: one, to find its duplicates, or two, to link them.
        head: the head of `scorer` that decides. By default all must agree.
        many: for two tables, whether a record may have several partners.
        known: pairs that must be among the candidates, such as those with an answer.
    """

    def __init__(
        self,
        scorer: Scorer,
        tables: Sequence[RecordSet],
        head: str | None = None,
        many: bool = False,
        known: Sequence[Edge] = (),
        progress: Progress = NOT_KEPT,
    ) -> None:
        self.heads = scorer.decision.deciding(head)
        self.many, self.is_one_table, self.answers = many, len(tables) == 1, dict[Edge, bool]()
        with counting("Comparing records", "text", sum(map(len, tables))) as tick:
            self.records = Pool(scorer, tables, tick, progress)
            given = np.array(known, dtype=int).reshape(-1, 2)
            self.pairs = np.unique(np.concatenate([self.records.candidates(), given]), axis=0)
            self.keys = self.pairs[:, 0] * len(self.records.texts) + self.pairs[:, 1]
            self.prior = self._prior(self.records.similarities(self.pairs), tick)
        self.weights = self.prior.weights

    def _prior(self, evidence: Evidence, tick: Tick) -> Prior:
        scores, is_untrained = first_score(evidence), is_starter(self.records.scorer)

        def logits(is_read: np.ndarray) -> np.ndarray:
            found = np.full(len(scores), _UNREAD_LOGIT)
            found[is_read] = self.records.model_logits(self.pairs[is_read], self.heads, tick)
            return found

        if self.is_one_table:
            is_far = np.maximum(scores, evidence["encoder"]) < _STARTER_NEVER_MATCHES
            return for_duplicates(evidence, logits(~(is_far & is_untrained)))
        is_among_best = self.many | (standings(scores, self.pairs) < _MOST_READ)
        is_near_best = np.where(is_among_best, margins(scores, self.pairs), -1).max(1) > -_READ_WITHIN
        return for_links(evidence, self.pairs, None if is_untrained else logits(is_near_best), self.many)

    def rows_of(self, pairs: Sequence[Edge]) -> np.ndarray:
        """Each pair's row among the candidates, or -1."""
        keys = np.array(pairs, dtype=int).reshape(-1, 2) @ [len(self.records.texts), 1]
        rows = np.searchsorted(self.keys, keys)
        return np.where(np.append(self.keys, -1)[rows] == keys, rows, -1)

    def fitted(self, answers: Mapping[Edge, bool]) -> np.ndarray:
        """The weights for these answers alone, from the prior."""
        rows, labels = self.rows_of(list(answers)), np.array(list(answers.values()), dtype=float)
        inputs = self.prior.inputs[rows[rows >= 0]].astype(float)
        return refit(inputs, labels[rows >= 0], self.prior.weights, self.prior.deviations)

    def learn(self, answers: Mapping[Edge, bool]) -> None:
        self.answers, self.weights = dict(answers), self.fitted(answers)

    def probabilities(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Of each candidate, by default with the weights that were learnt last. An answer is obeyed."""
        logits = self.prior.inputs @ (self.weights if weights is None else weights).astype(np.float32)
        probabilities, rows = sigmoid(logits).clip(1e-6, 1 - 1e-6), self.rows_of(list(self.answers))
        probabilities[rows[rows >= 0]] = np.array(list(self.answers.values()), dtype=float)[rows >= 0]
        return probabilities

    def links(self, threshold: float = 0.5) -> tuple[np.ndarray, np.ndarray]:
        """The rows of the linked candidates, and their probabilities. One to one takes the surest first."""
        probabilities = self.probabilities()
        rows = np.flatnonzero((probabilities >= threshold) & (probabilities > 0) | (probabilities == 1))
        if not self.many:
            taken, kept, rows = set[int](), [], rows[np.argsort(-probabilities[rows], kind="stable")]
            for row, pair in zip(rows.tolist(), self.pairs[rows].tolist(), strict=True):
                if probabilities[row] == 1 or taken.isdisjoint(pair):
                    kept.append(row)
                    taken.update(pair)
            rows = np.sort(np.array(kept, dtype=int))
        return rows, probabilities[rows]

    def _of_any(self, edges: list[Edge], of_candidates: np.ndarray) -> np.ndarray:
        rows = self.rows_of(edges)
        probabilities = np.append(of_candidates, 0)[rows]
        if len(others := np.array(edges, dtype=int).reshape(-1, 2)[rows < 0]):
            logits = self.records.model_logits(others, self.heads, lambda _: None)
            probabilities[rows < 0] = sigmoid(
                for_duplicates(self.records.similarities(others), logits).inputs @ self.weights
            )
        return probabilities

    def clusters(self, threshold: float = 0.5, apart: np.ndarray | None = None) -> np.ndarray:
        """For one table: a number for each record. Records marked `apart` join only their equals, or by an answer."""
        of_candidates, texts = self.probabilities(), self.records.texts

        def strengths(edges: list[Edge]) -> list[float]:
            found = self._of_any(edges, of_candidates)
            is_allowed = True if apart is None else ~apart[np.array(edges, dtype=int).reshape(-1, 2)].any(1)
            return (found * (found >= threshold) * is_allowed).tolist()

        linkage = CompleteLinkage(
            len(texts), strengths, [edge for edge, is_same in self.answers.items() if not is_same]
        )
        linkage.join([edge for edge, is_same in self.answers.items() if is_same])
        firsts: dict[str, int] = {}
        linkage.join([(firsts.setdefault(text_key(text), row), row) for row, text in enumerate(texts) if text])
        linkage.link([(first, second) for first, second in self.pairs[of_candidates >= threshold].tolist()])
        return numbered(linkage.owner)
