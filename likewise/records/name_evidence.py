"""The evidence from a name that carries its record, such as a product's title.

Names that differ in one word may be two things or one, so in `link` a pair is scored by its margins too: how far it
stands above the best rival of each of its records. `tools/fit_name_weights.py` fits the weights.
"""

import json
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from ..arrays import sigmoid
from ..search.vectors import unit
from . import normalising, tfidf
from .distinct import DistinctRecords
from .field_types import FieldType
from .rivals import Rivals

WEIGHTS = Path(__file__).with_name("name_weights.json")
# A name's words often stand in these fields, in one table or the other.
_CONTEXT_TYPES = (FieldType.TEXT, FieldType.NAME, FieldType.COMPANY)
# The share of the records without a partner that is counted; the rest is too like those with one.
_DECOY_QUANTILE = 0.75
# The estimate from the decoys counts for half in a table of this many records.
_ASSUMED_RECORDS = 30
_ROUNDS = 10
# Being ahead by this much says most of what being ahead can say.
_CLEAR_MARGIN = 0.05
LEADS = ("smaller margin", "larger margin", "both ahead", "one ahead")


def _without_legal_form(name: str) -> str:
    return normalising.without_legal_form(normalising.company(name))


def _codes(name: str) -> list[str]:
    return [word.replace(",", "") for word in name.split() if not word.isalpha()]


class NameSimilarity:
    """`vectors` are the encoder's, if it is used."""

    def __init__(self, records: DistinctRecords, vectors: np.ndarray | None) -> None:
        assert records.schema.main
        is_company = records.schema.main.type == FieldType.COMPANY
        names = [_without_legal_form(name) if is_company else normalising.words(name) for name in records.main]
        beside = [each.values for each in records.others if each.field.type in _CONTEXT_TYPES]
        unpaired = map(normalising.words, records.of(records.schema.unpaired))
        context = [" ".join(filter(None, parts)) for parts in zip(names, *beside, unpaired, strict=True)]
        self.characters, self.vectors = tfidf.character_vectors(names), vectors
        self.context = self.characters if context == names else tfidf.character_vectors(context)
        self.words = tfidf.term_vectors(name.split() for name in names)
        self.codes = tfidf.term_vectors(map(_codes, names))

    def measures(self, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """Cosines by name, with NaN where a record has nothing to compare."""
        found = {name: tfidf.cosines(getattr(self, name), *pairs.T) for name in ("characters", "words", "codes")}
        found["codes"][(np.diff(self.codes.indptr) == 0)[pairs].any(1)] = np.nan
        found["context"] = (
            found["characters"] if self.context is self.characters else tfidf.cosines(self.context, *pairs.T)
        )
        if self.vectors is not None:
            parts = np.array_split(pairs, 1 + len(pairs) // 20_000)
            products = (
                unit(self.vectors[first]) * unit(self.vectors[second]) for first, second in map(np.transpose, parts)
            )
            found["encoder"] = np.concatenate([each.sum(1) for each in products])
        return found


def score_of(measures: Mapping[str, np.ndarray]) -> np.ndarray:
    """The plain mean. Whole words repeat what the characters say, so they count only once answers call for it."""
    return np.nanmean([values for name, values in measures.items() if name != "words"], axis=0, dtype=float)


def leads(scores: np.ndarray, best_rivals: np.ndarray, many: bool = False) -> np.ndarray:
    """(pairs, `LEADS`): each pair's smaller and larger margin over its rivals, as they are and then levelling off."""
    smaller, larger = np.sort(scores[:, None] - best_rivals, axis=1).T
    # With several partners, a record needn't be the best for its partner, if that partner is the best for it.
    margins = np.column_stack([np.maximum(smaller, larger.clip(max=0)) if many else smaller, larger])
    return np.hstack([margins, np.tanh(margins / _CLEAR_MARGIN)])


def threshold_for_best_f1(probabilities: np.ndarray) -> float:
    """Half of the best F1 that these probabilities expect (Lipton and others, 2014). For a few links it is near 0.5."""
    found = _ASSUMED_RECORDS + np.r_[0, np.sort(probabilities)[::-1].cumsum()]
    return float((found / (_ASSUMED_RECORDS + np.arange(len(found)) + found[-1])).max())


def _solved(function: Callable[[float], float], wanted: float) -> float:
    """Where a rising function has this value, by bisection."""
    low, high = -30.0, 30.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if function(middle) < wanted else (low, middle)
    return low


def shift_by_decoys(best: np.ndarray, decoys: np.ndarray) -> float:
    """What to add to the logits so that they expect as many links as the tables seem to have.

    `best` has the logit of each record's best pair, and `decoys` that of its next. For a record with a partner, the
    next is what the best would be without one. So the decoys of such records show how those without a partner score,
    and the number of best pairs that score as low shows how many they are (Storey, 2002).
    """

    def share_linked(added: float) -> float:
        return sigmoid(best + added).mean()

    shift, order = 0.0, decoys.argsort()
    for _ in range(_ROUNDS if len(best) else 0):
        mass = sigmoid(best + shift)[order].cumsum()
        low = decoys[order][np.searchsorted(mass, _DECOY_QUANTILE * mass[-1])]
        alone = ((best <= low).sum() + 1) / (_DECOY_QUANTILE * len(best) + 2)
        estimate = _solved(share_linked, np.clip(1 - alone, 0.02, 0.98))
        shift = estimate * len(best) / (len(best) + _ASSUMED_RECORDS)
    return shift


class NameEvidence:
    """Fitted to the scores of the candidate `pairs`, it gives the name's and the rivals' shares of any pair."""

    def __init__(self, records: DistinctRecords, pairs: np.ndarray, scores: np.ndarray, many: bool) -> None:
        self.weights = json.loads(WEIGHTS.read_bytes())["dedupe" if records.is_one_table else "link"]
        self.many, self.shift = many, 0.0
        self.rivals = None if records.is_one_table else Rivals(pairs, scores, len(records), 0.0)
        if self.rivals:
            asking = min(records.sides, key=len)
            asking = asking[self.rivals.partners[asking, 1] >= 0]
            best_pairs = np.column_stack([asking, self.rivals.partners[asking, 0]])
            _, *decoy = self.rivals.decoys(asking)
            best = self.rivals.scores[asking, 0], self.rivals.best(best_pairs)
            self.shift = shift_by_decoys(*(self._own(each[0]) + self._lead(*each) for each in (best, decoy)))

    def _own(self, scores: np.ndarray) -> np.ndarray:
        return self.weights["bias"] + self.weights["score"] * scores

    def _lead(self, scores: np.ndarray, best_rivals: np.ndarray) -> np.ndarray:
        return leads(scores, best_rivals, self.many) @ np.array([self.weights[name] for name in LEADS])

    def shares(self, pairs: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lead = self._lead(scores, self.rivals.best(pairs)) + self.shift if self.rivals else np.zeros(len(pairs))
        return self._own(scores), lead
