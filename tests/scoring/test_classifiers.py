import pickle

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sentence_transformers import CrossEncoder
from sklearn.metrics import average_precision_score
from transformers import AutoModelForSequenceClassification

import likewise
from likewise import LikewiseError, Matcher
from tests.tiny import DEV, HEADLINES, PAIRS, TEST, TRAIN, read_rows, save_classifier

LABELS = {
    "reranker": ["LABEL_0"],
    "duplicates": ["duplicate", "not_duplicate"],
    "nli": ["contradiction", "entailment", "neutral"],
}
SOME = [*PAIRS[:20], (" ".join(HEADLINES), HEADLINES[0])]
EVENT = {"label": "label_event"}


@pytest.fixture(params=LABELS)
def pretrained(request, tmp_path):
    return save_classifier(tmp_path / "pretrained", LABELS[request.param])


@pytest.fixture
def nli(tmp_path):
    return save_classifier(tmp_path / "nli")


def test_its_scores_are_those_of_sentence_transformers(pretrained):
    peer, result = CrossEncoder(str(pretrained)), Matcher.from_pretrained(pretrained).predict(SOME)
    forward, backward = (
        peer.predict(pairs, activation_fn=torch.nn.Identity()) for pairs in (SOME, [pair[::-1] for pair in SOME])
    )
    if forward.ndim == 1:
        expected = 1 / (1 + np.exp(-forward))
    elif forward.shape[1] == 2:
        expected = softmax(forward, 1)[:, 0]
    else:
        expected = np.minimum(softmax(forward, 1), softmax(backward, 1))[:, 1]
        np.testing.assert_allclose(result.class_probabilities["relation"], softmax(forward, 1), atol=1e-4)
        assert result.answers["relation"].tolist() == [LABELS["nli"][at] for at in forward.argmax(1)]
    np.testing.assert_allclose(result.probabilities[:, 0], expected, atol=1e-4)
    assert np.ptp(expected) > 0.01 and result.truncated.tolist() == [False] * 20 + [True]


def test_one_whose_labels_are_of_something_else_is_refused(tmp_path):
    with pytest.raises(LikewiseError, match="none of its labels"):
        Matcher.from_pretrained(save_classifier(tmp_path, ["NEGATIVE", "POSITIVE"]))


def test_it_is_calibrated_exported_and_published(nli, hub, tmp_path):
    calibrated = likewise.calibrate(nli, DEV, tmp_path / "calibrated", **EVENT)
    expected = calibrated.predict(SOME).probabilities
    assert (
        calibrated.thresholds
        and np.abs(expected - Matcher.from_pretrained(nli).predict(SOME).probabilities).max() > 0.01
    )
    likewise.export(tmp_path / "calibrated", tmp_path / "onnx")
    likewise.publish(tmp_path / "onnx", "me/classifier")
    for name in (tmp_path / "calibrated", tmp_path / "onnx", "me/classifier"):
        again = pickle.loads(pickle.dumps(Matcher.from_pretrained(name)))
        np.testing.assert_allclose(again.predict(SOME).probabilities, expected, atol=1e-4)
    assert AutoModelForSequenceClassification.from_pretrained(tmp_path / "calibrated").config.num_labels == 3


def test_it_judges_joins_an_ensemble_and_teaches(nli, backbone, tmp_path):
    classifier, starter = (Matcher.from_pretrained(name) for name in (nli, backbone))
    hit = starter.index(HEADLINES).search("storm", judge=nli)[0][0]
    np.testing.assert_allclose(hit.probabilities, classifier.predict(("storm", hit.text)).probabilities[0], atol=1e-5)
    members = [likewise.calibrate(name, DEV, tmp_path / f"m{at}", **EVENT) for at, name in enumerate((nli, backbone))]
    likewise.ensemble(members, DEV, tmp_path / "both", keep_all=True, **EVENT)
    mean = np.mean([member.predict(PAIRS).probabilities for member in members], axis=0)
    np.testing.assert_allclose(Matcher.from_pretrained(tmp_path / "both").predict(PAIRS).probabilities, mean, atol=1e-4)
    student = likewise.distill(
        members[0], TRAIN, tmp_path / "student", dev=DEV, recipe="quick", layers=2, width=1, **EVENT
    )
    assert student.scorer.kind == "bi-encoder"


def test_the_commands_predict_and_explain_and_say_why_it_cannot_dedupe(nli, cli, tmp_path):
    for _ in range(2):
        assert cli("predict", nli, TEST, "-o", tmp_path / "out.csv").code == 0
    assert read_rows(tmp_path / "out.csv")[0]["relation_class"] in LABELS["nli"]
    assert "match:" in cli("explain", nli, *PAIRS[0]).out
    assert "--reader" in cli("dedupe", nli, TEST, "--text", "text_a").err


def test_training_starts_from_its_head(pretrained, tmp_path):
    before = Matcher.from_pretrained(pretrained).predict(PAIRS).probabilities[:, 0]
    settings = {"dev": DEV, "backbone": pretrained, "architecture": "cross", **EVENT}
    untouched = likewise.train(TRAIN, tmp_path / "none", epochs=0, **settings)
    assert (
        abs(
            np.corrcoef(before.argsort().argsort(), untouched.predict(PAIRS).probabilities[:, 0].argsort().argsort())[
                0, 1
            ]
        )
        > 0.999
    )
    likewise.train(TRAIN, tmp_path / "tuned", epochs=1, batch_size=8, learning_rate=3e-3, **settings)
    seen = likewise.read_pairs(TRAIN, **EVENT)
    scores = [
        average_precision_score(seen.labels, each.predict(seen.texts).probabilities)
        for each in (untouched, Matcher.from_pretrained(tmp_path / "tuned"))
    ]
    assert scores[1] > scores[0]
