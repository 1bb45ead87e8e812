"""`train --start-from`."""

import numpy as np
import pytest
import torch

import likewise
from likewise import LikewiseError, Matcher, read_pairs
from tests.cards import assert_card_matches_metrics
from tests.tiny import DEV, FIXTURES, PAIRS, TEST, TRAIN, read_rows, write_rows


@pytest.fixture
def graded(tmp_path):
    rows = [[row["text_a"], row["text_b"], int(row["label_topic"]) + int(row["label_event"])] for row in read_rows(DEV)]
    return write_rows(tmp_path / "graded.csv", [["text_a", "text_b", "level"], *rows])


def test_without_fine_tuning_every_weight_stays_and_a_new_column_adds_a_head(matcher, folder, graded, tmp_path):
    further = likewise.train(graded, tmp_path / "further", start_from=folder, recipe="quick", graded="level")
    assert further.heads == ["topic", "event", "level"]
    after = further.scorer.trainable.state_dict()
    for name, weight in matcher.scorer.trainable.state_dict().items():
        assert name.startswith("calibration") or after[name][: len(weight)].equal(weight), name
    np.testing.assert_allclose(
        further.predict(PAIRS).probabilities[:, :2], matcher.predict(PAIRS).probabilities, atol=0.03
    )
    assert {head: further.thresholds[head] for head in matcher.heads} == matcher.thresholds
    assert further.metrics["dev"]["heads"]["level"]["spearman"]["value"] > 0.3


def test_heads_without_new_labels_keep_their_answers_through_fine_tuning(copy, graded, cli, tmp_path):
    assert cli("train", graded, "--graded", "level", "--start-from", copy, "-o", tmp_path / "further").code == 0
    before, after = Matcher.from_pretrained(copy), Matcher.from_pretrained(tmp_path / "further")
    assert np.abs(after.predict(PAIRS).probabilities[:, :2] - before.predict(PAIRS).probabilities).mean() < 0.03
    assert not torch.equal(*(each.scorer.trainable.classifier.output.weight[:2] for each in (before, after)))
    card = (tmp_path / "further/README.md").read_text()
    assert all(each.metrics["train_data"]["fingerprint"] in card.partition("## Stages")[2] for each in (before, after))
    assert "topic: dev has no labels for it" in card
    assert_card_matches_metrics(tmp_path / "further")


def test_the_first_stages_pairs_stay_out_of_every_score(copy, tmp_path):
    further = likewise.train([TRAIN, TEST], tmp_path / "further", start_from=copy, epochs=1)
    assert 20 < further.metrics["dev"]["pairs"] < len(read_pairs(TEST))
    with pytest.raises(LikewiseError, match="No pair is left"):
        further.evaluate(TRAIN)


def test_a_format_1_model_goes_on(tmp_path):
    assert likewise.train(DEV, tmp_path / "further", start_from=FIXTURES / "format-1/cross", epochs=1).thresholds


def test_what_can_not_be_kept_is_refused_and_backbone_points_here(copy, cli, tmp_path):
    output = "-o", tmp_path / "further"
    assert (
        "keeps the model's architecture"
        in cli("train", DEV, "--start-from", copy, "--architecture", "cross", *output).err
    )
    assert "is an export" in cli("train", DEV, "--start-from", FIXTURES / "format-1/export", *output).err
    assert "is an input" in cli("train", DEV, "--start-from", copy, "-o", copy, "--overwrite").err
    assert "--start-from" in cli("train", DEV, "--backbone", copy, "--recipe", "quick", *output).err
