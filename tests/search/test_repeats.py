"""Equal texts are stored, searched and judged once."""

import pickle
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from likewise import Index, LikewiseError, Matcher
from likewise.search.judging import TextJudge
from tests.tiny import EXAMPLES, FIXTURES, HEADLINES, PAIRS, read_rows, write_rows


@pytest.fixture
def bi(trained):
    return Matcher.from_pretrained(trained("bi"))


@pytest.mark.parametrize("filler", ["Thanks", ""])
def test_repeats_crowd_out_no_other_text(bi, filler):
    texts = HEADLINES + [filler] * 5000
    random.Random(0).shuffle(texts)
    index = bi.index(texts)
    assert [hits[0].text for hits in index.search(HEADLINES)] == HEADLINES
    assert index.bytes_per_text() < bi.index(HEADLINES).bytes_per_text() / 2
    hits = index.search([filler])[0]
    assert [hit.text == filler for hit in hits] == [True] * 6 + [False] * 4
    assert len(hits[0].copies) == 5000


def spellings(text, count):
    generator = random.Random(0)
    return ["".join(generator.choice((letter.upper(), letter.lower())) for letter in text) for _ in range(count)]


def test_two_wordings_in_many_letter_cases_are_one_cluster(bi):
    parsed = HEADLINES[0], f"{HEADLINES[0]} today"
    assert bi.predict(parsed).matches.all()
    assert set(bi.dedupe([text for wording in parsed for text in spellings(wording, 250)])) == {0}


def test_near_repeats_are_one_cluster_after_linear_work(bi, monkeypatch):
    def judged_for(count):
        texts = [
            f"{HEADLINES[0]} {HEADLINES[1]} {ending} {a}{b}"
            for ending in ("today", "again")
            for a in "!?.,;:*+~^"
            for b in "!?.,;:*+~^-=&%@|/$#("[: count // 20]
        ]
        sizes, run = [], bi.scorer.backend.run_head
        with monkeypatch.context() as patch:
            patch.setattr(bi.scorer.backend, "run_head", lambda *sides: sizes.append(len(sides[0].ids)) or run(*sides))
            assert set(bi.dedupe(texts, threshold=0.01)) == {0}
        return sum(sizes)

    assert judged_for(400) < 8 * judged_for(100) < 8 * 100 * 50


def test_documents_that_differ_only_past_the_limit_are_not_merged(folder, cli, tmp_path):
    opening = " ".join(HEADLINES * 4)
    texts = [f"{opening} {ending}" for ending in (HEADLINES[3], HEADLINES[100], HEADLINES[3])] + ["storm"]
    cli("dedupe", folder, write_rows(tmp_path / "long.csv", [["text"], *zip(texts)]), "-o", tmp_path / "out.csv")
    rows = read_rows(tmp_path / "out.csv")
    assert [(row["cluster"], row["truncated"]) for row in rows] == [("0", "1"), ("1", "1"), ("0", "1"), ("2", "0")]
    assert not Matcher.from_pretrained(folder).predict(texts[:2]).matches.all()


def test_an_id_stands_once(trained, cli, tmp_path):
    command = "index", trained("bi"), EXAMPLES / "headlines.csv", "-o", tmp_path / "index"
    cli(*command)
    assert "already in the index: 162" in cli(*command, "--add").err
    index = Index.load(tmp_path / "index")
    with pytest.raises(LikewiseError, match="'weather-1a' stands for two texts"):
        index.add(["storm", "toy"], ["new", "weather-1a"])
    assert len(index) == len(set(index.ids)) == 162


def test_an_export_and_an_index_can_be_pickled(bi, tmp_path):
    export = Matcher.from_pretrained(FIXTURES / "format-1/int8")
    assert np.array_equal(
        pickle.loads(pickle.dumps(export)).predict(PAIRS).probabilities, export.predict(PAIRS).probabilities
    )
    bi.index(HEADLINES).save(tmp_path / "index")
    index = pickle.loads(pickle.dumps(Index.load(tmp_path / "index")))
    index.add(["toy storm"])
    assert [hits[0].position for hits in index.search([HEADLINES[9], "toy storm"])] == [9, 162]


def test_a_large_collection_gives_the_clusters_of_a_small_one(bi, monkeypatch):
    texts = [*HEADLINES, *(f"{text} today" for text in HEADLINES[::9])]
    expected = bi.dedupe(texts, threshold=0.8)
    assert len(set(expected)) < len(texts)
    for name, value in {
        "vectors.EXACT_UP_TO": 50,
        "store._MOST_STATE_BYTES": 0,
        "sifting._ALL_JUDGED_UP_TO": 0,
    }.items():
        monkeypatch.setattr(f"likewise.search.{name}", value)
    assert adjusted_rand_score(expected, bi.dedupe(texts, threshold=0.8)) > 0.9


ROWS = st.lists(
    st.tuples(st.sampled_from([*HEADLINES[:6], "", "Thanks", " Thanks"]), st.sampled_from("abcdefgh")), max_size=4
)
STEPS = st.lists(st.tuples(st.sampled_from(["add", "add with ids", "save and load", "pickle"]), ROWS), max_size=6)


@settings(max_examples=25)
@given(STEPS)
def test_any_series_of_operations_agrees_with_a_plain_list(bi, tmp_path_factory, steps):
    index, plain, folder = bi.index([]), [], tmp_path_factory.mktemp("index")
    for step, rows in steps:
        if step == "add":
            index.add([text for text, _ in rows])
            plain += [(text, position) for position, (text, _) in enumerate(rows, len(plain))]
        elif step == "add with ids":
            texts = {given: text.strip() for text, given in reversed(plain + rows)}
            if all(texts[given] == text.strip() for text, given in rows):
                index.add([text for text, _ in rows], [given for _, given in rows])
                plain += [row for at, row in enumerate(rows) if row[1] not in [given for _, given in plain + rows[:at]]]
            else:
                with pytest.raises(LikewiseError):
                    index.add([text for text, _ in rows], [given for _, given in rows])
        elif step == "pickle":
            index = pickle.loads(pickle.dumps(index))
        else:
            index.save(folder)
            index = Index.load(folder, bi)
        assert list(zip(index.texts, index.ids, strict=True)) == plain
    hits = index.search([HEADLINES[0]], top_k=50)[0]
    assert sorted((hit.position, hit.text, hit.id) for hit in hits) == [(at, *row) for at, row in enumerate(plain)]
    direct = bi.predict([(HEADLINES[0], hit.text) for hit in hits]).probabilities
    np.testing.assert_allclose(np.reshape([hit.probabilities for hit in hits], (-1, 2)), direct, atol=3e-3)


def test_quick_judges_fewer_pairs_and_still_joins_close_copies(bi, monkeypatch):
    texts, counts, real = [*HEADLINES, *(f"{text} today" for text in HEADLINES[::9])], [], TextJudge._scores
    monkeypatch.setattr(TextJudge, "_scores", lambda self, *given: counts.append(len(given[0])) or real(self, *given))
    quick, judged = bi.dedupe(texts, threshold=0.8, quick=True), sum(counts)
    assert quick[len(HEADLINES) :].tolist() == quick[: len(HEADLINES) : 9].tolist()
    assert len(set(quick)) >= len(set(bi.dedupe(texts, threshold=0.8)))
    assert 0 < judged < (sum(counts) - judged) / 2
    with pytest.raises(LikewiseError, match="one column of texts"):
        bi.dedupe([{"name": "a b", "city": "c d"}], quick=True)


def test_a_rows_fault_is_told_once_when_fields_are_compared(trained, cli, tmp_path):
    file = write_rows(tmp_path / "rows.csv", [["id", "name", "city"], [1, "storm", "a"], [2, "", ""], [3, "toy", "b"]])
    assert cli("dedupe", trained("bi"), file).err.count("a text is missing") == 1


def test_a_long_text_is_judged_against_no_more_others_than_a_short_one(bi, monkeypatch):
    order, counts, real = np.random.default_rng(0).permutation, [], TextJudge._scores
    texts = [" ".join(order(HEADLINES)[:25]) for _ in range(60)]
    monkeypatch.setattr(TextJudge, "_scores", lambda self, *given: counts.append(len(given[0])) or real(self, *given))
    clusters = bi.dedupe([*texts, f"{texts[7]} today"], threshold=0.0001)
    assert clusters[7] == clusters[-1] and counts[0] <= 10 * 61
