import pickle
from unittest.mock import patch

import numpy as np
import pytest
from transformers import AutoModel, AutoTokenizer, Trainer

import likewise
from likewise import Index, LikewiseError, Matcher, PairTrainer
from likewise.scoring.cascade import Cascade
from likewise.scoring.classifier import Classifier
from likewise.scoring.passages import best_aligned
from likewise.scoring.starter import ENGLISH, MULTILINGUAL
from likewise.training import tuning
from likewise.training.backbones import CHINESE, LEAST_CHINESE_PAIRS, default_backbone
from tests.cards import run_snippets
from tests.tiny import DEV, EXAMPLES, HEADLINES, PAIRS, TEST, TRAIN, save_classifier

EVENT = {"label": "label_event"}
SPANISH = "¿Cómo puedo restablecer la contraseña de mi cuenta", "¿Cómo puedo restablecer la contraseña de mi cuenta hoy"


@pytest.fixture
def starter(reader):
    return Matcher.from_pretrained(ENGLISH)


@pytest.fixture
def read(monkeypatch):
    """The pairs that any reader is given."""
    pairs, real = [], Classifier.reading
    monkeypatch.setattr(Classifier, "reading", lambda self, given: pairs.extend(given) or real(self, given))
    return pairs


def probabilities(matcher, pairs=PAIRS):
    return matcher.predict(pairs).probabilities


def test_the_reader_changes_answers_whatever_the_order_or_the_batch(starter):
    expected, fast = probabilities(starter), Matcher.from_pretrained(ENGLISH, fast=True)
    assert np.abs(expected - probabilities(fast)).max() > 0.01
    np.testing.assert_array_equal(starter.predict(PAIRS, ignoring=["reader"]).probabilities, probabilities(fast))
    fresh = Matcher.from_pretrained(ENGLISH)
    np.testing.assert_allclose([probabilities(fresh, pair[::-1])[0] for pair in PAIRS[:20]], expected[:20], atol=1e-5)


def test_it_reads_no_settled_pair_and_no_language_that_it_does_not_know(starter, read):
    values = ("Add 1/2 cup of milk", "Add 0.5 cup of milk"), ("The order 1001 is late", "Order 1002 is late")
    starter.predict([(HEADLINES[0], HEADLINES[0]), *values, SPANISH, (HEADLINES[0], f"{HEADLINES[0]} today")])
    assert {frozenset(pair) for pair in read} == {frozenset((HEADLINES[0], f"{HEADLINES[0]} today"))}


@pytest.mark.parametrize(("second_band", "orders"), [((-16, 16), 2), ((15.5, 16), 1)])
def test_the_second_order_is_read_only_inside_its_band(starter, read, second_band, orders):
    starter.scorer.stages[0].second_band, pair = second_band, (HEADLINES[0], f"{HEADLINES[0]} today")
    assert len({*probabilities(starter, [pair, pair[::-1]]).ravel()}) == 1 and len(read) == orders


def test_a_reader_that_cannot_be_had_matters_only_once_a_pair_needs_it(reader, hub):
    starter = Matcher.from_pretrained(ENGLISH, reader="me/absent")
    assert starter.predict((HEADLINES[0], HEADLINES[0])).matches.all()
    with pytest.raises(LikewiseError, match=r"me/absent.*--fast"):
        starter.predict(PAIRS)


def test_the_reasons_add_up_with_the_readers_among_them(starter):
    verdict = starter.explain(HEADLINES[0], f"{HEADLINES[0]} today").heads["match"]
    assert "reader" in [reason.kind for reason in verdict.reasons]
    assert 1 / (1 + np.exp(-sum(reason.share for reason in verdict.reasons))) == pytest.approx(
        verdict.probability, abs=1e-4
    )


def test_it_is_saved_calibrated_exported_published_and_distilled(starter, hub, tmp_path):
    starter.save(tmp_path / "saved")
    np.testing.assert_allclose(
        probabilities(Matcher.from_pretrained(tmp_path / "saved")), probabilities(starter), atol=1e-5
    )
    calibrated = likewise.calibrate(tmp_path / "saved", DEV, tmp_path / "saved", overwrite=True, **EVENT)
    assert not calibrated.is_starter and np.abs(probabilities(calibrated) - probabilities(starter)).max() > 0.01
    likewise.export(tmp_path / "saved", tmp_path / "onnx")
    likewise.publish(tmp_path / "onnx", "me/cascade")
    for name in (tmp_path / "saved", tmp_path / "onnx", "me/cascade"):
        again = pickle.loads(pickle.dumps(Matcher.from_pretrained(name)))
        assert again.metrics and again.thresholds == calibrated.thresholds
        np.testing.assert_allclose(probabilities(again), probabilities(calibrated), atol=1e-3)
    assert not Matcher.from_pretrained(tmp_path / "saved", fast=True).metrics
    student = likewise.distill(
        calibrated, TRAIN, tmp_path / "student", dev=DEV, recipe="quick", layers=2, width=1, **EVENT
    )
    assert student.scorer.kind == "bi-encoder"


def test_its_cards_snippets_run(starter, hub):
    likewise.publish(starter, "me/starter")
    run_snippets(card := hub.repos["me/starter"].files["README.md"].decode(), {})
    assert "only the first stage" in card


def test_a_reader_from_a_folder_is_saved_with_it(reader, tmp_path):
    starter = Matcher.from_pretrained(ENGLISH, reader=save_classifier(tmp_path / "own", ["LABEL_0"]))
    starter.save(tmp_path / "saved")
    (tmp_path / "own").rename(tmp_path / "gone")
    np.testing.assert_allclose(
        probabilities(Matcher.from_pretrained(tmp_path / "saved")), probabilities(starter), atol=1e-5
    )


def test_every_command_takes_it_and_fast_leaves_the_reader_out(reader, read, cli, tmp_path):
    index, tickets = tmp_path / "index", EXAMPLES / "tickets.csv"
    assert cli("index", EXAMPLES / "headlines.csv", "-o", index).code == 0
    for command in (
        ["predict", TEST],
        ["dedupe", tickets],
        ["dedupe", TEST, "--text", 1, "--against", index],
        ["search", index, f"{HEADLINES[0]} today"],
        ["explain", HEADLINES[0], f"{HEADLINES[0]} today"],
    ):
        read.clear()
        assert cli(*command, "--fast").code == 0 and not read
        assert cli(*command).code == 0 and read
    assert cli("index", ENGLISH, tickets, "-o", index, "--add", "--fast").code == 0
    assert Index.load(index).matcher.scorer.kind == "cascade"
    assert cli("audit", TRAIN).code == 0
    assert cli("train", TRAIN, "--start-from", ENGLISH, "--recipe", "quick", "-o", tmp_path / "trained").code == 0


def test_the_best_recipe_trains_one_folder_that_holds_both_stages(reader, tmp_path):
    trained = likewise.train(TRAIN, tmp_path / "best", dev=DEV, recipe="best", epochs=1, **EVENT)
    again, fast = (Matcher.from_pretrained(tmp_path / "best", fast=fast) for fast in (False, True))
    assert again.scorer.kind == "cascade" and again.metrics["recipe"]["backbone"] == ENGLISH
    np.testing.assert_allclose(probabilities(again), probabilities(trained), atol=1e-5)
    inputs = AutoTokenizer.from_pretrained(tmp_path / "best")(*PAIRS[0], return_tensors="pt")
    stock = AutoModel.from_pretrained(tmp_path / "best")(**inputs).logits.sigmoid().item()
    assert stock == pytest.approx(probabilities(fast, PAIRS[0])[0, 0], abs=1e-4)
    assert [entry.name for entry in tmp_path.iterdir()] == ["best"]


@pytest.mark.parametrize(
    ("recipe", "count", "foreign", "expected"),
    [
        ("best", LEAST_CHINESE_PAIRS, 0, CHINESE),
        ("best", LEAST_CHINESE_PAIRS - 1, 0, MULTILINGUAL),
        ("default", LEAST_CHINESE_PAIRS, 0, MULTILINGUAL),
        ("best", LEAST_CHINESE_PAIRS, 100, MULTILINGUAL),
    ],
)
@pytest.mark.parametrize("other", ["パスワードを再設定する方法を教えてください", "How can I reset my password"])
def test_best_takes_the_chinese_backbone_for_enough_pairs_in_chinese_alone(recipe, count, foreign, expected, other):
    rows = [
        {
            "text_a": f"订单{at}为什么还没有发货",
            "text_b": other if at < foreign else "iPhone怎么重置密码",
            "label": at % 2,
        }
        for at in range(count)
    ]
    assert default_backbone(likewise.Recipe.load(recipe), likewise.read_pairs(rows)) == expected


def test_the_chinese_backbone_needs_enough_pairs_for_each_head():
    rows = [
        {
            "text_a": f"订单{at}为什么还没有发货",
            "text_b": "怎么重置密码",
            "label_a": at % 2,
            "label_b": at % 2 if at < 10 else None,
        }
        for at in range(LEAST_CHINESE_PAIRS)
    ]
    assert default_backbone(likewise.Recipe.load("best"), likewise.read_pairs(rows)) == MULTILINGUAL


def test_no_model_asks_the_hub_for_kernels(reader, tmp_path):
    """On a GPU, that would run downloaded code, and fail with no network."""
    with patch("transformers.modeling_utils.kernelize") as kernelize:
        likewise.train(TRAIN, tmp_path / "best", dev=DEV, recipe="best", epochs=0, **EVENT)
        Matcher.from_pretrained(tmp_path / "best")
        AutoModel.from_pretrained(tmp_path / "best")
        assert not kernelize.called
        AutoModel.from_pretrained(tmp_path / "best", use_kernels=True)
        assert kernelize.called


def test_the_best_recipe_gives_each_head_a_reader_and_keeps_what_they_imply(reader, tmp_path):
    trained = likewise.train(TRAIN, tmp_path / "best", dev=DEV, recipe="best", epochs=1, implies="event:topic")
    again, fast = (probabilities(Matcher.from_pretrained(tmp_path / "best", fast=fast)) for fast in (False, True))
    np.testing.assert_allclose(again, probabilities(trained), atol=1e-5)
    assert (np.abs(again - fast).max(0) > 0.01).all()
    assert (again[:, trained.heads.index("event")] <= again[:, trained.heads.index("topic")]).all()
    grades = [{"a": a, "b": b, "score": at % 5} for at, (a, b) in enumerate(PAIRS)]
    with pytest.raises(LikewiseError, match="yes/no labels"):
        likewise.train(grades, tmp_path / "graded", recipe="best", text_a="a", text_b="b", graded="score")


def test_the_best_recipe_resumes_inside_its_readers_training(reader, tmp_path, monkeypatch):
    settings = {"dev": DEV, "recipe": "best", "epochs": 1, "checkpoint_steps": 2, **EVENT}
    unbroken, steps, real = (
        likewise.train(TRAIN, tmp_path / "unbroken", **settings),
        [],
        tuning._ClassifierTrainer.compute_loss,
    )

    def interrupted(*arguments, **options):
        steps.append(1)
        if len(steps) == 4:
            raise KeyboardInterrupt
        return real(*arguments, **options)

    monkeypatch.setattr(tuning._ClassifierTrainer, "compute_loss", interrupted)
    with pytest.raises(KeyboardInterrupt):
        likewise.train(TRAIN, tmp_path / "broken", **settings)
    monkeypatch.setattr(PairTrainer, "train", lambda *_, **__: pytest.fail("The first stage was trained again."))
    resumed = likewise.train(TRAIN, tmp_path / "broken", resume=True, **settings)
    np.testing.assert_allclose(probabilities(resumed), probabilities(unbroken), atol=1e-5)


def test_finished_readers_are_not_trained_again(reader, tmp_path, monkeypatch, caplog):
    settings = {"dev": DEV, "recipe": "best", "epochs": 1, **EVENT}
    unbroken = likewise.train(TRAIN, tmp_path / "unbroken", **settings)
    with patch.object(Cascade, "calibrator", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        likewise.train(TRAIN, tmp_path / "broken", **settings)
    monkeypatch.setattr(Trainer, "train", lambda *_, **__: pytest.fail("A stage was trained again."))
    resumed = likewise.train(TRAIN, tmp_path / "broken", resume=True, **settings)
    np.testing.assert_allclose(probabilities(resumed), probabilities(unbroken), atol=1e-5)
    assert "likewise calibrate" not in caplog.text


def test_a_reader_learns_the_same_whether_or_not_a_step_is_read_in_parts(reader, tmp_path, monkeypatch):
    settings = {"dev": DEV, "backbone": reader, "architecture": "cross", "epochs": 1, "mixed_precision": False, **EVENT}
    learnt = []
    for tokens in (64, 100_000):
        monkeypatch.setattr(tuning, "_TOKENS_IN_A_PART", tokens)
        trained = likewise.train(TRAIN, tmp_path / str(tokens), learning_rate=1e-3, **settings)
        learnt.append(trained.scorer.reading(PAIRS)["match"])
    np.testing.assert_allclose(*learnt, atol=1e-3)
    assert np.abs(learnt[0] - Matcher.from_pretrained(reader).scorer.reading(PAIRS)["match"]).max() > 0.1


def test_long_texts_are_read_by_the_passages_that_align_best_and_differ():
    filler = [". ".join(HEADLINES[start : start + 25]) + ". " for start in (30, 60, 90)]
    first, second = best_aligned(
        (f"{filler[0]}The quay reopens in June. {filler[1]}", f"{filler[0]}The quay reopens in July. {filler[1]}")
    )
    assert (first, second) == ("The quay reopens in June.", "The quay reopens in July.")
    assert HEADLINES[100] in best_aligned((f"{HEADLINES[100]} again", "".join(filler)))[1]
