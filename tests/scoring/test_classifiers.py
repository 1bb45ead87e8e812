import pickle

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sentence_transformers import CrossEncoder
from sklearn.metrics import roc_auc_score
from transformers import AutoModelForSequenceClassification, DebertaV2Config, DebertaV2ForSequenceClassification

import likewise
from likewise import LikewiseError, Matcher
from tests.tiny import DEV, HEADLINES, PAIRS, SIZES, TEST, TOKENS, TRAIN, bert_tokenizer, read_rows, save_classifier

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


def test_a_deberta_gives_the_scores_of_transformers_at_every_distance_and_as_an_export(tmp_path):
    relative = {
        "relative_attention": True,
        "share_att_key": True,
        "position_buckets": 16,
        "pos_att_type": ["p2c", "c2p"],
    }
    config = DebertaV2Config(
        vocab_size=len(TOKENS),
        num_labels=1,
        initializer_range=0.2,
        pooler_hidden_size=32,
        norm_rel_ebd="layer_norm",
        **relative,
        **SIZES,
    )
    torch.manual_seed(0)
    model, tokenizer = DebertaV2ForSequenceClassification(config).eval(), bert_tokenizer()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path / "deberta")
    inputs = tokenizer(
        *map(list, zip(*SOME, strict=True)), padding=True, truncation=True, max_length=512, return_tensors="pt"
    )
    expected = model(**inputs).logits.sigmoid().detach()
    for matcher in (
        Matcher.from_pretrained(tmp_path / "deberta"),
        likewise.export(tmp_path / "deberta", tmp_path / "onnx"),
    ):
        np.testing.assert_allclose(matcher.predict(SOME).probabilities, expected, atol=1e-4)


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
    rows = [
        {"text_a": text, "text_b": word, "label": word == "storm"} for text in HEADLINES for word in ("storm", "toy")
    ]
    pairs, labels = [(row["text_a"], row["text_b"]) for row in rows], [row["label"] for row in rows]
    settings = {"dev": rows[260:], "backbone": pretrained, "architecture": "cross", "mixed_precision": False}
    untouched = likewise.train(rows[:260], tmp_path / "none", epochs=0, **settings)
    likewise.train(rows[:260], tmp_path / "tuned", epochs=2, batch_size=8, learning_rate=2e-3, **settings)
    before, without_steps, after = (
        roc_auc_score(labels, matcher.predict(pairs).probabilities[:, 0])
        for matcher in (Matcher.from_pretrained(pretrained), untouched, Matcher.from_pretrained(tmp_path / "tuned"))
    )
    assert abs(without_steps - 0.5) == pytest.approx(abs(before - 0.5), abs=1e-3) and after > max(0.75, before)
