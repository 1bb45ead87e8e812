"""The one class that users predict with."""

import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import expit

from .data.arguments import as_pairs, as_texts
from .data.audit import scorable
from .data.loading import load_pairs
from .data.pairs import Pairs, TextPair
from .evaluation.metrics import Answers, paired_gain
from .evaluation.report import full_report
from .modeling.base import METRICS_FILE
from .scoring.decision import Thresholds, length_groups
from .scoring.loading import damage_reported, load_scorer, locate
from .scoring.model import Scorer
from .storage.outputs import PathLike
from .tables.options import ReadOptions
from .terminal import note, quiet_libraries

if TYPE_CHECKING:
    from .search.index import Index

_LATENCY_PAIRS = 21


@dataclass(frozen=True)
class Prediction:
    """`probabilities` and `matches` are (pairs, heads); `truncated`, (pairs,), says that some text was left out."""

    heads: list[str]
    probabilities: np.ndarray
    matches: np.ndarray
    truncated: np.ndarray


class Matcher:
    """Says whether two texts mean the same. `metrics` is what was measured of these very weights, if anything."""

    def __init__(self, scorer: Scorer, metrics: dict[str, Any] | None = None) -> None:
        self.scorer, self.metrics = scorer, metrics

    @classmethod
    def from_pretrained(
        cls, name: PathLike, *, device: str | None = None, revision: str | None = None, token: str | None = None
    ) -> "Matcher":
        """Load a model, an ensemble or an export from a folder or a Hub id."""
        folder = locate(name, revision, token)
        with quiet_libraries(), damage_reported(folder):
            scorer, file = load_scorer(folder, device), folder / METRICS_FILE
            is_calibrated = scorer.decision.thresholds is not None
            metrics = json.loads(file.read_bytes()) if is_calibrated and file.is_file() else None
        if not is_calibrated:
            note(f"{name} is not calibrated since it was last trained, so 0.5 decides. Run `likewise calibrate`.")
        return cls(scorer, metrics)

    @property
    def heads(self) -> list[str]:
        return self.scorer.decision.heads

    @property
    def thresholds(self) -> Thresholds | None:
        return self.scorer.decision.thresholds

    def predict(self, pairs: Iterable[Sequence[str]] | TextPair) -> Prediction:
        """Score a list of (text, text), a single such pair, or a DataFrame or Dataset of them."""
        texts = as_pairs(pairs)
        if not texts:
            return self.decide(np.empty((0, len(self.heads))), texts, np.empty(0, dtype=bool))
        logits, truncated = self.scorer.score(texts)
        return self.decide(logits, texts, truncated)

    def decide(self, logits: np.ndarray, pairs: Sequence[TextPair], truncated: np.ndarray) -> Prediction:
        probabilities = expit(logits.astype(float))
        return Prediction(
            self.heads, probabilities, self.scorer.decision(probabilities, length_groups(pairs)), truncated
        )

    def answer(self, pairs: Pairs) -> tuple[Answers, np.ndarray]:
        """The answers in both orders of the texts, and which pairs were cut."""
        logits, truncated = self.scorer.score_both_orders(pairs.texts)
        given, swapped = (self.decide(order, pairs.texts, truncated) for order in logits)
        return Answers(given.probabilities, given.matches, swapped.matches), truncated

    def evaluate(
        self, data: Any, *, against: "Matcher | PathLike | None" = None, exclude: Any = None, **options: Any
    ) -> dict[str, Any]:
        """Metrics with intervals on labelled pairs, less any that stand in `exclude`; also size and latency."""
        reading = ReadOptions(**options)
        seen = None if exclude is None else load_pairs(exclude, reading, labelling="ignored")
        pairs = scorable(
            load_pairs(data, reading, self.heads), seen, self.scorer.decision.implies, self.scorer.symmetric
        )
        answers, truncated = self.answer(pairs)
        report = full_report(pairs, answers, truncated)
        report |= {"size_mb": round(self.scorer.size() / 1e6, 1), "latency_ms": self._latency(pairs.texts)}
        if against is not None:
            other = as_matcher(against)
            columns = other.scorer.columns_for(self.heads)
            theirs = Answers(*(array[:, columns] for array in other.answer(pairs)[0]))
            report["gain"] = paired_gain([answers], [theirs], pairs.labels)
        return report

    def _latency(self, pairs: list[TextPair]) -> float:
        """The median time for one pair alone, over pairs taken evenly from the shortest to the longest."""
        ordered = sorted(pairs, key=lambda pair: len(pair[0]) + len(pair[1]))
        times = []
        for at in np.linspace(0, len(ordered) - 1, _LATENCY_PAIRS + 2)[1:-1].astype(int):
            start = time.perf_counter()
            self.predict([ordered[at]])
            times.append(time.perf_counter() - start)
        return round(1000 * float(np.median(times)), 1)

    def index(self, texts: Iterable[str], ids: Iterable[Any] | None = None) -> "Index":
        """Encode a collection once, for `search`."""
        from .search.index import Index

        index = Index(self)
        index.add(texts, ids)
        return index

    def dedupe(self, texts: Iterable[str], head: str | None = None) -> np.ndarray:
        """A cluster number for each text, counted in order of first appearance. By default every head must say yes."""
        from .search.clustering import cluster

        return cluster(self, as_texts(texts), head)

    def write(self, folder: Path) -> None:
        """Fill an empty folder with the model and its metrics."""
        with quiet_libraries():
            self.scorer.save(folder)
        if self.metrics and self.thresholds:
            (folder / METRICS_FILE).write_text(json.dumps(self.metrics, indent=1, ensure_ascii=False), encoding="utf-8")


def as_matcher(model: Matcher | PathLike) -> Matcher:
    return model if isinstance(model, Matcher) else Matcher.from_pretrained(model)
