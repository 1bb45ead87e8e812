"""The benchmarks that take hours on real data, at a tiny size."""

import sys

import pytest

from benchmarks import accuracy, harness, plots, recipes, studies, tables
from likewise.training.backbones import LEAST_CHINESE_PAIRS
from tests.tiny import DEV, TEST, TRAIN, read_rows, write_rows


@pytest.fixture
def results(hub, tmp_path, monkeypatch):
    for split, source in {"train": TRAIN, "dev": DEV, "test": TEST}.items():
        sohu = f"sohu2021/短短匹配{{}}类/{split.replace('dev', 'valid')}.txt"
        files = {f"qqp/{split}.csv": "is_duplicate", f"paws/{split}.tsv": "label"}
        for name, label in (files | {sohu.format(head): f"label{head}" for head in "AB"}).items():
            column = "label_topic" if label == "labelA" else "label_event"
            rows = [[row["text_a"], row["text_b"], row[column]] for row in read_rows(source)[:48]]
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            write_rows(tmp_path / name, [["text_a", "text_b", label], *rows])
    monkeypatch.setattr(sys, "argv", ["benchmark", str(tmp_path), "--work", str(tmp_path / "work")])
    monkeypatch.setattr(tables, "RESULTS", tmp_path)


def test_the_peer_is_tuned_and_a_saved_figure_is_not_measured_again(results):
    bench = harness.Bench("accuracy", "")
    figures = bench.measure("paws/against peer", accuracy.against_peer, bench, bench.tasks["paws"])
    on_dev = {key: sum(own.values()) for key, own in bench.results.items() if "/dev/" in key}
    assert on_dev[f"paws/dev/{figures['peer_recipe']}/{figures['peer_rate']:g}"] == max(on_dev.values())
    assert len(figures["ours"]) == len(figures["peer"]) == 3
    assert harness.Bench("accuracy", "").measure("paws/against peer", pytest.fail) == figures
    assert len(list(tables.against_peer())) == 2


def test_every_claim_of_the_studies_gets_a_verdict(results, tmp_path):
    bench = harness.Bench("studies", "", full="")
    studies.quora_study(bench)
    studies.sohu_study(bench)
    assert len(list(tables.claims())) == 1 + 19
    plots.draw(plots.claims(), tmp_path / "claims.png")
    assert (tmp_path / "claims.png").read_bytes().count(b"Sohu: ") == 11


@pytest.mark.parametrize(
    ("low", "value", "high", "verdict"),
    [
        (0.01, 0.03, 0.05, "holds"),
        (-0.05, -0.03, -0.01, "doesn't"),
        (-0.01, 0.03, 0.07, "can't"),
        (0.005, 0.01, 0.015, "can't"),
    ],
)
def test_a_verdict_needs_both_the_interval_and_the_seeds(low, value, high, verdict):
    assert studies.verdict({"low": low, "value": value, "high": high}, noise=0.01).startswith(verdict)


def test_the_least_size_for_the_chinese_backbone_is_the_measured_one():
    found = tables.results("recipes")
    gains = {size: found[f"chinese/size/{size}"]["gain"]["f1"]["value"] for size in recipes.SIZES}
    behind = max(size for size, gain in gains.items() if gain <= 0)
    assert min(size for size in gains if size > behind) == LEAST_CHINESE_PAIRS
