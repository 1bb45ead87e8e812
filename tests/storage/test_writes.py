"""Nothing is lost by a write."""

import json
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openpyxl
import pytest

import likewise
from likewise import Index, LikewiseError, Matcher
from tests.tiny import (
    DEV,
    EXAMPLES,
    FIXTURES,
    HEADLINES,
    PAIRS,
    TEST,
    TRAIN,
    read_rows,
    run_python,
    snapshot,
    write_rows,
)


def numbered(name, count):
    return [f"{HEADLINES[at]} {name}{at}" for at in range(count)]


def test_two_adds_at_once_keep_every_text(copy, tmp_path):
    Matcher.from_pretrained(copy).index(HEADLINES[:30]).save(tmp_path / "index")
    files = [write_rows(tmp_path / f"{name}.csv", [["text"], *zip(numbered(name, 100))]) for name in "ab"]
    command = [sys.executable, "-m", "likewise", "index", copy, "-o", tmp_path / "index", "--add"]
    assert [run.wait(120) for run in [subprocess.Popen([*command, file]) for file in files]] == [0, 0]
    index = Index.load(tmp_path / "index")
    assert (len(index), len(set(index.ids))) == (230, 230)


def test_two_writers_of_one_index_keep_each_others_texts(copy, tmp_path):
    Matcher.from_pretrained(copy).index(HEADLINES[:30]).save(tmp_path / "index")
    writers = [Index.load(tmp_path / "index") for _ in "ab"]
    for name, writer in zip("ab", writers, strict=True):
        writer.add(numbered(name, 100))
        writer.save(tmp_path / "index")
    assert Index.load(tmp_path / "index").texts == HEADLINES[:30] + numbered("a", 100) + numbered("b", 100)


def test_an_index_is_safe_across_threads(copy):
    index = Matcher.from_pretrained(copy).index(HEADLINES[:30])

    def work(name):
        for text in numbered(name, 25):
            index.add([text])
            assert index.search([text], top_k=1)[0][0].text == text

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, "abcd"))
    assert sorted(index.ids) == list(range(130))


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize(("command", "source"), [("predict", TEST), ("dedupe", EXAMPLES / "headlines.csv")])
def test_only_an_earlier_output_of_the_same_command_is_replaced(copy, cli, tmp_path, command, source, ending):
    output = tmp_path / f"out.{ending}"
    other = ["dedupe", copy, source, "--text", "text_a"] if command == "predict" else ["predict", copy, TEST]
    assert cli(*other, "-o", output).code == 0
    before = output.read_bytes()
    assert "--overwrite" in cli(command, copy, source, "-o", output).err
    assert output.read_bytes() == before
    assert cli(command, copy, source, "-o", output, "--overwrite").code == 0
    assert cli(command, copy, source, "-o", output).code == 0


def test_an_unrelated_file_or_an_output_with_the_users_own_column_is_kept(copy, cli, tmp_path):
    labelled = shutil.copy(DEV, tmp_path / "labelled.csv")
    cli("predict", copy, TEST, "-o", tmp_path / "scored.csv")
    rows = read_rows(tmp_path / "scored.csv")
    checked = write_rows(tmp_path / "checked.csv", [["my verdict", *rows[0]], *(["ok", *row.values()] for row in rows)])
    before = snapshot(tmp_path)
    assert [cli("predict", copy, TEST, "-o", file).code for file in (labelled, checked)] == [1, 1]
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("mark", ["config.json", "index.json"])
def test_a_folder_that_likewise_did_not_write_is_never_emptied(copy, backbone, cli, tmp_path, mark):
    project = tmp_path / "project"
    (project / "model").mkdir(parents=True)
    for name in (mark, "README.md", "model/notes.txt"):
        (project / name).write_text('{"model_type": "mine"}')
    before = snapshot(project)
    for command in (
        ["index", copy, EXAMPLES / "headlines.csv"],
        ["train", TRAIN, "--backbone", backbone],
        ["export", copy],
    ):
        assert "--overwrite" not in cli(*command, "-o", project).err
        assert cli(*command, "-o", project, "--overwrite").code == 1
    assert snapshot(project) == before


def test_an_input_or_another_kind_of_output_is_never_replaced(copy, trained, cli, tmp_path):
    book = openpyxl.Workbook()
    for row in [("text_a", "text_b"), *PAIRS[:3]]:
        book.active.append(row)
    book.create_sheet("Notes").append(["mine"])
    book.save(tmp_path / "book.xlsx")
    other = shutil.copytree(copy, tmp_path / "other")
    before = snapshot(tmp_path)
    for command in (
        ["export", copy, "-o", copy],
        ["export", copy, "-o", other],
        ["index", copy, EXAMPLES / "headlines.csv", "-o", other],
        ["distill", copy, TRAIN, "-o", copy],
        ["ensemble", copy, trained("cross"), "--dev", DEV, "-o", copy],
        ["train", TRAIN, "--backbone", copy, "-o", copy],
        ["adapt", TRAIN, "--backbone", other, "-o", copy],
        ["predict", copy, tmp_path / "book.xlsx", "-o", tmp_path / "book.xlsx"],
        ["predict", copy, TEST, "-o", copy / "metrics.json"],
    ):
        assert "another --output" in cli(*command, "--overwrite").err, command
        assert snapshot(tmp_path) == before
    with pytest.raises(LikewiseError, match="is an input"):
        likewise.distill(Matcher.from_pretrained(copy), TRAIN, copy, overwrite=True)


def test_the_users_files_in_a_replaced_folder_stay(copy, tmp_path):
    Matcher.from_pretrained(copy).index(HEADLINES[:5]).save(tmp_path / "index")
    mine = [copy / "notes.py", copy / "texts.json", tmp_path / "index/README.md", tmp_path / "index/config.json"]
    for file in mine:
        file.write_text("mine")
    likewise.calibrate(copy, DEV, copy, overwrite=True)
    Index.load(tmp_path / "index").save(tmp_path / "index")
    assert [file.read_text() for file in mine] == ["mine"] * 4


def test_a_folder_of_the_users_is_not_taken_for_checkpoints(backbone, tmp_path):
    (tmp_path / "model.checkpoints").mkdir()
    (tmp_path / "model.checkpoints/run.json").write_text('{"mine": 1}')
    with pytest.raises(LikewiseError, match="holds other files"):
        likewise.train(TRAIN, tmp_path / "model", backbone=backbone, recipe="quick")


def test_a_second_run_with_the_same_output_is_refused_at_once(backbone, tmp_path, monkeypatch):
    started, refused, step = threading.Event(), threading.Event(), likewise.PairTrainer.training_step

    def waiting_step(*arguments):
        if threading.current_thread() is not threading.main_thread():
            started.set()
            refused.wait(60)
        return step(*arguments)

    monkeypatch.setattr(likewise.PairTrainer, "training_step", waiting_step)
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(likewise.train, TRAIN, tmp_path / "model", backbone=backbone, epochs=1)
        started.wait(60)
        try:
            with pytest.raises(LikewiseError, match="Another run is writing"):
                likewise.train(TRAIN, tmp_path / "model", backbone=backbone, epochs=1, overwrite=True)
        finally:
            refused.set()
        assert first.result().thresholds


def test_a_kill_between_two_renames_leaves_the_old_output_to_be_found(copy):
    code = """import os, pathlib, sys, likewise, matplotlib.figure
matcher, rename = likewise.Matcher.from_pretrained(sys.argv[1]), pathlib.Path.rename
calibrate, sys.platform = likewise.calibrate, "darwin"
pathlib.Path.rename = lambda self, to: os._exit(9) if self.name.endswith(".partial") else rename(self, to)
calibrate(matcher, sys.argv[2], sys.argv[1], threshold=0.9, overwrite=True)"""
    before = Matcher.from_pretrained(copy).thresholds
    assert run_python("-c", code, copy, DEV, check=False).returncode == 9
    assert not copy.exists()
    assert Matcher.from_pretrained(copy).thresholds == before


def test_a_mount_point_is_refused_before_training(backbone, tmp_path, monkeypatch):
    (tmp_path / "volume").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path).name == "volume")
    with pytest.raises(LikewiseError, match=r"mount point.*inside it"):
        likewise.train(TRAIN, tmp_path / "volume", backbone=backbone, recipe="quick")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_file_is_mapped_when_its_folder_is_replaced(copy, tmp_path):
    """Windows refuses to rename a folder that holds one."""
    matcher = Matcher.from_pretrained(copy)
    matcher.index(HEADLINES).save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    index.search(["storm"])
    index.save(tmp_path / "index")
    likewise.calibrate(matcher, DEV, copy, overwrite=True)
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_saved_files_follow_the_umask(backbone, tmp_path):
    old = os.umask(0o022)
    try:
        likewise.train(TRAIN, tmp_path / "model", backbone=backbone, recipe="quick")
        likewise.adapt(TRAIN, tmp_path / "adapted", backbone=backbone)
    finally:
        os.umask(old)
    assert {file.stat().st_mode & 0o777 for file in tmp_path.rglob("*") if file.is_file()} == {0o644}


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """A model whose vocabulary has the same size and the same special tokens."""
    from tests.tiny import TOKENS, save_backbone

    root = tmp_path_factory.mktemp("other")
    backbone = save_backbone(root / "backbone", TOKENS[:5] + TOKENS[:4:-1])
    likewise.train(TRAIN, root / "model", dev=DEV, backbone=backbone, recipe="quick", implies="event:topic")
    return root / "model"


@pytest.mark.parametrize("name", ["tokenizer.json", "metrics.json"])
def test_a_file_of_another_model_is_refused(copy, other, name):
    shutil.copy(other / name, copy)
    with pytest.raises(LikewiseError, match=f"mismatched: {name}"):
        Matcher.from_pretrained(copy)


def test_a_member_of_another_ensemble_is_refused(trained, other, tmp_path):
    likewise.ensemble([trained("bi"), trained("cross")], DEV, tmp_path / "new", keep_all=True)
    for folder in (tmp_path / "new", shutil.copytree(FIXTURES / "format-1/ensemble", tmp_path / "old")):
        shutil.rmtree(folder / "member-1")
        shutil.copytree(other, folder / "member-1")
        with pytest.raises(LikewiseError, match="mismatched"):
            Matcher.from_pretrained(folder)


def test_each_file_of_another_index_is_refused(copy, tmp_path):
    for name, texts in {"ours": HEADLINES[:20], "theirs": HEADLINES[:20][::-1]}.items():
        Matcher.from_pretrained(copy).index(texts).save(tmp_path / name)
    files = (file for file in (tmp_path / "theirs").iterdir() if file.is_file())
    differing = [file for file in files if file.read_bytes() != (tmp_path / "ours" / file.name).read_bytes()]
    assert len(differing) >= 2
    for file in differing:
        mixed = shutil.copytree(tmp_path / "ours", tmp_path / f"with-{file.name}")
        shutil.copy(file, mixed)
        with pytest.raises(LikewiseError, match="mismatched"):
            Index.load(mixed)


@pytest.mark.parametrize("name", ["states.npy", "windows.npy", "ids.npy", "vectors.usearch", "texts.json"])
def test_a_file_of_another_index_of_format_1_is_refused(tmp_path, name):
    mixed = shutil.copytree(FIXTURES / "format-1/index", tmp_path / "index")
    shutil.copy(FIXTURES / "format-1/index-added" / name, mixed)
    with pytest.raises(LikewiseError, match="mismatched"):
        Index.load(mixed)


def test_the_true_cause_is_named(copy, backbone, cli, tmp_path):
    with pytest.raises(LikewiseError, match="The device 'cuda:7' can't be used"):
        Matcher.from_pretrained(copy, device="cuda:7")
    strange = shutil.copytree(backbone, tmp_path / "strange")
    (strange / "config.json").write_text(json.dumps({"model_type": "newer-than-this"}))
    refusal = cli("train", TRAIN, "--backbone", strange, "-o", tmp_path / "out").err
    assert "'newer-than-this' is unknown to transformers" in refusal
    assert "network" not in refusal
    (tmp_path / "adapter").mkdir()
    (tmp_path / "adapter/adapter_config.json").write_text("{}")
    assert "PEFT adapter" in cli("predict", tmp_path / "adapter", TEST).err


def test_without_a_network_nothing_is_retried(tmp_path, closed_port):
    environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{closed_port}"}
    arguments = ["train", TRAIN, "--dev", DEV, "--backbone", "owner/uncached", "-o", tmp_path / "model"]
    done = run_python("-m", "likewise", *arguments, check=False, env=environment)
    assert len(done.stderr.splitlines()) == 1
    assert "can't be reached" in done.stderr
