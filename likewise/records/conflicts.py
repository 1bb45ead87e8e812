"""The conflicts between two records' main fields, by the rules that a model reads a pair of texts with."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from ..rules.details import PRIORS, Finding, find_conflicts
from ..rules.lexicon import FUNCTION, Lexicon, lexicon_of, pack
from ..rules.parsing import ParsedText, parse
from . import normalising

# Two sources give one thing different codes and extra words, so a conflict counts as far as the names otherwise agree.
# A replaced word or name is left to their similarity, since names are mostly words that no list knows.
KINDS = ("number", "unit", "date", "denial", "opposite", "order", "characters")
# One source writes a long code with hyphens, and another without.
_LONG_CODE = re.compile(r"(?=(?:-?[A-Za-z]*\d){6})[A-Za-z\d]+(?: ?-[A-Za-z\d]+)+")


@cache
def _lexicon() -> Lexicon:
    return lexicon_of(pack([]))


@lru_cache(16_384)
def _parsed(text: str) -> ParsedText:
    joined = _LONG_CODE.sub(lambda code: re.sub("[ -]", "", code[0]), text[: normalising.LONGEST_VALUE])
    return parse(joined, _lexicon())


def _counts(finding: Finding, first: ParsedText) -> bool:
    """The words of a name come in any order, unless a small word such as "to" stands between them."""
    if finding.kind != "order" or isinstance(finding.first, str):
        return finding.kind in KINDS
    places = [place for place, _ in finding.first]
    return any(
        word.entry.role == FUNCTION and places and places[0] < word.place < places[-1] for word in first.sequence
    )


def conflicts_between(first: str, second: str) -> dict[str, float]:
    """For each kind that is found, the log of the chance that the two match in spite of it."""
    one, two = map(_parsed, sorted((first, second)))
    found = ((each, closeness) for each, closeness in find_conflicts(one, two, _lexicon()) if _counts(each, one))
    return {each.kind: closeness * np.log(PRIORS[each.kind][0]) for each, closeness in found if closeness}


def log_tolerances(texts: Sequence[str], pairs: np.ndarray) -> np.ndarray:
    return np.array([sum(conflicts_between(texts[first], texts[second]).values()) for first, second in pairs.tolist()])
