"""Signs that change a meaning: those of a grade or a name, as in A+ and C#, and those that compare, as in x < 5."""

from collections.abc import Sequence
from itertools import takewhile

Extent = tuple[int, int]

_SUFFIXES = frozenset("+#-−")
_COMPARING = frozenset("<>=≤≥≠!")
_COMPARISONS = {"<": "<", ">": ">", "=": "=", "==": "=", "<=": "≤", "≤": "≤", ">=": "≥", "≥": "≥", "!=": "≠", "≠": "≠"}
_LONGEST_SIGNED = 2


def _suffixes(atoms: Sequence[str]) -> dict[str, dict[str, Extent]]:
    """For each letter or two, the signs that follow it."""
    found: dict[str, dict[str, Extent]] = {}
    for at, atom in enumerate(atoms):
        if len(atom) <= _LONGEST_SIGNED and atom.isascii() and atom.isalpha():
            signs = "".join(takewhile(_SUFFIXES.__contains__, atoms[at + 1 : at + 3])).replace("−", "-")
            found.setdefault(atom, {})[signs] = at, 1 + len(signs)
    return found


def _comparisons(atoms: Sequence[str]) -> dict[str, Extent]:
    found = {}
    for at, atom in enumerate(atoms):
        if atom in _COMPARING and not (at and (atoms[at - 1] in _COMPARING or atoms[at - 1] == "-")):
            signs = "".join(takewhile(_COMPARING.__contains__, atoms[at : at + 3]))
            if signs in _COMPARISONS:
                found[_COMPARISONS[signs]] = at, len(signs)
    return found


def _signs_differ(letters: str, ours: str, theirs: str) -> bool:
    """A dash is as often a hyphen, and after a small word a sign is a "+" for "and", or the "#" of a number."""
    return bool(ours and theirs) or (len(letters) == 1 and letters not in "ai" and "-" not in ours + theirs)


def sign_clashes(first: Sequence[str], second: Sequence[str]) -> list[tuple[Extent, Extent]]:
    """Where two texts, given as atoms, have different signs in the same role."""
    if all(_SUFFIXES.isdisjoint(side) and _COMPARING.isdisjoint(side) for side in (first, second)):
        return []
    clashes, signed = [], _suffixes(second)
    for letters, ours in _suffixes(first).items():
        theirs = signed.get(letters, {})
        only = ((one, two) for one in ours if one not in theirs for two in theirs if two not in ours)
        clashes += [(ours[one], theirs[two]) for one, two in only if _signs_differ(letters, one, two)]
    ours, theirs = _comparisons(first), _comparisons(second)
    return clashes + [
        (ours[one], theirs[two]) for one in ours if one not in theirs for two in theirs if two not in ours
    ]
