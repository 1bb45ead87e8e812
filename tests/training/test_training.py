import json

import numpy as np
import pandas
import pytest
import torch
from safetensors.torch import load_file
from sklearn.metrics import average_precision_score

import likewise
from likewise import LikewiseError, Matcher, Recipe, read_pairs
from likewise.data.splitting import fold_numbers, hold_out
from likewise.data.training_pairs import TrainingPairs
from likewise.tables.options import ReadOptions
from likewise.training import fitting
from likewise.training.batches import LengthGroupedOrder
from likewise.training.callbacks import EarlyStopping
from likewise.training.workflows.preparation import prepare
from tests.tiny import (
    DEV,
    EXAMPLES,
    REAL_DATA,
    TEST,
    TOKENS,
    TRAIN,
    WORDS,
    needs_real_data,
    read_rows,
    run_python,
    save_backbone,
    write_rows,
)

ROWS = [list(row.values()) for row in read_rows(TRAIN)]
HEADER = list(read_rows(TRAIN)[0])


@pytest.fixture
def train(backbone, tmp_path):
    def run(data=TRAIN, name="model", **settings):
        return likewise.train(data, tmp_path / name, **{"backbone": backbone, "dev": DEV, "epochs": 1} | settings)

    return run


def test_fine_tuning_learns_more_than_the_probe(train):
    pairs = read_pairs(TRAIN)
    quick = train(name="quick", recipe="quick", epochs=0)
    tuned = train(pairs + pairs + pairs + pairs, learning_rate=3e-3, freeze="nothing")
    before, after = (
        average_precision_score(pairs.labels[:, 0], model.predict(pairs.texts).probabilities[:, 0])
        for model in (quick, tuned)
    )
    assert after > before + 0.03
    assert quick.evaluate(TEST)["heads"]["event"]["average_precision"]["value"] > 0.6


def test_quick_leaves_the_encoder_as_it_was(train, backbone):
    weights = load_file(backbone / "model.safetensors")
    encoder = train(recipe="quick", epochs=0).scorer.trainable.backbone
    assert all(weight.equal(weights[name]) for name, weight in encoder.state_dict().items())


def test_the_saved_model_answers_as_the_trained_one(train, tmp_path):
    matcher = train(pandas.read_csv(TRAIN), dev=None)
    loaded, pairs = Matcher.from_pretrained(tmp_path / "model"), read_pairs(TEST).texts
    assert np.array_equal(matcher.predict(pairs).probabilities, loaded.predict(pairs).probabilities)
    assert loaded.thresholds == matcher.thresholds
    assert not loaded.scorer.trainable.calibration.scale.eq(1).any()
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_the_smallest_allowed_set_trains(train):
    pairs = read_pairs(TRAIN, label="label_event")
    rows = [row for value in (0, 1) for row in np.flatnonzero(pairs.labels == value)[:4]]
    assert train(pairs.select(rows), dev=None).metrics["dev"]["pairs"] == 2


@needs_real_data
@pytest.mark.parametrize(("name", "positive"), [("sick/SICK_trial.txt", ">=4"), ("sohu2021/short-long.jsonl", "3,5")])
def test_public_sets_with_other_labels_train_with_the_flag(cli, tmp_path, name, positive):
    characters = sorted(set((REAL_DATA / name).read_text(encoding="utf-8")) - {*TOKENS, " ", "\n"})
    flags = ["--backbone", save_backbone(tmp_path / "backbone", TOKENS + characters), "--recipe", "quick"]
    assert "--positive" in cli("train", REAL_DATA / name, *flags, "-o", tmp_path / "model").err
    assert "Saved" in cli("train", REAL_DATA / name, *flags, "--positive", positive, "-o", tmp_path / "model").out


def test_the_saved_recipe_repeats_the_run(hub, tmp_path):
    first = likewise.train(TRAIN, tmp_path / "first", epochs=1, seed=7, swap=True, implies="event:topic")
    again = likewise.train(TRAIN, tmp_path / "again", recipe=tmp_path / "first/recipe.yaml")
    assert again.metrics["fingerprint"] == first.metrics["fingerprint"]
    assert first.metrics["recipe"]["backbone"] == "sentence-transformers/all-MiniLM-L6-v2"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch: 2", "epoch: there is no such setting"),
        ("epochs: many", "valid integer"),
        ("head: cls", "architecture: cross"),
        ("a: [", "YAML"),
    ],
)
def test_a_bad_recipe_says_what_is_wrong(tmp_path, text, message):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(LikewiseError, match=message):
        Recipe.load(tmp_path / "recipe.yaml")


def test_a_flag_overrules_the_recipe():
    recipe = Recipe.load("quora", epochs=1, seed=None)
    assert (recipe.epochs, recipe.seed, recipe.learning_rate) == (1, 11711, 2e-5)


def test_splits_are_stratified_and_keep_copies_together(tmp_path):
    pairs = read_pairs(write_rows(tmp_path / "pairs.csv", [HEADER, *ROWS, *([b.upper(), a, *y] for a, b, *y in ROWS)]))
    train, dev = hold_out(pairs, seed=1)
    assert len(train) + len(dev) == len(pairs)
    assert len(dev.without(train)) == len(dev) > 100
    np.testing.assert_allclose(dev.labels.mean(0), train.labels.mean(0), atol=0.01)
    assert np.array_equal(*fold_numbers(pairs, 5, seed=1).reshape(2, -1))


def test_faulty_pairs_are_reported_and_never_scored(tmp_path, caplog):
    sound = [list(row.values()) for row in read_rows(DEV)]
    faults = [ROWS[0], sound[0], ["x", "y", 1, 1], ["Y", "x", 0, 0], ["p", "q", 0, 1]]
    dev = write_rows(tmp_path / "dev.csv", [HEADER, *sound, *faults])
    splits = prepare(TRAIN, dev, dev, ReadOptions(), Recipe(implies=["event:topic"]), {}, TrainingPairs())
    assert splits.dev.texts == read_pairs(DEV).texts
    assert len(splits.replay) == 4
    for finding in (
        "also stand in the training data: 1",
        "Duplicate pairs: 2",
        "contradict each other: 1",
        "--implies: 1",
    ):
        assert finding in caplog.text


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        ([[a, b, y, 0] for a, b, y, _ in ROWS], {}, "'event' has only one class"),
        (ROWS[:8], {}, "too few pairs|only one class"),
        (
            [[f"天气{a[0]}{at}", "你好吗", *y] for at, (a, _, *y) in enumerate(ROWS)],
            {},
            "can't read.*--backbone sentence-transformers/",
        ),
        (ROWS, {"implies": "event:theme"}, "The heads are"),
        (ROWS, {"backbone": "nobody/nothing"}, "Can't load the backbone"),
        (ROWS, {"dev": TRAIN}, "No pair is left"),
        (ROWS, {"r_drop": 0.5, "dropout": 0}, "has no dropout"),
    ],
)
def test_a_hopeless_run_is_refused_before_training(train, tmp_path, monkeypatch, rows, settings, message):
    monkeypatch.delattr(fitting, "fit_probe")
    with pytest.raises(LikewiseError, match=message):
        train(write_rows(tmp_path / "pairs.csv", [HEADER, *rows]), **settings)
    assert [path.name for path in tmp_path.iterdir()] == ["pairs.csv"]


def test_batches_are_grouped_by_length_and_differ_by_epoch():
    lengths = np.random.default_rng(0).integers(1, 100, 1000)
    first, second = (list(LengthGroupedOrder(lengths, 10, 1, 0, lambda epoch=epoch: epoch)) for epoch in (0, 1))
    assert first != second
    assert sorted(first) == list(range(1000))
    assert np.ptp(lengths[first].reshape(-1, 10), axis=1).mean() < 20


def test_early_stopping_keeps_the_best_epoch(train, monkeypatch):
    scores, snapshots = iter([0.5, 0.9, 0.6, 0.7, 1.0]), []

    def scripted(model, _, patience):
        return EarlyStopping(
            model, lambda: snapshots.append(model.classifier.output.weight.clone()) or next(scores), patience
        )

    monkeypatch.setattr(fitting, "EarlyStopping", scripted)
    matcher = train(epochs=5, patience=2)
    assert (matcher.metrics["training"]["epochs_run"], matcher.metrics["training"]["epoch_kept"]) == (4, 2)
    assert torch.equal(matcher.scorer.trainable.classifier.output.weight, snapshots[1])


def test_further_training_makes_the_decision_stale_until_it_is_set_anew(copy, cli):
    before = load_file(copy / "model.safetensors")["classifier.output.weight"].clone()
    run_python(EXAMPLES / "stock_trainer.py", copy, TRAIN, "--output", copy, without_likewise=True)
    weights = load_file(copy / "model.safetensors")
    assert not weights["classifier.output.weight"].equal(before)
    assert weights["calibration.scale"].eq(1).all()
    assert json.loads((copy / "config.json").read_text())["thresholds"] is None
    assert not (copy / "metrics.json").exists()
    assert not (copy / "README.md").exists()
    assert "likewise calibrate" in cli("predict", copy, TEST).err
    assert cli("calibrate", copy, "--dev", DEV, "--overwrite").code == 0
    assert Matcher.from_pretrained(copy).metrics["thresholds"] == Matcher.from_pretrained(copy).thresholds


def test_the_stock_trainer_fine_tunes_and_evaluates_either_model(matcher, tmp_path):
    from transformers import Trainer, TrainingArguments

    model, tokenizer = matcher.scorer.trainable, matcher.scorer.tokenizer.pretrained
    pairs = read_pairs(TRAIN).to_dataset().map(lambda row: tokenizer(row["text_a"], row["text_b"]))
    arguments = TrainingArguments(
        tmp_path, max_steps=60, learning_rate=1e-3, save_strategy="no", dataloader_pin_memory=False
    )
    trainer = Trainer(model, arguments, train_dataset=pairs, processing_class=tokenizer)
    before = trainer.evaluate(pairs)["eval_loss"]
    trainer.train()
    assert trainer.evaluate(pairs)["eval_loss"] < before
    assert trainer.predict(pairs).predictions.shape == (len(pairs), 2)
    assert matcher.thresholds is None


def test_weights_changed_by_hand_are_saved_without_the_old_decision(matcher, tmp_path):
    matcher.scorer.trainable.classifier.output.bias.data += 1
    matcher.scorer.save(tmp_path)
    assert Matcher.from_pretrained(tmp_path).thresholds is None


def test_calibrating_for_a_precision_raises_the_threshold(folder, tmp_path):
    strict = likewise.calibrate(folder, DEV, tmp_path / "strict", precision=0.95)
    assert strict.thresholds["topic"]["all"] > Matcher.from_pretrained(folder).thresholds["topic"]["all"]
    assert strict.evaluate(DEV)["heads"]["topic"]["precision"]["value"] >= 0.95


def test_a_model_no_better_than_yes_is_named_and_still_refuses_unrelated_texts(backbone, cli, tmp_path):
    words = np.random.default_rng(0).choice(WORDS, (400, 7)).tolist()
    rows = [[" ".join(each[:6]), " ".join([*each[:5], each[6]]), int(at % 10 > 0)] for at, each in enumerate(words)]
    file = write_rows(tmp_path / "pairs.csv", [["text_a", "text_b", "label"], *rows])
    done = cli("train", file, "-o", tmp_path / "model", "--recipe", "quick", "--backbone", backbone)
    assert "no better than always saying yes" in done.err and "The threshold of 'match' is" in done.out
    assert "no better than always saying yes" in (tmp_path / "model/README.md").read_text()
    dev = write_rows(tmp_path / "dev.csv", [["text_a", "text_b", "label"], *([f"{a} toy", b, y] for a, b, y in rows)])
    ensemble = likewise.ensemble([tmp_path / "model"] * 2, dev, tmp_path / "ensemble", keep_all=True)
    for matcher in (Matcher.from_pretrained(tmp_path / "model"), ensemble):
        assert (
            matcher.predict([(one[0], two[1]) for one, two in zip(rows, rows[200:], strict=False)]).matches.mean()
            < 0.05
        )
        assert matcher.predict([row[:2] for row in rows]).matches.mean() > 0.9
