import unicodedata

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import likewise
from likewise import LikewiseError, Matcher
from likewise.kinds.yes_no import YesNo
from likewise.scoring.decision import Decision
from tests.tiny import DEV, HEADLINES, PAIRS, TRAIN, WORDS

TEXTS = st.text() | st.lists(st.sampled_from([*WORDS[:12], "[SEP]", "é", "😀"]), max_size=70).map(" ".join)
FILLER = " ".join(HEADLINES[27:] * 2).split()


def probability(matcher, first, second):
    return matcher.predict([(first, second)]).probabilities[0]


@settings(max_examples=40)
@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5))
def test_neither_order_nor_batch_changes_an_answer(matcher, pairs):
    together, swapped = matcher.predict(pairs), matcher.predict([pair[::-1] for pair in pairs])
    assert np.array_equal(together.matches, swapped.matches)
    np.testing.assert_allclose(together.probabilities, swapped.probabilities, atol=1e-5)
    np.testing.assert_allclose(together.probabilities, [probability(matcher, *pair) for pair in pairs], atol=1e-4)


@settings(max_examples=30)
@given(TEXTS)
def test_a_text_matches_itself_whatever_its_spaces_and_accents(matcher, text):
    assert matcher.predict([(text, text), (f"  {text}\n", unicodedata.normalize("NFD", text))]).matches.all()


def test_spaces_and_composition_change_no_score(matcher):
    assert np.array_equal(
        probability(matcher, "café storm", "river"), probability(matcher, "\t cafe\u0301 storm ", "river\u3000")
    )


def test_a_typed_separator_is_text(matcher):
    assert np.array_equal(
        probability(matcher, "storm [SEP] river", "flood"), probability(matcher, "storm [ sep ] river", "flood")
    )


def test_texts_that_cannot_be_read_never_match(matcher):
    result = matcher.predict(
        [
            ("你好", "天气"),
            ("😀", "😡"),
            ("storm hits the 东", "storm hits the 西"),
            ("", "storm"),
            ("\ud83d", "\u200b"),
        ]
    )
    assert not result.matches.any()


@pytest.mark.parametrize(
    ("pairs", "count"), [([], 0), (PAIRS[0], 1), (["ab", "cd"], 1), (PAIRS[:2], 2), (np.array(PAIRS[:3]), 3)]
)
def test_the_shape_is_the_same_for_any_number_of_pairs(matcher, pairs, count):
    result = matcher.predict(pairs)
    assert result.heads == ["topic", "event"]
    assert (result.probabilities.shape, result.matches.shape, result.truncated.shape) == (
        (count, 2),
        (count, 2),
        (count,),
    )
    assert result.matches.dtype == result.truncated.dtype == bool


def test_a_data_frame_is_read_by_its_rows(matcher):
    frame = pandas.DataFrame(PAIRS[:3], columns=["text_a", "text_b"])
    assert np.array_equal(matcher.predict(frame).probabilities, matcher.predict(PAIRS[:3]).probabilities)


@pytest.mark.parametrize(
    "pairs", ["ab", ["ab", "cd", "ef"], [("a", None)], [("a", "b", "c")], [("a" * 1_000_001, "b")]], ids=type
)
def test_what_is_no_list_of_pairs_is_refused(trained, pairs):
    with pytest.raises(LikewiseError):
        Matcher.from_pretrained(trained("bi")).predict(pairs)


def test_a_diverged_model_gives_an_error_and_not_a_no(matcher):
    matcher.scorer.trainable.classifier.output.bias.data.fill_(float("nan"))
    with pytest.raises(LikewiseError, match="NaN"):
        matcher.predict(PAIRS)


def test_each_distinct_text_is_encoded_once(trained, monkeypatch):
    matcher, rows = Matcher.from_pretrained(trained("bi")), []
    run = matcher.scorer.backend.run_encoder
    monkeypatch.setattr(matcher.scorer.backend, "run_encoder", lambda batch: rows.extend(batch) or run(batch))
    matcher.predict([(first, second) for first in HEADLINES[:9] for second in HEADLINES[:9]])
    assert len(rows) == 9


def test_scoring_in_blocks_changes_nothing(matcher, monkeypatch):
    expected = matcher.predict(PAIRS).probabilities
    monkeypatch.setattr("likewise.scoring.batching._HELD_TOKENS", 200)
    monkeypatch.setattr("likewise.scoring.backends.pytorch._TOKENS_FOR_ONE_WORKER", 50)
    np.testing.assert_allclose(matcher.predict(PAIRS).probabilities, expected, atol=1e-4)


def test_the_model_never_says_event_without_topic(matcher):
    matcher.scorer.trainable.calibration.shift[1] += 5
    probabilities = matcher.predict(PAIRS).probabilities
    assert (probabilities[:, 1] <= probabilities[:, 0]).all()
    decide = Decision(
        dict.fromkeys("ABC", YesNo()),
        [["C", "B"], ["B", "A"]],
        {"A": {"all": 0.9}, "B": {"all": 0.1}, "C": {"all": 0.1}},
    )
    assert not decide(np.full((1, 3), 0.5), np.zeros(1, dtype=int)).any()


def test_evidence_at_the_very_end_of_a_long_text_counts(matcher):
    opening = " ".join(FILLER[:1000])
    result = matcher.predict([(HEADLINES[0], f"{opening} {ending}") for ending in (HEADLINES[0], HEADLINES[20])])
    assert result.probabilities[0, 1] > result.probabilities[1, 1]
    assert not result.truncated.any()


def test_the_same_opening_does_not_make_long_texts_identical(matcher):
    first, second = (" ".join(FILLER[:300] + ending) for ending in (FILLER[300:600], FILLER[600:900]))
    assert probability(matcher, first, second)[1] < probability(matcher, first, f"{first} storm")[1]


def test_work_grows_linearly_with_length(matcher, monkeypatch):
    run, tokens = matcher.scorer.backend.run_encoder, []
    monkeypatch.setattr(
        matcher.scorer.backend, "run_encoder", lambda rows: tokens.append(sum(len(r.ids) for r in rows)) or run(rows)
    )
    for words in (100, 800):
        matcher.predict([(" ".join(FILLER[:words]), " ".join(FILLER[-words:]))])
    assert tokens[1] < 12 * tokens[0]


def test_past_the_limit_a_pair_is_marked_as_cut(matcher):
    assert matcher.predict([("storm " * count, "river") for count in (4096, 4097)]).truncated.tolist() == [False, True]


@pytest.mark.parametrize("architecture", ["bi", "cross"])
def test_truncation_is_an_option_and_says_so(backbone, tmp_path, architecture):
    settings = {"recipe": "quick", "long_texts": "truncate", "max_length": 32, "architecture": architecture}
    matcher = likewise.train(TRAIN, tmp_path / "model", dev=DEV, backbone=backbone, conflicts=False, **settings)
    result = matcher.predict(
        [("storm " * 40 + ending, "river floods") for ending in ("river floods", "toy")] + [("storm", "river")]
    )
    assert result.truncated.tolist() == [True, True, False]
    np.testing.assert_allclose(*result.probabilities[:2], atol=1e-5)
