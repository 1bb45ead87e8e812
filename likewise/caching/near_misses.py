"""What the model has to say in a cache: it refuses near misses, and finds one answer in two wordings."""

import numpy as np

from ..arrays import sigmoid
from ..data.texts import clean
from ..rules.details import EXACT, PRIORS
from ..scoring.scorer import Scorer
from ..scoring.starter import language_warning

# From this probability of the first stage, two texts look the same.
_LOOKS_THE_SAME = 0.9


def _least_probability(scorer: Scorer, pair: tuple[str, str]) -> float:
    return float(scorer.decision.match_probabilities(sigmoid(scorer.score([pair]).logits)).min())


def is_near_miss(scorer: Scorer, question: str, stored: str) -> bool:
    """Whether the two conflict, or can't be read well enough to tell. A reader is asked only if they look alike."""
    model, pair = scorer.encoder, (question, stored)
    prepared = model.prepare([pair])
    if prepared.truncated[0] or prepared.known[0] < 0 or language_warning(model, question):
        return True
    values = dict(zip(model.settings.details, prepared.details([0])[0], strict=True))
    if any(values.get(f"{kind}, apart") for kind in EXACT) or any(values.get(f"{kind}, close") for kind in PRIORS):
        return True
    if scorer.without_reader() is scorer or _least_probability(model, pair) < _LOOKS_THE_SAME:
        return False
    return not np.all(scorer.predict([pair], scorer.decision).matches)


def are_one_answer(scorer: Scorer, first: str, second: str) -> bool:
    return _least_probability(scorer.without_reader(), (clean(first), clean(second))) >= _LOOKS_THE_SAME
