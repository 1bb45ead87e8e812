"""The starter with no labels, on other people's pairs. Each set is scored by a prior that was fitted without it."""

import json
import time
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from likewise import Matcher
from likewise.matcher import matcher_for
from likewise.rules.details import PRIORS
from likewise.scoring.starter import ENGLISH, MULTILINGUAL
from likewise.scoring.starter.building import PRIOR
from tools.make_starter_prior import UNEARNED, cascade_logits, first_logits, fit

from .harness import Bench, plain_answers
from .pair_sets import ENGLISH_SETS, OTHER_SETS, family, sample_of
from .starter_evidence import SetEvidence, evidence_of
from .yes_no import mean_metrics

Evidence = Mapping[str, SetEvidence]
Scored = dict[str, np.ndarray]
_CUTS_TRIED, _PAIRS_TIMED = 200, 200


def _figures(evidence: Evidence, scored: Scored, cut: float = 0) -> dict[str, dict[str, float]]:
    return {
        name: {
            "auc": roc_auc_score(evidence[name].labels, scores),
            "balanced accuracy": balanced_accuracy_score(evidence[name].labels, scores >= cut),
        }
        for name, scores in scored.items()
    }


def _at_best_cut(evidence: Evidence, scored: Scored) -> dict[str, dict[str, float]]:
    """At the one threshold that is best over all sets, in hindsight."""
    cuts = np.quantile(np.concatenate([*scored.values()]), np.linspace(0, 1, _CUTS_TRIED))
    tried = (_figures(evidence, scored, cut) for cut in cuts)
    return max(tried, key=lambda figures: sum(each["balanced accuracy"] for each in figures.values()))


def _left_out(evidence: Evidence, names: Collection[str], without: Collection[str] = UNEARNED) -> dict[str, Any]:
    priors = {
        name: fit({other: each for other, each in evidence.items() if family(other) != family(name)}, without)
        for name in names
    }
    return {
        title: _figures(evidence, {name: logits(prior, evidence[name]) for name, prior in priors.items()})
        for title, logits in (("fast", first_logits), ("starter", cascade_logits))
    }


def accuracy(bench: Bench, encoder: str, names: Collection[str]) -> dict[str, Any]:
    evidence = evidence_of(bench.data, bench.work, encoder)
    plain = {
        "cosine": {name: evidence[name].numbers["cosine"] for name in names},
        "NLI": {name: evidence[name].readings["match"].min(0) for name in names},
    }
    return {title: _at_best_cut(evidence, scored) for title, scored in plain.items()} | _left_out(evidence, names)


def rules(bench: Bench) -> dict[str, dict[str, float]]:
    """What each kind of conflict adds to the mean AUC of the English sets."""
    evidence = evidence_of(bench.data, bench.work, ENGLISH)

    def mean_auc(without: set[str]) -> np.ndarray:
        found = _left_out(evidence, ENGLISH_SETS, without)
        return np.array([np.mean([each["auc"] for each in found[title].values()]) for title in ("fast", "starter")])

    kinds, shipped = [kind for kind in PRIORS if kind != "glossary"], mean_auc({*UNEARNED})
    gains = {kind: (shipped - mean_auc({*UNEARNED} ^ {kind})) * (-1 if kind in UNEARNED else 1) for kind in kinds}
    return {kind: {"fast": fast, "starter": starter} for kind, (fast, starter) in gains.items()}


def on_quora(bench: Bench, fast: bool) -> dict[str, float]:
    """All test pairs, as `predict` with no model scores them."""
    pairs = bench.tasks["quora"].test
    matcher = matcher_for(None, pairs.all_texts, fast=fast).adapted(pairs=pairs.texts)
    return mean_metrics(plain_answers(matcher, pairs), pairs.labels)


def in_int8(bench: Bench, names: Collection[str]) -> dict[str, float]:
    """What the first stage's mean AUC and balanced accuracy gain in int8. The other figures have it in float32."""
    encoder, figures = ENGLISH if names is ENGLISH_SETS else MULTILINGUAL, []
    evidence = evidence_of(bench.data, bench.work, encoder)
    prior, int8 = json.loads(PRIOR.read_bytes())[encoder], Matcher.from_pretrained(encoder, fast=True).scorer
    for scored in (
        {name: first_logits(prior, evidence[name]) for name in names},
        {name: int8.score(sample_of(bench.data, name).texts).logits[:, 0] for name in names},
    ):
        figures.append(np.mean([[*each.values()] for each in _figures(evidence, scored).values()], axis=0))
    return dict(zip(("auc", "balanced accuracy"), figures[1] - figures[0], strict=True))


def cost(bench: Bench, name: str) -> dict[str, float]:
    """Pairs a second, once the models are loaded."""
    pairs, rates = sample_of(bench.data, name).texts, {}
    starter = matcher_for(None, (text for pair in pairs for text in pair))
    for title, matcher in (("fast", starter.without_reader()), ("starter", starter)):
        matcher.predict(pairs[-20:])
        start = time.perf_counter()
        matcher.predict(pairs[:_PAIRS_TIMED])
        rates[title] = _PAIRS_TIMED / (time.perf_counter() - start)
    return rates


def main() -> None:
    bench = Bench("starter", __doc__)
    bench.measure("english", accuracy, bench, ENGLISH, ENGLISH_SETS)
    bench.measure("other languages", accuracy, bench, MULTILINGUAL, OTHER_SETS)
    bench.measure("rules", rules, bench)
    for fast in (True, False):
        bench.measure(f"quora/{'fast' if fast else 'starter'}", on_quora, bench, fast)
    bench.measure("cost/other languages", cost, bench, "LCQMC")
    for title, names in {"english": ENGLISH_SETS, "other languages": OTHER_SETS}.items():
        bench.measure(f"int8/{title}", in_int8, bench, names)


if __name__ == "__main__":
    main()
