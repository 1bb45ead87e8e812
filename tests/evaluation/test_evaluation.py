import evaluate
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn import metrics as reference

from likewise.data.pairs import Pairs
from likewise.evaluation import pair_metrics
from likewise.evaluation.metrics import Answers, mean_metrics, measure, paired_gain
from likewise.evaluation.report import cross_fit
from likewise.evaluation.thresholds import best_f1_threshold, fit_thresholds
from likewise.kinds.kind import heads_of
from likewise.kinds.yes_no import YesNo
from likewise.scoring.decision import Decision, length_groups
from likewise.training.linear import fit_calibration

MATCH = heads_of({"match": YesNo()})


def sample(count, seed=0):
    """Perfectly calibrated probabilities, and labels drawn from them."""
    generator = np.random.default_rng(seed)
    probabilities = expit(generator.normal(-0.5, 2, (count, 1)))
    return probabilities, (generator.random((count, 1)) < probabilities).astype(float)


def at_half(probabilities):
    return Answers(probabilities, probabilities >= 0.5, probabilities >= 0.5)


@given(st.integers(0, 1000))
def test_metrics_equal_scikit_learns_with_ties_blanks_and_weights(seed):
    probabilities, labels = (array.ravel() for array in sample(80, seed))
    probabilities, weights = probabilities.round(1), np.random.default_rng(seed).integers(0, 3, 80)
    labels[::7] = np.nan
    scores, truth, counts = (array[~np.isnan(labels)] for array in (probabilities, labels, weights))
    ours = YesNo().statistic(scores[:, None], scores >= 0.5, truth)(counts)
    scorers = (reference.f1_score, reference.accuracy_score, reference.precision_score, reference.recall_score)
    expected = [score(truth, scores >= 0.5, sample_weight=counts) for score in scorers]
    np.testing.assert_allclose(
        ours[:5], [*expected, reference.average_precision_score(truth, scores, sample_weight=counts)]
    )


def test_calibration_error_and_flip_rate_by_hand():
    probabilities, labels = np.array([[0.95], [0.95], [0.15], [0.15]]), np.array([[1.0], [0], [0], [0]])
    report = measure(MATCH, at_half(probabilities)._replace(swapped=np.array([[1], [0], [0], [0]], dtype=bool)), labels)
    assert report["heads"]["match"]["calibration_error"]["value"] == pytest.approx((0.45 + 0.15) / 2)
    assert report["flip_rate"]["value"] == 0.25


def test_the_interval_has_the_binomial_width():
    probabilities, labels = sample(2000)
    accuracy = measure(MATCH, at_half(probabilities), labels)["heads"]["match"]["accuracy"]
    error = np.sqrt(accuracy["value"] * (1 - accuracy["value"]) / 2000)
    assert accuracy["high"] - accuracy["low"] == pytest.approx(2 * 1.96 * error, rel=0.1)


def test_a_paired_interval_is_zero_for_equals_and_positive_for_the_better():
    probabilities, labels = sample(500)
    good, noise = at_half(probabilities), at_half(sample(500, 1)[0])
    assert paired_gain(MATCH, [good], [good], labels)["f1"] == {"value": 0, "low": 0, "high": 0}
    assert paired_gain(MATCH, [good], [noise], labels)["f1"]["low"] > 0


def test_platt_scaling_undoes_a_known_distortion():
    probabilities, labels = (array.ravel() for array in sample(20_000))
    logits = np.log(probabilities / (1 - probabilities))
    scale, (shift,) = fit_calibration(YesNo(), 3 * logits[:, None] - 3, YesNo().calibration_targets(labels[:, None]))
    assert (scale, shift) == pytest.approx((1 / 3, 1), abs=0.05)


def test_thresholds_meet_their_goal():
    probabilities, labels = (array.ravel() for array in sample(20_000))
    best = best_f1_threshold(probabilities, labels)
    # For calibrated probabilities, the best threshold is half of the best F1 (Lipton and others, 2014).
    assert best == pytest.approx(reference.f1_score(labels, probabilities >= best) / 2, abs=0.03)


def test_a_length_group_has_its_own_threshold_unless_it_is_thin():
    probabilities, labels = sample(2040)
    groups = np.repeat([0, 1, 2], [1000, 1000, 40])
    probabilities[groups == 1] **= 3
    decision = fit_thresholds(Decision({"A": YesNo()}), probabilities, labels, groups)
    assert (
        decision.threshold("A", "short-long")
        < decision.threshold("A", "long-long")
        < decision.threshold("A", "short-short")
    )
    assert set(decision.thresholds["A"]) == {"all", "short-short", "short-long"}
    assert decision(np.full((2, 1), 0.2), np.array([0, 1])).ravel().tolist() == [False, True]
    assert length_groups([("a", "b"), ("长" * 200, "b"), ("a" * 600, "b" * 600)]).tolist() == [0, 1, 2]


def test_cross_fitting_gives_no_credit_for_remembering_labels():
    _, labels = sample(200)
    dev = Pairs([(f"a{at}", "b") for at in range(200)], ["match"], labels, [""] * 200)
    remembered = cross_fit(dev, lambda fitted: at_half(np.where(fitted[:, None], labels, 0.0)))
    assert mean_metrics(MATCH, remembered, labels)["f1"] == 0


def test_the_evaluate_module_works_offline():
    probabilities, labels = sample(100)
    for metric in (pair_metrics.PairMetrics(), evaluate.load(pair_metrics.__file__)):
        report = metric.compute(predictions=probabilities.ravel(), references=labels.ravel())
        assert report["mean_f1"]["value"] == pytest.approx(reference.f1_score(labels, probabilities >= 0.5), abs=1e-6)
    two = {
        "predictions": [[0.9, 0.4], [0.2, 0.1]],
        "references": [[1, 1], [0, -100]],
        "swapped": [[0.9, 0.4], [0.8, 0.1]],
    }
    report = pair_metrics.PairMetrics().compute(**two, heads=["A", "B"], thresholds=[0.5, 0.3])
    assert (report["mean_f1"]["value"], report["heads"]["B"]["pairs"], report["flip_rate"]["value"]) == (1, 1, 0.25)
