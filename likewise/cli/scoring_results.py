"""`evaluate --truth`: how good some clusters or links are, and their worst mistakes."""

from typing import Any

import numpy as np

from ..data.pairs import Edge
from ..records.explaining import explain_rows
from ..records.matching import Matching
from ..records.results import pairs_outside, pairwise_figures, read_result, with_truth
from ..records.running import Request
from .destination import beside
from .display import show, show_json, show_table
from .opening import Opening

_MISTAKES_SHOWN = 5
_TEXT_SHOWN = 80


def _worst(run: Matching, edges: list[Edge], is_match: bool) -> list[dict[str, Any]]:
    """The pairs that were most surely, and wrongly, called `is_match`, each with the reason that misled most."""
    edges = [edge for edge in edges if run.record_pairs([edge]).min() >= 0]
    margins, sign = run.margins_of(run.record_pairs(edges), run.margins()), 1 if is_match else -1
    ids, texts = ([each for table in run.tables for each in getattr(table, name)] for name in ("ids", "texts"))
    mistakes = []
    for edge in (edges[at] for at in np.argsort(-sign * margins, kind="stable")[:_MISTAKES_SHOWN]):
        (verdict,) = explain_rows(run, edge).heads.values()
        of_fields = [each for each in verdict.reasons if each.kind != "prior"] or verdict.reasons
        reason = max(of_fields, key=lambda each: sign * each.share).text
        about = {"mistake": "wrongly matched" if is_match else "missed", "probability": round(verdict.probability, 3)}
        mistakes.append(
            about | {"ids": [ids[row] for row in edge], "texts": [texts[row] for row in edge], "reason": reason}
        )
    return mistakes


def evaluate_result(file: str, truth: str, opening: Opening, as_json: bool) -> None:
    """The reasons are those of a new run with the defaults, on the records that the file holds."""
    result, true, unknown = with_truth(read_result(file, beside(file, "unlinked")), truth)
    figures, mistakes = pairwise_figures(result.groups, true, unknown), []
    wrong, missed = list(pairs_outside(result.groups, true)), list(pairs_outside(true, result.groups))
    if wrong or missed:
        run = Request.of({}).run(opening.source, result.tables)
        mistakes = [*_worst(run, wrong, is_match=True), *_worst(run, missed, is_match=False)]
    if as_json:
        show_json(figures | {"mistakes": mistakes})
        return
    show("Precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}.".format(**figures))
    show("Pairs found: {pairs_found:,}. True pairs: {true_pairs:,}.".format(**figures))
    rows = [
        [
            each["mistake"],
            ", ".join(map(str, each["ids"])),
            *(text[:_TEXT_SHOWN] for text in each["texts"]),
            each["reason"],
        ]
        for each in mistakes
    ]
    if rows:
        show_table(["mistake", "ids", "first", "second", "why"], rows)
