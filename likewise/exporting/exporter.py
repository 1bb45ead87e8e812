"""`export`: a model for ONNX Runtime, measured against the model that it came from."""

import time
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from ..arrays import sigmoid
from ..data.loading import load_pairs
from ..data.pairs import TextPair
from ..errors import LikewiseError
from ..matcher import Matcher, as_matcher
from ..model_cards.card import save_with_card
from ..scoring.decision import length_groups
from ..scoring.scorer import Scorer
from ..storage.layouts import EXPORT, EXPORTS
from ..storage.metrics import Metrics
from ..storage.outputs import PathLike, folder_output
from ..tables.options import ReadOptions
from ..terminal import note

_MOST_PAIRS, _PAIRS_ALONE = 5000, 50


def _sample_pairs() -> list[TextPair]:
    """Model-written texts, in groups of four on one subject."""
    texts = Path(__file__).with_name("sample_texts.txt").read_text(encoding="utf-8").splitlines()
    return [pair for start in range(0, len(texts), 4) for pair in combinations(texts[start : start + 4], 2)]


def _timed(scorer: Scorer, pairs: list[TextPair]) -> tuple[np.ndarray, float]:
    """The probabilities, and the fastest of as many runs as fit in a second, after a warm-up."""
    scorer.score(pairs[:64])
    seconds: list[float] = []
    while sum(seconds) < 1 and len(seconds) < 5:
        start = time.perf_counter()
        logits = scorer.score(pairs).logits
        seconds.append(time.perf_counter() - start)
    return sigmoid(logits), min(seconds)


def compare_export(original: Scorer, exported: Scorer, pairs: list[TextPair]) -> dict[str, Any]:
    (before, slow), (after, fast) = _timed(original, pairs), _timed(exported, pairs)
    one_by_one = [exported.score([pair]).logits for pair in pairs[:_PAIRS_ALONE]]
    alone = sigmoid(np.concatenate(one_by_one))
    verdicts = [original.decision.verdicts(each, length_groups(pairs)) for each in (before, after)]
    figures = {
        "decisions_changed": np.not_equal(*verdicts).mean(),
        "largest_change": np.abs(before - after).max(),
        "batch_dependence": np.abs(alone - after[:_PAIRS_ALONE]).max(),
        "pairs_per_second": len(pairs) / fast,
        "speedup": slow / fast,
    }
    return {"pairs": len(pairs)} | {name: round(float(value), 6) for name, value in figures.items()}


def _summary(measured: dict[str, Any]) -> str:
    checked = f"Checked on {measured['pairs']:,} {measured['source']}: {measured['speedup']:.1f} times as fast"
    if measured["built_in"]:
        return (
            f"{checked}, and no probability moved by more than {measured['largest_change']:.4f}. That shows that it "
            "runs, and says nothing of your own pairs: to count changed decisions, pass them as --dev."
        )
    return f"{checked}; {measured['decisions_changed']:.2%} of decisions changed."


def export(
    model: Matcher | PathLike,
    output: PathLike,
    *,
    int8: bool = False,
    dev: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Matcher:
    """Write a model or an ensemble as ONNX.

    Args:
        model: a calibrated model or ensemble.
        output: the folder to write.
        int8: quantise the encoder.
        dev: pairs, with labels or without, on which the export is compared with the model.
        overwrite: replace an earlier export at `output`.
        options: the reading flags.
    """
    from ..scoring import converting

    with folder_output(output, [EXPORT, EXPORTS], overwrite, [model, dev]) as claimed:
        pairs = _sample_pairs() if dev is None else load_pairs(dev, ReadOptions.of(options), labelling="ignored").texts
        original = as_matcher(model)
        if not (original.metrics or original.is_starter or not original.scorer.models):
            raise LikewiseError(
                "This model has no current thresholds and metrics to export. Run `likewise calibrate` first."
            )
        exported = Matcher(converting.exported(original.scorer, int8), seen=original.seen)
        source = "built-in, model-written pairs" if dev is None else "of the user's pairs"
        about = {"arithmetic": "int8" if int8 else "fp32", "source": source, "built_in": dev is None}
        measured = about | compare_export(original.scorer, exported.scorer, pairs[:_MOST_PAIRS])
        if original.metrics:
            facts: Metrics = {"fingerprint": exported.scorer.fingerprint(), "export": measured, "inherited": True}
            exported.metrics = original.metrics | facts
        exported.card = original.card
        note(_summary(measured))
        save_with_card(exported, claimed)
    return exported
