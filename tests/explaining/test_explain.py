import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logit

from likewise import Matcher
from tests.tiny import FIXTURES, PAIRS, TEST

DOSE = "  The storm brings 10 mm of rain", "The  storm brings 100 mm of rain"


def check_shares(matcher, pair):
    explanation, result = matcher.explain(*pair), matcher.predict([pair])
    for at, verdict in enumerate(explanation.heads.values()):
        assert sum(reason.share for reason in verdict.reasons) == pytest.approx(
            logit(result.probabilities[0, at]), abs=0.01
        )
        assert verdict.match == result.matches[0, at]
    return explanation


def test_removing_the_top_reason_moves_the_score_by_its_share(matcher):
    top = check_shares(matcher, DOSE).heads["topic"].reasons[0]
    assert (top.kind, top.text) == ("number", "10 mm against 100 mm")
    assert [DOSE[0][slice(*top.in_a[0])], DOSE[1][slice(*top.in_b[0])]] == ["10 mm", "100 mm"]
    with_it, without = (
        matcher.predict([DOSE], ignoring=each).probabilities[0, matcher.heads.index("topic")]
        for each in ([], ["number"])
    )
    assert logit(with_it) - logit(without) == pytest.approx(top.share, abs=1e-3)
    assert top.share < -1


def test_words_are_aligned_in_the_users_own_text(matcher):
    first, second = "River  floods the TOWN", "the town: river floods"
    aligned = {(first[slice(*link.in_a)], second[slice(*link.in_b)]) for link in matcher.explain(first, second).aligned}
    assert {("TOWN", "town"), ("River", "river")} <= aligned


@pytest.mark.parametrize("saved", sorted(path.parent for path in FIXTURES.glob("format-*/*/config.json")), ids=str)
def test_every_saved_kind_of_model_explains_itself(saved):
    if json.loads((saved / "config.json").read_text())["model_type"].startswith("likewise"):
        matcher = Matcher.from_pretrained(saved)
        verdicts = matcher.explain(*PAIRS[0]).heads.values()
        np.testing.assert_allclose(
            [each.probability for each in verdicts], matcher.predict(PAIRS[:1]).probabilities[0], atol=1e-5
        )
        assert all(sum(reason.share for reason in each.reasons) == pytest.approx(each.logit) for each in verdicts)


def test_html_shows_text_as_text(matcher):
    html = matcher.explain("<script>alert(1)</script> 10 mg", "<img src=x> 100 mg")._repr_html_()
    assert "<script" not in html and "<img" not in html and "&lt;" in html


def test_the_command_with_a_model_and_without(folder, cli):
    assert "10 mm against 100 mm" in cli("explain", folder, *DOSE).out
    assert cli("explain", "storm " * 100, "river").code == 0
    done = cli("explain", *DOSE, "--json")
    assert json.loads(done.out)["heads"]["match"]["reasons"][0]["kind"] == "number"
    assert "not calibrated on your labels" in done.err


def test_evaluate_gives_each_mistake_a_reason(matcher):
    mistakes = matcher.evaluate(TEST, threshold=0.999)["mistakes"]
    assert mistakes and all(mistake["reason"] for mistake in mistakes)


@pytest.fixture(scope="module")
def bi(trained):
    return Matcher.from_pretrained(trained("bi"))


PIECES = st.sampled_from(
    ["not ", "2 ", "ten ", "kg", "<b>", "&amp;", "e\u0301", "\t", "storm ", "１", "中", "😀", "\u200b", "to ", "river "]
)


@settings(max_examples=60)
@given(*[st.lists(PIECES, max_size=8).map("".join)] * 2)
def test_positions_lie_inside_any_texts(bi, first, second):
    explanation = bi.explain(first, second)
    for verdict in explanation.heads.values():
        assert sum(reason.share for reason in verdict.reasons) == pytest.approx(verdict.logit)
        for reason in verdict.reasons:
            assert all(0 <= start <= end <= len(first) for start, end in reason.in_a)
            assert all(0 <= start <= end <= len(second) for start, end in reason.in_b)
