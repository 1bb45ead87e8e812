import json
import subprocess
import sys

import pytest

from likewise import Index, LikewiseError, Matcher
from likewise.records import judge, neighbourhood, tfidf
from likewise.records.running import Request
from likewise.scoring.model import ModelScorer
from likewise.search.collection import Collection
from tests.records.test_judging import people
from tests.records.test_linking import SHOP, SUPPLIER, TRUE, answers
from tests.tiny import read_rows, write_rows

PEOPLE = [{"id": f"p{at}"} | row for at, row in enumerate(people(60))]


def saved(file, rows):
    return write_rows(file, [list(rows[0]), *(row.values() for row in rows)])


@pytest.fixture
def run(backbone, cli, tmp_path):
    def dedupe(rows, *flags):
        done = cli("dedupe", saved(tmp_path / "rows.csv", rows), "-o", tmp_path / "out.csv", "--overwrite", *flags)
        assert done.code == 0, done.err
        return {row["id"]: row for row in read_rows(tmp_path / "out.csv")}

    return dedupe


def test_each_row_has_its_confidence_and_its_match_and_each_cluster_a_merged_record(run, tmp_path):
    rows = [PEOPLE[0] | {"city": "N/A"}, PEOPLE[0] | {"id": "copy"}, PEOPLE[0] | {"id": "twice"}, *PEOPLE[2:-1]]
    found = run(rows, "--merged", tmp_path / "merged.csv")
    assert [found[given]["match_id"] for given in ("p2", "p3", "p118", "twice")] == ["p3", "p2", "", "copy"]
    assert all(0.5 <= float(row["confidence"]) <= 1 for row in found.values())
    first, *others = read_rows(tmp_path / "merged.csv")
    assert first == PEOPLE[0] | {"cluster": "0", "members": "3", "member_ids": "p0; copy; twice"} and len(others) == 59


def test_batches_join_the_saved_clusters_whose_numbers_stay(run, tmp_path):
    known = tmp_path / "known"
    found = run(PEOPLE[:80:2], "--save", known)
    for batch in (PEOPLE[1:40:2] + PEOPLE[80:], PEOPLE[41:80:2]):
        found |= run(batch, "--against", known, "--add")
    assert len({(int(given[1:]) // 2, row["cluster"]) for given, row in found.items()}) == 60
    assert {row["cluster"] for row in found.values()} == {*map(str, range(60))}
    again = run(PEOPLE[41:80:2], "--against", known, "--add")
    assert not any(row["confidence"] or row["match_id"] for row in again.values())
    assert (
        all(row["cluster"] == found[given]["cluster"] for given, row in again.items()) and len(Index.load(known)) == 120
    )


@pytest.mark.parametrize("as_texts", [False, True])
def test_a_batch_reads_only_the_saved_rows_that_it_could_join(run, monkeypatch, tmp_path, as_texts):
    rows = [{"id": f"p{at}"} | row for at, row in enumerate(people(400))]
    if as_texts:
        rows = [
            {"id": row["id"], "text": f"Is the order {1000 + at // 2} late{'?' * (at % 2)}"}
            for at, row in enumerate(rows)
        ]
    first, read, real = run(rows[::2], "--save", tmp_path / "known"), [], Collection.entry_at
    monkeypatch.setattr(neighbourhood, "_ROWS_SAMPLED", 20)
    monkeypatch.setattr(Collection, "entry_at", lambda self, position: read.append(position) or real(self, position))
    added = run([rows[101], rows[303], rows[0]], "--against", tmp_path / "known", "--add")
    assert [row["cluster"] for row in added.values()] == [first[given]["cluster"] for given in ("p100", "p302", "p0")]
    assert 20 <= len(read) < 150 and len(Index.load(tmp_path / "known")) == 402


def test_a_removed_row_leaves_no_words_and_its_number_is_not_given_out_again(run, tmp_path):
    run(PEOPLE[:40:2], "--save", tmp_path / "known")
    index = Index.load(tmp_path / "known", writable=True)
    index.remove("p38")
    assert {row for (row,) in index.collection.db.execute("SELECT position FROM terms")} == {*range(19)}
    assert run([PEOPLE[100]], "--against", tmp_path / "known", "--add")["p100"]["cluster"] == "20"


# The command kills itself just after the named method has run.
KILLED = """
import os, signal, sys
from likewise.cli import main
from likewise.search.collection import Collection
from likewise.search.keeping import KeptRows
owner, name = sys.argv.pop(1).split(".")
real = getattr(globals()[owner], name)
setattr(globals()[owner], name, lambda *given: (real(*given), os.kill(os.getpid(), signal.SIGKILL)))
main()
"""


@pytest.mark.parametrize(("after", "rows_left"), [("Collection._insert", 40), ("KeptRows.add", 60)])
def test_a_kill_leaves_the_old_rows_or_the_new_and_the_command_can_be_repeated(run, tmp_path, after, rows_left):
    first, batch = run(PEOPLE[:80:2], "--save", tmp_path / "known"), PEOPLE[1:40:2]
    arguments = "dedupe", saved(tmp_path / "batch.csv", batch), "--against", tmp_path / "known", "--add"
    assert subprocess.run([sys.executable, "-c", KILLED, after, *arguments], capture_output=True).returncode == -9
    assert len(Index.load(tmp_path / "known")) == rows_left
    added = run(batch, "--against", tmp_path / "known", "--add")
    assert [row["cluster"] for row in added.values()] == [row["cluster"] for row in first.values()][:20]
    assert len(Index.load(tmp_path / "known")) == 60


def test_a_row_that_joins_two_clusters_names_the_merge_unless_they_were_answered_no(run, tmp_path):
    whole = PEOPLE[0] | {"id": "whole"}
    halves = [whole | {"id": "a", "born": "", "email": ""}, whole | {"id": "b", "first_name": "", "last_name": ""}]
    for name, flags, merges in (
        ("plain", [], "1"),
        ("answered", ["--labels", saved(tmp_path / "no.csv", answers(("a", "b", 0)))], ""),
    ):
        found = run([*halves, *PEOPLE[2:]], "--save", tmp_path / name, *flags)
        assert [found[given]["cluster"] for given in "ab"] == ["0", "1"]
        added = run([whole, whole | {"id": "again", "city": ""}], "--against", tmp_path / name, "--add")
        assert "".join(row["merges"] for row in added.values()) == merges
    later = run([halves[1] | {"id": "c"}], "--against", tmp_path / "plain", "--add")["c"]
    assert (later["cluster"], later["merges"]) == ("0", "")


def test_adding_refuses_a_reused_id_or_a_missing_column_and_changes_nothing(backbone, cli, tmp_path):
    Matcher.from_pretrained(backbone).dedupe(PEOPLE[:20], save=tmp_path / "known")
    for rows, message in (
        ([PEOPLE[30] | {"id": "p1"}], "another row"),
        ([{"id": "x", "city": "Hull"}], "lacks the column"),
    ):
        assert message in cli("dedupe", saved(tmp_path / "bad.csv", rows), "--against", tmp_path / "known", "--add").err
    assert len(Index.load(tmp_path / "known")) == 20


def test_a_saved_link_judges_later_tables_by_its_answers_and_settings(backbone, cli, tmp_path):
    labels = saved(tmp_path / "labels.csv", answers(*((*pair, 0) for pair in sorted(TRUE)[:8])))
    flags = "--labels", labels, "--type", "price=identifier", "--save", tmp_path / "shops"
    assert cli("link", SHOP, SUPPLIER, *flags).code == 0
    assert "'price' as identifier" in cli("link", tmp_path / "shops", SHOP, SUPPLIER).err
    taught, plain = (
        Matcher.from_pretrained(name).link(SHOP, SUPPLIER, type={"price": "identifier"})["probability"].sum()
        for name in (tmp_path / "shops", backbone)
    )
    assert taught < plain - 1
    assert "Norvik" not in (tmp_path / "shops/learnt.json").read_text()


def test_clusters_are_scored_against_a_file_or_a_column(run, cli, tmp_path):
    rows = [row | {"truth": min(at // 2, 58)} for at, row in enumerate(PEOPLE)]
    run(rows, *(flag for name in list(PEOPLE[0])[1:] for flag in ("--text", name)))
    truth = saved(tmp_path / "truth.csv", [{"id": row["id"], "entity": row["truth"]} for row in rows[::-1]])
    for given in (truth, "truth"):
        report = json.loads(cli("evaluate", tmp_path / "out.csv", "--truth", given, "--json").out)
        assert (report["precision"], report["recall"]) == (1, 60 / 64)
        assert [each["mistake"] for each in report["mistakes"]] == ["missed"] * 4 and "different" in report["mistakes"][
            0
        ]["reason"]


@pytest.mark.parametrize("header", [[], [["shop", "supplier"]]])
def test_links_are_scored_against_a_file_of_ids(backbone, cli, tmp_path, header):
    cli("link", SHOP, SUPPLIER, "-o", tmp_path / "links.csv")
    found = {(row["left_id"], row["right_id"]) for row in read_rows(tmp_path / "links.csv")}
    truth = write_rows(tmp_path / "truth.csv", [*header, *sorted(TRUE)])
    f1 = 2 * len(found & TRUE) / (len(found) + len(TRUE))
    assert f"F1 {f1:.3f}" in cli("evaluate", tmp_path / "links.csv", "--truth", truth).out


def test_saved_records_are_not_encoded_and_can_still_be_checked_against(run, cli, monkeypatch, tmp_path):
    monkeypatch.setattr(ModelScorer, "embed", lambda *_: pytest.fail("The records were encoded."))
    run(PEOPLE[:40:2], "--save", tmp_path / "known")
    checked = run([PEOPLE[1], PEOPLE[100]], "--against", tmp_path / "known")
    assert [row["is_duplicate"] for row in checked.values()] == ["1", "0"]
    monkeypatch.undo()
    with pytest.raises(LikewiseError, match="field by field"):
        Index.load(tmp_path / "known").search(["Leeds"])


def test_a_table_that_is_taken_in_parts_gives_the_same_clusters(run, monkeypatch):
    rows = [{"id": f"p{at}"} | row for at, row in enumerate(people(300))]
    whole = run(rows)
    monkeypatch.setattr(judge, "_LARGE_TABLE", 200)
    assert [row["cluster"] for row in run(rows).values()] == [row["cluster"] for row in whole.values()]


def test_in_a_large_table_rows_whose_values_are_all_common_still_meet_their_copies(monkeypatch):
    columns = {name: [row[name] for row in PEOPLE[:40:2]] for name in ("first_name", "last_name", "born")}
    places = [(one, two, (one + two) % 20) for one in range(20) for two in range(20)]
    rows = [{name: values[at] for (name, values), at in zip(columns.items(), each, strict=True)} for each in places]
    rows += [row | {"last_name": row["last_name"][:-1]} for row in rows[::20]]
    monkeypatch.setattr(judge, "_LARGE_TABLE", 200)
    monkeypatch.setattr(tfidf, "MOST_POSTINGS", 0)
    request = Request.of({})
    copies = [(20 * at, 400 + at) for at in range(20)]
    assert (request.start(None, request.read([rows])).places_of(copies) >= 0).all()
