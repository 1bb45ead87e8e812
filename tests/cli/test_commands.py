import json
import resource

import openpyxl
import pyarrow.parquet
import pytest
import torch
from sklearn.metrics import f1_score

from likewise import LikewiseError, Matcher
from tests.tiny import DEV, PAIRS, TEST, TRAIN, read_rows, run_python, snapshot, write_rows

TABLE = [
    ["id", "text_a", "note", "text_b", "topic_probability"],
    ["007", " storm hits ", "=1+1", "river floods", "1.50"],
    ["008", "null", "two\nlines", "", "NA"],
    ["009", "@storm", "\x1b[2J", "storm " * 5000, ""],
]
ADDED = ["topic_probability_2", "topic_decision", "event_probability", "event_decision", "truncated"]


def test_help_and_import_load_no_heavy_library():
    code = "import sys, likewise.cli; print({'torch', 'transformers', 'numpy', 'pandas'} & set(sys.modules))"
    assert run_python("-c", code).stdout.strip() == "set()"


def test_check_counts_rows_and_faults(cli, tmp_path):
    rows = [["a", "b", "labelA", "labelB"], ["x", "y", 1, 0], ["y", "x", 0, 0], ["p", "q", 0, 1], ["", "q", 1, 1]]
    file = write_rows(tmp_path / "pairs.csv", rows)
    report = json.loads(
        cli("check", file, "--implies", "B:A", "--dev", write_rows(tmp_path / "dev.csv", rows[:2]), "--json").out
    )
    counts = ("rows", "skipped", "duplicates", "contradictions", "against_implies", "in_train_and_dev")
    assert [report[name] for name in counts] == [3, 1, 1, 1, 1, 1]
    assert report["heads"] == {"A": {"positive": 1, "negative": 2}, "B": {"positive": 1, "negative": 2}}
    assert "line 5: skipped, because a text is missing" in cli("check", file).out
    assert report["files"][0]["form"].endswith("utf-8")


def test_predict_keeps_every_row_and_column(copy, cli, tmp_path):
    done = cli("predict", copy, write_rows(tmp_path / "new.csv", TABLE), "--output", tmp_path / "out.tsv", "--verbatim")
    rows = read_rows(tmp_path / "out.tsv", delimiter="\t")
    assert list(rows[0]) == TABLE[0] + ADDED
    assert [list(row.values())[:5] for row in rows] == TABLE[1:]
    assert [row["truncated"] for row in rows] == ["0", "", "1"]
    expected = Matcher.from_pretrained(copy).predict(("storm hits", "river floods")).probabilities[0, 1]
    assert float(rows[0]["event_probability"]) == pytest.approx(expected, abs=1e-5)
    assert "line 3: a text is missing" in done.err
    assert "out.tsv: 3 rows" in done.err
    assert done.out == ""


def test_text_stays_text_in_a_sheet_and_types_stay_in_parquet(copy, cli, tmp_path):
    cli("predict", copy, write_rows(tmp_path / "new.csv", TABLE), "-o", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(sheet[cell].value, sheet[cell].data_type) for cell in ("A2", "C2")] == [("007", "s"), ("=1+1", "s")]
    table = pyarrow.table(
        {"n": pyarrow.array([None, 2**60], "int64"), "a": ["x", "y"], "b": ["z", "w"], "tags": [["p"], []]}
    )
    pyarrow.parquet.write_table(table, tmp_path / "new.parquet")
    cli("predict", copy, tmp_path / "new.parquet", "-o", tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").select(range(4)).equals(table)


def test_predict_streams_in_chunks_to_stdout(copy, cli, monkeypatch):
    sizes, predict = [], Matcher.predict
    monkeypatch.setattr("likewise.cli.predicting._CHUNK_ROWS", 50)
    monkeypatch.setattr(
        Matcher, "predict", lambda self, pairs, **options: sizes.append(len(pairs)) or predict(self, pairs, **options)
    )
    assert len(cli("predict", copy, TEST).out.splitlines()) == 163
    assert sizes == [0, 50, 50, 50, 12]


def test_evaluate_agrees_with_the_predictions(matcher, folder, cli):
    report = json.loads(cli("evaluate", folder, TEST, "--json").out)
    labels = [[int(row["label_topic"]), int(row["label_event"])] for row in read_rows(TEST)]
    assert report["mean_f1"]["value"] == pytest.approx(
        f1_score(labels, matcher.predict(PAIRS).matches, average="macro"), abs=1e-6
    )
    assert report["flip_rate"]["value"] == 0
    assert report["size_mb"] == pytest.approx((folder / "model.safetensors").stat().st_size / 1e6, abs=0.1)
    assert "162 pairs" in cli("evaluate", folder, TEST, TRAIN, "--exclude", TRAIN).out


def test_nothing_is_overwritten_unless_asked(copy, backbone, cli, tmp_path):
    file = write_rows(copy / "new.csv", TABLE)
    (tmp_path / "link.csv").symlink_to(file)
    before, train = snapshot(tmp_path), ["train", "--backbone", backbone, "--recipe", "quick"]
    for command in (
        [*train, TRAIN, "-o", copy],
        [*train, TRAIN, "-o", copy, "--resume"],
        [*train, TRAIN, "-o", tmp_path, "--overwrite"],
        ["predict", copy, file, "-o", tmp_path / "link.csv"],
        ["predict", copy, file, "-o", copy / "config.json"],
        ["dedupe", copy, file, "-o", file],
        ["calibrate", copy, "--dev", DEV],
        ["export", copy, "-o", copy],
        ["distill", copy, TRAIN, "-o", copy],
        ["ensemble", copy, copy, "--dev", DEV, "-o", copy],
        ["adapt", TRAIN, "-o", copy],
        ["index", copy, TRAIN, "-o", copy],
    ):
        assert "another --output" in cli(*command).err, command
        assert snapshot(tmp_path) == before
    assert cli(*train, TRAIN, "-o", copy, "--overwrite").code == 0
    assert Matcher.from_pretrained(copy).metrics["recipe"]["epochs"] == 0
    assert file.read_bytes() == before[file]


def test_a_full_disk_leaves_the_old_output(copy, backbone, cli, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    before, limits = snapshot(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        scoring = cli("predict", copy, TRAIN, "-o", tmp_path / "out.csv", "--overwrite")
        training = cli("train", TRAIN, "--backbone", backbone, "--recipe", "quick", "-o", copy, "--overwrite")
        checkpointing = cli("train", TRAIN, "--backbone", backbone, "--epochs", 2, "-o", copy, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    for done in (scoring, training, checkpointing):
        assert "Free some space" in done.err, done.err
    assert snapshot(tmp_path) == before


def test_a_kill_while_writing_leaves_the_old_output(copy, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    before = snapshot(copy)
    code = """import os, sys; from likewise.storage.staging import *
with new_file(Path(sys.argv[1])) as file, new_folder(Path(sys.argv[2])) as folder:
    file.write_text("half"); (folder / "config.json").write_text("half"); os._exit(9)"""
    assert run_python("-c", code, tmp_path / "out.csv", copy, check=False).returncode == 9
    assert ((tmp_path / "out.csv").read_text(), snapshot(copy)) == ("old", before)


def edit_config(folder, **changes):
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | changes))


def rewrite(file, change):
    file.write_bytes(change(file.read_bytes()))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: rewrite(folder / "model.safetensors", lambda data: data[:999]), "is damaged"),
        (lambda folder: rewrite(folder / "model.safetensors", lambda data: data[:-99] + bytes(99)), "is damaged"),
        (lambda folder: rewrite(folder / "config.json", lambda data: data[:99]), "is damaged"),
        (lambda folder: rewrite(folder / "tokenizer.json", lambda data: data[:99]), "is damaged"),
        (lambda folder: (folder / "tokenizer.json").unlink(), "no tokenizer.json"),
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: edit_config(folder, format_version=99), "Upgrade likewise"),
        (lambda folder: edit_config(folder, model_type="bert"), "--backbone"),
    ],
)
def test_a_damaged_model_gives_one_line(copy, cli, damage, message):
    damage(copy)
    done = cli("predict", copy, TEST)
    assert (done.code, done.out, len(done.err.splitlines())) == (1, "", 1)
    assert message in done.err


def test_missing_things_say_what_to_do(copy, cli, tmp_path):
    assert "There is no file" in cli("predict", copy, tmp_path / "none.csv").err
    assert "There is no model folder" in cli("predict", "none", TEST).err
    assert "hf auth login" in cli("predict", "me/none", TEST).err
    assert "End it in .csv" in cli("predict", copy, TEST, "-o", tmp_path / "out.doc").err


def test_no_network_gives_one_line(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = run_python(
        "-m",
        "likewise",
        "train",
        TRAIN,
        "--dev",
        DEV,
        "--backbone",
        "owner/uncached",
        "-o",
        tmp_path / "m",
        check=False,
    )
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "network" in done.stderr


def test_a_models_code_and_pickles_are_never_run(copy, tmp_path):
    weights = Matcher.from_pretrained(copy).scorer.trainable.state_dict()
    for file in copy.glob("*.py"):
        file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_config(copy, attn_implementation="me/kernel", transformers_weights="adapter_model.bin")
    assert Matcher.from_pretrained(copy).predict(PAIRS[0]).heads
    assert not (tmp_path / "ran").exists()
    for name in ("pytorch_model.bin", "adapter_model.bin"):
        torch.save(weights, copy / name)
    (copy / "model.safetensors").unlink()
    with pytest.raises(LikewiseError, match=r"model\.safetensors"):
        Matcher.from_pretrained(copy)
