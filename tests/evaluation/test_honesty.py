"""No figure flatters without saying so."""

import json
import shutil

import numpy as np
import pytest
from scipy.special import expit

import likewise
from likewise import LikewiseError, Matcher, read_pairs
from likewise.evaluation.pair_metrics import PairMetrics
from tests.tiny import DEV, FIXTURES, HEADLINES, TEST, TRAIN, write_rows


def test_dev_that_must_share_texts_with_training_says_so_beside_the_figures(backbone, cli, tmp_path):
    done = cli("train", TRAIN, "--backbone", backbone, "--recipe", "quick", "-o", tmp_path / "model")
    results = (tmp_path / "model/README.md").read_text().partition("## Results")[2].partition("\n## ")[0]
    assert "share a text with the training data" in results
    assert "share a text with the training data" in done.out


def test_dev_is_split_by_text_where_the_data_allows(backbone, tmp_path):
    trios = [HEADLINES[at : at + 3] for at in range(0, 162, 3)]
    rows = [row for a, b, c in trios for row in ([a, b, 1], [b, c, 1], [a, f"not {c}", 0], [b, f"not {c}", 0])]
    file = write_rows(tmp_path / "pairs.csv", [["a", "b", "label"], *rows])
    dev = likewise.train(file, tmp_path / "model", backbone=backbone, recipe="quick").metrics["dev"]
    assert dev["seen"]["shared_texts"] == 0
    assert 35 <= dev["pairs"] <= 50


def test_training_pairs_are_recognised_and_left_out(trained, cli, tmp_path):
    swapped = [
        [b.upper(), a, *labels]
        for (a, b), labels in zip(read_pairs(TRAIN).texts, read_pairs(TRAIN).labels, strict=True)
    ]
    disguised = write_rows(tmp_path / "same.csv", [["a", "b", "label_topic", "label_event"], *swapped])
    models = [trained("bi"), trained("cross")]
    assert "also stand in the training data: 405" in cli("evaluate", models[0], disguised, TEST).err
    assert likewise.calibrate(models[0], [TRAIN, DEV], tmp_path / "again").metrics["dev"]["pairs"] == 162
    likewise.ensemble(models, [TRAIN, DEV], tmp_path / "both")
    for derived in (tmp_path / "again", tmp_path / "both"):
        with pytest.raises(LikewiseError, match="No pair is left"):
            Matcher.from_pretrained(derived).evaluate(TRAIN)


def test_evaluate_says_what_it_can_not_rule_out(trained, cli, hub):
    assert "chose the model's thresholds" in cli("evaluate", trained("bi"), DEV).out
    assert "flatters" not in cli("evaluate", trained("bi"), TEST).out
    likewise.publish(trained("bi"), "me/matcher")
    assert "no full record of its training pairs" in cli("evaluate", "me/matcher", TEST).out
    assert "no full record" not in cli("evaluate", "me/matcher", TEST, "--exclude", TRAIN).out


def test_a_precision_goal_is_kept_until_it_is_dropped(backbone, tmp_path):
    strict = likewise.train(TRAIN, tmp_path / "model", dev=DEV, backbone=backbone, recipe="quick", precision=0.95)
    again = likewise.calibrate(tmp_path / "model", DEV, tmp_path / "again")
    assert again.metrics["goal"]["precision"] == 0.95
    assert again.thresholds["topic"]["all"] == pytest.approx(strict.thresholds["topic"]["all"], abs=1e-4)
    assert (
        likewise.calibrate(FIXTURES / "format-1/precision", DEV, tmp_path / "old").metrics["goal"]["precision"] == 0.9
    )
    assert likewise.distill(again, TRAIN, tmp_path / "student", dev=DEV, epochs=1).metrics["goal"]["precision"] == 0.95
    likewise.calibrate(again, DEV, tmp_path / "loose", best_f1=True)
    assert "precision: 0.95" not in (tmp_path / "loose/README.md").read_text()


def test_a_goal_that_dev_can_not_prove_says_how_many_pairs_it_needs(copy, cli):
    done = cli("calibrate", copy, "--dev", DEV, "--precision", 0.99, "--overwrite")
    for said in (done.err, (copy / "README.md").read_text()):
        assert "0.99 is not assured" in said
        assert "more dev pairs" in said


def test_an_assured_precision_holds_on_fresh_pairs():
    from likewise.evaluation.precision import guarantee_precision

    generator = np.random.default_rng(0)
    pool = expit(generator.normal(-0.5, 3, 100_000))
    draws = (generator.choice(pool, 600) for _ in range(200))
    found = [guarantee_precision(scores, generator.random(600) < scores, 0.85) for scores in draws]
    assured = [pool[pool >= each.threshold].mean() for each in found if each.holds]
    assert len(assured) > 150
    assert np.sum(np.less(assured, 0.85)) <= 10


def test_an_export_says_what_it_was_checked_on(tmp_path, cli):
    done = cli("export", shutil.copytree(FIXTURES / "format-1/quick", tmp_path / "quick"), "-o", tmp_path / "export")
    assert "60 built-in" in done.err
    assert "% of decisions changed" not in done.err
    assert json.loads((tmp_path / "export/metrics.json").read_text())["export"]["built_in"]


@pytest.mark.parametrize("seed", range(5))
def test_the_calibration_errors_interval_holds_its_estimate(seed):
    generator = np.random.default_rng(seed)
    probabilities = np.repeat(np.arange(0.05, 1, 0.1), 20)
    labels = np.concatenate([generator.permutation(20) < round(20 * value) for value in probabilities[::20]])
    figure = PairMetrics().compute(predictions=probabilities + 0.01, references=labels * 1.0)["heads"]["match"][
        "calibration_error"
    ]
    assert figure["low"] <= figure["value"] < figure["high"]
