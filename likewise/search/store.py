"""Distinct texts, each encoded once, for comparing many with many."""

from collections.abc import Sequence

import numpy as np

from ..portable.ragged import Texts
from ..scoring.model import ModelScorer
from ..scoring.protocol import Scorer
from .encoding import Encoder, note_cut
from .progress import Progress
from .vectors import in_int8

_MOST_STATE_BYTES, _BYTES_A_TOKEN = 2**29, 4


def caching_model(scorer: Scorer) -> ModelScorer | None:
    """The scorer itself, if it can judge a pair from its texts' stored states."""
    return scorer.single if scorer.single and not scorer.single.settings.is_cross else None


def kept_states(scorer: Scorer, texts: Sequence[str]) -> Texts | None:
    """The tokens' states in half precision, if the model can use them and they fit in memory."""
    model, expected = caching_model(scorer), sum(len(text.encode()) for text in texts) / _BYTES_A_TOKEN
    if model is None or 2 * model.settings.hidden_size * expected > _MOST_STATE_BYTES:
        return None
    tokens = model.tokenizer(texts)
    note_cut(model, sum(len(ids) > model.reader.limit for ids in tokens))
    return model.encode(tokens, np.float16)


class Store:
    """Every window is a vector, so a passage anywhere can be found.

    Attributes:
        vectors, owners: the vectors, and the number of each one's text.
        states: as `kept_states` gives them.
    """

    def __init__(self, scorer: Scorer, texts: Sequence[str], progress: Progress) -> None:
        self.texts, self.states = texts, kept_states(scorer, texts)
        if self.states:
            self.vectors = in_int8(self.states.windows)
            self.owners = np.repeat(np.arange(len(texts)), np.diff(self.states.window_offsets))
        else:
            self.vectors, self.owners = Encoder(scorer.embedder, progress).stacked(texts)
