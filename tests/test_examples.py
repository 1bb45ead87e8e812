import io
import os
import runpy
import sys

import datasets
import numpy as np
import pandas

from likewise import Matcher, read_pairs
from tests.modeling.test_backbones import sohu_backbone
from tests.tiny import DEV, EXAMPLES, PAIRS, TEST, TRAIN, read_rows, run_python, write_rows


def run(monkeypatch, script, *arguments):
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / script), run_name="__main__")


def one_head(source, file, column, name):
    return write_rows(
        file,
        [["source", "target", name], *([row["text_a"], row["text_b"], row[column]] for row in read_rows(source)[:100])],
    )


def test_the_example_pairs_are_what_their_script_makes_and_share_no_headline(monkeypatch, tmp_path):
    run(monkeypatch, "make_pairs.py", tmp_path)
    assert all((tmp_path / file.name).read_bytes() == file.read_bytes() for file in (TRAIN, DEV, TEST))
    texts = [{text for pair in read_pairs(file).texts for text in pair} for file in (TRAIN, DEV, TEST)]
    assert len(set.union(*texts)) == sum(map(len, texts))


def test_the_sohu_system(monkeypatch, tmp_path, capsys):
    train, dev = (
        [
            one_head(source, tmp_path / f"{head}-{source.name}", column, f"label{head}")
            for head, column in (("A", "label_topic"), ("B", "label_event"))
        ]
        for source in (TRAIN, DEV)
    )
    backbones = [sohu_backbone(name, tmp_path / name) for name in ("nezha", "roformer")]
    flags = ["--backbones", *backbones, "--epochs", 1, "--allow-pickle", "--output", tmp_path / "out"]
    run(monkeypatch, "sohu_ensemble.py", "--train", *train, "--dev", *dev, *flags)
    assert "gain over the best member" in capsys.readouterr().out
    assert Matcher.from_pretrained(tmp_path / "out/ensemble").heads == ["A", "B"]


def test_the_quora_recipe_with_replay(monkeypatch, backbone, tmp_path, capsys):
    quora, paws = (
        one_head(TRAIN, tmp_path / "q.csv", "label_event", "is_duplicate"),
        one_head(DEV, tmp_path / "p.csv", "label_event", "label"),
    )
    test = one_head(TEST, tmp_path / "t.csv", "label_event", "label")
    run(
        monkeypatch,
        "quora_replay.py",
        quora,
        paws,
        "--test",
        test,
        "--backbone",
        backbone,
        "--epochs",
        1,
        "--output",
        tmp_path / "out",
    )
    assert "flip rate" in capsys.readouterr().out
    matcher = Matcher.from_pretrained(tmp_path / "out")
    assert (matcher.thresholds, matcher.metrics["training"]["examples"]) == ({"is_duplicate": {"all": 0.5}}, 200)


def test_the_cache_reuses_an_answer_across_runs_and_not_for_a_near_miss(backbone, monkeypatch, tmp_path, capsys):
    for questions in ("Is gate 12 open?\n", "is gate 12 open?\nIs gate 21 open?\n"):
        monkeypatch.setattr(sys, "stdin", io.StringIO(questions))
        run(monkeypatch, "semantic_cache.py", tmp_path / "cache")
    assert [line.split("\t")[0] for line in capsys.readouterr().out.splitlines()] == ["new", "reused", "new"]


def test_a_matcher_works_in_the_processes_of_datasets_map(trained):
    matcher, rows = Matcher.from_pretrained(trained("bi")), datasets.Dataset.from_list(read_rows(TEST))
    scored = rows.map(
        lambda batch: matcher.predict(zip(batch["text_a"], batch["text_b"], strict=True)).table,
        batched=True,
        num_proc=2,
    )
    np.testing.assert_allclose(
        scored["topic_probability"], matcher.predict(PAIRS).table["topic_probability"], atol=1e-5
    )


def test_the_ray_job_on_a_local_cluster(trained, ray_on_loopback, tmp_path):
    pandas.read_csv(TEST).reset_index().to_parquet(tmp_path / "pairs.parquet")
    settings = {"RAY_ADDRESS": "local", "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(2**28)}
    arguments = trained("bi"), tmp_path / "pairs.parquet", tmp_path / "scored"
    run_python(EXAMPLES / "ray_job.py", *arguments, env=os.environ | settings)
    scored = pandas.read_parquet(tmp_path / "scored").sort_values("index")
    expected = Matcher.from_pretrained(trained("bi")).predict(PAIRS).table
    np.testing.assert_allclose(scored["topic_probability"], expected["topic_probability"], atol=1e-5)
