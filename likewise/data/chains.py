"""Labels that contradict each other through a chain: A is B, and B is C, but A is not C."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .pairs import TextPair
from .texts import text_key

# Meanings drift along a longer chain, and a larger search would not keep the time linear.
_LONGEST, _MOST_REACHED = 6, 2000


def _path(same: dict[str, list[tuple[str, int]]], start: str, goal: str) -> list[int] | None:
    """The rows of a shortest chain of yes labels."""
    paths, frontier = {start: list[int]()}, [start]
    for text in frontier:
        for other, row in same[text][:_MOST_REACHED] if len(paths[text]) < _LONGEST else ():
            if other not in paths:
                paths[other] = [*paths[text], row]
                frontier.append(other)
        if goal in paths or len(paths) > _MOST_REACHED:
            break
    return paths.get(goal)


def contradicting_chains(pairs: Sequence[TextPair], is_same: np.ndarray) -> list[list[int]]:
    """For each no that yes labels contradict: its row, and then theirs."""
    keys, same = [(text_key(first), text_key(second)) for first, second in pairs], defaultdict(list)
    for row in np.flatnonzero(is_same).tolist():
        for text, other in (keys[row], keys[row][::-1]):
            same[text].append((other, row))
    denied = (row for row in np.flatnonzero(~is_same).tolist() if all(text in same for text in keys[row]))
    return [[row, *path] for row in denied if (path := _path(same, *keys[row]))]
