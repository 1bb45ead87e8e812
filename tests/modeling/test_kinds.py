"""Graded and class heads, from a file to every kind of saved folder."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import pearsonr, spearmanr
from sklearn.metrics import accuracy_score, f1_score
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments

import likewise
from likewise import LikewiseError, Matcher, read_pairs
from likewise.kinds.classes import Classes
from likewise.kinds.graded import Graded
from tests.cards import assert_card_matches_metrics
from tests.tiny import DEV, HEADLINES, PAIRS, TEST, TRAIN, read_rows, write_rows

FLAGS = {"graded": "score", "classes": "relation"}
CLASSES = ["other topic", "same event", "same topic"]


def relabelled(source, file):
    """A third of each column is blank."""
    rows = []
    for at, row in enumerate(read_rows(source)):
        level = int(row["label_topic"]) + int(row["label_event"])
        labels = [row["label_event"], 1 + 2 * level, ["other topic", "same topic", "same event"][level]]
        labels[at % 3] = ""
        rows.append([row["text_a"], row["text_b"], *labels])
    return write_rows(file, [["text_a", "text_b", "label_event", "score", "relation"], *rows])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("kinds")
    return {source.stem: relabelled(source, root / source.name) for source in (TRAIN, DEV, TEST)}


@pytest.fixture(scope="module")
def mixed(backbone, files):
    folders = {architecture: files["train"].with_name(architecture) for architecture in ("bi", "cross")}
    for architecture, folder in folders.items():
        settings = {"architecture": architecture, "epochs": 1, "r_drop": 0.1, "dropout": 0.1, "focal_gamma": 1}
        likewise.train(files["train"], folder, dev=files["dev"], backbone=backbone, **settings, **FLAGS)
    return folders


def assert_answers_every_kind(matcher):
    result = matcher.predict([*PAIRS, (HEADLINES[0], HEADLINES[0]), ("天气", "storm")])
    assert result.heads == ["event", "score", "relation"]
    assert result.probabilities.shape == result.matches.shape == (len(PAIRS) + 2, 3)
    assert (result.classes, list(result.class_probabilities)) == ({"relation": CLASSES}, ["relation"])
    np.testing.assert_allclose(result.class_probabilities["relation"].sum(1), 1, atol=1e-5)
    assert [answers[-2] for answers in result.answers.values()] == [True, 5, "same event"]
    assert [answers[-1] for answers in result.answers.values()] == [False, 1, "other topic"]
    levels = [int(row["label_topic"]) + int(row["label_event"]) for row in read_rows(TEST)]
    assert spearmanr(result.answers["score"][:-2], levels)[0] > 0.4


@pytest.mark.parametrize("architecture", ["bi", "cross"])
def test_one_model_mixes_the_kinds(mixed, architecture):
    folder, matcher = mixed[architecture], Matcher.from_pretrained(mixed[architecture])
    assert_answers_every_kind(matcher)
    assert_card_matches_metrics(folder)
    assert [panel["title"] for panel in matcher.metrics["plots"]["relation"]] == ["Confusion", "Calibration"]
    model, tokenizer = AutoModel.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    pairs = [*PAIRS[:5], ("storm", "storm")]
    stock = (
        model(**tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt"))
        .logits.sigmoid()
        .detach()
    )
    assert list(model.config.id2label.values()) == ["event", "score", *(f"relation={name}" for name in CLASSES)]
    np.testing.assert_allclose(stock[:, 2:], matcher.predict(pairs).class_probabilities["relation"], atol=1e-4)
    np.testing.assert_allclose(1 + 4 * stock[:, 1], matcher.predict(pairs).answers["score"], atol=1e-3)


def test_evaluate_and_predict_need_no_flags(mixed, files, cli, tmp_path):
    heads = json.loads(cli("evaluate", mixed["bi"], files["test"], "--json").out)["heads"]
    assert cli("predict", mixed["bi"], files["test"], "-o", tmp_path / "out.csv").code == 0
    rows = read_rows(tmp_path / "out.csv")
    grades = np.array([(row["score"], row["score_score"]) for row in rows if row["score"]], dtype=float).T
    classes = list(zip(*((row["relation"], row["relation_class"]) for row in rows if row["relation"]), strict=True))
    found = [
        heads[head][name]["value"]
        for head, name in [
            ("score", "spearman"),
            ("score", "pearson"),
            ("relation", "accuracy"),
            ("relation", "macro_f1"),
        ]
    ]
    assert found == pytest.approx(
        [spearmanr(*grades)[0], pearsonr(*grades)[0], accuracy_score(*classes), f1_score(*classes, average="macro")],
        abs=1e-4,
    )
    assert "relation_same event_probability" in rows[0]
    assert "macro f1" in cli("evaluate", mixed["bi"], files["test"], "--against", mixed["cross"]).out
    assert cli("predict", mixed["bi"], files["test"], "-o", tmp_path / "out.csv").code == 0


@pytest.mark.parametrize("rule", ["mean", "vote"])
def test_ensembles(mixed, files, tmp_path, rule):
    likewise.ensemble(list(mixed.values()), files["dev"], tmp_path / "both", rule=rule, keep_all=True)
    assert_answers_every_kind(Matcher.from_pretrained(tmp_path / "both"))
    assert_card_matches_metrics(tmp_path / "both")


def test_a_student_of_unlabelled_pairs_and_its_export(mixed, tmp_path):
    file = write_rows(tmp_path / "pairs.csv", [("text_a", "text_b"), *read_pairs(TRAIN).texts])
    student = likewise.distill(mixed["cross"], file, tmp_path / "student", epochs=1)
    likewise.export(student, tmp_path / "export")
    export = Matcher.from_pretrained(tmp_path / "export")
    assert_answers_every_kind(export)
    np.testing.assert_allclose(export.predict(PAIRS).probabilities, student.predict(PAIRS).probabilities, atol=1e-4)
    assert export.index(HEADLINES).search(HEADLINES[4])[0][0].answers["relation"] == "same event"


def test_the_stock_trainer_takes_grades_and_class_numbers(mixed, files, tmp_path):
    model, tokenizer = AutoModel.from_pretrained(mixed["bi"]), AutoTokenizer.from_pretrained(mixed["bi"])
    pairs = read_pairs(files["train"], **FLAGS).to_dataset().map(lambda row: tokenizer(row["text_a"], row["text_b"]))
    arguments = TrainingArguments(
        tmp_path, max_steps=60, learning_rate=1e-3, save_strategy="no", dataloader_pin_memory=False
    )
    trainer = Trainer(model, arguments, train_dataset=pairs, processing_class=tokenizer)
    before = trainer.evaluate(pairs)["eval_loss"]
    trainer.train()
    assert trainer.evaluate(pairs)["eval_loss"] < before


def test_a_directional_model_learns_which_text_holds_the_other(backbone, cli, tmp_path):
    starts = [(text, " ".join(text.split()[:3])) for text in HEADLINES]
    rows = [row for long, short in starts for row in ([long, short, "entails"], [short, long, "follows"])]
    file = write_rows(tmp_path / "pairs.csv", [["a", "b", "way"], *rows[:260]])
    flags = ["--classes", "way", "--directional", "--recipe", "quick", "--backbone", backbone]
    assert cli("train", file, *flags, "-o", tmp_path / "model").code == 0
    answers = Matcher.from_pretrained(tmp_path / "model").predict([row[:2] for row in rows[260:]]).answers["way"]
    assert np.mean(answers == [row[2] for row in rows[260:]]) > 0.95


def test_a_column_without_its_flag_is_told_the_flag(files, tmp_path):
    for column, flag in (("score", "--graded 'score'"), ("relation", "--classes 'relation'")):
        rows = [[row["text_a"], row["text_b"], row[column]] for row in read_rows(files["train"])]
        for name in (column, "label"):
            with pytest.raises(LikewiseError, match=flag.replace(column, name)):
                read_pairs(write_rows(tmp_path / "pairs.csv", [["text_a", "text_b", name], *rows]))


def test_files_with_other_classes_join_and_an_unknown_class_is_refused(mixed, tmp_path):
    first, second = (
        write_rows(tmp_path / f"{at}.csv", [["a", "b", "relation"], *(["x", name, name] for name in names)])
        for at, names in enumerate([["b", "c"], ["C", "a"]])
    )
    pairs = read_pairs([first, second], classes="relation")
    assert [pairs.kinds["relation"].names[int(label)].lower() for label in pairs.labels[:, 0]] == ["b", "c", "c", "a"]
    with pytest.raises(LikewiseError, match="the class 'b' is not one of"):
        Matcher.from_pretrained(mixed["bi"]).evaluate(first)


@given(st.integers(0, 1000))
def test_resampled_metrics_equal_those_of_the_repeated_rows(seed):
    generator = np.random.default_rng(seed)
    weights, labels = generator.integers(0, 3, 60), generator.integers(0, 3, 60).astype(float)
    scores, shares = generator.random((60, 1)).round(1), generator.dirichlet([1, 1, 1], 60)
    rows, verdicts = np.repeat(np.arange(60), weights), shares.argmax(1)
    expected = [correlation(scores[rows, 0], labels[rows])[0] for correlation in (spearmanr, pearsonr)]
    np.testing.assert_allclose(Graded(0, 2).statistic(scores, verdicts, labels)(weights)[:2], expected, atol=1e-9)
    expected = [accuracy_score(labels[rows], verdicts[rows]), f1_score(labels[rows], verdicts[rows], average="macro")]
    np.testing.assert_allclose(Classes(("a", "b", "c")).statistic(shares, verdicts, labels)(weights)[:2], expected)
