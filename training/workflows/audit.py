"""Ranks labelled pairs by how likely their label is wrong."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
import torch

from ...data.chains import contradicting_chains
from ...data.consistency import LEAST_OF_A_CLASS, require_variety
from ...data.loading import load_pairs
from ...data.pairs import Pairs
from ...data.splitting import fold_numbers
from ...errors import LikewiseError
from ...explaining.explanation import in_words
from ...explaining.reasons import conflicts_in_words
from ...kinds.yes_no import YesNo
from ...matcher import Matcher, matcher_for
from ...scoring.backends.pytorch import probe_numbers
from ...storage.outputs import PathLike
from ...tables.options import ReadOptions
from ...terminal import counting
from ..linear import out_of_fold

_FOLDS, _C, _PAIRS_AT_ONCE, _MOST_FITTED = 5, 0.1, 2048, 50_000


@dataclass(frozen=True)
class Suspect:
    """One label.

    Attributes:
        where: the file and line.
        suspicion: from 0 to 1: how far the label is from what a model that never saw its pair expects.
        expected: that model's answer.
        chain: the rows whose labels, together, contradict this one.
    """

    where: str
    text_a: str
    text_b: str
    head: str
    label: bool | float | str
    expected: bool | float | str
    suspicion: float
    reason: str
    chain: str


COLUMNS = [each.name for each in fields(Suspect)]


def _evidence(starter: Matcher, pairs: Pairs) -> np.ndarray:
    """The probe's numbers, standardised. They come from no label."""
    scorer, parts = starter.scorer.encoder, []
    assert scorer.trainable is not None
    with counting("Reading pairs", "pair", len(pairs)) as tick:
        for start in range(0, len(pairs), _PAIRS_AT_ONCE):
            parts.append(probe_numbers(scorer, scorer.trainable, pairs.texts[start : start + _PAIRS_AT_ONCE]))
            tick(len(parts[-1]))
    numbers = np.concatenate(parts)
    return (numbers - numbers.mean(0)) / numbers.std(0).clip(0.1)


def _blamed(suspicion: np.ndarray, chains: list[list[int]]) -> np.ndarray:
    """One label of each chain must be wrong, so its rows share a whole suspicion, by their odds."""
    odds, raised = suspicion / (1 - suspicion).clip(1e-6), suspicion.copy()
    for chain in chains:
        shares = odds[chain] / max(odds[chain].sum(), 1e-12)
        raised[chain] = np.maximum(raised[chain], shares)
    return raised


def _of_head(starter: Matcher, pairs: Pairs, inputs: np.ndarray) -> Iterator[Suspect]:
    """`pairs` has one head, and no blank."""
    ((head, kind),) = pairs.kinds.items()
    targets = kind.targets(pairs.labels)
    folds, step = fold_numbers(pairs, _FOLDS, seed=0), 1 + len(pairs) // _MOST_FITTED
    said = kind.activate(torch.from_numpy(out_of_fold(kind, inputs, targets, folds, _C, step))).numpy()
    chains = contradicting_chains(pairs.texts, pairs.labels[:, 0] == 1) if kind == YesNo() else []
    suspicion = _blamed(np.abs(said - targets).max(1), chains).round(4).tolist()
    chain_of = {row: chain for chain in chains[::-1] for row in chain}
    labels, expected = (kind.answers(each, each[:, 0] >= 0.5).tolist() for each in (targets, said))
    for row, pair in enumerate(pairs.texts):
        reasons = [f"labelled {in_words(labels[row])}, and the other rows suggest {in_words(expected[row])}"]
        if suspicion[row] >= 0.25:
            reasons += conflicts_in_words(starter.scorer.encoder, pair) or ["no detail of the texts conflicts"]
        others = [f"{pairs.origins[at]}: {in_words(labels[at])}" for at in chain_of.get(row, ()) if at != row]
        reasons += ["other labels contradict it through a chain"] * bool(others)
        yield Suspect(
            pairs.origins[row],
            *pair,
            head,
            labels[row],
            expected[row],
            suspicion[row],
            "; ".join(reasons),
            "; ".join(others),
        )


def suspects(data: Any, backbone: Matcher | PathLike | None = None, **options: Any) -> list[Suspect]:
    """As `audit`, without pandas."""
    pairs = load_pairs(data, ReadOptions.of(options))
    require_variety(pairs, LEAST_OF_A_CLASS, "audited")
    starter = matcher_for(backbone, pairs.all_texts, dtype="float32").without_reader()
    if not (starter.is_starter and starter.scorer.encoder.trainable):
        raise LikewiseError("A trained model may have seen these labels. Give --backbone a plain sentence encoder.")
    inputs, found = _evidence(starter.adapted(pairs.all_texts), pairs), list[Suspect]()
    for head, labels in zip(pairs.heads, pairs.labels.T, strict=True):
        rows = np.flatnonzero(~np.isnan(labels))
        found += _of_head(starter, pairs.of_head(head), inputs[rows])
    return sorted(found, key=lambda suspect: -suspect.suspicion)


def audit(data: Any, backbone: Matcher | PathLike | None = None, **options: Any) -> Any:
    """A DataFrame with a row for each label, the most likely wrong first. Its columns are those of `Suspect`.

    Args:
        data: labelled pairs, as `read_pairs` takes them.
        backbone: a sentence encoder. By default the starter's.
        options: the reading flags.
    """
    import pandas

    return pandas.DataFrame([asdict(suspect) for suspect in suspects(data, backbone, **options)])
