"""A run of the pipeline on one table or two: it learns from answers, and gives links or clusters."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from ..arrays import sigmoid
from ..data.pairs import Edge
from ..data.record_sets import RecordSet
from ..search.linkage import AverageLinkage, numbered
from ..terminal import note
from .distinct import DistinctRecords
from .field_types import FieldType
from .judge import Job, RecordJudge
from .learnt import Learnt
from .refitting import Refit
from .schema import FieldOptions, schema_of

# Only an answer is certain.
_LEAST_DOUBT = 1e-6
MEMBERS_COMPARED = 16
_MEMBERS_COMPARED_QUICKLY = 2


class Clusters(NamedTuple):
    """For each row: its cluster's number, and whether its text is too long to be read whole."""

    numbers: np.ndarray
    truncated: np.ndarray


class Matching:
    """Rows are numbered as one list, in which the right table's follow the left one's.

    Args:
        tables: one, to find its duplicates, or two, to link them.
        known: pairs of rows that must be among the candidates, such as those with an answer.
    """

    def __init__(self, tables: Sequence[RecordSet], fields: FieldOptions, job: Job, known: Sequence[Edge] = ()) -> None:
        self.tables, self.fields, self.job, self.answers = tables, fields, job, dict[Edge, bool]()
        schema = schema_of(tables, fields)
        if len(schema.fields) > 1 or not (schema.main and schema.main.type == FieldType.TEXT):
            note(
                f"Comparing {schema.describe()}. --type overrules a type{', and --pair a pairing' * (len(tables) - 1)}."
            )
        self.records = DistinctRecords(tables, schema)
        given = self.record_pairs(known)
        self.judge = RecordJudge(self.records, job, given[given[:, 0] >= 0])
        self._keys = self.judge.pairs @ [len(self.records), 1]
        self.refit = Refit(self.judge.evidence, job.learnt)
        self.weights = self.refit.prior

    def rows_of(self, places: Sequence[int] | np.ndarray | slice) -> np.ndarray:
        """The candidates at these places, by one row of each record."""
        pairs = self.judge.pairs[places]
        return np.sort(self.records.rows[pairs], axis=1)

    def record_pairs(self, edges: Sequence[Edge]) -> np.ndarray:
        return np.sort(self.records.of_row[np.array(edges, dtype=np.int64).reshape(-1, 2)], axis=1)

    def _places(self, pairs: np.ndarray) -> np.ndarray:
        keys = pairs @ [len(self.records), 1]
        places = np.searchsorted(self._keys, keys)
        return np.where((np.append(self._keys, -1)[places] == keys) & (pairs[:, 0] >= 0), places, -1)

    def places_of(self, edges: Sequence[Edge]) -> np.ndarray:
        """Each pair of rows' place among the candidates, or -1."""
        return self._places(self.record_pairs(edges))

    def _labelled(self, answers: Mapping[Edge, bool]) -> tuple[np.ndarray, np.ndarray]:
        places = self.places_of(list(answers))
        return places[places >= 0], np.array(list(answers.values()), dtype=float)[places >= 0]

    def fitted(self, answers: Mapping[Edge, bool]) -> np.ndarray:
        """The weights for these answers alone."""
        return self.refit.fitted(*self._labelled(answers))

    def learn(self, answers: Mapping[Edge, bool]) -> None:
        self.answers, self.weights = dict(answers), self.fitted(answers)

    def learnt(self) -> Learnt:
        fields, weights = self.records.schema.fields, self.judge.field_weights
        return Learnt(
            self.records.is_one_table,
            {each.name: [*each.columns] for each in fields},
            {each.name: str(each.type) for each in fields},
            [each.name for each in fields if each.must_be_equal],
            weights.counts if weights else {},
            dict(zip(self.refit.names, self.weights.tolist(), strict=True)),
            self.refit.scales,
        )

    def margins(self, weights: np.ndarray | None = None) -> np.ndarray:
        """How far each candidate's logit stands above its threshold. An answer is infinitely far."""
        margins = self.refit.logits(self.weights if weights is None else weights) - self.judge.evidence.cuts
        places, labels = self._labelled(self.answers)
        margins[places] = np.where(labels, np.inf, -np.inf)
        return margins

    def margins_of(self, pairs: np.ndarray, of_candidates: np.ndarray) -> np.ndarray:
        """For any pairs of records."""
        places = self._places(pairs)
        margins = np.where(pairs[:, 0] == pairs[:, 1], np.inf, np.append(of_candidates, np.nan)[places])
        if len(new := np.flatnonzero(np.isnan(margins))):
            evidence = self.judge.weigh(pairs[new])
            margins[new] = self.refit.logits(self.weights, evidence) - evidence.cuts
        return margins

    def links(self) -> tuple[np.ndarray, np.ndarray]:
        """For two tables: pairs of rows, and their probabilities. One to one takes the surest first."""
        margins, copies = self.margins(), defaultdict[int, list[int]](list)
        for row, record in enumerate(self.records.of_row.tolist()):
            copies[record].append(row)
        found = {edge: 1.0 for edge, is_same in self.answers.items() if is_same}
        taken = {row for edge in found for row in edge}
        logits = self.refit.logits(self.weights)
        probabilities = sigmoid(np.where(np.isinf(margins), margins, logits)).clip(_LEAST_DOUBT, 1 - _LEAST_DOUBT)
        matching = np.flatnonzero(margins >= 0)
        for place in matching[np.argsort(-margins[matching], kind="stable")].tolist():
            sides = (copies[record] for record in self.judge.pairs[place].tolist())
            free = ([row for row in side if row not in taken] for side in sides)
            for first, second in product(*sides) if self.job.many else zip(*free, strict=False):
                if (first, second) not in self.answers:
                    found[first, second] = probabilities[place]
                    taken.update((first, second))
        edges = sorted(found)
        return np.array(edges, dtype=np.int64).reshape(-1, 2), np.array([found[edge] for edge in edges])

    def closest(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each left row: its likeliest partner's row or -1, their probability, and whether they match."""
        margins, order = self.margins(), np.lexsort([-self.margins(), self.judge.pairs[:, 0]])
        lefts, firsts = np.unique(self.judge.pairs[order, 0], return_index=True)
        best = np.full(len(self.records) + 1, -1)
        best[lefts] = order[firsts]
        places = best[self.records.of_row[: len(self.tables[0])]]
        found = self.records.rows[self.judge.pairs[:, 1]], sigmoid(self.refit.logits(self.weights)), margins >= 0
        partners, probabilities, matches = (np.append(each, -1)[places] for each in found)
        return partners, probabilities, matches == 1

    def _link_all(self, linkage: AverageLinkage, margins: np.ndarray) -> None:
        """A record whose candidates are mostly of its own cluster has seen few others, so such clusters look again."""
        pairs, dropped, count = self.judge.pairs, self.judge.dropped, len(linkage.members)
        while True:
            linkage.link(pairs[margins >= 0], margins[margins >= 0])
            heads = np.array([node for node in linkage.members if node < len(self.records)], dtype=np.int64)
            asking = np.intersect1d(linkage.crowded(pairs, dropped), heads)
            if not len(asking) or len(linkage.members) in (1, count):
                return
            count, pairs = len(linkage.members), self.judge.candidates(asking, np.sort(heads))
            margins, dropped = linkage.judge(pairs), np.zeros_like(dropped)

    def clusters(self, settled: Sequence[int] = ()) -> Clusters:
        """For one table. The members of a cluster match each other on average, and none was answered no.

        The first rows stay together in the clusters that `settled` gives them.
        """
        records, margins = self.records, self.margins()
        # A row with an answer gets a node of its own, because it may have to part from its copies.
        answered = sorted(
            {*(row for edge in self.answers for row in edge), *range(len(settled))} - {*records.rows.tolist()}
        )
        node_of, record_of = records.of_row.copy(), np.r_[np.arange(len(records)), records.of_row[answered]]
        node_of[answered] = np.arange(len(records), len(record_of))

        def between_nodes(edges: Iterable[Edge]) -> list[Edge]:
            return [(int(node_of[first]), int(node_of[second])) for first, second in edges]

        yeses, noes = (
            between_nodes(edge for edge, said in self.answers.items() if said == wanted) for wanted in (True, False)
        )

        def judge(nodes: np.ndarray) -> np.ndarray:
            pairs = np.sort(record_of[nodes], axis=1)
            found, is_filled = np.zeros(len(pairs)), pairs[:, 0] >= 0
            found[is_filled] = self.margins_of(pairs[is_filled], margins)
            return found

        compared = _MEMBERS_COMPARED_QUICKLY if self.job.quick else MEMBERS_COMPARED
        codes = np.vstack([records.binding_codes, np.full(records.binding_codes.shape[1], -1)])[record_of]
        linkage = AverageLinkage(len(record_of), judge, compared, noes, codes)
        firsts: dict[int, int] = {}
        kept = between_nodes((firsts.setdefault(number, row), row) for row, number in enumerate(settled))
        linkage.join([*kept, *yeses], whatever_the_codes=True)
        linkage.join([(record, node) for node, record in enumerate(record_of.tolist()) if 0 <= record != node])
        self._link_all(linkage, margins)
        # Rows with nothing to compare are not duplicates of each other.
        owners = (-1 - row if node < 0 else linkage.owner[node] for row, node in enumerate(node_of.tolist()))
        is_cut = self.judge.texts.too_long() if self.judge.texts else np.zeros(len(records), dtype=bool)
        return Clusters(numbered(owners), np.append(is_cut, False)[records.of_row])

    def places_in(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each row of one table in these clusters: the row that it matches best or -1, and how sure its place is.

        That is the probability of that match or, for a row that is alone, that its best candidate is no match.
        """
        margins, of_row = self.margins(), self.records.of_row
        chances = sigmoid(np.where(np.isinf(margins), margins, self.refit.logits(self.weights))).repeat(2)
        pairs = self.records.rows[self.judge.pairs]
        owners, partners = pairs.ravel(), pairs[:, ::-1].ravel()
        is_within, best_outside = numbers[owners] == numbers[partners], np.zeros(len(numbers))
        np.maximum.at(best_outside, owners[~is_within], chances[~is_within])
        matched, sureness = np.full(len(numbers), -1), 1 - best_outside
        # The best pair is written last.
        order = np.flatnonzero(is_within)[chances[is_within].argsort(kind="stable")]
        matched[owners[order]], sureness[owners[order]] = partners[order], chances[order]
        originals = np.append(self.records.rows, -1)[of_row]
        copies = np.flatnonzero(
            (of_row >= 0) & (originals != np.arange(len(numbers))) & (numbers == numbers[originals])
        )
        lone_originals = copies[matched[originals[copies]] < 0]
        matched[copies], matched[originals[lone_originals]] = originals[copies], lone_originals
        sureness[np.r_[copies, originals[lone_originals]]] = 1
        return matched, sureness
