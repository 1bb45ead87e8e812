"""The docs' tables, as rows made from the files in results/. The first row is the header."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import mean, stdev
from typing import Any

RESULTS = Path(__file__).with_name("results")
SETS = {"quora": "Quora", "paws": "PAWS", "sohu": "Sohu"}
# The length of the texts that each command is timed on, and their rows.
SIZES = [(length, count) for length in ("short", "long") for count in (10, 10_000, 100_000)]
# Each table, and whether the design was chosen on it or it was held out.
RECORD_TABLES = {
    **dict.fromkeys(("people", "childcare", "restaurants", "abt-buy", "titles-country", "titles-hospital"), "design"),
    **dict.fromkeys(("febrl4", "companies", "amazon-google", "titles-drug", "titles-stadium", "bugs"), "held out"),
}
TABLE_PAIRS = {"abt-buy": "Abt-Buy", "amazon-google": "Amazon-Google"}
MODELS = {
    "default": "likewise, default",
    "int8": "likewise, default, int8",
    "bf16": "likewise, default, `--dtype bfloat16`",
    "one-layer int8": "likewise, distilled to one layer, int8",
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
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def against_peer() -> Rows:
    yield "set", "the peer's best", "its F1", "our F1", "gain in F1", "gain in average precision"
    for title, own in per_set("accuracy", "against peer"):
        f1 = (_over_seeds(own[side], "f1") for side in ("peer", "ours"))
        gains = (_gain(own["gain"][metric]) for metric in ("f1", "average_precision"))
        yield title, f"{own['peer_recipe']}, {_rate(own['peer_rate'])}", *f1, *gains


def long_texts() -> Rows:
    yield "architecture", "reading", "F1", "gain over truncation", "average precision", "processor ms a pair"
    for architecture in ("bi", "cross"):
        for method, own in reversed(results("long_texts").get(f"{architecture}/methods", {}).items()):
            gain = "" if method == "truncate" else _gain(own["gain"]["f1"])
            yield (
                architecture,
                method,
                f"{own['f1']:.3f}",
                gain,
                f"{own['average_precision']:.3f}",
                f"{own['processor_ms_per_pair']:.0f}",
            )


def long_rules() -> Rows:
    lengths = ("500", "1000", "2000", "4000")
    yield "architecture", "size", "the median pair", *(f"{length} characters" for length in lengths)
    for architecture in ("bi", "cross"):
        if own := results("long_texts").get(f"{architecture}/rules"):
            times = (own["median_pair_ms"], *(own["ms_by_characters"][length] for length in lengths))
            yield architecture, f"{own['size_mb']:.0f} MB", *(f"{time:.0f} ms" for time in times)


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


def graded() -> Rows:
    yield "set", "metric", "the peer's best", "its figure", "ours", "gain"
    titles = {"stsb/match": "STS Benchmark", "sick/relatedness_score": "SICK", "sick/entailment_judgment": "SICK"}
    for key, title in titles.items():
        if own := results("graded").get(key):
            recipe = f"{own['peer_recipe']}, {_rate(own['peer_rate'])}"
            yield (
                title,
                own["metric"],
                recipe,
                f"{own['peer']:.3f}",
                _over_seeds(own["ours"], own["metric"]),
                _gain(own["gain"]),
            )


def further() -> Rows:
    yield "", "average precision on Quora", "on PAWS"
    for when, own in sorted(results("graded").get("further", {}).items(), reverse=True):
        yield when, *(f"{own[name]['average_precision']:.3f}" for name in ("quora", "paws"))


def precision() -> Rows:
    yield (
        "goal",
        "dev pairs",
        "resamples that assured it",
        "of those, broken",
        "their recall",
        "broken by the plain threshold",
    )
    for own in results("precision").get("quora", {}).get("cases", ()):
        yield (
            own["goal"],
            own["dev"],
            own["assured"],
            int(own["broken"]),
            f"{own['recall']:.2f}" if own["recall"] else "",
            int(own["plain_broken"]),
        )


_JUDGES = {"cosine": "cosine", "NLI": "the NLI model alone", "fast": "likewise, `--fast`", "starter": "likewise"}


def _starter_rows(figure: str, names: Iterable[str] = ()) -> Rows:
    """Each cell is AUC and balanced accuracy. Without `names`, all sets and their mean."""
    yield "AUC; balanced accuracy", *_JUDGES.values()
    found = results("starter").get(figure, {})
    rows = {name: [name] for name in names or found["cosine"]} if found else {}
    for title, sets in (rows | {"mean": [*rows]} if rows and not names else rows).items():
        means = (
            [mean(found[judge][name][metric] for name in sets) for metric in ("auc", "balanced accuracy")]
            for judge in _JUDGES
        )
        yield title, *(f"{auc:.3f}; {accuracy:.3f}" for auc, accuracy in means)


def starter_in_english() -> Rows:
    return _starter_rows("english")


def starter_in_other_languages() -> Rows:
    return _starter_rows("other languages")


def near_misses() -> Rows:
    return _starter_rows("english", ("Breaking NLI", "SugarCrepe++", "SemAntoNeg", "PAWS"))


def rules() -> Rows:
    yield "conflict", "gain in mean AUC with `--fast`", "with the reader"
    for kind, gain in results("starter").get("rules", {}).items():
        yield kind, f"{gain['fast']:+.3f}", f"{gain['starter']:+.3f}"


def reader_cost() -> Rows:
    yield "pairs a second", "`--fast`", "with the reader"
    for key, title in {"english": "English, on Quora", "other languages": "Chinese, on LCQMC"}.items():
        if own := results("starter").get(f"cost/{key}"):
            yield title, f"{own['fast']:.0f}", f"{own['starter']:.0f}"


def recipes() -> Rows:
    yield "set", "recipe", "F1", "the tuned peer's F1", "AUC on Breaking NLI", "on SugarCrepe++"
    for key, own in results("recipes").items():
        task, _, recipe = key.partition("/")
        if recipe:
            peer = results("accuracy").get(f"{task}/against peer")
            figures = f"{own['f1']:.3f}", _over_seeds(peer["peer"], "f1") if peer else ""
            near = (f"{own[name]:.3f}" for name in ("Breaking NLI", "SugarCrepe++"))
            yield SETS.get(task, "Quora, 200 pairs"), recipe, *figures, *near


def single_figures() -> Rows:
    yield "task", "figure"
    found = results("linking")
    if own := results("starter").get("quora/starter"):
        fast = results("starter")["quora/fast"]["f1"]
        yield "the starter on Quora's test pairs, with no labels", f"F1 {own['f1']:.3f}; {fast:.3f} with `--fast`"
    if own := results("records").get("people/answers"):
        yield "`dedupe` of the people, after 100 chosen answers", f"F1 {own:.3f}"
    if own := results("records").get("quora clusters"):
        yield (
            "`dedupe` of 10,000 Quora texts with a trained model",
            "F1 {clusters:.3f} for sharing a cluster; {pairs:.3f} for `predict`".format(**own),
        )
    if own := found.get("audit"):
        yield (
            "`audit`, with 5% of 6,000 Quora labels flipped: true flips in its top 5%",
            "{ours:.0%}; cleanlab on the cosine, {cleanlab:.0%}".format(**own),
        )
    if own := found.get("amazon-google/fine-tuned"):
        yield (
            "Amazon-Google, 1,400 answers, `--many`",
            f"F1 {own['refitted']:.3f}; {own['fine-tuned']:.3f} with a model trained on them",
        )
    if own := found.get("abt-buy/pairs"):
        yield "Abt-Buy's labelled pairs, official splits, one epoch", f"F1 {own['f1']:.3f}"


def records() -> Rows:
    yield "table", "half", "likewise", "TF-IDF", "Splink at 0.5; at its best", "seconds: likewise; Splink"
    found = results("records")
    measured = [name for name in RECORD_TABLES if f"{name}/baseline" in found]
    by_cut = zip(*(found[f"{name}/baseline"] for name in measured), strict=True)
    for name, plain in zip(measured, max(by_cut, key=sum, default=()), strict=True):
        peer = ["", ""]
        if own := found.get(f"{name}/splink"):
            peer = [f"{own['f1']:.3f}; {own['best f1']:.3f}", "{ours:.1f}; {splink:.1f}".format(**own["seconds"])]
        yield TABLE_PAIRS.get(name, name), RECORD_TABLES[name], f"{found[f'{name}/ours']:.3f}", f"{plain:.3f}", *peer


def lasting() -> Rows:
    yield "table", "F1 in five batches", "in one run", "calibration error of the links"
    found = results("records")
    for name in RECORD_TABLES:
        if f"{name}/batches" in found:
            yield name, f"{found[f'{name}/batches']:.3f}", f"{found[f'{name}/ours']:.3f}", ""
        elif f"{name}/calibration" in found:
            yield TABLE_PAIRS.get(name, name), "", "", f"{found[f'{name}/calibration']:.3f}"


def caching() -> Rows:
    yield "queries", "hits", "of them wrong", "draws of 20 that keep the bound", "hits of the best fixed cosine"
    titles = {"banking77": "Banking77", "hwu64": "HWU64", "stream": "Banking77, from empty"}
    for key, title in (titles | {"stream, reworded": "the same, with reworded answers"}).items():
        if own := results("caching").get(key):
            peer = f"{own['cosine hits']:.1%}" if "kept" in own else ""
            yield title, f"{own['hits']:.1%}", f"{own['wrong']:.1%}", own.get("kept", ""), peer


def cache_latency() -> Rows:
    yield "among 100,000 rows", "the first `get`", "`get`", "`put`"
    if own := results("caching").get("latency"):
        yield "the median", f"{own['first get'] / 1000:.0f} s", f"{own['get']:.0f} ms", f"{own['put']:.0f} ms"


def linking() -> Rows:
    yield (
        "tables",
        "no labels",
        "100 chosen answers",
        "100 random ones",
        "the dedupe library, 100 answers",
        "no labels, 80% of partners gone",
    )
    found = results("linking")
    for key, title in TABLE_PAIRS.items():
        if own := found.get(f"{key}/curves"):
            runs = (
                [dict(zip(map(str, own["answers"]), run, strict=True)) for run in own[way]]
                for way in ("chosen", "random")
            )
            others = found.get(f"{key}/dedupe library", {}).get("f1"), found.get(f"{key}/no labels", {}).get("thinned")
            yield (
                title,
                f"{own['chosen'][0][0]:.3f}",
                *(_over_seeds(each, "100") for each in runs),
                *(f"{each:.3f}" if each else "" for each in others),
            )


def training() -> Rows:
    yield "", "seconds", "times as fast", "peak memory"
    for name, title in {"peer": MODELS["OnlineContrastiveLoss"], "default": "likewise"}.items():
        if own := results("speed").get("training", {}).get(name):
            yield title, f"{own['seconds']:.0f}", f"{own['ratio']:.1f}", f"{own['peak_gb']:.1f} GB"


def prediction() -> Rows:
    yield "model", "pairs a second", "times the fastest peer", "F1", "decisions changed", "on disk"
    if rates := results("speed").get("prediction"):
        forms, best = (
            {"f1": "{:.3f}", "decisions_changed": "{:.2%}", "megabytes": "{:.0f} MB"},
            max(rates["peer"].values()),
        )
        for name, rate in [*sorted(rates["ours"].items(), key=lambda each: each[1]), *rates["peer"].items()]:
            own = results("speed").get("accuracy", {}).get(name, {})
            cells = (form.format(own[key]) if key in own else "" for key, form in forms.items())
            yield MODELS.get(name, f"sentence-transformers, {name}"), f"{rate:.0f}", f"{rate / best:.2f}", *cells


def headline() -> Rows:
    yield "all-MiniLM-L6-v2 on Quora, two CPU cores", "pairs a second", "times the fastest peer", "F1"
    for title, *cells in list(prediction())[1:]:
        if title in (MODELS["default"], MODELS["int8"], MODELS["student int8"]) or (
            cells[1] == "1.00" and not cells[2]
        ):
            yield title, *cells[:3]


def collections() -> Rows:
    yield "job", "figure"
    found = results("scale")
    if own := found.get("search_time"):
        yield "one query against 5,000 texts", "; ".join(f"{name} {time:.0f} ms" for name, time in own.items())
    for title, own in per_set("scale", "search quality"):
        yield f"{title}: the best of all 5,000 is in the top ten", f"{own['best_in_top_ten']:.0%} of queries"
        yield f"{title}: an index, for each text", f"{own['bytes_per_text']:,} bytes"


def dedupe() -> Rows:
    yield "tool", "seconds", "F1 of sharing a cluster"
    peers = {"paraphrase_mining": "sentence-transformers, paraphrase mining on ONNX int8", "semhash": "semhash"}
    for name, own in sorted(results("scale").get("dedupe", {}).items(), key=lambda each: -each[1]["seconds"]):
        model, is_quick = name.removesuffix(", quick"), name.endswith(", quick")
        title = (MODELS | peers)[model] + ", `--quick`" * is_quick
        yield title, f"{own['seconds']:.1f}", f"{own['f1']:.3f}" if "f1" in own else ""


def commands() -> Rows:
    found = results("commands")
    yield "command", *(f"{count:,} {length}" for length, count in SIZES)

    def cell(name: str, length: str, count: int) -> str:
        if not (own := found.get(f"{length}/{count}/{name}")):
            return "not run"
        if count == 10:
            return f"{own['seconds']:.1f} ({own['call_seconds']:.2f})"
        return f"{own['seconds']:.1f} ({own['call_seconds']:.1f}), {own['peak_gb']:.1f} GB"

    for name in sorted({key.split("/")[2] for key in found if "/" in key}):
        yield f"`{name}`", *(cell(name, *size) for size in SIZES)


def growth() -> Rows:
    yield "job", "rows", "seconds", "peak memory", "copies found"
    runs = [
        (f"`{job}`", f"{count:,}", own)
        for job in ("index", "dedupe")
        for count in (100_000, 1_000_000)
        if (own := results("scale").get(f"growth/{job}/{count}"))
    ]
    links = {f"{key}/time": title for key, title in TABLE_PAIRS.items()} | {"large": "100,000 against 100,000"}
    runs += [
        ("`link`, the starter", title, own) for key, title in links.items() if (own := results("linking").get(key))
    ]
    for job, size, own in runs:
        found = f"{own['copies_found']:.1%}" if "copies_found" in own else ""
        yield job, size, f"{own['seconds']:.0f}", f"{own['peak_gb']:.2f} GB", found


def serving() -> Rows:
    yield "server", "pairs a second", "of our batch rate", "median", "99th percentile"
    found = results("serving")
    for name, own in found.get("load", {}).items():
        share = f"{own['pairs_per_second'] / own['batch_rate']:.0%}" if "batch_rate" in own else ""
        title = MODELS.get(name, name)
        yield title, f"{own['pairs_per_second']:.0f}", share, f"{own['median_ms']:.0f} ms", f"{own['p99_ms']:.0f} ms"


def serving_memory() -> Rows:
    yield "requests", "resident memory"
    for count, size in sorted(results("serving").get("memory", {}).items(), key=lambda each: int(each[0])):
        yield f"{int(count):,}", f"{size:.0f} MB"


def start_up() -> Rows:
    yield "`likewise --help`", "an int8 export's first answer", "`import torch`"
    if own := results("speed").get("start_up"):
        yield (f"{own[name]:.2f} s" for name in ("help", "export", "torch"))


def machine() -> Rows:
    yield from zip(*results("speed").get("machine", {"": ""}).items(), strict=True)


TABLES: dict[str, Callable[[], Rows]] = {
    table.__name__: table
    for table in (
        *(against_peer, peer_search, long_texts, long_rules, quora_rows, claims),
        *(graded, further, precision, near_misses, single_figures, records, linking),
        *(starter_in_english, starter_in_other_languages, rules, reader_cost, recipes, lasting, caching, cache_latency),
        *(
            headline,
            machine,
            training,
            prediction,
            collections,
            dedupe,
            growth,
            commands,
            serving,
            serving_memory,
            start_up,
        ),
    )
}
