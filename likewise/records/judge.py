"""The one judge of `dedupe` and `link`. It finds the candidates, is fitted to them, and then weighs any pair."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ..arrays import discounted, logit, sigmoid
from ..errors import LikewiseError
from ..scoring.decision import Threshold
from ..scoring.executor import Executor
from ..scoring.scorer import Scorer
from ..search.checkpoint import Checkpoint
from ..search.encoding import Vectoriser
from ..search.judging import TextJudge
from . import candidates, conflicts, normalising, tfidf
from .candidates import Finder
from .distinct import DistinctRecords
from .field_types import FieldType
from .field_weights import FieldWeights
from .learnt import Learnt
from .name_evidence import NameEvidence, NameSimilarity, score_of, threshold_for_best_f1
from .rivals import Rivals

# The names of the evidence that is no field's.
PRIOR, RIVALS, CONFLICT, MODEL, FORBIDDEN = "(prior)", "(rivals)", "(conflict)", "(model)", "(must be equal)"
NEVER = -100.0
# Beside fields of these types, the encoder's reading of a name adds nothing.
_IDENTIFYING = (FieldType.PERSON, FieldType.ADDRESS, FieldType.PHONE, FieldType.EMAIL, FieldType.URL)
# A pair that is already this unlikely is not read for conflicts, or by a trained model.
_LEAST_LOGIT_READ = -3.0
_SUREST_MODEL_LOGIT = 8.0
# A table of more records is large. So many ask for candidates at a time, and it is also blocked on two fields.
_LARGE_TABLE = 25_000
# In a large table, a candidate whose logit is this far below even odds is not held.
_HOPELESS = -7.0


@dataclass(frozen=True)
class Job:
    """What a run is asked for.

    Attributes:
        load: gives the model for some texts, and is called only if a model is needed.
        trained: the model, if the user gave one that was trained on labels.
        many: for two tables, whether a record may have several partners.
        quick: judge only the closest texts.
        learnt: what an earlier run on such tables found.
        settled: how many of one table's first rows are in clusters already, and so look for no partner.
        ray: the address of the Ray cluster that runs the model, if any.
    """

    load: Callable[[Sequence[str]], Scorer]
    trained: Scorer | None
    head: str | None
    threshold: Threshold
    many: bool
    quick: bool
    checkpoint: Checkpoint
    learnt: Learnt | None = None
    settled: int = 0
    ray: str | None = None


class Evidence(NamedTuple):
    """What is known of some pairs.

    Attributes:
        shares: by name, the parts of each pair's logit.
        measures: by name, similarities that count only as far as answers call for.
        cuts: the logit from which each pair matches.
    """

    shares: dict[str, np.ndarray]
    measures: dict[str, np.ndarray]
    cuts: np.ndarray


def one_probability(threshold: Threshold) -> float:
    if isinstance(threshold, Mapping) or not 0 <= (threshold or 0) <= 1:
        raise LikewiseError("For records, the threshold is one probability, from 0 to 1.")
    return 0.5 if threshold is None else threshold


class RecordJudge:
    """Fitted to the candidates that it finds, and to the `known` pairs.

    A main field that is a text is judged by the model, one that is a name by its similarity and its rivals, and the
    other fields by the weights that the table gives them.

    Attributes:
        pairs: the candidates, each with the lower number first, in order.
        evidence: theirs.
        dropped: for each record, about how many of its candidates were too unlikely to be held.
    """

    def __init__(self, records: DistinctRecords, job: Job, known: np.ndarray) -> None:
        self.records, self.job, main = records, job, records.schema.main
        self.is_text = main is not None and main.type == FieldType.TEXT
        if job.quick and not (self.is_text and not records.others):
            raise LikewiseError("--quick is for one column of texts. Choose that column with --text.")
        self._cut = (
            0.0 if self.is_text else float(logit(np.array(one_probability(job.threshold))).clip(NEVER / 2, -NEVER))
        )
        self.texts = self._text_judge(job.load(records.main), records.main, job.threshold) if self.is_text else None
        self.names = NameSimilarity(records, self._name_vectors()) if main and not self.is_text else None
        asking = np.intersect1d(records.sides[0], records.of_row[job.settled :])
        self._name_evidence: NameEvidence | None = None
        self.field_weights: FieldWeights | None = None
        self._rivals: Rivals | None = None
        self.dropped = np.zeros(len(records), dtype=int)
        self._not_asking = len(records.sides[0]) - len(asking)
        if records.is_one_table and not (self.texts or job.trained) and len(asking) > _LARGE_TABLE:
            found = self._likely_candidates(asking)
        else:
            found = self.candidates(asking, records.sides[1])
        self.pairs = candidates.distinct([found, known], len(records))
        self.evidence = self.weigh(self.pairs)
        if self.names and not records.is_one_table and job.threshold is None:
            threshold = threshold_for_best_f1(sigmoid(sum(self.evidence.shares.values(), np.zeros(len(self.pairs)))))
            self.evidence.cuts[:] = self._cut = float(logit(np.array(threshold)))

    def _text_judge(self, scorer: Scorer, texts: Sequence[str], threshold: Threshold) -> TextJudge:
        job = self.job
        return TextJudge(
            Executor(scorer, job.ray),
            scorer.decision.at(threshold),
            job.head,
            texts,
            self.records.is_one_table,
            job.checkpoint,
        )

    def _name_vectors(self) -> np.ndarray | None:
        records, job = self.records, self.job
        if records.is_one_table or any(each.field.type in _IDENTIFYING for each in records.others):
            return None
        scorer = job.load(records.main)
        vectors, owners = Vectoriser(Executor(scorer.encoder, job.ray), job.checkpoint.for_model(scorer)).stacked(
            records.main
        )
        return vectors[np.unique(owners, return_index=True)[1]]

    @cached_property
    def _whole_vectors(self) -> tfidf.Matrix:
        columns = (
            each.values
            for each in self.records.fields
            if each.field.type != FieldType.AMOUNT or len(self.records.fields) == 1
        )
        values = zip(*columns, self.records.of(self.records.schema.unpaired), strict=True)
        return tfidf.character_vectors([normalising.words(" ".join(parts)) for parts in values])

    def _by_likeness(self, among: np.ndarray, reach: float = 1) -> list[Finder]:
        records, finders = self.records, list[Finder]()
        count = candidates.NEIGHBOURS * (1 + records.is_one_table)
        if self.texts:
            finders.append(partial(self.texts.promising_pairs, among=among, is_quick=self.job.quick))
            # The model reads each of these, so only the closest by their other fields join those of the text.
            count = candidates.NEIGHBOURS_BESIDE_TEXT * (bool(records.others) or not records.is_one_table)
        if self.names:
            finders.append(candidates.by_terms(self.names.characters, among, count, reach))
            if self.names.vectors is not None:
                finders.append(candidates.by_vectors(self.names.vectors, among, count // 2))
        if count and (records.others or not self.names or self.names.context is not self.names.characters):
            finders.append(candidates.by_terms(self._whole_vectors, among, count, reach))
        return finders

    def _by_values(self, among: np.ndarray) -> list[Finder]:
        if self.texts:
            return []
        combined = [each.codes for each in self.records.fields if len(among) > _LARGE_TABLE]
        codes = [*(each.codes for each in self.records.others), *candidates.two_at_a_time(combined)]
        return [candidates.by_equal_value(each, among) for each in codes]

    def _finders(self, among: np.ndarray) -> list[Finder]:
        return self._by_likeness(among) + self._by_values(among)

    def candidates(self, asking: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Pairs that may match, of a record of `asking` and one of `among`."""
        sides = [(asking, among), (among, asking)][: 2 - self.records.is_one_table]
        return candidates.distinct(
            (find(one) for one, other in sides for find in self._finders(other)), len(self.records)
        )

    def _without_hopeless(self, asking: np.ndarray, finders: list[Finder]) -> tuple[np.ndarray, np.ndarray]:
        """The candidates of these records that are worth holding, and those of them that match."""
        count, none = len(self.records), np.empty((0, 2), dtype=np.int64)
        kept, matches = [none], [none]
        for start in range(0, len(asking) if finders else 0, _LARGE_TABLE):
            pairs = candidates.distinct((find(asking[start : start + _LARGE_TABLE]) for find in finders), count)
            logits = sum(self.weigh(pairs).shares.values(), np.zeros(len(pairs)))
            is_likely = logits > min(self._cut, 0) + _HOPELESS
            self.dropped += np.bincount(pairs[~is_likely].ravel(), minlength=count)
            kept.append(pairs[is_likely])
            matches.append(pairs[logits > self._cut])
        return np.concatenate(kept), np.concatenate(matches)

    def _likely_candidates(self, asking: np.ndarray) -> np.ndarray:
        """For a large table. The judge is fitted to a random part's candidates.

        Equal values find most matches cheaply. The search for like records is left to the records that then have
        none, and the fewer they are, the further it may reach.
        """
        every, part = self.records.sides[1], np.sort(np.random.default_rng(0).permutation(asking)[:_LARGE_TABLE])
        self._not_asking, by_values = len(self.records) - len(part), self._by_values(every)
        found = [
            self._without_hopeless(part, self._by_likeness(every) + by_values),
            self._without_hopeless(np.setdiff1d(asking, part), by_values),
        ]
        alone = asking[~np.isin(asking, np.concatenate([matches for _, matches in found]))]
        if len(alone):
            found.append(self._without_hopeless(alone, self._by_likeness(every, reach=len(asking) / len(alone))))
        return np.concatenate([kept for kept, _ in found])

    def _of_main(self, pairs: np.ndarray) -> Evidence:
        main, cuts = self.records.schema.main, np.full(len(pairs), self._cut)
        if main and self.texts:
            logits, cuts = self.texts.logits(pairs)
            return Evidence({main.name: logits}, {}, cuts)
        if not (main and self.names):
            return Evidence({}, {}, cuts)
        scores = score_of(measures := self.names.measures(pairs))
        self._name_evidence = self._name_evidence or NameEvidence(self.records, pairs, scores, self.job.many)
        own, lead = self._name_evidence.shares(pairs, scores)
        return Evidence({main.name: own, RIVALS: lead}, measures, cuts)

    def _add_other_fields(self, pairs: np.ndarray, shares: dict[str, np.ndarray]) -> None:
        if not self.records.others:
            return
        main, levels = sum(shares.values(), np.zeros(len(pairs))) if shares else None, self.records.levels(pairs)
        earlier = self.job.learnt.counts if self.job.learnt else {}
        self.field_weights = self.field_weights or FieldWeights(
            self.records, pairs, levels, main, self.is_text, earlier, self._not_asking
        )
        base, fields = self.field_weights.shares(pairs, levels, main)
        shares |= {each.field.name: column for each, column in zip(self.records.others, fields.T, strict=True)}
        shares[PRIOR] = base if main is None else base - main

    @cached_property
    def _trained_judge(self) -> TextJudge:
        assert self.job.trained
        return self._text_judge(self.job.trained, self.records.texts, None)

    def _model_share(self, pairs: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """A trained model reads the two records whole, and its logit is averaged with that of the fields."""
        rows, share = np.flatnonzero(logits > _LEAST_LOGIT_READ), np.zeros(len(pairs))
        said, cuts = self._trained_judge.logits(pairs[rows])
        share[rows] = ((said - cuts).clip(-_SUREST_MODEL_LOGIT, _SUREST_MODEL_LOGIT) - logits[rows]) / 2
        return share

    def _conflict_share(self, pairs: np.ndarray, logits: np.ndarray, main: np.ndarray) -> np.ndarray:
        """The model has counted a text's conflicts already, so there they only keep other fields from outvoting it."""
        rows, share = np.flatnonzero(logits > (main if self.is_text else _LEAST_LOGIT_READ)), np.zeros(len(pairs))
        rows = rows[logits[rows] > _LEAST_LOGIT_READ]
        log_shares = conflicts.log_tolerances(self.records.main, pairs[rows])
        rows, log_shares = rows[log_shares < 0], log_shares[log_shares < 0]
        lowered = discounted(logits[rows], log_shares)
        if self.is_text:
            lowered = np.maximum(lowered, main[rows])
        share[rows] = lowered - logits[rows]
        return share

    def _rivals_share(self, pairs: np.ndarray, logits: np.ndarray) -> np.ndarray:
        """For one partner each: the odds are shared with each record's best rival."""
        self._rivals = self._rivals or Rivals(pairs, logits, len(self.records), -np.inf)
        own = np.logaddexp(0, logits)[:, None]
        rivals_leads = self._rivals.best(pairs) - own
        return -np.logaddexp(0, rivals_leads).sum(1)

    def weigh(self, pairs: np.ndarray) -> Evidence:
        """The first call is for the candidates, and fits each part."""
        shares, _, _ = evidence = self._of_main(pairs)
        records, main = self.records, self.records.schema.main

        def logits() -> np.ndarray:
            return sum(shares.values(), np.zeros(len(pairs)))

        self._add_other_fields(pairs, shares)
        if self.job.trained and not self.is_text:
            shares[MODEL] = self._model_share(pairs, logits())
        if main and (records.others or not self.is_text):
            shares[CONFLICT] = self._conflict_share(pairs, logits(), shares[main.name])
        if records.binding_codes.size:
            first, second = records.binding_codes[pairs.T]
            shares[FORBIDDEN] = np.where(
                ((first != second) & (np.minimum(first, second) >= 0)).any(1), NEVER - logits(), 0
            )
        if not (records.is_one_table or self.job.many or self.names):
            shares[RIVALS] = self._rivals_share(pairs, logits())
        return evidence
