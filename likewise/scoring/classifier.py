"""A pretrained cross-encoder with its own head: a reranker, a duplicate detector, a similarity or an NLI model."""

import hashlib
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from tokenizers import Tokenizer

from ..arrays import logit, sigmoid
from ..data.pairs import TextPair
from ..formats import BI_ENCODER, CLASSIFIER_KEY, CONFIG, CROSS_ENCODER, FORMAT_VERSION
from ..inputs.ragged import batches_under
from ..kinds.yes_no import YesNo
from ..storage.layouts import Layout
from ..tables.names import DEFAULT_HEAD
from .decision import Decision
from .logistic import most_probable_weights
from .model import ModelScorer
from .prediction import Prediction, decide
from .protocol import Scores, by_order
from .scorer import Calibrate, Convert, Scorer
from .tokenizer import TextTokenizer
from .workers import Workers

RELATION = "relation"
_MATCH = re.compile(r"(is.)?(duplicate|paraphrase|equivalent|similar|same|match|relevant)\w*|yes|true|(label.)?1")
_LEAST_PROBABILITY = 1e-9
_TOKENS_IN_A_BATCH = 2048
# How far the scale and the shift are expected to move in calibration.
_DEVIATIONS = np.array([1.0, 5.0])


class ClassifierBackend(Protocol):
    """`config` is the model's own, as transformers saves it."""

    layout: Layout
    config: dict[str, Any]

    def workers(self, tokens: int) -> Workers: ...

    def __call__(self, ids: np.ndarray, sides: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The logits of padded rows."""

    def fingerprint(self) -> str: ...

    def size(self) -> int: ...

    def save(self, folder: Path) -> None: ...


def labels_of(config: dict[str, Any]) -> list[str]:
    """transformers leaves the default two labels out of a config."""
    labels = config.get("id2label") or {0: "LABEL_0", 1: "LABEL_1"}
    return [labels[key] for key in sorted(labels, key=int)]


def match_column(labels: Sequence[str]) -> int:
    """The place of the label that says that two texts match."""
    found = [at for at, label in enumerate(labels) if label.lower().startswith("entail")]
    found = found or [at for at, label in enumerate(labels) if len(labels) == 2 and _MATCH.fullmatch(label.lower())]
    if len(labels) > 1 and len(found) != 1:
        raise ValueError(f"none of its labels {[*labels][:5]} says that two texts match; name one in its config.json")
    return found[0] if found else 0


def is_sequence_classifier(folder: Path, config: dict[str, Any]) -> bool:
    """A sentence encoder's config may still name the classifier that it was trained from."""
    is_named = any(name.endswith("ForSequenceClassification") for name in config.get("architectures") or ())
    is_ours = config.get("model_type") in (BI_ENCODER, CROSS_ENCODER)
    return is_named and not is_ours and not any(folder.glob("*_Pooling"))


def is_pair_classifier(folder: Path) -> bool:
    """Whether it is a sequence classifier with a label for a match."""
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        match_column(labels_of(config))
    except (OSError, ValueError):
        return False
    return is_sequence_classifier(folder, config)


def _softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True))


def _logit_of(logits: np.ndarray, column: int) -> np.ndarray:
    if logits.shape[-1] == 1:
        return logits[..., 0]
    return logit(_softmax(logits.astype(float))[..., column].clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))


@dataclass(eq=False)
class Classifier(Scorer):
    """For an NLI model, a match is entailment both ways. `calibration` is a scale and a shift of the match's logit."""

    backend: ClassifierBackend
    tokenizer: TextTokenizer
    token_limit: int
    decision: Decision = field(default_factory=lambda: Decision({DEFAULT_HEAD: YesNo()}))
    calibration: Sequence[float] = (1.0, 0.0)
    saved_fingerprint: str | None = None

    kind = "classifier"

    def __post_init__(self) -> None:
        self.layout, self.labels = self.backend.layout, labels_of(self.backend.config)
        self.column = match_column(self.labels)
        self.is_nli = self.symmetric = self.labels[self.column].lower().startswith("entail")

    @property
    def models(self) -> list[ModelScorer]:
        return []

    @cached_property
    def _joining(self) -> Tokenizer:
        tokenizer = self.tokenizer.new_backend()
        tokenizer.enable_truncation(self.token_limit)
        return tokenizer

    def encoded(self, pairs: Sequence[TextPair]) -> list[Any]:
        return self._joining.encode_batch(list(pairs))

    def padded(self, rows: Sequence[Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The ids, the segment ids and the mask of some encodings."""
        lengths = np.array([len(row) for row in rows])
        mask = np.arange(lengths.max()) < lengths[:, None]
        ids, sides = np.full(mask.shape, self.backend.config.get("pad_token_id") or 0), np.zeros(mask.shape, np.int64)
        ids[mask], sides[mask] = (np.concatenate([getattr(row, name) for row in rows]) for name in ("ids", "type_ids"))
        return ids, sides, mask.astype(np.int64)

    def _own_logits(self, pairs: Sequence[TextPair], both_ways: bool) -> Scores:
        """The logits are (2, pairs, labels): as the texts are given, and swapped if `both_ways`."""
        wanted = [*pairs, *(pair[::-1] for pair in pairs if both_ways)]
        places = {pair: at for at, pair in enumerate(sorted(set(wanted)))}
        rows, logits = self.encoded(list(places)), np.empty((len(places), len(self.labels)), dtype=np.float32)
        lengths = np.array([len(row) for row in rows], dtype=int)

        def job(batch: np.ndarray) -> None:
            logits[batch] = self.backend(*self.padded([rows[at] for at in batch]))

        if rows:
            workers = self.backend.workers(int(lengths.sum()))
            budget = workers.job_size(int(lengths.sum()), max(_TOKENS_IN_A_BATCH, workers.most_tokens // 4))
            workers.run([partial(job, batch) for batch in batches_under(budget, lengths)])
        order = np.array([places[pair] for pair in wanted], dtype=int)
        truncated = np.array([bool(rows[at].overflowing) for at in order[: len(pairs)]], dtype=bool)
        return Scores(by_order(logits[order], len(pairs)), truncated)

    def _scores(self, own: Scores) -> Scores:
        scale, shift = self.calibration
        return Scores(scale * _logit_of(own.logits, self.column).min(0)[:, None] + shift, own.truncated)

    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores:
        return self._scores(self._own_logits(pairs, self.is_nli))

    def predict(self, pairs: Sequence[TextPair], decision: Decision, ignoring: Collection[str] = ()) -> Prediction:
        """An NLI model also says how the second text relates to the first."""
        own = self._own_logits(pairs, self.is_nli)
        result = decide(decision, self._scores(own), pairs)
        if self.is_nli:
            result.classes[RELATION], result.class_probabilities[RELATION] = self.labels, _softmax(own.logits[0])
            chosen = np.array(self.labels)[own.logits[0].argmax(1)]
            result.answers[RELATION] = result.table[f"{RELATION}_class"] = chosen
        return result

    def reading(self, pairs: Sequence[TextPair]) -> dict[str, np.ndarray]:
        logits = self._own_logits(pairs, both_ways=False).logits[0]
        found = {"match": _logit_of(logits, self.column)}
        for column, label in enumerate(self.labels):
            if label.lower().startswith("contradict"):
                found["contradiction"] = _logit_of(logits, column)
        return found

    def calibrator(self, pairs: Sequence[TextPair]) -> tuple[Calibrate, np.ndarray]:
        own, truncated = self._own_logits(pairs, both_ways=True)
        logits = _logit_of(own, self.column)
        logits = logits.min(0)[None].repeat(2, 0) if self.is_nli else logits
        inputs = np.stack([logits, np.ones_like(logits)], axis=-1)

        def calibrate(labels: np.ndarray) -> np.ndarray:
            given = ~np.isnan(labels[:, 0])
            targets = YesNo().calibration_targets(labels[given, 0])
            weights = most_probable_weights(inputs[0, given], targets, np.array([1.0, 0.0]), _DEVIATIONS)
            self.calibration, self.saved_fingerprint = weights.tolist(), None
            return sigmoid(inputs @ weights)[..., None]

        return calibrate, truncated

    def converted(self, convert: Convert) -> "Classifier":
        return convert(replace(self, saved_fingerprint=None))

    def fingerprint(self, as_saved: bool = False) -> str:
        if not (as_saved and self.saved_fingerprint):
            parts = [self.backend.fingerprint(), [*self.calibration]]
            self.saved_fingerprint = hashlib.sha256(json.dumps(parts).encode()).hexdigest()
        return self.saved_fingerprint

    def size(self) -> int:
        return self.backend.size()

    def save(self, folder: Path) -> None:
        """As transformers saves it, with one more key in its config."""
        self.backend.save(folder)
        self.tokenizer.save(folder)
        own = {"token_limit": self.token_limit, "decision": self.decision.saved(), "calibration": self.calibration}
        added = {"format_version": FORMAT_VERSION, CLASSIFIER_KEY: own | {"fingerprint": self.fingerprint()}}
        (folder / CONFIG).write_text(json.dumps(self.backend.config | added, indent=2), encoding="utf-8")
