import csv
import io
import subprocess
import sys

import numpy as np

import likewise
from likewise import Index, Matcher
from likewise.matcher import matcher_for
from likewise.scoring import int8_copies
from likewise.scoring.starter import ENGLISH
from likewise.storage.layouts import ENCODER_GRAPH, EXPORT, MODEL
from tests.tiny import DEV, EXAMPLES, HEADLINES, PAIRS, TEST

# It runs a command, and fails if that imported torch.
WITHOUT_TORCH = """
import sys
from likewise.cli import main
try:
    main()
except SystemExit as stop:
    sys.exit(stop.code or ("torch" in sys.modules and "torch was imported"))
"""


def command(*arguments, program=("-c", WITHOUT_TORCH)):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, *program, *map(str, arguments)], **pipes)


def probabilities(matcher, pairs=PAIRS):
    return matcher.predict(pairs).probabilities


def test_two_first_commands_make_each_copy_once_and_later_ones_need_no_torch_or_hub(
    int8, hub, closed_port, monkeypatch, tmp_path
):
    together = [command("predict", TEST, program=("-m", "likewise")) for _ in range(2)]
    outputs, notes = zip(*(process.communicate() for process in together), strict=True)
    assert outputs[0] == outputs[1] and len(list(csv.reader(io.StringIO(outputs[0])))) > 10
    assert "".join(notes).count("Making an int8 copy") == 2
    assert int8_copies.cache_folder().stat().st_mode & 0o077 == 0

    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{closed_port}")
    later = command("predict", TEST)
    assert later.communicate()[0] == outputs[0] and later.returncode == 0
    tickets, index = EXAMPLES / "tickets.csv", tmp_path / "index"
    for arguments in (["dedupe", tickets], ["index", tickets, "-o", index], ["search", index, "My password"]):
        process = command(*arguments)
        assert "Making" not in (said := process.communicate()[1]) and process.returncode == 0, said


def test_the_copy_answers_as_the_starter_does_and_adapts_to_texts_as_it_does(int8):
    copy, original = (
        matcher_for(None, HEADLINES, fast=True),
        Matcher.from_pretrained(ENGLISH, dtype="float32", fast=True),
    )
    assert (copy.scorer.layout, original.scorer.layout) == (EXPORT, MODEL)
    texts = [f"{text} {at}" for at in range(3) for text in HEADLINES]
    before = [probabilities(each) for each in (copy, original)]
    moves = [probabilities(each.adapted(texts)) - old for each, old in zip((copy, original), before, strict=True)]
    np.testing.assert_allclose(*before, atol=0.05)
    assert np.abs(moves[0]).max() > 0.005 and np.corrcoef(moves[0][:, 0], moves[1][:, 0])[0, 1] > 0.95
    np.testing.assert_array_equal(probabilities(copy), before[0])


def test_a_named_encoder_adds_to_the_index_that_its_copy_built(int8, tmp_path):
    matcher_for(None, HEADLINES).index(HEADLINES[:20]).save(tmp_path / "index")
    index = Index.load(tmp_path / "index", ENGLISH, writable=True)
    index.add(HEADLINES[20:25])
    assert Index.load(tmp_path / "index").search([HEADLINES[22]], 1)[0][0].text == HEADLINES[22]


def test_fast_follows_a_trained_model_as_it_changes_and_mends_a_damaged_copy(int8, copy, trained, tmp_path):
    fast, original = (Matcher.from_pretrained(copy, fast=fast) for fast in (True, False))
    assert fast.scorer.layout is EXPORT and fast.thresholds == original.thresholds and fast.seen.complete
    np.testing.assert_allclose(probabilities(fast), probabilities(original), atol=0.05)
    assert fast.evaluate(TEST)["pairs"] == original.evaluate(TEST)["pairs"]

    likewise.calibrate(copy, DEV, copy, threshold=0.123, overwrite=True)
    before = set(int8_copies.cache_folder().iterdir())
    assert Matcher.from_pretrained(copy, fast=True).thresholds["event"]["all"] == 0.123
    (new,) = set(int8_copies.cache_folder().iterdir()) - before
    (new / ENCODER_GRAPH).write_bytes(b"cut short")
    assert Matcher.from_pretrained(copy, fast=True).thresholds["event"]["all"] == 0.123


def test_an_index_keeps_the_arithmetic_that_it_was_built_in(int8, trained, tmp_path):
    Matcher.from_pretrained(trained("bi")).index(HEADLINES[:20]).save(tmp_path / "index")
    assert Index.load(tmp_path / "index", fast=True).matcher.scorer.layout is MODEL


def test_without_a_cache_that_can_be_written_the_copy_is_made_each_time(monkeypatch, tmp_path, capsys, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setattr(int8_copies, "cache_folder", lambda: tmp_path / "file" / "likewise")

    def read(folder):
        if not (folder / "weights").is_file():
            raise likewise.LikewiseError("missing")
        return (folder / "weights").read_text()

    assert int8_copies.int8_copy("me/model", 1, lambda folder: (folder / "weights").write_text("8"), read) == "8"
    assert "HF_ASSETS_CACHE" in capsys.readouterr().err + caplog.text
