"""The docs' tables, as rows made from the files in results/. The first row is the header."""

import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from statistics import mean, stdev
from typing import Any

RESULTS = Path(__file__).with_name("results")
SETS = {"quora": "Quora", "paws": "PAWS", "sohu": "Sohu", "mrpc": "MRPC", "few": "Quora, 200 pairs"}
# The length of the texts that each command is timed on, and their rows.
SIZES = [("short", 10), ("short", 10_000), ("long", 1000)]
TABLE_SIZES = (10, 100_000)
# Each table, and whether the design was chosen on it or it was held out.
RECORD_TABLES = {
    **dict.fromkeys(("people", "childcare", "restaurants", "abt-buy", "titles-country", "titles-hospital"), "design"),
    **dict.fromkeys(("febrl4", "companies", "amazon-google", "titles-drug", "titles-stadium", "bugs"), "held out"),
}
TABLE_PAIRS = {"abt-buy": "Abt-Buy", "amazon-google": "Amazon-Google"}
# Each model's title, and its accuracy, PAWS accuracy and flip rate as the study reports them.
QUORA_STUDY = {
    "additive": ("additive bi-encoder", "0.779; 0.555; 0.092"),
    "cross": ("cross-encoder", "0.890; 0.472; 0.046"),
    "replay": ("with swapping, R-Drop and replay", "0.893; 0.918; 0.028"),
}
MODELS = {
    "default": "likewise, trained",
    "int8": "likewise, trained, `--fast`",
    "starter": "likewise, no model",
    "starter, fast": "likewise, no model, `--fast`",
    "starter, float32": "likewise, no model, in float32 and without the reader",
    "student": "likewise, distilled",
    "student int8": "likewise, distilled, `--fast`",
    "small student int8": "likewise, distilled from `best` to two layers, `--fast`",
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


def _gains(own: dict[str, Any]) -> Iterator[str]:
    return (_gain(own["gain"][metric]) for metric in ("f1", "average_precision"))


def _rate(rate: float) -> str:
    return f"{rate:.1e}".replace(".0", "").replace("-0", "-")


def _over_seeds(runs: list[dict[str, float]], metric: str) -> str:
    values = [run[metric] for run in runs]
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def against_peer() -> Rows:
    yield "set", "the peer's best", "our gain in F1", "in average precision"
    for title, own in per_set("accuracy", "against peer"):
        yield title, f"{own['peer_recipe']}, {_rate(own['peer_rate'])}", *_gains(own)


def long_texts() -> Rows:
    yield "reading", "F1", "gain over truncation", "average precision", "processor ms a pair"
    found = results("long_texts")
    if own := found.get("methods"):
        for method, gain in {"windows": _gain(own["gain"]["f1"]), "truncate": ""}.items():
            f1, ranking = (_over_seeds(own[method], metric) for metric in ("f1", "average_precision"))
            yield method, f1, gain, ranking, f"{found[f'processor ms/{method}']:.0f}"


def long_rules() -> Rows:
    lengths = ("500", "1000", "2000", "4000")
    yield "size", "the median pair", *(f"{length} characters" for length in lengths)
    if own := results("long_texts").get("rules"):
        times = (own["median_pair_ms"], *(own["ms_by_characters"][length] for length in lengths))
        yield f"{own['size_mb']:.0f} MB", *(f"{time:.0f} ms" for time in times)


def quora_at_base_size() -> Rows:
    yield "model", "accuracy", "PAWS accuracy", "flip rate", "the study's three figures"
    for name, (title, reported) in QUORA_STUDY.items():
        if own := results("base_size").get(f"quora/{name}"):
            yield title, *(f"{own[figure]:.3f}" for figure in ("accuracy", "paws", "flip_rate")), reported


def sohu_at_base_size() -> Rows:
    yield "model", "F1 of A", "F1 of B", "size", "one pair"
    for name, title in {"cross": "cross-encoder", "bi": "co-attention bi-encoder", "vote": "their vote"}.items():
        if own := results("base_size").get(f"sohu/{name}"):
            limits = results("base_size").get(f"limits/{name}")
            sizes = (f"{limits['megabytes']:.0f} MB", f"{limits['milliseconds']:.0f} ms") if limits else ("", "")
            yield title, f"{own['A']:.3f}", f"{own['B']:.3f}", *sizes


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


def _peers_of_best(task: str) -> list[dict[str, Any]]:
    return [own for key, own in results("recipes").items() if key.startswith(f"{task}/peer on")]


def recipes() -> Rows:
    yield "F1", "the tuned peer", "likewise", "the peer on a backbone of `best`", "likewise, `--recipe best`"
    for task, title in SETS.items():
        if (default := results("accuracy").get(f"{task}/against peer")) and (peers := _peers_of_best(task)):
            best = min(peers, key=lambda own: own["gain"]["f1"]["value"])
            runs = default["peer"], default["ours"], best["theirs"], best["ours"]
            yield title, *(_over_seeds(each, "f1") for each in runs)


def best_against_peer() -> Rows:
    yield "set", "the peer's backbone and rate", "its F1", "the gain of `best` in F1", "in average precision"
    for task, title in SETS.items():
        for own in _peers_of_best(task):
            settings = f"{Path(own['backbone']).name}, {_rate(own['rate'])}"
            yield title, settings, _over_seeds(own["theirs"], "f1"), *_gains(own)


def _two_models(title: str, key: str) -> Rows:
    if own := results("recipes").get(key):
        yield title, _over_seeds(own["theirs"], "f1"), _over_seeds(own["ours"], "f1"), *_gains(own)


def chinese_backbone() -> Rows:
    yield "F1", "the multilingual default", "bert-base-chinese", "gain in F1", "in average precision"
    sizes = sorted(int(Path(key).name) for key in results("recipes") if key.startswith("chinese/size/"))
    for size in sizes:
        yield from _two_models(f"LCQMC, {size:,} pairs", f"chinese/size/{size}")
    yield from _two_models("LCQMC, 4,000 pairs, on test", "chinese/lcqmc/default")
    yield from _two_models("Sohu", "chinese/sohu/default")
    yield from _two_models("Sohu, `best`", "chinese/sohu/best")


def students() -> Rows:
    yield "F1", "distilled from the default", "distilled from `best`", "gain in F1", "in average precision"
    yield from _two_models("Quora", "students")


def kept_near_misses() -> Rows:
    names = ("Breaking NLI", "SugarCrepe++")
    yield "AUC, after training on Quora", *names
    for recipe, title in {"default": "default", "best": "`best`"}.items():
        if own := results("recipes").get(f"near misses/{recipe}"):
            yield title, *(f"{own[name]:.3f}" for name in names)


def single_figures() -> Rows:
    yield "task", "figure"
    found = results("linking")
    if own := results("starter").get("quora/starter"):
        fast = results("starter")["quora/fast"]["f1"]
        yield "the starter on Quora's test pairs, with no labels", f"F1 {own['f1']:.3f}; {fast:.3f} with `--fast`"
    if own := results("records").get("people/answers"):
        yield "`dedupe` of the people, after 100 chosen answers", f"F1 {own:.3f}"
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
    yield "rows", "the first `get`", "`get`", "`put`", "`get` over HTTP", "`put` over HTTP"
    for count in TABLE_SIZES:
        if own := results("caching").get(f"latency/{count}"):
            times = (f"{own[name]:.0f} ms" for name in ("get", "put", "served get", "served put"))
            yield f"{count:,}", f"{own['first get'] / 1000:.1f} s", *times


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
    yield "", "seconds", "times the fastest peer", "peak memory"
    peer = MODELS["OnlineContrastiveLoss"]
    for name, title in {"peer": peer, "peer, bf16": f"{peer}, with `bf16=True`", "default": "likewise"}.items():
        if own := results("speed").get("training", {}).get(name):
            yield title, f"{own['seconds']:.0f}", f"{own['ratio']:.1f}", f"{own['peak_gb']:.1f} GB"
    if own := results("speed").get("accuracy"):
        yield "likewise, `distill` of that model", f"{own['student']['seconds to make']:.0f}", "", ""


def _rate_cells(side: str, name: str, peer: str = "peer") -> list[str]:
    """With AVX-512 and without: the pairs a second, and their ratio to the fastest peer's."""
    runs = (results(each).get("prediction") for each in ("speed", "speed-avx2"))
    return [f"{own[side][name]:.0f} ({own[side][name] / max(own[peer].values()):.2f})" if own else "" for own in runs]


def prediction() -> Rows:
    yield "model", "pairs a second (times the fastest peer)", "with AVX2 alone", "F1", "decisions changed", "on disk"
    if rates := results("speed").get("prediction"):
        forms = {"f1": "{:.3f}", "decisions_changed": "{:.2%}", "megabytes": "{:.0f} MB"}
        accuracy = results("speed").get("accuracy", {}) | {"starter, fast": results("starter").get("quora/fast", {})}
        ours = [("ours", name) for name in MODELS if name in rates["ours"] and name != "starter"]
        for side, name in [*ours, *(("peer", name) for name in rates["peer"])]:
            own = accuracy.get(name, {})
            cells = (form.format(own[key]) if key in own else "" for key, form in forms.items())
            yield MODELS.get(name, f"sentence-transformers, {name}"), *_rate_cells(side, name), *cells


def reader_cost() -> Rows:
    yield "model", "pairs a second (times the fastest peer)", "with AVX2 alone"
    if rates := results("speed").get("prediction"):
        yield MODELS["starter"], *_rate_cells("ours", "starter", "peer's reader")
        for name in rates["peer's reader"]:
            yield f"sentence-transformers, {name}", *_rate_cells("peer's reader", name, "peer's reader")
    if own := results("starter").get("cost/other languages"):
        yield (
            "likewise, no model, on Chinese pairs of LCQMC",
            f"{own['starter']:.0f}; {own['fast']:.0f} with `--fast`",
            "",
        )


def cores() -> Rows:
    yield "pairs a second", "one core", "two threads", "two processes", "serial share", "implied for 16 cores"
    if own := results("speed").get("cores"):
        share, rates = own["serial share"], (f"{own[name]:.0f}" for name in ("one core", "threads", "processes"))
        yield MODELS["student int8"], *rates, f"{share:.1%}", f"{1 / (share + (1 - share) / 16):.1f} times one core"


def headline() -> Rows:
    yield "all-MiniLM-L6-v2 on Quora, two CPU cores", "pairs a second (times the fastest peer)", "F1"
    for title, rate, _, f1, *_ in list(prediction())[1:]:
        if title != MODELS["student"] and (f1 or str(rate).endswith("(1.00)")):
            yield title, rate, f1


def collections() -> Rows:
    yield "job", "figure"
    for file, title in {"scale": "one query against 5,000 texts", "scale-avx2": "the same, with AVX2 alone"}.items():
        if own := results(file).get("search_time"):
            yield title, "; ".join(f"{name} {time:.0f} ms" for name, time in own.items())
    for title, own in per_set("scale", "search quality"):
        yield f"{title}: the best of all 5,000 is in the top ten", f"{own['best_in_top_ten']:.0%} of queries"
        yield f"{title}: an index, for each text", f"{own['bytes_per_text']:,} bytes"


def dedupe() -> Rows:
    yield "tool", "seconds", "with AVX2 alone", "F1 of sharing a cluster"
    peers = {"paraphrase_mining": "sentence-transformers, paraphrase mining on ONNX int8", "semhash": "semhash"}
    found = results("scale").get("dedupe", {}) | {name: own for name, own in results("scale").items() if name in peers}
    for name, own in sorted(found.items(), key=lambda each: -each[1]["seconds"]):
        model, is_quick = name.removesuffix(", quick"), name.endswith(", quick")
        title = (MODELS | peers)[model] + ", `--quick`" * is_quick
        avx2 = results("scale-avx2").get("dedupe", {}).get(name)
        seconds = f"{own['seconds']:.1f}", f"{avx2['seconds']:.1f}" if avx2 else ""
        yield title, *seconds, f"{own['f1']:.3f}" if "f1" in own else ""


def commands() -> Rows:
    found = results("commands")
    yield "command", *(f"{count:,} {length}" for length, count in SIZES)

    def cell(name: str, length: str, count: int) -> str:
        if not (own := found.get(f"{length}/{count}/{name}")):
            return "not run"
        if count == 10:
            return f"{own['seconds']:.1f} ({own['call_seconds']:.2f})"
        return f"{own['seconds']:.1f} ({own['call_seconds']:.1f}), {own['peak_gb']:.1f} GB"

    for name in sorted({key.split("/")[2] for key in found if key.startswith(("short/", "long/"))}):
        yield f"`{name}`", *(cell(name, *size) for size in SIZES)


def table_commands() -> Rows:
    found = results("commands")
    yield "command", *(f"{count:,} people" for count in TABLE_SIZES)

    def cell(own: dict[str, float]) -> str:
        call = f" ({own['call_seconds']:.1f})" if "call_seconds" in own else ""
        return f"{own['seconds']:.1f}{call}, {own['peak_gb']:.1f} GB"

    for name in sorted({key.split("/")[2] for key in found if key.startswith("people/")}):
        yield f"`{name}`", *(cell(found[f"people/{count}/{name}"]) for count in TABLE_SIZES)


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


def people() -> Rows:
    yield "job", "rows", "seconds", "peak memory", "F1"
    for key, own in results("scale").items():
        job, _, count = key.partition("/")
        runs = {"people": own, "adding": {"likewise, `--add` of 1,000": own}}.get(job, {})
        for title, each in runs.items():
            f1 = f"{each['f1']:.3f}" + (f"; {each['best f1']:.3f} at its best threshold" if "best f1" in each else "")
            yield title, f"{int(count):,}", f"{each['seconds']:.1f}", f"{each['peak_gb']:.2f} GB", f1


def serving() -> Rows:
    yield "server", "pairs a second", "of our batch rate", "median", "99th percentile"
    for file, remark in {"serving": "", "serving-avx2": ", with AVX2 alone"}.items():
        for name, own in results(file).get("load", {}).items():
            share = f"{own['pairs_per_second'] / own['batch_rate']:.0%}" if "batch_rate" in own else ""
            times = f"{own['median_ms']:.0f} ms", f"{own['p99_ms']:.0f} ms"
            yield MODELS.get(name, name) + remark, f"{own['pairs_per_second']:.0f}", share, *times


def serving_memory() -> Rows:
    yield "requests", "resident memory"
    for count, size in sorted(results("serving").get("memory", {}).items(), key=lambda each: int(each[0])):
        yield f"{int(count):,}", f"{size:.0f} MB"


def start_up() -> Rows:
    yield "`likewise --help`", "an int8 export", "no model, `--fast`", "no model", "`import torch`"
    if own := results("speed").get("start_up"):
        yield (f"{own[name]:.2f} s" for name in ("help", "export", "starter, fast", "starter", "torch"))


def machine() -> Rows:
    yield from zip(*results("speed").get("machine", {"": ""}).items(), strict=True)


TABLES: dict[str, Callable[[], Rows]] = {
    table.__name__: table
    for table in (
        *(against_peer, peer_search, long_texts, long_rules, claims),
        *(best_against_peer, chinese_backbone, students),
        *(quora_at_base_size, sohu_at_base_size, kept_near_misses, cores, people, table_commands),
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
