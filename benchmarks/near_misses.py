"""Near misses and their controls, PAWS without training on it, and the starter on Quora."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from likewise import Matcher, read_pairs
from likewise.data.pairs import Pairs
from likewise.evaluation.metrics import Answers
from likewise.evaluation.thresholds import best_f1_threshold
from likewise.rules.lexicon import HAN

from . import peer
from .accuracy import FIRST_RATE, peer_folder
from .harness import Bench
from .near_miss_sets import is_chinese, read_set
from .splits import ENGLISH, MULTILINGUAL
from .yes_no import mean_metrics

# Says which pairs match.
Decide = Callable[[Pairs], np.ndarray]
COSINE_THRESHOLD = 0.9


def _of_matcher(model: Path | str) -> Decide:
    matcher = Matcher.from_pretrained(model)
    return lambda pairs: matcher.predict(pairs.texts).matches[:, -1]


def _of_peer(bench: Bench, is_tuned: bool) -> Decide:
    """The encoder's cosine at 0.9, or the peer's best Quora model at dev's best threshold."""
    task, recipe = bench.tasks["quora"], "ContrastiveLoss"
    model = peer.load(
        recipe, peer_folder(bench, task, recipe, 2 * FIRST_RATE, 0, task.train.heads[0]) if is_tuned else ENGLISH
    )
    threshold = COSINE_THRESHOLD
    if is_tuned:
        threshold = best_f1_threshold(
            peer.score(model, task.dev.texts).astype(float).clip(1e-6, 1 - 1e-6), task.dev.labels[:, 0]
        )
    return lambda pairs: peer.score(model, pairs.texts) >= threshold


def _rates(decide: Decide, pairs: Pairs) -> dict[str, Any]:
    is_control = pairs.labels[:, 0] == 1
    is_right, kinds = decide(pairs) == is_control, np.array(pairs.origins)
    by_kind = {
        kind: is_right[(kinds == kind) & ~is_control].mean()
        for kind in set(kinds[~is_control].tolist())
        if ", line" not in kind
    }
    return {
        "pairs": len(pairs),
        "refused": is_right[~is_control].mean(),
        "accepted": is_right[is_control].mean(),
        "kinds": by_kind,
    }


def smaller_set(bench: Bench) -> Pairs:
    """Less its Chinese pairs, which an English encoder can't read."""
    pairs = read_pairs(bench.data / "near-misses.tsv", label="label")
    return pairs.select([at for at, (text, _) in enumerate(pairs.texts) if not re.search(f"[{HAN}]", text)])


def in_english(bench: Bench, load: Callable[[], Decide]) -> dict[str, Any]:
    decide, written, paws = load(), read_set("test"), bench.tasks["paws"].test
    return {
        "written": _rates(decide, written.select(np.flatnonzero(~is_chinese(written)))),
        "earlier": _rates(decide, smaller_set(bench)),
        "paws": (decide(paws) == paws.labels[:, 0]).mean(),
    }


def in_chinese(load: Callable[[], Decide]) -> dict[str, Any]:
    written = read_set("test")
    return {"written": _rates(load(), written.select(np.flatnonzero(is_chinese(written))))}


def starter_on_quora(bench: Bench) -> dict[str, float]:
    """As `predict` with no model does it: adapted to the pairs, and with no label."""
    pairs = bench.tasks["quora"].test
    result = Matcher.from_pretrained(ENGLISH).adapted(pairs=pairs.texts).predict(pairs.texts)
    return mean_metrics(Answers(result.probabilities, result.matches, result.matches), pairs.labels)


def main() -> None:
    bench = Bench("near_misses", __doc__)
    english: dict[str, Callable[[], Decide]] = {
        "default": lambda: _of_matcher(bench.model(bench.tasks["quora"])),
        "starter": lambda: _of_matcher(ENGLISH),
        "cosine": lambda: _of_peer(bench, is_tuned=False),
        "tuned peer": lambda: _of_peer(bench, is_tuned=True),
    }
    for name, load in english.items():
        bench.measure(f"english/{name}", in_english, bench, load)
    bench.measure("chinese/starter", in_chinese, lambda: _of_matcher(MULTILINGUAL))
    bench.measure("chinese/sohu", in_chinese, lambda: _of_matcher(bench.model(bench.tasks["sohu"])))
    bench.measure("starter on quora", starter_on_quora, bench)


if __name__ == "__main__":
    main()
