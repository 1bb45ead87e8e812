"""Each piece of evidence with its share of the score, found by taking it out of the real model."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..data.texts import clean
from ..kinds.classes import Classes
from ..kinds.graded import Graded
from ..kinds.kind import Kind
from ..rules.certainty import OPEN, SAME
from ..rules.details import EVIDENCE, READER, Details, Finding
from ..scoring.classifier import RELATION
from ..scoring.decision import LENGTH_GROUPS, Decision, length_groups
from ..scoring.model import ModelScorer
from ..scoring.prediction import Prediction
from ..scoring.scorer import Scorer
from .alignment import align
from .explanation import Explanation, Reason, Span, Verdict
from .places import Placed

_LONGEST_QUOTE = 60
_TALLIES = {
    "vocabulary": "how many words have no partner",
    "identifiers": "which names, numbers and codes both hold",
    "phrasing": "shared phrases, word order and length",
    "shared text": "the text that both share, which was left out",
}
_REST = "the meaning of the whole, as the encoder reads it"


class Evidence(NamedTuple):
    text: str
    in_a: list[Span]
    in_b: list[Span]


def _quote(side: Placed, spans: list[Span]) -> str:
    quoted = ", ".join(side.text[start:end] for start, end in dict.fromkeys(spans))
    return quoted if len(quoted) <= _LONGEST_QUOTE else f"{quoted[:_LONGEST_QUOTE]}…"


def _in_words(kind: str, sides: Sequence[Placed], spans: list[list[Span]]) -> str:
    first, second = (_quote(side, own) for side, own in zip(sides, spans, strict=True))
    if kind == "order" and len(spans[0]) == 2:
        return f"{_quote(sides[0], spans[0][:1])} and {_quote(sides[0], spans[0][1:])} trade places"
    if first and second:
        return f"{first} against {second}{', which the glossary says differ' * (kind == 'glossary')}"
    what = {"denial": "denies, with", "order": "turns the roles around, with"}.get(kind, "has")
    return f"only the {'first' if first else 'second'} text {what} “{first or second}”"


def _of_finding(finding: Finding, details: Details, sides: Sequence[Placed], pieces: Sequence[bytes]) -> Evidence:
    spans = [
        side.of_characters(where)
        if isinstance(where, str)
        else sorted(side.of_atoms(parsed, extent, pieces) for extent in where)
        for side, parsed, where in zip(sides, details.parsed, (finding.first, finding.second), strict=True)
    ]
    return Evidence(_in_words(finding.kind, sides, spans), *spans)


def _placed(model: ModelScorer, pair: Sequence[str]) -> tuple[list[Placed], dict[str, Evidence]]:
    """The two texts as this model reads them, and what it finds in them."""
    sides, reader = [Placed(model, text) for text in pair], model.backend.detail_reader
    if reader is None:
        return sides, {}
    details = reader.read((sides[0].ids, sides[1].ids), [model.tokenizer.unescaped(clean(text)) for text in pair])
    for side, kept in zip(sides, details.kept or (), strict=False):
        side.kept = kept
    found = {finding.kind: _of_finding(finding, details, sides, reader.lexicon.pieces) for finding in details.findings}
    tallies = {kind: Evidence(text, [], []) for kind, text in _TALLIES.items() if kind != "shared text" or details.kept}
    return sides, found | tallies


def conflicts_in_words(model: ModelScorer, pair: Sequence[str]) -> list[str]:
    return [evidence.text for kind, evidence in _placed(model, pair)[1].items() if kind not in _TALLIES]


def _certain(scorer: Scorer, pair: tuple[str, str]) -> str | None:
    answers = {int(model.prepare([pair]).known[0]) for model in scorer.models}
    if len(answers) != 1 or OPEN in answers:
        return None
    return (
        "the texts are the same, but for how they are typed" if SAME in answers else "the model can't read what differs"
    )


def _same_by_glossary(scorer: Scorer, *texts: str) -> list[Reason]:
    """These have no share of their own, because the encoder sees only the one spelling."""
    return [
        Reason("glossary", f"{text[slice(*span)]} is read as {phrase}", 0.0, [span] * (1 - side), [span] * side)
        for side, text in enumerate(texts if scorer.models else ())
        for span, phrase in scorer.encoder.glossary.replaced_in(text)
    ]


def _particulars(result: Prediction, head: str, kind: Kind) -> dict[str, Any]:
    """An NLI model's classes stand beside its one head."""
    if isinstance(kind, Graded):
        return {"scale": (kind.low, kind.high)}
    owner = head if isinstance(kind, Classes) else RELATION
    chances = result.class_probabilities[owner][0].tolist() if owner in result.classes else []
    same = (kind.same or kind.names[0]) if isinstance(kind, Classes) else None
    return {"classes": dict(zip(result.classes.get(owner, ()), chances, strict=True)), "same_class": same}


def _verdicts(scorer: Scorer, decision: Decision, text_a: str, text_b: str) -> tuple[dict[str, Verdict], list[Placed]]:
    """Each head's, and the two texts as the embedder reads them."""
    pair, evidence = (clean(text_a), clean(text_b)), dict[str, Evidence]()
    sides: list[Placed] = []
    for model in sorted(scorer.models, key=lambda model: model is scorer.encoder):
        sides, found = _placed(model, (text_a, text_b))
        evidence |= found
    if scorer.without_reader() is not scorer:
        evidence[READER] = Evidence("what the reader makes of the two texts together", [], [])
    certain, result = _certain(scorer, pair), scorer.predict([pair], decision)

    @cache
    def logits(*without: str) -> np.ndarray:
        ignored = [name for kind in without for name in EVIDENCE[kind]]
        # A vote's share of 0 or 1 has no finite logit.
        return decision.match_probabilities(scorer.score([pair], ignored).logits.astype(float).clip(-16, 16))[0]

    verdicts = {}
    for at, head in enumerate(decision.heads):
        ranked = (
            []
            if certain
            else sorted(evidence, key=lambda kind: (kind in _TALLIES, -abs(logits()[at] - logits(kind)[at])))
        )
        levels = [float(logits(*sorted(ranked[:count]))[at]) for count in range(len(ranked) + 1)]
        shares = [
            Reason(kind, evidence[kind].text, before - after, *evidence[kind][1:])
            for kind, before, after in zip(ranked, levels, levels[1:], strict=False)
        ]
        reasons = [reason for reason in shares if reason.share]
        reasons += [*_same_by_glossary(scorer, text_a, text_b), Reason("meaning", certain or _REST, levels[-1], [], [])]
        threshold = decision.threshold(head, LENGTH_GROUPS[length_groups([pair])[0]])
        said = (
            float(result.probabilities[0, at]),
            threshold,
            bool(result.matches[0, at]),
            result.answers[head][0].item(),
        )
        verdicts[head] = Verdict(*said, levels[0], reasons, **_particulars(result, head, decision.kinds[head]))
    return verdicts, sides


def explain(scorer: Scorer, decision: Decision, text_a: str, text_b: str) -> Explanation:
    verdicts, sides = _verdicts(scorer, decision, text_a, text_b)
    if not sides:
        return Explanation(text_a, text_b, verdicts, [], [], [], [], [])
    links, alone, unread = align(scorer.encoder, *sides)
    return Explanation(text_a, text_b, verdicts, links, alone[0], alone[1], unread[0], unread[1])


def top_reason(scorer: Scorer, decision: Decision, text_a: str, text_b: str, head: str) -> str:
    """What most supports the answer that was given."""
    verdict = _verdicts(scorer, decision, text_a, text_b)[0][head]
    return max(verdict.reasons, key=lambda reason: reason.share if verdict.match else -reason.share).text
