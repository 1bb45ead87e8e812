"""The claims of the Sohu 2021 system and the minBERT Quora study: one change against a control with the same seed."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import likewise
from likewise import Recipe
from likewise.data.pairs import Pairs
from likewise.evaluation.metrics import Answers, bootstrap

from .harness import SEEDS, Bench
from .splits import Task
from .yes_no import mean_metrics, paired_gain

_SMALL_QUORA = 3000
_PLAIN = {"gated": False, "symmetric": False, "long_texts": "truncate"}


def verdict(gain: dict[str, float], noise: float) -> str:
    """An effect counts if its interval leaves out zero, and it is more than twice the deviation between seeds."""
    if gain["low"] * gain["high"] <= 0 or abs(gain["value"]) <= 2 * noise:
        return "can't tell at this size"
    return "holds" if gain["value"] > 0 else "doesn't"


class Study:
    """Named models on one task. `variants` holds each one's settings."""

    def __init__(self, bench: Bench, task: Task, variants: dict[str, dict[str, Any]], both_orders: bool) -> None:
        self.bench, self.task, self.variants, self.both_orders = bench, task, variants, both_orders

    def folder(self, name: str, seed: int = 0) -> Path:
        return self.bench.model(self.task, name, seed, **self.variants[name])

    def answers(self, name: str, pairs: Pairs, seed: int = 0) -> Answers:
        return self.bench.answers(self.folder(name, seed), pairs, self.both_orders and pairs is self.task.test)

    def ensemble(self, rule: str, members: list[Path]) -> tuple[Answers, Answers]:
        """On test: the ensemble's answers, and those of the member that was best on dev."""
        folder = self.bench.work / f"{self.task.name}-{rule}"
        if not folder.exists():
            likewise.ensemble(members, self.task.dev, folder, rule=rule)
        candidates = (likewise.Matcher.from_pretrained(folder).metrics or {})["ensemble"]["candidates"]
        best = members[int(np.argmax([candidate["score"] for candidate in candidates]))]
        return self.bench.answers(folder, self.task.test), self.bench.answers(best, self.task.test, self.both_orders)


def _at_half(answers: Answers) -> Answers:
    return answers._replace(verdicts=answers.probabilities >= 0.5)


def _flips(answers: Answers) -> np.ndarray:
    return (answers.verdicts != answers.swapped).mean(1)


def _figure(answers: Answers, labels: np.ndarray, metric: str) -> float:
    return float(_flips(answers).mean()) if metric == "flip_rate" else mean_metrics(answers, labels)[metric]


def claim(ours: Answers, control: Answers, seeds: list[Answers], labels: np.ndarray, metric: str) -> dict[str, Any]:
    """For the flip rate, a fall is the gain."""
    if metric == "flip_rate":
        fewer = _flips(control) - _flips(ours)
        (gain,) = bootstrap(lambda weights: np.array([np.average(fewer, weights=weights)]), len(labels))
    else:
        gain = paired_gain([ours], [control], labels)[metric]
    noise = float(np.std([_figure(answers, labels, metric) for answers in seeds], ddof=1))
    figures = {"with": _figure(ours, labels, metric), "control": _figure(control, labels, metric)}
    return {"metric": metric, **figures, "gain": gain, "noise": noise, "verdict": verdict(gain, noise)}


def quora_row(on_quora: Answers, on_paws: Answers, quora: Pairs, paws: Pairs) -> dict[str, float]:
    return {
        "accuracy": _figure(on_quora, quora.labels, "accuracy"),
        "paws": _figure(on_paws, paws.labels, "accuracy"),
        "flip_rate": _figure(on_quora, quora.labels, "flip_rate"),
    }


def quora_study(bench: Bench) -> None:
    full, paws = bench.args.full, bench.tasks["paws"]
    task = replace(bench.tasks["quora"], name="quora-study", size=_SMALL_QUORA)
    study_recipe: dict[str, Any] = Recipe.load("quora").model_dump(exclude={"seed", "implies"}) | {
        "swap": False,
        "r_drop": 0,
    }
    if full:
        task = replace(task, name="quora-full", backbone=study_recipe["backbone"], size=None)
    else:
        study_recipe |= {
            "backbone": task.backbone,
            "epochs": 1,
            "learning_rate": 1e-4,
            "head_learning_rate": 1e-3,
            "freeze": "embeddings",
        }
    ours = {"threshold": 0.5, "epochs": Recipe().epochs if full else 1}
    replay = {"replay": paws.all_training_pairs}
    variants: dict[str, Any] = {
        "additive": study_recipe | {"architecture": "bi", "head": "additive"},
        "cross": study_recipe,
        "swap": study_recipe | {"swap": True},
        "r-drop": study_recipe | {"swap": True, "r_drop": 0.5},
        "replay": study_recipe | {"swap": True, "r_drop": 0.5} | replay,
        "default": ours,
        "default-replay": ours | replay,
    }
    study, sets = Study(bench, task, variants, both_orders=True), {"quora": task, "paws": paws}

    def seeds(pairs: Pairs) -> list[Answers]:
        return [study.answers("cross", pairs, seed) for seed in SEEDS]

    def compare(name: str, control: str, on: str, metric: str) -> dict[str, Any]:
        pairs = sets[on].test
        return claim(study.answers(name, pairs), study.answers(control, pairs), seeds(pairs), pairs.labels, metric)

    def ensemble() -> dict[str, Any]:
        members = [
            *(study.folder("cross", seed) for seed in SEEDS[:2]),
            *map(study.folder, ("swap", "r-drop", "replay")),
        ]
        mean, best = study.ensemble("mean", members)
        return claim(_at_half(mean), best, seeds(task.test), task.test.labels, "accuracy")

    for title, arguments in {
        "a cross-encoder beats the additive bi-encoder": ("cross", "additive", "quora", "accuracy"),
        "swapping raises accuracy": ("swap", "cross", "quora", "accuracy"),
        "swapping lowers the flip rate": ("swap", "cross", "quora", "flip_rate"),
        "R-Drop raises accuracy": ("r-drop", "swap", "quora", "accuracy"),
        "R-Drop lowers the flip rate": ("r-drop", "swap", "quora", "flip_rate"),
        "replay raises PAWS accuracy": ("replay", "r-drop", "paws", "accuracy"),
        "replay raises our default's PAWS accuracy": ("default-replay", "default", "paws", "accuracy"),
    }.items():
        bench.measure(f"quora/claim/{title}", compare, *arguments)
    bench.measure("quora/claim/the ensemble beats its best member", ensemble)


def sohu_study(bench: Bench) -> None:
    task = bench.tasks["sohu"]
    if bench.args.full:
        task = replace(task, name="sohu-full", backbone=str(Recipe.load("sohu").backbone), size=None)
    base = {"epochs": Recipe.load("sohu").epochs, "allow_pickle": True} if bench.args.full else {}
    adapted = bench.work / f"{task.name}-adapted"
    changes: dict[str, dict[str, Any]] = {
        "default": {},
        "cls": {"architecture": "cross", "head": "cls", **_PLAIN},
        "sbert": {"head": "sbert", **_PLAIN},
        "co-attention": {"head": "sbert", "co_attention": True, **_PLAIN},
        "lookahead": {"optimizer": "lookahead"},
        "cross-label": {"cross_label": True},
        "multi-sample": {"dropout_samples": 5, "head_dropout": 0.5},
        "focal": {"focal_gamma": 2},
        "fgm": {"fgm": 0.5},
        "mlm": {"backbone": adapted},
    }
    study, test = Study(bench, task, {name: base | change for name, change in changes.items()}, False), task.test

    def judged(ours: Answers, control: Answers) -> dict[str, Any]:
        return claim(ours, control, [study.answers("default", test, seed) for seed in SEEDS], test.labels, "f1")

    def compare(name: str, control: str = "default") -> dict[str, Any]:
        if name == "mlm" and not adapted.exists():
            likewise.adapt(task.train, adapted, backbone=task.backbone, exclude=task.dev, allow_pickle=bench.args.full)
        return judged(study.answers(name, test), study.answers(control, test))

    def shared() -> dict[str, Any]:
        apart = Answers(*map(np.zeros_like, study.answers("default", test)))
        for at, head in enumerate(task.train.heads):
            folder = bench.model(task, f"only-{head}", data=task.train.for_heads([head]), implies=[], **base)
            rows = np.flatnonzero(~np.isnan(test.labels[:, at]))
            for whole, part in zip(apart, bench.answers(folder, test.select(rows)), strict=True):
                whole[rows, at] = part[:, 0]
        return judged(study.answers("default", test), apart)

    def thresholds() -> dict[str, Any]:
        tuned = study.answers("default", test)
        return judged(tuned, _at_half(tuned))

    def voting() -> dict[str, Any]:
        return judged(
            *study.ensemble(
                "vote", list(map(study.folder, ("default", "co-attention", "sbert", "focal", "cross-label")))
            )
        )

    claims: dict[str, Any] = {
        "tuned thresholds beat 0.5": thresholds,
        "a cross-encoder beats SBERT": partial(compare, "cls", "sbert"),
        "co-attention improves SBERT": partial(compare, "co-attention", "sbert"),
        "a shared encoder beats separate ones": shared,
        "Lookahead over RAdam helps": partial(compare, "lookahead"),
        "cross-labelling helps": partial(compare, "cross-label"),
        "multi-sample dropout helps": partial(compare, "multi-sample"),
        "focal loss helps": partial(compare, "focal"),
        "FGM helps": partial(compare, "fgm"),
        "continued MLM helps": partial(compare, "mlm"),
        "voting beats the best member": voting,
    }
    for title, run in claims.items():
        bench.measure(f"sohu/claim/{title}", run)


if __name__ == "__main__":
    studies = Bench("studies", __doc__, full="the studies' own backbones and epochs, on every pair: for a GPU")
    quora_study(studies)
    sohu_study(studies)
