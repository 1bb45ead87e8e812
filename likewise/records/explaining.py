"""Why two records match or don't, field by field."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from html import escape
from typing import Any

import numpy as np

from ..arrays import sigmoid
from ..data.pairs import Edge
from ..errors import LikewiseError
from ..explaining.explanation import Reason, Verdict, verdict_as_html, verdict_as_text
from ..scoring.decision import Threshold
from ..tables.names import DEFAULT_HEAD
from . import conflicts
from .comparisons import Level
from .judge import CONFLICT, FORBIDDEN, MODEL, PRIOR, RIVALS, one_probability
from .matching import Matching
from .name_evidence import score_of

_LONGEST_QUOTE = 60
_CERTAIN_LOGIT = 16.0
_LEVELS = {
    Level.EQUAL: "equal",
    Level.CLOSE: "nearly equal",
    Level.SIMILAR: "similar",
    Level.LOOSE: "partly alike",
    Level.DIFFERENT: "different",
    Level.BLANK: "blank, which is no evidence",
}
_OTHERS = {
    PRIOR: "how seldom two records match, and how often they only look alike",
    RIVALS: "how it stands against the other candidates of its two records",
    MODEL: "the trained model's reading of the two records",
    FORBIDDEN: "a field that must be equal differs",
}


@dataclass(frozen=True)
class RecordExplanation:
    """Why two records match or don't. `heads` has one verdict, and the `kind` of a field's reason is its name."""

    record_a: Mapping[str, Any]
    record_b: Mapping[str, Any]
    heads: dict[str, Verdict]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        return "\n".join(verdict_as_text(*each) for each in self.heads.items())

    def _repr_html_(self) -> str:
        records = (
            ", ".join(f"{name}: {value}" for name, value in each.items()) for each in (self.record_a, self.record_b)
        )
        parts = [
            *(f"<p>{escape(record)}</p>" for record in records),
            *(verdict_as_html(*each) for each in self.heads.items()),
        ]
        return f"<div>{''.join(parts)}</div>"


def _in_words(matching: Matching, edge: Edge, pair: np.ndarray, measures: Mapping[str, np.ndarray]) -> dict[str, str]:
    records, words = matching.records, dict(_OTHERS)
    findings = {
        each.field.name: _LEVELS[level] for each, level in zip(records.others, records.levels(pair)[0], strict=True)
    }
    if main := records.schema.main:
        findings[main.name] = f"{score_of(measures)[0]:.0%} alike" if measures else "as the model reads them"
        kinds = conflicts.conflicts_between(*(records.main[record] for record in pair[0]))
        words[CONFLICT] = f"{main.name}: the two conflict ({', '.join(kinds)})"
    for field in records.schema.fields:
        first, second = (field.values[row][:_LONGEST_QUOTE] for row in edge)
        words[field.name] = f"{field.name}: {first!r} and {second!r}, {findings[field.name]}"
    return words


def explain_rows(matching: Matching, edge: Edge, threshold: Threshold = None) -> RecordExplanation:
    """The shares add up to the logit that the run gave this pair of rows."""
    pair = matching.record_pairs([edge])
    if pair.min() < 0:
        raise LikewiseError("One of the records has nothing to compare: all of its fields are blank.")
    evidence = matching.judge.weigh(pair)
    words, logit = (
        _in_words(matching, edge, pair, evidence.measures),
        matching.refit.logits(matching.weights, evidence)[0],
    )
    shares = {name: float(share[0]) for name, share in evidence.shares.items()}
    reasons = [
        Reason(name.strip("()") if name in (*_OTHERS, CONFLICT) else name, words[name], share, [], [])
        for name, share in shares.items()
        if share or name not in (*_OTHERS, CONFLICT)
    ]
    if matching.answers:
        reasons.append(Reason("answers", "what the answers have taught", float(logit) - sum(shares.values()), [], []))
    answer = matching.answers.get((min(edge), max(edge)))
    if answer is not None or pair[0, 0] == pair[0, 1]:
        certain = -_CERTAIN_LOGIT if answer is False else _CERTAIN_LOGIT
        why = "the two are copies" if answer is None else f"this pair was answered {'yes' if answer else 'no'}"
        reasons.append(Reason("certain", why, certain - float(logit), [], []))
        logit = certain
    probability, own = sigmoid(np.array([logit, evidence.cuts[0]])).tolist()
    threshold = own if threshold is None else one_probability(threshold)
    is_match = probability >= threshold
    left, right = matching.tables[0], matching.tables[-1]
    shown = left.record(edge[0]), right.record(edge[1] - (0 if left is right else len(left)))
    return RecordExplanation(
        *shown, {DEFAULT_HEAD: Verdict(probability, threshold, is_match, is_match, float(logit), reasons)}
    )
