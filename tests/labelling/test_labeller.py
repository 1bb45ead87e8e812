import pytest

import likewise
from likewise import Labeller, LikewiseError, Matcher
from likewise.labelling.differences import side_by_side
from tests.records.test_linking import SHOP, SUPPLIER, TRUE, pairs_of
from tests.tiny import EXAMPLES, read_rows, write_rows


@pytest.fixture(scope="module")
def starter(backbone):
    return Matcher.from_pretrained(backbone)


def answer_truly(labeller, count):
    asked = []
    for _ in range(count):
        for pair in labeller.ask():
            asked.append((pair.left_id, pair.right_id))
            labeller.answer(pair, asked[-1] in TRUE)
    return asked


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "xlsx"])
def test_a_restart_goes_on_and_the_file_feeds_link_and_train(starter, backbone, tmp_path, ending):
    file = tmp_path / f"labels.{ending}"
    first = Labeller(starter, SHOP, SUPPLIER, output=file)
    (skipped,) = first.ask()
    first.answer(skipped, None)
    asked = [(skipped.left_id, skipped.right_id), *answer_truly(first, 10)]
    second = Labeller(starter, SHOP, SUPPLIER, output=file)
    asked += answer_truly(second, 15)
    assert len(set(asked)) == 26
    progress = second.progress()
    assert progress.skipped == 1 and min(progress.yes, progress.no) >= 6
    assert pairs_of(starter.link(SHOP, SUPPLIER, file)) ^ TRUE <= {asked[0]}
    assert likewise.train(file, tmp_path / "model", backbone=backbone, recipe="quick").heads == ["match"]


def test_undo_takes_an_answer_out_of_the_file(starter, tmp_path):
    labeller = Labeller(starter, SHOP, SUPPLIER, output=tmp_path / "labels.csv")
    (pair,) = labeller.ask()
    labeller.answer(pair, True)
    assert labeller.undo() == pair and labeller.undo() is None
    assert Labeller(starter, SHOP, SUPPLIER, output=tmp_path / "labels.csv").ask() == [pair]


def test_two_labellers_and_an_added_column_lose_nothing(starter, tmp_path):
    file = tmp_path / "labels.csv"
    one, two = (Labeller(starter, SHOP, SUPPLIER, output=file) for _ in range(2))
    first, second, third = one.ask(3)
    one.answer(first, True)
    (row,) = read_rows(file)
    write_rows(file, [[*row, "remark"], [*row.values(), "checked"]])
    two.answer(second, False)
    one.answer(third, False)
    assert [(row["label"], row["remark"]) for row in read_rows(file)] == [("1", "checked"), ("0", ""), ("0", "")]


def test_it_writes_over_nothing_else(starter, tmp_path):
    other = write_rows(tmp_path / "notes.csv", [["name", "phone"], ["a kettle", "1"]])
    for output in (other, SHOP):
        before = output.read_bytes()
        with pytest.raises(LikewiseError):
            Labeller(starter, SHOP, SUPPLIER, output=output)
        assert output.read_bytes() == before


def test_one_table_is_labelled_for_dedupe(starter, tmp_path):
    tickets, file = EXAMPLES / "tickets.csv", tmp_path / "labels.jsonl"
    labeller = Labeller(starter, tickets, output=file)
    (pair,) = labeller.ask()
    labeller.answer(pair, True)
    clusters = starter.dedupe(tickets, labels=file)
    assert clusters[int(pair.left_id) - 1] == clusters[int(pair.right_id) - 1]
    with pytest.raises(LikewiseError, match="True, False"):
        labeller.answer(pair, "no")


def test_it_says_when_answers_stop_changing_the_result(starter, tmp_path):
    labeller = Labeller(starter, SHOP, SUPPLIER, output=tmp_path / "labels.csv", many=True)
    answer_truly(labeller, 5)
    assert not labeller.progress().settled
    answer_truly(labeller, 60)
    assert labeller.progress().settled


def test_differences_are_marked_and_a_blank_is_none():
    name, price, brand = side_by_side(
        {"Name": "Kettle K-200 steel", "price": "5.0", "brand": "Norvik"},
        {"name": "kettle K200 glass", "price": "$5", "brand": ""},
    )
    assert [[text for text, differs in side if differs] for side in name[1:]] == [["steel"], ["glass"]]
    assert not any(differs for line in (price, brand) for side in line[1:] for _, differs in side)
