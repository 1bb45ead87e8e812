import json

import numpy as np
import pytest

from likewise import Index, LikewiseError, Matcher
from likewise.search.shortlist import shortlist, sizes_for
from tests.tiny import EXAMPLES, HEADLINES, read_rows, write_rows

QUERIES = ["storm leaves homes without power", "interest rates rise"]


def summary(results):
    return [[(hit.position, hit.id, hit.text, hit.probabilities.tolist()) for hit in hits] for hits in results]


def test_search_gives_the_models_own_answers_in_order(matcher):
    for query, hits in zip(QUERIES, matcher.index(HEADLINES).search(QUERIES, top_k=5, candidates=162), strict=True):
        direct = matcher.predict([(query, text) for text in HEADLINES])
        assert hits[0].position == direct.probabilities.mean(1).argmax()
        assert len(hits) == 5
        for hit in hits:
            assert hit.text == HEADLINES[hit.position]
            np.testing.assert_allclose(hit.probabilities, direct.probabilities[hit.position], atol=2e-3)


def test_search_encodes_only_a_few_candidates(trained, monkeypatch):
    matcher, rows = Matcher.from_pretrained(trained("bi")), []
    index, run = matcher.index(HEADLINES), matcher.scorer.backend.run_encoder
    monkeypatch.setattr(matcher.scorer.backend, "run_encoder", lambda batch: rows.extend(batch) or run(batch))
    assert index.search(f"{HEADLINES[40]} today")[0][0].position == 40
    assert len(rows) <= 26


def test_in_chinese_shared_rare_words_outweigh_a_blurred_cosine():
    texts, cosines = ["今天的天气很好", "明天的天气不错", "菅义伟再表决心：一定举办奥运"], np.array([0.7, 0.6, 0.3])
    assert shortlist("日本首相菅义伟：一定举办奥运", texts, cosines, 1, sizes_for("日本").overlap_weight) == [2]


def test_a_query_is_judged_against_more_texts_where_vectors_guide_less_whatever_its_batch(matcher, monkeypatch):
    index, judged, score = matcher.index(HEADLINES), [], matcher.scorer.score
    monkeypatch.setattr(matcher.scorer, "score", lambda pairs: judged.extend(pairs) or score(pairs))
    queries = ["the town’s storm", "¿Cuándo llegará la tormenta a la ciudad?", "风暴 storm"]
    index.search(queries)
    assert [sum(first == query for first, _ in judged) for query in queries] == [16, 24, 96]
    assert len(index.search(["storm"], top_k=40)[0]) == 40


def test_a_cross_encoder_can_judge(trained):
    judge = Matcher.from_pretrained(trained("cross"))
    hit = Matcher.from_pretrained(trained("bi")).index(HEADLINES).search(QUERIES[0], judge=judge)[0][0]
    np.testing.assert_allclose(hit.probabilities, judge.predict((QUERIES[0], hit.text)).probabilities[0], atol=1e-5)


def test_a_saved_index_keeps_its_ids_and_can_grow(matcher, tmp_path):
    ids = [f"{at:03}" for at in range(162)]
    matcher.index(HEADLINES[:100], ids[:100]).save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    index.add(HEADLINES[100:], ids[100:])
    index.save(tmp_path / "index")
    loaded = Index.load(tmp_path / "index", matcher)
    assert summary(loaded.search(QUERIES)) == summary(index.search(QUERIES))
    assert [hits[0].id for hits in loaded.search([HEADLINES[7], HEADLINES[150]])] == ["007", "150"]
    with pytest.raises(LikewiseError, match="already exists"):
        matcher.index(["other"]).save(tmp_path / "index")


def test_a_passage_deep_in_a_text_is_found_and_a_cut_text_is_reported(matcher, caplog):
    index = matcher.index([*HEADLINES[30:], " ".join(HEADLINES[30:90] + HEADLINES[:1] * 8), "toy " * 5000])
    assert index.search(HEADLINES[0], candidates=1, top_k=1)[0][0].position == 132
    assert "only the first 4,096 tokens are read: 1" in caplog.text


def test_small_and_empty_collections(matcher, tmp_path):
    matcher.index([]).save(tmp_path / "index")
    assert Index.load(tmp_path / "index").search(QUERIES) == [[], []]
    assert [len(hits) for hits in matcher.index(["", " storm "]).search([*QUERIES, ""])] == [2, 2, 2]
    assert matcher.index(["storm"]).search([]) == []
    assert [matcher.dedupe(texts).tolist() for texts in ([], ["a"], ["", "", "a", " a"])] == [[], [0], [0, 1, 2, 2]]


def test_the_commands_index_add_search_and_refuse_another_model(trained, cli, tmp_path):
    output, more = (
        tmp_path / "index",
        write_rows(tmp_path / "more.csv", [["id", "text"], ["x", "toy \x1b[31m [bold]storm"]]),
    )
    assert "162 texts" in cli("index", trained("bi"), EXAMPLES / "headlines.csv", "-o", output).out
    assert "another model" in cli("index", trained("cross"), more, "-o", output, "--add").err
    assert "163 texts" in cli("index", trained("bi"), more, "-o", output, "--add").out
    assert json.loads(cli("search", output, HEADLINES[1], "--json").out)[0]["id"] == "weather-1b"
    assert "toy \\x1b[31m [bold]storm" in cli("search", output, "toy [31m [bold]storm").out
    (output / "rows.sqlite").write_bytes(b"")
    assert "is damaged" in cli("search", output, "storm").err


def test_dedupe_returns_every_row_with_its_cluster_and_representative(folder, cli, tmp_path):
    texts = [*HEADLINES[:30:3], f"{HEADLINES[3]} today", f" {HEADLINES[0]}", ""]
    file = write_rows(tmp_path / "texts.csv", [["id", "text"], *([f"00{at}", text] for at, text in enumerate(texts))])
    assert cli("dedupe", folder, file, "-o", tmp_path / "out.csv").code == 0
    rows = read_rows(tmp_path / "out.csv")
    assert [(row["id"], row["text"]) for row in rows] == [(f"00{at}", text) for at, text in enumerate(texts)]
    assert [row["representative"] for row in rows[10:]] == [HEADLINES[3], HEADLINES[0], ""]
    assert [row["cluster"] for row in rows[10:12]] == [rows[1]["cluster"], rows[0]["cluster"]]
    assert sum(int(row["is_representative"]) for row in rows) == len({row["cluster"] for row in rows}) > 3
