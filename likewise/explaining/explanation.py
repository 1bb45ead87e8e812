"""An explanation, and its forms: JSON, plain text and HTML."""

import itertools
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any

# The start and end of some characters in the user's own text.
Span = tuple[int, int]


@dataclass(frozen=True)
class Reason:
    """One piece of evidence.

    Attributes:
        kind: such as "number" or "order". `Matcher.predict` leaves it out when given this as `ignoring`.
        text: in plain words.
        share: what it adds to the logit: what taking it out would change, once the reasons above it are out.
        in_a, in_b: where it stands in each text.
    """

    kind: str
    text: str
    share: float
    in_a: list[Span]
    in_b: list[Span]


@dataclass(frozen=True)
class Verdict:
    """One head's answer. The shares of its `reasons` add up to `logit`, whose sigmoid is `probability`.

    Attributes:
        classes, same_class: each class's probability, and the class that `probability` is of, if the head has classes.
        scale: the lowest and the highest score of a graded head.
    """

    probability: float
    threshold: float
    match: bool
    answer: bool | float | str
    logit: float
    reasons: list[Reason]
    classes: dict[str, float] = field(default_factory=dict)
    same_class: str | None = None
    scale: tuple[float, float] | None = None


@dataclass(frozen=True)
class Link:
    """A word of each text that the encoder aligns with the other, and their cosine."""

    in_a: Span
    in_b: Span
    cosine: float


@dataclass(frozen=True)
class Explanation:
    """Why a model answered as it did for one pair.

    Attributes:
        heads: each head's verdict, with its reasons.
        aligned: the words that have a partner.
        alone_a, alone_b: the words that have none.
        unread_a, unread_b: what was left out, because both texts share it or because it is past the limit.
    """

    text_a: str
    text_b: str
    heads: dict[str, Verdict]
    aligned: list[Link]
    alone_a: list[Span]
    alone_b: list[Span]
    unread_a: list[Span]
    unread_b: list[Span]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        lines = [verdict_as_text(*each) for each in self.heads.items()]
        pairs = ((self.text_a[slice(*link.in_a)], self.text_b[slice(*link.in_b)]) for link in self.aligned)
        lines.append(f"Aligned: {', '.join(a if a == b else f'{a} ~ {b}' for a, b in pairs) or 'nothing'}")
        for which, text, alone in (("first", self.text_a, self.alone_a), ("second", self.text_b, self.alone_b)):
            lines.append(
                f"No partner, in the {which} text: {', '.join(text[start:end] for start, end in alone) or 'nothing'}"
            )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        against = [reason for verdict in self.heads.values() for reason in verdict.reasons if reason.share < 0]
        texts = (
            _marked(self.text_a, self.unread_a, self.alone_a, [span for reason in against for span in reason.in_a]),
            _marked(self.text_b, self.unread_b, self.alone_b, [span for reason in against for span in reason.in_b]),
        )
        parts = [f'<p style="white-space:pre-wrap">{text}</p>' for text in texts]
        parts += [verdict_as_html(*each) for each in self.heads.items()]
        return f"<div>{''.join(parts)}</div>"


def in_words(answer: bool | float | str) -> str:
    if isinstance(answer, bool):
        return "yes" if answer else "no"
    return f"{answer:.2f}" if isinstance(answer, float) else answer


def _headline(head: str, verdict: Verdict) -> str:
    said = in_words(verdict.answer)
    if verdict.scale:
        return f"{head}: {said} out of {verdict.scale[1]:g}"
    if verdict.same_class:
        each = ", ".join(f"{name} {chance:.3f}" for name, chance in verdict.classes.items())
        return f"{head}: {said} ({each}). The reasons count for {verdict.same_class}"
    return f"{head}: {said}, with probability {verdict.probability:.3f} against a threshold of {verdict.threshold:.3f}"


def verdict_as_text(head: str, verdict: Verdict) -> str:
    reasons = (f"  {reason.share:+6.2f}  {reason.text}" for reason in verdict.reasons)
    return "\n".join([_headline(head, verdict), *reasons, f"  {verdict.logit:+6.2f}  in all: the logit"])


def verdict_as_html(head: str, verdict: Verdict) -> str:
    rows = (
        f'<tr><td>{reason.share:+.2f}</td><td style="text-align:left">{escape(reason.text)}</td></tr>'
        for reason in verdict.reasons
    )
    return f"<p><b>{escape(_headline(head, verdict))}</b></p><table>{''.join(rows)}</table>"


def _marked(text: str, unread: list[Span], alone: list[Span], conflicting: list[Span]) -> str:
    styles = [""] * len(text)
    for style, spans in (
        ("opacity:.5", unread),
        ("background:#fde68a;color:#000", alone),
        ("background:#fca5a5;color:#000", conflicting),
    ):
        for start, end in spans:
            styles[start:end] = [style] * (end - start)
    cuts = [0, *(at for at in range(1, len(text)) if styles[at] != styles[at - 1]), len(text)]
    runs = ((escape(text[start:end]), styles[start] if text else "") for start, end in itertools.pairwise(cuts))
    return "".join(f'<span style="{style}">{run}</span>' if style else run for run, style in runs)
