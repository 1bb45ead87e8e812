"""The docs' tables, as rows made from the files in results/. The first row is the header."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from likewise.evaluation.metrics import interval

RESULTS = Path(__file__).with_name("results")
SETS = {"quora": "Quora", "paws": "PAWS", "sohu": "Sohu"}
MODELS = {
    "default": "likewise, default",
    "two-epochs": "likewise, default, two epochs",
    "cross": "likewise, cross-encoder",
    "ungated": "likewise, cross-encoder with the plain join",
    "quick": "likewise, `quick`",
    "int8": "likewise, default, int8",
    "student": "likewise, distilled",
    "student int8": "likewise, distilled, int8",
    "CrossEncoder": "sentence-transformers, cross-encoder",
    "OnlineContrastiveLoss": "sentence-transformers, bi-encoder",
}

Rows = Iterator[Iterable[object]]


def results(name: str) -> dict[str, Any]:
    file = RESULTS / f"{name}.json"
    return json.loads(file.read_bytes()) if file.exists() else {}


def per_set(name: str, figure: str) -> Iterator[tuple[str, Any]]:
    found = results(name)
    return ((title, found[f"{key}/{figure}"]) for key, title in SETS.items() if f"{key}/{figure}" in found)


def _gain(figure: dict[str, float]) -> str:
    return "{value:+.3f} ({low:+.3f} to {high:+.3f})".format(**figure)


def _rate(rate: float) -> str:
    return f"{rate:.1e}".replace(".0", "").replace("-0", "-")


def _over_seeds(runs: list[dict[str, float]], metric: str) -> str:
    values = [run[metric] for run in runs]
    return f"{mean(values):.3f} ± {stdev(values):.3f}"


def against_peer() -> Rows:
    yield "set", "the peer's best", "its F1", "our F1", "gain in F1", "gain in average precision"
    for title, own in per_set("accuracy", "against peer"):
        f1 = (_over_seeds(own[side], "f1") for side in ("peer", "ours"))
        gains = (_gain(own["gain"][metric]) for metric in ("f1", "average_precision"))
        yield title, f"{own['peer_recipe']}, {_rate(own['peer_rate'])}", *f1, *gains


def options() -> Rows:
    yield "set", "model", "F1", "average precision", "calibration error"
    found = results("accuracy")
    for key, title in (SETS | {"lcqmc": "LCQMC", "distilbert": "Quora, DistilBERT"}).items():
        for name, model in MODELS.items():
            if own := found.get(f"{key}/test/{name}"):
                yield title, model, *(f"{own[each]:.3f}" for each in ("f1", "average_precision", "calibration_error"))


def long_texts() -> Rows:
    yield "architecture", "reading", "F1", "gain over truncation", "average precision", "ms a pair"
    for architecture in ("bi", "cross"):
        for method, own in reversed(results("long_texts").get(f"{architecture}/methods", {}).items()):
            gain = "" if method == "truncate" else _gain(own["gain"]["f1"])
            yield (
                architecture,
                method,
                f"{own['f1']:.3f}",
                gain,
                f"{own['average_precision']:.3f}",
                f"{own['ms_per_pair']:.0f}",
            )


def long_rules() -> Rows:
    lengths = ("500", "1000", "2000", "4000")
    yield "architecture", "size", "the median pair", *(f"{length} characters" for length in lengths)
    for architecture in ("bi", "cross"):
        if own := results("long_texts").get(f"{architecture}/rules"):
            times = (own["median_pair_ms"], *(own["ms_by_characters"][length] for length in lengths))
            yield architecture, f"{own['size_mb']:.0f} MB", *(f"{time:.0f} ms" for time in times)


def round_trip() -> Rows:
    yield "F1 of A", "F1 of B", "commits", "largest difference of AutoModel from Matcher"
    if own := results("round_trip").get("sohu"):
        f1 = (interval(own["f1"][head]) for head in "AB")
        yield *f1, own["commits"], f"{own['largest_difference']:.0e}"


def quora_rows() -> Rows:
    yield "model", "accuracy", "PAWS accuracy", "flip rate"
    titles = {"additive": "additive bi-encoder", "cross": "cross-encoder", "swap": "+ swapping", "r-drop": "+ R-Drop"}
    titles |= {"replay": "+ PAWS replay", "default": "our default", "default-replay": "our default + PAWS replay"}
    for name, title in titles.items():
        if own := results("studies").get(f"quora/row/{name}"):
            yield title, *(f"{own[figure]:.3f}" for figure in ("accuracy", "paws", "flip_rate"))


def study_claims() -> Iterator[tuple[str, str, Any]]:
    for key, own in results("studies").items():
        if "/claim/" in key:
            study, _, claim = key.split("/")
            yield SETS[study], claim, own


def claims() -> Rows:
    yield "study", "claim", "control", "with it", "gain", "deviation between seeds", "verdict"
    for study, claim, own in study_claims():
        figures = f"{own['control']:.3f}", f"{own['with']:.3f}", _gain(own["gain"]), f"{own['noise']:.3f}"
        yield study, claim, *figures, own["verdict"]


def peer_search() -> Rows:
    yield "set", "recipe", "F1 / average precision on dev, at each rate"
    tried: dict[tuple[str, str], dict[float, str]] = {}
    for key, own in results("accuracy").items():
        if "/dev/" in key:
            name, _, recipe, rate = key.split("/")
            tried.setdefault((SETS[name], recipe), {})[float(rate)] = "{f1:.3f} / {average_precision:.3f}".format(**own)
    for (title, recipe), rates in tried.items():
        yield title, recipe, "; ".join(f"{_rate(rate)}: {rates[rate]}" for rate in sorted(rates))


def training() -> Rows:
    yield "", "seconds", "times as fast", "peak memory"
    titles = {"peer": MODELS["OnlineContrastiveLoss"], "fp32": "likewise, fp32", "default": "likewise, default (bf16)"}
    for name, title in titles.items():
        if own := results("speed").get("quora/training", {}).get(name):
            yield title, f"{own['seconds']:.0f}", f"{own['ratio']:.1f}", f"{own['peak_gb']:.1f} GB"


def prediction() -> Rows:
    yield (
        "set",
        "model",
        "pairs a second",
        "times the peer's cross-encoder",
        "F1",
        "decisions changed",
        "change from the batch",
    )
    for title, figures in per_set("speed", "prediction"):
        for name, model in MODELS.items():
            if own := figures.get(name):
                speed = f"{own['pairs_per_second']:.0f}", f"{own['over_cross_encoder']:.1f}"
                forms = {"f1": ".3f", "decisions_changed": ".2%", "batch_dependence": ".0e"}
                yield (
                    title,
                    model,
                    *speed,
                    *(format(own[key], form) if key in own else "" for key, form in forms.items()),
                )


def limit() -> Rows:
    yield "set", "torch's own fp32 product", "the best fp32 product", "the default model, end to end", "share"
    for title, figures in per_set("speed", "prediction"):
        own = figures["limit"]
        yield (
            title,
            *(f"{own[key]:.0f} GFLOP/s" for key in ("torch_gflops", "gflops", "reached")),
            f"{own['share']:.0%}",
        )


def search() -> Rows:
    yield (
        "set",
        "the peer",
        "`search`",
        "times as fast",
        "best match in the top ten",
        "with 1,000 candidates",
        "bytes per text",
    )
    for title, own in per_set("scale", "search"):
        times = f"{own['peer_seconds']:.0f} s", f"{own['milliseconds']:.0f} ms", f"{own['ratio']:,.0f}"
        yield (
            title,
            *times,
            *(f"{own[key]:.0%}" for key in ("best_in_top_ten", "with_1000_candidates")),
            f"{own['bytes_per_text']:,}",
        )


def dedupe() -> Rows:
    yield "set", "F1 of scoring the pairs", "F1 of sharing a cluster"
    for title, own in per_set("scale", "dedupe"):
        yield title, f"{own['direct']:.3f}", f"{own['clusters']:.3f}"


def growth() -> Rows:
    yield "job", "rows", "seconds", "peak memory"
    for key, job in {
        "dedupe growth": "`dedupe`",
        "streaming": "`predict`",
        "reading": "reading labelled pairs",
    }.items():
        for count, own in results("scale").get(key, {}).items():
            yield job, f"{int(count):,}", f"{own['seconds']:.1f}", f"{own['peak_gb']:.2f} GB"


def start_up() -> Rows:
    yield "`likewise --help`", "`import likewise`"
    if own := results("speed").get("start-up"):
        yield f"{own['help']:.2f} s", f"{own['import']:.2f} s"


def machine() -> Rows:
    yield from zip(*results("speed").get("machine", {"": ""}).items(), strict=True)


def headline() -> Rows:
    yield "Quora, all-MiniLM-L6-v2, two CPU cores", "pairs a second", "seconds to train"
    speeds, times = (results("speed").get(f"quora/{job}", {}) for job in ("prediction", "training"))
    trained = {"OnlineContrastiveLoss": times.get("peer"), "default": times.get("default")}
    for name in ("CrossEncoder", "OnlineContrastiveLoss", "default", "int8", "student int8"):
        if name in speeds:
            seconds = f"{run['seconds']:.0f}" if (run := trained.get(name)) else ""
            yield MODELS[name], f"{speeds[name]['pairs_per_second']:.0f}", seconds


TABLES: dict[str, Callable[[], Rows]] = {
    table.__name__: table
    for table in (
        *(headline, against_peer, peer_search, options, long_texts, long_rules, round_trip, quora_rows, claims),
        *(machine, training, prediction, limit, search, dedupe, growth, start_up),
    )
}
