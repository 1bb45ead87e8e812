"""`export`: a model for ONNX Runtime, measured against the model that it came from."""

import copy
import time
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np

from ..data.loading import load_pairs
from ..data.pairs import TextPair
from ..errors import LikewiseError
from ..matcher import Matcher, Prediction, as_matcher
from ..model_cards.card import save_with_card
from ..scoring.backends.onnx import OnnxScorer, require_onnx
from ..scoring.backends.pytorch import TorchScorer
from ..scoring.ensemble import EnsembleScorer
from ..scoring.model import Scorer
from ..storage.outputs import PathLike, check_folder
from ..tables.options import ReadOptions
from ..terminal import note, quiet_libraries

_MOST_PAIRS, _PAIRS_ALONE = 5000, 50
_LARGEST_GRAPH = 2**31


def _convert(scorer: Scorer, int8: bool) -> Scorer:
    from .graphs import trace_graphs
    from .quantization import quantize

    if isinstance(scorer, EnsembleScorer):
        return EnsembleScorer([_convert(member, int8) for member in scorer.members], scorer.decision, scorer.voters)
    if not isinstance(scorer, TorchScorer):
        raise LikewiseError("This is already an export. Export the model that it was made from.")
    if scorer.size() >= _LARGEST_GRAPH:
        raise LikewiseError("An ONNX graph holds at most 2 GB. Make a smaller model first, with `likewise distill`.")
    model = scorer.model if scorer.model.device.type == "cpu" else copy.deepcopy(scorer.model).cpu()
    encoder, head = trace_graphs(model)
    if int8:
        quantize(encoder)
    config = copy.deepcopy(scorer.config)
    config.runtime, config.architectures, config.auto_map = "onnx", None, {}
    exported = OnnxScorer(config, scorer.tokenizer, [graph.SerializeToString() for graph in (encoder, head)])
    exported.decision = scorer.decision
    return exported


def _sample_pairs() -> list[TextPair]:
    """Model-written texts, in groups of four on one subject."""
    texts = Path(__file__).with_name("sample_texts.txt").read_text(encoding="utf-8").splitlines()
    return [pair for start in range(0, len(texts), 4) for pair in combinations(texts[start : start + 4], 2)]


def _timed(matcher: Matcher, pairs: list[TextPair]) -> tuple[Prediction, float]:
    """The fastest of as many runs as fit in a second, after a warm-up."""
    matcher.predict(pairs[:64])
    seconds: list[float] = []
    while sum(seconds) < 1 and len(seconds) < 5:
        start = time.perf_counter()
        result = matcher.predict(pairs)
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def compare_export(original: Matcher, exported: Matcher, pairs: list[TextPair]) -> dict[str, Any]:
    (before, slow), (after, fast) = _timed(original, pairs), _timed(exported, pairs)
    alone = np.concatenate([exported.predict([pair]).probabilities for pair in pairs[:_PAIRS_ALONE]])
    figures = {
        "decisions_changed": (before.matches != after.matches).mean(),
        "largest_change": np.abs(before.probabilities - after.probabilities).max(),
        "batch_dependence": np.abs(alone - after.probabilities[:_PAIRS_ALONE]).max(),
        "pairs_per_second": len(pairs) / fast,
        "speedup": slow / fast,
    }
    return {"pairs": len(pairs)} | {name: round(float(value), 6) for name, value in figures.items()}


def export(
    model: Matcher | PathLike,
    output: PathLike,
    *,
    int8: bool = False,
    dev: Any = None,
    overwrite: bool = False,
    **options: Any,
) -> Matcher:
    """Write a model or an ensemble as ONNX. It is measured on the pairs in `dev`, or on a small built-in set."""
    require_onnx("onnx", "onnxruntime", "onnxscript")
    check_folder(output, overwrite)
    pairs = _sample_pairs() if dev is None else load_pairs(dev, ReadOptions(**options), labelling="ignored").texts
    original = as_matcher(model)
    if not original.metrics:
        raise LikewiseError(
            "This model has no current thresholds and metrics to export. Run `likewise calibrate` first."
        )
    with quiet_libraries():
        exported = Matcher(_convert(original.scorer, int8))
    measured = compare_export(original, exported, pairs[:_MOST_PAIRS])
    source = "built-in, model-written pairs" if dev is None else "of the user's pairs"
    exported.metrics = original.metrics | {
        "fingerprint": exported.scorer.fingerprint(),
        "export": {"arithmetic": "int8" if int8 else "fp32", "source": source, **measured},
        "inherited": True,
    }
    note(f"{measured['speedup']:.1f} times as fast; {measured['decisions_changed']:.2%} of decisions changed.")
    save_with_card(exported, output, overwrite)
    return exported
