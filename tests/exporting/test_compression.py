import json
import re
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import likewise
from likewise import LikewiseError, Matcher, read_pairs
from likewise.scoring.converting.quantization import _weight_in_int8
from likewise.training.imitation import imitate
from likewise.training.workflows.distill import mine_pairs
from tests.cards import assert_card_matches_metrics, run_snippets
from tests.model_cards.test_publishing import assert_clean
from tests.tiny import DEV, HEADLINES, PAIRS, TEST, TRAIN, run_python, save_backbone, write_rows

ALL_SHAPES = [*PAIRS, (" ".join(HEADLINES[:30]), HEADLINES[2]), ("a", "b"), ("", "storm"), ("same", "same")]


def test_an_fp32_export_gives_the_models_answers(matcher, tmp_path):
    likewise.export(matcher, tmp_path / "export")
    exported = Matcher.from_pretrained(tmp_path / "export")
    assert exported.thresholds == matcher.thresholds
    for pairs in (ALL_SHAPES, [("a", "b")]):
        np.testing.assert_allclose(
            exported.predict(pairs).probabilities, matcher.predict(pairs).probabilities, atol=1e-4
        )


def test_the_cards_snippet_runs_an_export_on_plain_onnxruntime(folder, in_int8, tmp_path):
    exported = Matcher.from_pretrained(shutil.copytree(in_int8(folder), tmp_path / "path/to/this-model"))
    snippet = re.findall(r"```python\n(.*?)```", exported.card, re.DOTALL)[1]
    snippet = re.sub(r"(?m)^pairs = .*", lambda _: f"pairs = {ALL_SHAPES!r}", snippet)
    code = f"import sys; sys.modules['torch'] = None\n{snippet}print(probabilities.tolist())"
    said = run_python("-c", code, without_likewise=True, cwd=tmp_path).stdout.splitlines()[-1]
    np.testing.assert_allclose(json.loads(said), exported.predict(ALL_SHAPES).probabilities, atol=1e-4)


def test_an_int8_export_is_close_independent_of_its_batch_and_publishable(trained, tmp_path, hub, cli):
    assert "decisions changed" in cli("export", trained("bi"), "--int8", "--dev", TEST, "-o", tmp_path / "int8").err
    assert_card_matches_metrics(tmp_path / "int8")
    likewise.publish(tmp_path / "int8", "me/int8")
    assert_clean(hub.repos["me/int8"].files, tmp_path)
    exported = run_snippets(hub.repos["me/int8"].files["README.md"].decode())["matcher"]
    before, after = Matcher.from_pretrained(trained("bi")).predict(PAIRS), exported.predict(PAIRS)
    assert 0 < np.abs(before.probabilities - after.probabilities).max() < 0.02
    assert exported.metrics["export"]["decisions_changed"] == pytest.approx(
        (before.matches != after.matches).mean(), abs=1e-6
    )
    np.testing.assert_allclose(
        [exported.predict([pair]).probabilities[0] for pair in PAIRS], after.probabilities, atol=1e-4
    )
    assert exported.index(HEADLINES).search(HEADLINES[7])[0][0].position == 7
    with pytest.raises(LikewiseError, match="already an export"):
        likewise.export(exported, tmp_path / "again")


@given(st.integers(1, 9), st.integers(0, 1000))
def test_no_two_neighbouring_weights_can_overflow_16_bits(rows, seed):
    weight = np.random.default_rng(seed).normal(size=(rows, 20)).astype(np.float32)
    levels, scale = _weight_in_int8("w", weight).values()
    np.testing.assert_allclose(levels * scale, weight, atol=0.501 * scale.max())
    assert 255 * np.abs(np.add.reduceat(levels.astype(int), np.arange(0, rows, 2))).max() < 2**15


def test_a_student_has_fewer_layers_and_follows_its_teacher(folder, tmp_path, cli):
    assert cli("distill", folder, TRAIN, "--dev", DEV, "--epochs", 1, "-o", tmp_path / "student").code == 0
    student, teacher = Matcher.from_pretrained(tmp_path / "student"), Matcher.from_pretrained(folder)
    assert (student.scorer.kind, student.scorer.settings.encoder_config.num_hidden_layers) == ("bi-encoder", 1)
    assert student.metrics["distillation"]["mined"] > 0
    assert np.corrcoef(*(model.predict(PAIRS).probabilities[:, 1] for model in (student, teacher)))[0, 1] > 0.9
    assert_card_matches_metrics(tmp_path / "student")


def test_a_narrow_student_learns_the_states_of_its_source(tmp_path, monkeypatch):
    backbone = save_backbone(tmp_path / "wide", num_hidden_layers=3, intermediate_size=256, initializer_range=0.15)
    teacher, errors = Matcher.from_pretrained(backbone), []

    def error_of(student, source):
        with torch.no_grad():
            rows = [student.reader.rows_of(text)[0] for text in teacher.scorer.tokenizer(HEADLINES)]
            return float((student.run_encoder(rows) - source.run_encoder(rows)).square().mean())

    def measured(student, source, *others):
        errors.append(error_of(student, source))
        imitate(student, source, *others)
        errors.append(error_of(student, source))

    monkeypatch.setattr("likewise.training.workflows.distill.imitate", measured)
    pairs = [*PAIRS, *((text, f"{text} today") for text in HEADLINES[::2])]
    likewise.distill(teacher, [{"text_a": a, "text_b": b} for a, b in pairs], tmp_path / "student", epochs=1)
    encoder = Matcher.from_pretrained(tmp_path / "student").scorer.settings.encoder_config
    assert (encoder.num_hidden_layers, encoder.intermediate_size) == (2, 64)
    assert errors[1] < 0.9 * errors[0]
    with pytest.raises(LikewiseError, match="--width is a share"):
        likewise.distill(teacher, TRAIN, tmp_path / "other", width=2)


def test_an_ensemble_teaches_from_unlabelled_pairs(trained, tmp_path):
    teacher = likewise.ensemble([trained("cross"), trained("bi")], DEV, tmp_path / "teacher", keep_all=True)
    file = write_rows(tmp_path / "pairs.csv", [("text_a", "text_b"), *read_pairs(TRAIN).texts])
    assert likewise.distill(teacher, file, tmp_path / "student", epochs=1).heads == teacher.heads
    assert "model-labelled" in (tmp_path / "student/README.md").read_text()


def test_mined_pairs_are_new_and_made_of_the_given_texts(matcher):
    known = read_pairs(TRAIN)
    mined = mine_pairs(matcher.scorer, known, 40, seed=0)
    assert len(set(mined.keys()) - set(known.keys())) == 40
    assert {text for pair in mined.texts for text in pair} <= {text for pair in known.texts for text in pair}
