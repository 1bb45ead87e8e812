"""What differs between two texts. The tiny tokenizer spells unknown words letter by letter, which is enough."""

import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer

import likewise
from likewise import Matcher
from likewise.rules.details import DetailReader
from tests.rules.near_miss_sets import is_chinese, read_set
from tests.tiny import HEADLINES, TOKENS, save_backbone

CHINESE = "从北京到上海的航班我喜欢不这部电影价格是十二三元如何开启关闭蓝牙"
CONFLICTING = [
    ("number", "Take 10 mg each day", "Take 100 mg each day"),
    ("number", "A table for two people", "A table for three people"),
    ("number", "Seats in the first row", "Seats in the second row"),
    ("number", "Gate 15B is closed", "Gate 15C is closed"),
    ("unit", "It weighs 5 kg", "It weighs 5 g"),
    ("date", "The shop opens on Monday", "The shop opens on Friday"),
    ("denial", "The parcel has arrived", "The parcel hasn't arrived"),
    ("denial", "Das Paket ist angekommen", "Das Paket ist nicht angekommen"),
    ("opposite", "How do I enable alerts?", "How do I disable alerts?"),
    ("name", "Cheap hotels in Paris", "Cheap hotels in Rome"),
    ("order", "Flights from Lima to Quito", "Flights from Quito to Lima"),
    ("order", "从北京到上海的航班", "从上海到北京的航班"),
    ("denial", "我喜欢这部电影", "我不喜欢这部电影"),
    ("number", "价格是十二元", "价格是十三元"),
    ("opposite", "如何开启蓝牙", "如何关闭蓝牙"),
    ("characters", "Tôi muốn bán nhà", "Tôi muốn bàn nhà"),
    ("number", "How to install Python 3.1", "How to install Python 3.10"),
    ("number", "Add 1/2 cup of milk", "Add 3/4 cup of milk"),
    ("characters", "My blood type is A+", "My blood type is A-"),
    ("characters", "Keep the rows where x > 5", "Keep the rows where x < 5"),
    ("characters", "Books to learn C++", "Books to learn C#"),
    ("characters", "Books to learn C++", "Books to learn C"),
    ("order", "Ich suche Flüge von Lima nach Quito", "Ich suche Flüge von Quito nach Lima"),
    ("characters", "the storm 😀", "the storm 😡"),
]
AGREEING = [
    ("A table for two people", "A table for 2 people"),
    ("It costs 1,000 dollars", "It costs 1000.0 dollars"),
    ("It weighs 2 kg", "It weighs 2000 g"),
    ("Add 1/2 cup of milk", "Add 0.5 cup of milk"),
    ("Add 1 1/2 cups of milk", "Add 1.5 cups of milk"),
    ("It holds 3/4 of a litre", "It holds 750 ml"),
    ("The ticket costs 2.30", "The ticket costs 2.3"),
    ("A T-shirt and an X-ray", "A T shirt and an X ray"),
    ("Ich fahre morgen nach Berlin", "Morgen fahre ich nach Berlin"),
    ("Tea and coffee are free", "Coffee and tea are free"),
    ("What is wrong with Indian schools?", "What is wrong with schools in India?"),
    ("The road is not safe", "The road is unsafe"),
    ("The dog chased the cat", "The cat was chased by the dog"),
    ("价格是十二元", "价格是12元"),
]
FOOTER = " This message is meant for its addressee alone. If it reached you by mistake, please delete it at once."


@pytest.fixture(scope="module")
def starter(tmp_path_factory):
    return Matcher.from_pretrained(save_backbone(tmp_path_factory.mktemp("both"), [*TOKENS, *sorted(set(CHINESE))]))


def conflicts(matcher, first, second):
    model = matcher.scorer.encoder
    found = model.backend.detail_reader.read(tuple(model.tokenizer([first, second])), (first, second)).findings
    return {finding.kind for finding in found}


@pytest.mark.parametrize(("kind", "first", "second"), CONFLICTING)
def test_a_decisive_detail_is_found_and_refused(starter, kind, first, second):
    assert kind in conflicts(starter, first, second)
    assert not starter.predict([(first, second)]).matches.any()


@pytest.mark.parametrize(("first", "second"), AGREEING)
def test_another_way_to_say_it_is_no_conflict(starter, first, second):
    assert conflicts(starter, first, second) == set()


@pytest.mark.parametrize("name", ["dev", "test"])
def test_the_written_near_misses_have_a_conflict_and_their_controls_seldom_do(starter, name):
    pairs = read_set(name)
    pairs = pairs.select(np.flatnonzero(~is_chinese(pairs)))
    found = np.array([bool(conflicts(starter, *pair) - {"one-sided", "word"}) for pair in pairs.texts])
    assert found[pairs.labels[:, 0] == 0].mean() > 0.85 and found[pairs.labels[:, 0] == 1].mean() < 0.1


def test_a_model_gives_no_weight_to_evidence_that_it_does_not_name(starter):
    model = starter.scorer.encoder
    tokens, names = tuple(model.tokenizer(["Take 10 mg", "Take 100 mg"])), ["retired, close", "number, close", "moved"]
    assert DetailReader(model.backend.detail_reader.packed, None, names).read(tokens).values == [0, 1, 0]


def test_a_detail_on_one_side_is_weaker_than_two_that_disagree(starter):
    pairs = [("Book a table for 4 people", other) for other in ("Book a table for people", "Book a table for 6 people")]
    taken_off = (
        starter.predict(pairs).probabilities / starter.predict(pairs, ignoring=["number", "one-sided"]).probabilities
    )
    assert taken_off[0, 0] > 5 * taken_off[1, 0]


@pytest.mark.parametrize(
    "typed", ["Ｔｈｅ ｓｔｏｒｍ's path & 12", "The storm’s path &amp; 12", "<p>The <b>storm's</b> path & 12</p>"]
)
def test_how_a_text_is_typed_is_no_difference(matcher, typed):
    assert matcher.predict([(typed, "The storm's path & 12")]).probabilities.min() > 0.999


def test_the_answer_follows_what_a_shared_footer_leaves(matcher):
    pairs = [(f"{HEADLINES[0]}.", f"{HEADLINES[at]}.") for at in (1, 100)]
    footed = [(first + FOOTER, second + FOOTER) for first, second in pairs]
    np.testing.assert_allclose(matcher.predict(footed).probabilities, matcher.predict(pairs).probabilities, atol=0.05)


def test_tickets_that_differ_in_their_number_stay_apart(starter, matcher):
    tickets = [f"Order {number} is late" for number in range(1001, 1051)]
    assert len(set(starter.dedupe(tickets))) == len(set(matcher.dedupe(tickets))) == 50


def test_labels_overrule_the_prior_for_their_own_head_alone(backbone, tmp_path):
    generator, rows = random.Random(0), []
    for _ in range(400):
        one, other = generator.sample(HEADLINES, 2)
        first, second = generator.sample(range(2, 99), 2)
        case = generator.randrange(3)
        text = [f"{one} today, case {first}", f"{one}, case {second}", f"{other}, case {first}"][case]
        rows.append(
            {
                "text_a": f"{one}, case {first}",
                "text_b": text,
                "label_topic": int(case < 2),
                "label_event": int(case < 1),
            }
        )
    matcher = likewise.train(rows, tmp_path / "model", backbone=backbone, recipe="quick")
    result = matcher.predict([(f"{text}, case 140", f"{text}, case 250") for text in HEADLINES[::8]])
    assert result.answers["topic"].mean() > 0.9
    assert not result.answers["event"].any()


def test_a_stock_loader_weighs_the_same_details(folder, matcher):
    pairs = [(first, second) for kind, first, second in CONFLICTING if first.isascii() and kind != "characters"]
    inputs = AutoTokenizer.from_pretrained(folder)(
        *map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        stock = AutoModel.from_pretrained(folder)(**inputs).logits.sigmoid().numpy()
    np.testing.assert_allclose(stock, matcher.predict(pairs).probabilities, atol=1e-4)


WORDS = st.sampled_from(
    [
        "not",
        "two",
        "2",
        "1,000",
        "3.",
        "kg",
        "May",
        "to",
        "from",
        "by",
        "and",
        "Lima",
        "open",
        "-",
        "十",
        "不",
        "é",
        "😀",
        ".",
        "$",
    ]
)


@given(*[st.lists(WORDS | st.text(max_size=3), max_size=12).map(" ".join)] * 2)
def test_any_two_texts_give_the_same_finite_details_in_either_order(starter, first, second):
    forward, backward = starter.scorer.prepare([(first, second), (second, first)]).details([0, 1])
    assert np.isfinite(forward).all()
    assert forward.tolist() == backward.tolist()
