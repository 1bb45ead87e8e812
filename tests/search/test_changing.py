"""Removing, fields, and writing in place."""

import json
import random
import shutil

import pytest

from likewise import Index, LikewiseError, Matcher
from likewise.search import encoding
from likewise.search.judging import TextJudge
from tests.tiny import EXAMPLES, FIXTURES, HEADLINES, read_rows, run_python, write_rows


@pytest.fixture(scope="module")
def bi(trained):
    return Matcher.from_pretrained(trained("bi"))


@pytest.mark.parametrize("writable", [False, True])
def test_any_adds_and_removals_agree_with_a_dict_and_leave_no_trace(bi, tmp_path, writable):
    generator, plain, gone = random.Random(0), {}, []
    bi.index([]).save(tmp_path / "index")
    index = Index.load(tmp_path / "index", bi, writable=writable)
    for step in range(12):
        new = {f"id{step}x{at}z": f"text{step}x{at}z {generator.choice(HEADLINES)}" for at in range(80)}
        index.add(new.values(), new, [{"note": f"field{given}"} for given in new])
        plain |= new
        leaving = generator.sample(sorted(plain), 50)
        assert index.remove([*leaving, "unknown"]) == 50
        gone += [word for given in leaving for word in (given, plain.pop(given).split()[0])]
        assert {hit.id for hit in index.search(new.popitem()[1])[0]} <= set(plain)
        if step % 3 == 2 and not writable:
            index.save(tmp_path / "index")
    for each in (index, Index.load(tmp_path / "index", bi)):
        assert dict(zip(each.ids, each.texts, strict=True)) == plain
    files = b"".join(file.read_bytes() for file in (tmp_path / "index").iterdir() if file.is_file())
    assert [word for word in gone if word.encode() in files] == []


def test_a_shared_text_stays_for_its_other_rows_and_nothing_is_saved_unasked(bi, tmp_path):
    bi.index(["storm", "storm", "river"], ["a", "b", "c"]).save(tmp_path / "index")
    index = Index.load(tmp_path / "index", bi)
    index.remove("a")
    assert index.search("storm")[0][0].copies == ["b"]
    assert len(Index.load(tmp_path / "index", bi)) == 3


def test_a_reader_sees_a_writers_changes_and_a_replaced_index_takes_none(bi, tmp_path):
    bi.index(HEADLINES[:20]).save(tmp_path / "index")
    reader, writer = (Index.load(tmp_path / "index", bi, writable=each) for each in (False, True))
    assert reader.search(HEADLINES[3])[0][0].id == 3
    writer.remove([3])
    assert writer.add([HEADLINES[50]]) == [20]
    assert [hits[0].id in (3, 20) for hits in reader.search([HEADLINES[3], f"{HEADLINES[50]} today"])] == [False, True]
    bi.index(["other"]).save(tmp_path / "index", overwrite=True)
    with pytest.raises(LikewiseError, match="replaced"):
        writer.add(["lost"])


def test_hits_carry_their_fields_and_a_search_filters_on_them(trained, cli, tmp_path):
    rows = [[at, text, ["en", "de"][at % 2], at % 3] for at, text in enumerate(HEADLINES)]
    cli(
        "index",
        trained("bi"),
        write_rows(tmp_path / "rows.csv", [["id", "text", "site", "rank"], *rows]),
        "-o",
        tmp_path / "index",
    )
    index = Index.load(tmp_path / "index")
    assert index.search(HEADLINES[4])[0][0].fields == {"site": "en", "rank": "1"}
    hits = index.search(HEADLINES[4], where={"site": "de", "rank": [0, 2]})[0]
    assert len(hits) == 10 and {int(hit.id) % 6 for hit in hits} == {3, 5}
    assert json.loads(cli("search", tmp_path / "index", "storm", "--where", "site=fr", "--json").out) == []
    assert "The fields are ['site', 'rank']" in cli("search", tmp_path / "index", "storm", "--where", "city=x").err
    assert "Rows removed: 1, for 2 ids" in cli("remove", tmp_path / "index", "4", "x").out


def test_format_1_is_rewritten_for_writing_in_place(tmp_path):
    folder = shutil.copytree(FIXTURES / "format-1/index", tmp_path / "index")
    before = Index.load(folder).ids
    Index.load(folder, writable=True).remove(before[0])
    assert Index.load(folder).ids == before[1:]
    assert sorted(file.name for file in folder.iterdir()) == ["index.json", "model", "rows.sqlite"]


def test_a_file_is_checked_against_an_index(trained, cli, tmp_path):
    cli("index", trained("bi"), EXAMPLES / "headlines.csv", "-o", tmp_path / "index")
    file = write_rows(tmp_path / "new.csv", [["id", "text"], [1, HEADLINES[1].upper()], [2, "toy 12"], [3, ""]])
    for _ in range(2):
        assert (
            cli("dedupe", file, "--against", tmp_path / "index", "-o", tmp_path / "out.csv", "--threshold", 0.999).code
            == 0
        )
    rows = read_rows(tmp_path / "out.csv")
    assert [row["is_duplicate"] for row in rows] == ["1", "0", "0"]
    assert (rows[0]["match_id"], rows[0]["match_text"], rows[0]["probability"]) == ("weather-1b", HEADLINES[1], "1.0")


def test_indexing_goes_on_after_an_interrupt(trained, cli, tmp_path, monkeypatch):
    encoded, real = [], encoding.Vectoriser._encoded

    def interrupted_once(self, texts):
        encoded.append(len(texts))
        if len(encoded) == 3:
            encoded[-1] = 0
            raise KeyboardInterrupt
        return real(self, texts)

    monkeypatch.setattr("likewise.cli.indexing._CHUNK_ROWS", 50)
    monkeypatch.setattr(encoding, "_CHARACTERS_AT_ONCE", 2000)
    monkeypatch.setattr(encoding.Vectoriser, "_encoded", interrupted_once)
    command = "index", trained("bi"), EXAMPLES / "headlines.csv", "-o", tmp_path / "index"
    assert cli(*command).code != 0
    assert {file.suffix for file in tmp_path.glob(".index.progress/*")} == {".npz"}
    assert cli(*command).code == 0
    assert sum(encoded) == len(HEADLINES)
    assert [file.name for file in tmp_path.iterdir()] == ["index"]
    assert Index.load(tmp_path / "index").texts == HEADLINES


@pytest.mark.parametrize("columns", [["--text", "text"], ["--text", "text", "--text", "id"]])
def test_dedupe_goes_on_after_an_interrupt(columns, trained, cli, tmp_path, monkeypatch):
    judged, real, stop_at = [], TextJudge._scores, [3]

    def interrupted_once(self, rows, pairs):
        if stop_at and len(judged) == stop_at[0]:
            stop_at.clear()
            raise KeyboardInterrupt
        judged.append(pairs)
        return real(self, rows, pairs)

    monkeypatch.setattr("likewise.search.judging.PAIRS_AT_ONCE", 200)
    monkeypatch.setattr(TextJudge, "_scores", interrupted_once)
    command = "dedupe", trained("bi"), EXAMPLES / "headlines.csv", *columns
    assert [cli(*command, "-o", tmp_path / "out.csv").code == 0 for _ in range(2)] == [False, True]
    in_two_runs = [*judged]
    judged.clear()
    assert cli(*command).out.encode() == (tmp_path / "out.csv").read_bytes()
    assert in_two_runs == judged
    assert [file.name for file in tmp_path.iterdir()] == ["out.csv"]


def test_two_processes_build_the_index_of_one(trained, cli, tmp_path):
    texts = [f"{text} {number} {'storm ' * 9}" for text in HEADLINES for number in range(16)]
    command = "index", trained("bi"), write_rows(tmp_path / "texts.csv", [["text"], *zip(texts)]), "-o"
    cli(*command, tmp_path / "one")
    run_python(
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        2,
        "-m",
        "likewise",
        *command,
        tmp_path / "two",
    )
    one, two = (Index.load(tmp_path / name) for name in ("one", "two"))
    assert one.texts == two.texts == texts
    cleaned = [text.strip() for text in texts]
    assert one.collection.vectors_of(cleaned) == two.collection.vectors_of(cleaned)
