import json

import numpy as np
import pytest

import likewise
from likewise import LikewiseError, Matcher, read_pairs
from likewise.scoring.decision import Goal, length_groups
from likewise.scoring.protocol import Scores
from likewise.training.workflows.ensemble import combine
from tests.cards import assert_card_matches_metrics, run_snippets
from tests.tiny import DEV, HEADLINES, PAIRS, TEST, TOKENS, TRAIN, save_backbone


@pytest.fixture(scope="module")
def members(trained, tmp_path_factory):
    """The third has another tokenizer, another width, and its heads in the other order."""
    root = tmp_path_factory.mktemp("members")
    backbone = save_backbone(root / "backbone", TOKENS[:300], hidden_size=16)
    likewise.train(
        TRAIN, root / "other", dev=DEV, backbone=backbone, recipe="quick", label=["label_event", "label_topic"]
    )
    return [trained("bi"), trained("cross"), root / "other"]


def member_probabilities(members):
    first, second, third = (Matcher.from_pretrained(folder).predict(PAIRS).probabilities for folder in members)
    return [first, second, third[:, ::-1]]


def test_a_mean_ensemble_predicts_evaluates_and_publishes_like_any_model(members, tmp_path, hub, cli):
    assert (
        "gain over the best member" in cli("ensemble", *members, "--dev", DEV, "--keep-all", "-o", tmp_path / "all").out
    )
    assert_card_matches_metrics(tmp_path / "all")
    likewise.publish(tmp_path / "all", "me/ensemble")
    matcher = run_snippets(hub.repos["me/ensemble"].files["README.md"].decode())["matcher"]
    np.testing.assert_allclose(
        matcher.predict(PAIRS).probabilities, np.mean(member_probabilities(members), axis=0), atol=1e-6
    )
    report, alone = (
        json.loads(cli("evaluate", "me/ensemble", TEST, "--against", members[2], "--json").out),
        Matcher.from_pretrained(members[2]).evaluate(TEST),
    )
    assert report["gain"]["f1"]["value"] == pytest.approx(
        report["mean_f1"]["value"] - alone["mean_f1"]["value"], abs=1e-5
    )
    assert matcher.index(HEADLINES).search(HEADLINES[5])[0][0].position == 5


def test_the_user_is_told_which_models_were_left_out(members, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("likewise.training.workflows.ensemble._search", lambda count, quality: [1])
    assert "without model 1 and 3 of the 3" in cli("ensemble", *members, "--dev", DEV, "-o", tmp_path / "one").err


def test_a_vote_is_the_share_of_members_that_say_yes(members, tmp_path):
    likewise.ensemble(members, DEV, tmp_path / "vote", rule="vote", keep_all=True)
    matcher = Matcher.from_pretrained(tmp_path / "vote")
    votes = [
        voter(own, length_groups(PAIRS))
        for voter, own in zip(matcher.scorer.voters, member_probabilities(members), strict=True)
    ]
    np.testing.assert_allclose(matcher.predict(PAIRS).probabilities, np.mean(votes, axis=0))


def test_the_search_keeps_members_that_help_and_drops_one_that_harms(trained, monkeypatch):
    dev, matchers = read_pairs(TRAIN), []
    for seed, signal in enumerate([1, 1, 1, -2]):
        logits = signal * (2 * dev.labels - 1) + np.random.default_rng(seed).normal(0, 1.5, dev.labels.shape)
        matchers.append(Matcher.from_pretrained(trained("bi")))
        matchers[-1].scorer.settings.implies = []
        scores = Scores(logits, np.zeros(len(dev), dtype=bool))
        monkeypatch.setattr(matchers[-1].scorer, "score", lambda _, scores=scores: scores)
    metrics = combine(matchers, dev, "mean", Goal()).metrics
    assert [candidate["chosen"] for candidate in metrics["ensemble"]["candidates"]] == [True, True, True, False]
    assert metrics["gain"]["f1"]["low"] > 0


def test_members_must_share_their_heads(trained, backbone, tmp_path):
    likewise.train(TRAIN, tmp_path / "one", backbone=backbone, recipe="quick", label="label_event")
    with pytest.raises(LikewiseError, match="same heads"):
        likewise.ensemble([trained("bi"), tmp_path / "one"], DEV, tmp_path / "both")


@pytest.mark.parametrize(("flag", "value", "share"), [("--seeds", "1,2", 1), ("--folds", 2, 0.5)])
def test_seeds_and_folds_feed_an_ensemble(backbone, tmp_path, cli, monkeypatch, flag, value, share):
    from likewise.training.workflows import run

    sizes, fit = [], run.fit
    monkeypatch.setattr(
        run, "fit", lambda scorer, train, *rest: sizes.append(len(train.texts)) or fit(scorer, train, *rest)
    )
    assert (
        cli(
            "train", TRAIN, "--dev", DEV, "--backbone", backbone, "--epochs", 1, flag, value, "-o", tmp_path / "all"
        ).code
        == 0
    )
    assert sizes == pytest.approx([405 * share] * 2, abs=1)
    assert len({member.fingerprint() for member in Matcher.from_pretrained(tmp_path / "all").scorer.members}) == 2
    assert_card_matches_metrics(tmp_path / "all")
