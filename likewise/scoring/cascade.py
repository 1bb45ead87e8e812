"""A judge made of two: a bi-encoder scores every pair, and a reader reads those whose answer it could change."""

import hashlib
import json
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import sigmoid
from ..data.languages import language_of
from ..data.pairs import TextPair
from ..formats import FORMAT_VERSION
from ..inputs.ragged import Texts
from ..rules.certainty import CERTAIN_LOGIT
from ..rules.details import EXACT, READER
from ..storage import layouts
from .decision import Decision
from .logistic import most_probable_weights
from .model import ModelScorer
from .passages import best_aligned
from .protocol import Scores
from .scorer import Calibrate, Convert, Scorer

FIRST_STAGE, BIAS = "first stage", "bias"
# Below this logit of the first stage, an exact conflict has settled the pair, and no reader may overrule it.
SETTLED_BELOW = -2.2
_READINGS_REMEMBERED = 20_000
# How far a weight, and the bias, are expected to move in calibration.
_WEIGHT_DEVIATION, _BIAS_DEVIATION = 0.3, 2.0
_LOADING = threading.Lock()
_language_of = lru_cache(_READINGS_REMEMBERED)(language_of)


@dataclass(frozen=True)
class OnHub:
    """A reader that is downloaded when a pair first needs it. A saved cascade keeps only its name."""

    name: str
    load: Callable[[str], Scorer]


@dataclass(eq=False)
class Stage:
    """A reader, and how its reading is weighed.

    Attributes:
        languages: it reads a pair if both texts are in one of these. With none, it reads any.
        weights: by name, for the first stage's logit, for the reader's, and the bias.
        band: the first stage's logits between which a pair is read.
    """

    source: Scorer | OnHub
    languages: Sequence[str]
    weights: dict[str, float]
    band: Sequence[float]
    _loaded: Scorer | None = field(default=None, repr=False)
    _readings: dict[TextPair, dict[str, float]] = field(default_factory=dict, repr=False)

    @property
    def reader(self) -> Scorer:
        with _LOADING:
            if self._loaded is None:
                self._loaded = self.source.load(self.source.name) if isinstance(self.source, OnHub) else self.source
            return self._loaded

    def knows(self, pair: TextPair) -> bool:
        return not self.languages or all(_language_of(text) in self.languages for text in pair)

    def inputs(self, pairs: Sequence[TextPair], first_logits: np.ndarray) -> np.ndarray:
        """(pairs, weights). Readings are remembered, because `explain` scores one pair many times."""
        remembered = self._readings if len(self._readings) < _READINGS_REMEMBERED else {}
        if new := sorted({pair for pair in pairs if pair not in remembered}):
            found = self.reader.reading(new)
            remembered.update({pair: {name: each[at] for name, each in found.items()} for at, pair in enumerate(new)})
        self._readings = remembered
        rows = (remembered[pair] | {FIRST_STAGE: own, BIAS: 1} for pair, own in zip(pairs, first_logits, strict=True))
        return np.array([[row.get(name, 0.0) for name in self.weights] for row in rows], dtype=float)

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs @ np.array([*self.weights.values()])).clip(1 - CERTAIN_LOGIT, CERTAIN_LOGIT - 1)

    def saved(self) -> dict[str, Any]:
        name = self.source.name if isinstance(self.source, OnHub) else None
        return {"name": name, "languages": self.languages, "weights": [*self.weights.items()], "band": self.band}


@dataclass(eq=False)
class Cascade(Scorer):
    """For one yes/no head. A pair goes to the first of the `stages` that knows its language."""

    first: ModelScorer
    stages: list[Stage]
    decision: Decision
    has_prior: bool

    kind = "cascade"

    def __post_init__(self) -> None:
        self.layout, self.token_limit = self.first.layout, self.first.token_limit
        self.symmetric, self.reuses_states = self.first.symmetric, self.first.reuses_states

    @property
    def models(self) -> list[ModelScorer]:
        return [self.first]

    @property
    def is_starter(self) -> bool:
        return self.has_prior

    def without_reader(self) -> ModelScorer:
        return self.first

    def _as_read(self, pair: TextPair) -> TextPair:
        first, second = sorted(self.first.glossary.rewritten(text) for text in pair)
        return best_aligned((first, second))

    def _are_settled(self, pairs: Sequence[TextPair], logits: np.ndarray) -> np.ndarray:
        """The rules know values better than a reader does, so it has no say where those are what differs."""
        is_settled, lowest = np.abs(logits) >= CERTAIN_LOGIT, min(stage.band[0] for stage in self.stages)
        rules, rows = self.first.backend.detail_reader, np.flatnonzero(~is_settled & (logits >= lowest))
        if rules and len(rows):
            prepared, unlikely = self.first.prepare([pairs[row] for row in rows.tolist()]), logits[rows] < SETTLED_BELOW
            exact = np.isin(rules.names, [f"{kind}, close" for kind in EXACT])
            is_settled[rows[unlikely]] = prepared.details(np.flatnonzero(unlikely))[:, exact].any(1)
            is_settled[rows] |= np.array([rules.differ_in_quantities_alone(each) for each in prepared.tokens])
        return is_settled

    def _readings(self, pairs: Sequence[TextPair], logits: np.ndarray) -> list[tuple[Stage, np.ndarray, np.ndarray]]:
        """For each stage that has pairs to read: their rows, and its inputs."""
        found, is_taken = [], self._are_settled(pairs, logits)
        for stage in self.stages:
            in_band = np.flatnonzero(~is_taken & (stage.band[0] <= logits) & (logits <= stage.band[1]))
            if rows := [row for row in in_band.tolist() if stage.knows(pairs[row])]:
                is_taken[rows] = True
                found.append(
                    (stage, np.array(rows), stage.inputs([self._as_read(pairs[at]) for at in rows], logits[rows]))
                )
        return found

    def _with_readings(self, pairs: Sequence[TextPair], first: Scores) -> Scores:
        logits = first.logits.copy()
        for stage, rows, inputs in self._readings(pairs, first.logits[:, 0]):
            logits[rows, 0] = stage.logits(inputs)
        return Scores(logits, first.truncated)

    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores:
        first = self.first.score(pairs, ignoring)
        return first if READER in ignoring else self._with_readings(pairs, first)

    def score_from_states(self, states: Texts, rows: np.ndarray, pairs: Sequence[TextPair]) -> Scores:
        return self._with_readings(pairs, self.first.score_from_states(states, rows, pairs))

    def calibrator(self, pairs: Sequence[TextPair]) -> tuple[Calibrate, np.ndarray]:
        """Each stage's weights are fitted again, from its present ones."""
        first = self.first.score(pairs)
        readings = [(*each, [*each[0].weights.values()]) for each in self._readings(pairs, first.logits[:, 0])]

        def calibrate(labels: np.ndarray) -> np.ndarray:
            logits, self.has_prior = first.logits.copy(), False
            for stage, rows, inputs, prior in readings:
                given = ~np.isnan(labels[rows, 0])
                deviations = np.array(
                    [_BIAS_DEVIATION if name == BIAS else _WEIGHT_DEVIATION for name in stage.weights]
                )
                fitted = most_probable_weights(inputs[given], labels[rows[given], 0], np.array(prior), deviations)
                stage.weights = dict(zip(stage.weights, fitted.tolist(), strict=True))
                logits[rows, 0] = stage.logits(inputs)
            return sigmoid(np.stack([logits, logits]))

        return calibrate, first.truncated

    def converted(self, convert: Convert) -> "Cascade":
        stages = [
            Stage(each.reader.converted(convert), each.languages, each.weights, each.band) for each in self.stages
        ]
        return replace(self, first=self.first.converted(convert), stages=stages)

    def _own_readers(self) -> list[Scorer]:
        return [stage.source for stage in self.stages if isinstance(stage.source, Scorer)]

    def fingerprint(self, as_saved: bool = False) -> str:
        parts = [each.fingerprint(as_saved) for each in (self.first, *self._own_readers())]
        return hashlib.sha256(json.dumps([parts, [stage.saved() for stage in self.stages]]).encode()).hexdigest()

    def size(self) -> int:
        return self.first.size() + sum(reader.size() for reader in self._own_readers())

    def save(self, folder: Path) -> None:
        self.first.save(folder)
        for number, reader in enumerate(self._own_readers()):
            (folder / layouts.READER.format(number)).mkdir()
            reader.save(folder / layouts.READER.format(number))
        about = {
            "format_version": FORMAT_VERSION,
            "first": self.first.fingerprint(as_saved=True),
            "fingerprint": self.fingerprint(as_saved=True),
            "starter": self.has_prior,
            "decision": self.decision.saved(),
            "stages": [stage.saved() for stage in self.stages],
        }
        (folder / layouts.CASCADE).write_text(json.dumps(about, indent=2), encoding="utf-8")
