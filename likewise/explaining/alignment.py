"""Which words of two texts the encoder takes for each other."""

import numpy as np

from ..scoring.model import ModelScorer
from ..search.vectors import unit
from .explanation import Link, Span
from .places import Placed

_LEAST_COSINE = 0.55


def align(model: ModelScorer, first: Placed, second: Placed) -> tuple[list[Link], list[list[Span]], list[list[Span]]]:
    """The links between words that are each other's best partner; each side's other words; and what was not read."""
    tokens = [first.ids[at] for at in first.kept], [second.ids[at] for at in second.kept]
    texts = model.reader.read_pairs(model.backend.run_encoder, [tokens])
    states = np.split(texts.states, [texts.token_offsets[1]])
    # A symmetric cross-encoder puts the two in an order of its own.
    if model.settings.is_cross and model.symmetric and tokens[1] < tokens[0]:
        states.reverse()
    words = [side.words(len(read)) for side, read in zip((first, second), states, strict=True)]
    links, spans = [], [list(side) for side in words]
    if all(words):
        vectors = (
            unit(np.stack([read[at].mean(0) for at in side.values()])) for side, read in zip(words, states, strict=True)
        )
        cosines = next(vectors) @ next(vectors).T
        spellings = [
            np.array([side.text[slice(*span)].casefold() for span in own])
            for side, own in zip((first, second), spans, strict=True)
        ]
        # A word that stands on both sides has a partner, however much its surroundings differ.
        strength = cosines + (spellings[0][:, None] == spellings[1])
        while strength.max() >= _LEAST_COSINE:
            rows = np.flatnonzero(
                (strength.argmax(0)[strength.argmax(1)] == np.arange(len(strength)))
                & (strength.max(1) >= _LEAST_COSINE)
            )
            columns = strength.argmax(1)[rows]
            links += [
                Link(spans[0][i], spans[1][j], round(float(cosines[i, j]), 3))
                for i, j in zip(rows, columns, strict=True)
            ]
            strength[rows], strength[:, columns] = -1, -1
    linked = {link.in_a for link in links}, {link.in_b for link in links}
    alone = [[span for span in side if span not in taken] for side, taken in zip(spans, linked, strict=True)]
    unread = [side.unread(len(read)) for side, read in zip((first, second), states, strict=True)]
    return sorted(links, key=lambda link: link.in_a), alone, unread
