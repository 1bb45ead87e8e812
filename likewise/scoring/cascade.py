"""A judge made of two: a bi-encoder scores every pair, and a reader reads those whose answer it could change."""

import hashlib
import json
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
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
from ..rules.details import EXACT_CONFLICTS, READER
from ..storage import layouts
from .backends import Placement
from .decision import Decision
from .logistic import most_probable_weights
from .model import ModelScorer
from .passages import best_aligned
from .protocol import Scores
from .scorer import Calibrate, Convert, Scorer

FIRST_STAGE, BIAS = "first stage", "bias"
# Below this logit of the first stage, an exact conflict has settled the pair, and no reader may overrule it.
SETTLED_BELOW = -2.2
ALWAYS = (-CERTAIN_LOGIT, CERTAIN_LOGIT)
_SUREST_READING = 8.0
_READINGS_REMEMBERED = 20_000
# How far a weight, and the bias, are expected to move in calibration.
_WEIGHT_DEVIATION, _BIAS_DEVIATION = 0.3, 2.0
_LOADING = threading.Lock()
_language_of = lru_cache(_READINGS_REMEMBERED)(language_of)


def is_within(band: Sequence[float], logits: np.ndarray) -> np.ndarray:
    return (band[0] <= logits) & (logits <= band[1])


def stage_inputs(
    names: Iterable[str], first_logits: np.ndarray, one: dict[str, np.ndarray], other: dict[str, np.ndarray]
) -> np.ndarray:
    """(pairs, names), from a reader's logits for the two orders of the texts. What it doesn't say counts as 0."""
    columns = {FIRST_STAGE: first_logits, BIAS: np.ones(len(first_logits))}
    for name in one:
        lower, higher = np.sort([one[name], other[name]], axis=0).clip(-_SUREST_READING, _SUREST_READING)
        columns |= {f"{name}, lower": lower, f"{name}, higher": higher}
    return np.column_stack([columns.get(name, np.zeros(len(first_logits))) for name in names]).astype(float)


def in_reading_order(pair: TextPair) -> TextPair:
    """The same whichever text is given first."""
    first, second = sorted(pair, key=lambda text: (-len(text), text))
    return best_aligned((first, second))


@dataclass(frozen=True)
class OnHub:
    """A reader that is downloaded when a pair first needs it. A saved cascade keeps only its name."""

    name: str
    load: Callable[[str, Placement], Scorer]
    placement: Placement

    def converted(self, convert: Convert) -> "Scorer | OnHub":
        return convert(self)


@dataclass(eq=False)
class Stage:
    """A reader, and how its reading is weighed.

    Attributes:
        languages: it reads a pair if both texts are in one of these. With none, it reads any.
        weights: by name, for the first stage's logit, for the reader's, and the bias.
        band: the first stage's logits between which a pair is read.
        second_band: the logits, after one order of the texts is read, between which the other order is read too.
        column: that of the yes/no head which it answers for.
    """

    source: Scorer | OnHub
    languages: Sequence[str]
    weights: dict[str, float]
    band: Sequence[float]
    second_band: Sequence[float] = ALWAYS
    column: int = 0
    _loaded: Scorer | None = field(default=None, init=False, repr=False)
    _readings: dict[TextPair, dict[str, float]] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_loaded": None, "_readings": {}}

    @property
    def reader(self) -> Scorer:
        with _LOADING:
            if self._loaded is None:
                source = self.source
                self._loaded = source.load(source.name, source.placement) if isinstance(source, OnHub) else source
            return self._loaded

    def knows(self, pair: TextPair) -> bool:
        return not self.languages or all(_language_of(text) in self.languages for text in pair)

    def _read(self, pairs: Sequence[TextPair]) -> dict[str, np.ndarray]:
        """Readings are remembered, because `explain` scores one pair many times."""
        remembered = self._readings if len(self._readings) < _READINGS_REMEMBERED else {}
        if new := sorted({pair for pair in pairs if pair not in remembered}):
            found = self.reader.reading(new)
            remembered.update({pair: {name: each[at] for name, each in found.items()} for at, pair in enumerate(new)})
        self._readings = remembered
        return {name: np.array([remembered[pair][name] for pair in pairs]) for name in remembered[pairs[0]]}

    def inputs(self, pairs: Sequence[TextPair], first_logits: np.ndarray) -> np.ndarray:
        """(pairs, weights), for at least one pair. Where only one order is read, it stands for both."""
        one = self._read(pairs)
        other = {name: logits.copy() for name, logits in one.items()}
        so_far = self.logits(stage_inputs(self.weights, first_logits, one, other))
        if len(rows := np.flatnonzero(is_within(self.second_band, so_far))):
            for name, logits in self._read([(pairs[row][1], pairs[row][0]) for row in rows.tolist()]).items():
                other[name][rows] = logits
        return stage_inputs(self.weights, first_logits, one, other)

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs @ np.array([*self.weights.values()])).clip(1 - CERTAIN_LOGIT, CERTAIN_LOGIT - 1)

    def saved(self) -> dict[str, Any]:
        name = self.source.name if isinstance(self.source, OnHub) else None
        bands = {"band": self.band, "second_band": self.second_band, "column": self.column}
        return {"name": name, "languages": self.languages, "weights": [*self.weights.items()], **bands}


@dataclass(eq=False)
class Cascade(Scorer):
    """For each yes/no head, a pair goes to the first of its `stages` that knows the pair's language."""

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
        first, second = map(self.first.glossary.rewritten, pair)
        return in_reading_order((first, second))

    def _are_settled(self, pairs: Sequence[TextPair], logits: np.ndarray) -> np.ndarray:
        """The rules know values better than a reader does, so it has no say where those are what differs."""
        is_settled, lowest = np.abs(logits) >= CERTAIN_LOGIT, min(stage.band[0] for stage in self.stages)
        rules, rows = self.first.backend.detail_reader, np.flatnonzero(~is_settled & (logits >= lowest))
        if rules and len(rows):
            prepared, unlikely = self.first.prepare([pairs[row] for row in rows.tolist()]), logits[rows] < SETTLED_BELOW
            exact = np.isin(rules.names, EXACT_CONFLICTS)
            is_settled[rows[unlikely]] = prepared.details(np.flatnonzero(unlikely))[:, exact].any(1)
            is_settled[rows] |= np.array([rules.differ_in_quantities_alone(each) for each in prepared.tokens])
        return is_settled

    def _readings(self, pairs: Sequence[TextPair], logits: np.ndarray) -> list[tuple[Stage, np.ndarray, np.ndarray]]:
        """For each stage that has pairs to read: their rows, and its inputs."""
        found, columns = [], {stage.column for stage in self.stages}
        are_taken = {column: self._are_settled(pairs, logits[:, column]) for column in columns}
        for stage in self.stages:
            is_taken, own = are_taken[stage.column], logits[:, stage.column]
            in_band = np.flatnonzero(~is_taken & is_within(stage.band, own))
            if rows := [row for row in in_band.tolist() if stage.knows(pairs[row])]:
                is_taken[rows] = True
                found.append(
                    (stage, np.array(rows), stage.inputs([self._as_read(pairs[at]) for at in rows], own[rows]))
                )
        return found

    def _weighed(self, first_logits: np.ndarray, readings: list[tuple[Stage, np.ndarray, np.ndarray]]) -> np.ndarray:
        logits, heads = first_logits.copy(), self.decision.first_columns
        for stage, rows, inputs in readings:
            logits[rows, stage.column] = stage.logits(inputs)
        logits[:, heads] = self.decision.capped(logits[:, heads])
        return logits

    def _with_readings(self, pairs: Sequence[TextPair], first: Scores) -> Scores:
        return Scores(self._weighed(first.logits, self._readings(pairs, first.logits)), first.truncated)

    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores:
        first = self.first.score(pairs, ignoring)
        return first if READER in ignoring else self._with_readings(pairs, first)

    def score_from_states(self, states: Texts, rows: np.ndarray, pairs: Sequence[TextPair]) -> Scores:
        return self._with_readings(pairs, self.first.score_from_states(states, rows, pairs))

    def calibrator(self, pairs: Sequence[TextPair]) -> tuple[Calibrate, np.ndarray]:
        """Each stage's weights are fitted again, from its present ones. Both orders are read from then on."""
        for stage in self.stages:
            stage.second_band = ALWAYS
        first = self.first.score(pairs)
        readings, heads = self._readings(pairs, first.logits), self.decision.first_columns
        priors = [np.array([*stage.weights.values()]) for stage, _, _ in readings]

        def calibrate(labels: np.ndarray) -> np.ndarray:
            self.has_prior = False
            for (stage, rows, inputs), prior in zip(readings, priors, strict=True):
                own = labels[rows, heads.index(stage.column)]
                deviations = [_BIAS_DEVIATION if name == BIAS else _WEIGHT_DEVIATION for name in stage.weights]
                fitted = most_probable_weights(inputs[~np.isnan(own)], own[~np.isnan(own)], prior, np.array(deviations))
                stage.weights = dict(zip(stage.weights, fitted.tolist(), strict=True))
            return sigmoid(np.stack([self._weighed(first.logits, readings)] * 2))

        return calibrate, first.truncated

    def converted(self, convert: Convert) -> "Cascade":
        stages = [replace(stage, source=stage.source.converted(convert)) for stage in self.stages]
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
