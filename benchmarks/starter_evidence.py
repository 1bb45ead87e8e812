"""What the starter's two stages find in the public sets. The readers are slow, so their readings are kept on disk."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from likewise.data.languages import ENGLISH as ENGLISH_LANGUAGE
from likewise.data.languages import language_of
from likewise.data.pairs import TextPair
from likewise.modeling.heads import number_names
from likewise.scoring.backends import Placement
from likewise.scoring.backends.pytorch import probe_numbers
from likewise.scoring.cascade import in_reading_order
from likewise.scoring.loading import load_reader
from likewise.scoring.model import ModelScorer
from likewise.scoring.scorer import Scorer
from likewise.scoring.starter import ENGLISH, ENGLISH_READER, MULTILINGUAL_READER
from likewise.scoring.starter.building import untrained
from likewise.storage.reading import locate

from .pair_sets import ENGLISH_SETS, OTHER_SETS, sample_of

Columns = dict[str, np.ndarray]


class SetEvidence(NamedTuple):
    """Each array has an entry for each pair.

    Attributes:
        numbers, standardised: the probe's, by name.
        known: 1 or -1 where the answer needs no model.
        reader, readings: the reader for the set's language, and its logits in the two orders, (2, pairs).
        is_read: whether the language identifier would send the pair to a reader that the starter has.
    """

    labels: np.ndarray
    numbers: Columns
    standardised: Columns
    known: np.ndarray
    reader: str
    readings: Columns
    is_read: np.ndarray


@cache
def _first_stage(encoder: str) -> ModelScorer:
    return untrained(locate(encoder), Placement("cpu"))


@cache
def _reader(name: str) -> Scorer:
    return load_reader(name, Placement("cpu"))


def _readings(reader: str, pairs: list[TextPair], file: Path) -> Columns:
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        passages = [in_reading_order(pair) for pair in pairs]
        found = _reader(reader).reading([*passages, *((second, first) for first, second in passages)])
        np.savez(file, allow_pickle=False, **{name: logits.reshape(2, -1) for name, logits in found.items()})
    return dict(np.load(file))


def _of_set(data: Path, work: Path, encoder: str, name: str) -> SetEvidence:
    pairs, scorer = sample_of(data, name), _first_stage(encoder)
    assert scorer.trainable
    probe = scorer.trainable.classifier.probe
    assert probe
    numbers, names = probe_numbers(scorer, scorer.trainable, pairs.texts), number_names(scorer.settings)
    standardised = (numbers - probe.center.numpy()) / probe.spread.numpy()
    reader = ENGLISH_READER if name in ENGLISH_SETS else MULTILINGUAL_READER
    is_english = [all(language_of(text) == ENGLISH_LANGUAGE for text in pair) for pair in pairs.texts]
    return SetEvidence(
        pairs.labels[:, 0],
        dict(zip(names, numbers.T, strict=True)),
        dict(zip(names, standardised.T, strict=True)),
        scorer.prepare(pairs.texts).known,
        reader,
        _readings(reader, pairs.texts, work / "readings" / f"{name}.npz"),
        np.array(is_english) | (encoder != ENGLISH),
    )


def evidence_of(data: Path, work: Path, encoder: str) -> dict[str, SetEvidence]:
    names = ENGLISH_SETS if encoder == ENGLISH else ENGLISH_SETS | OTHER_SETS
    return {name: _of_set(data, work, encoder, name) for name in names}
