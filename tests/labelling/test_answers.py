"""An answer holds only for the two records that the person saw."""

import random

import pytest

from likewise import Labeller, LikewiseError, Matcher
from tests.records.test_linking import SHOP, SUPPLIER, pairs_of
from tests.tiny import FIXTURES, HEADLINES, read_rows, write_rows

LEFT = ["Steel kettle K200", "Garden hose 25 m", "Fountain pen"]
RIGHT = ["Wool blanket", "Desk lamp L5", "Cast iron pan"]


@pytest.fixture(scope="module")
def starter(backbone):
    return Matcher.from_pretrained(backbone)


def table(names, ids=True):
    return [{"id": at, "name": name} if ids else {"name": name} for at, name in enumerate(names, 1)]


def labelled(starter, file, tables, *answers, **options):
    labeller = Labeller(starter, *tables, output=file, **options)
    for left_id, right_id, is_same in answers:
        labeller.answer(labeller.question(left_id, right_id), is_same)
    return file


def certain(links):
    return {frozenset(names) for names in links[links["probability"] == 1][["left_name", "right_name"]].to_numpy()}


@pytest.mark.parametrize(
    ("left", "right", "holds", "said"),
    [
        (LEFT[::-1], RIGHT[1:] + RIGHT[:1], True, "1 followed their records"),
        (RIGHT, LEFT, True, "1 of 1 answers are used"),
        (["Tent", "Rake", "Stool"], ["Vase", "Drill", "Broom"], False, "1 set aside"),
        (["Steel kettle K210", *LEFT[1:]], RIGHT, False, "1 set aside"),
    ],
    ids=["renumbered", "swapped", "next month's", "edited"],
)
def test_an_answer_follows_its_records_or_is_set_aside(starter, tmp_path, caplog, left, right, holds, said):
    file = labelled(starter, tmp_path / "labels.csv", [table(LEFT), table(RIGHT)], (1, 2, True))
    assert certain(starter.link(table(left), table(right), file)) == (
        {frozenset([LEFT[0], RIGHT[1]])} if holds else set()
    )
    assert said in caplog.text


def test_dedupe_takes_no_answer_of_a_link(starter, tmp_path):
    file = labelled(starter, tmp_path / "labels.csv", [table(LEFT), table(RIGHT)], (1, 2, True))
    assert starter.dedupe(table(LEFT), labels=file).tolist() == [0, 1, 2]


def test_rows_without_ids_may_change_places(starter, tmp_path):
    phones, right = ["iPhone 13", "iPhone 13 Pro Max"], table(["Apple iPhone 13"], ids=False)
    file = labelled(starter, tmp_path / "labels.csv", [table(phones, False), right], (0, 0, True), (1, 0, False))
    assert starter.link(table(phones[::-1], False), right, file)["left_name"].tolist() == ["iPhone 13"]


def test_a_deleted_record_costs_only_its_own_answers_and_they_stay_in_the_file(starter, tmp_path):
    file = labelled(starter, tmp_path / "labels.csv", [table(LEFT), table(RIGHT)], (1, 2, True), (3, 3, True))
    assert certain(starter.link(table(LEFT[:2]), table(RIGHT), file)) == {frozenset([LEFT[0], RIGHT[1]])}
    labelled(starter, file, [table(LEFT[:2]), table(RIGHT)], (2, 1, False))
    assert len(certain(starter.link(table(LEFT), table(RIGHT), file))) == 2


def test_other_columns_and_a_spreadsheets_numbers_keep_an_answer(starter, tmp_path):
    file = labelled(starter, tmp_path / "labels.csv", [SHOP, SUPPLIER], ("S-001", "0122", True))
    resaved = [
        {"note": "x", **dict(reversed(row.items())), "price": float(row["price"] or 0)} for row in read_rows(SHOP)
    ]
    for links in (starter.link(resaved, SUPPLIER, file), starter.link(SHOP, SUPPLIER, file, text="name")):
        assert ("S-001", "0122") in pairs_of(links)


@pytest.mark.parametrize("seed", range(8))
def test_after_any_shuffle_renumbering_or_deletion_no_answer_lands_on_another_pair(starter, tmp_path, seed):
    generator, has_ids = random.Random(seed), seed % 2 == 0
    names = [generator.sample(half, 12) for half in (HEADLINES[:80], HEADLINES[80:])]
    for side in names:
        side += [f"{name} again" for name in side[:4]]
    yeses = list(zip(generator.sample(range(16), 8), generator.sample(range(16), 8), strict=True))
    answers = [(first + has_ids, second + has_ids, True) for first, second in yeses]
    file = labelled(starter, tmp_path / "labels.jsonl", [table(side, has_ids) for side in names], *answers)
    changed = generator.sample([generator.sample(side, generator.randint(8, 16)) for side in names], 2)
    given = {frozenset([names[0][first], names[1][second]]) for first, second in yeses}
    links = starter.link(*(table(side, has_ids) for side in changed), file)
    assert certain(links) == {pair for pair in given if pair <= {*changed[0], *changed[1]}}


def test_a_released_file_of_answers_is_obeyed_and_grows(starter, tmp_path):
    folder = FIXTURES / "format-2/labelled"
    shop = [row | {"id": f"new-{at}"} for at, row in enumerate(read_rows(folder / "shop.csv"), 1)]
    found = pairs_of(starter.link(shop, folder / "supplier.csv", folder / "links.csv"))
    assert ("new-22", "0122") in found and ("new-7", "0108") not in found
    wider = [row | {"agent": "kim"} for row in read_rows(folder / "tickets.csv")]
    clusters = starter.dedupe(wider, labels=folder / "duplicates.csv")
    assert clusters[5] == clusters[12] and clusters[0] != clusters[1]
    (tmp_path / "labels.csv").write_bytes((folder / "duplicates.csv").read_bytes())
    labelled(starter, tmp_path / "labels.csv", [folder / "tickets.csv"], (9, 10, True))
    assert [row["label"] for row in read_rows(tmp_path / "labels.csv")] == ["0", "1", "0", "1"]


def test_what_follows_from_a_no_is_not_asked_and_a_contradiction_is_named(starter, tmp_path, caplog):
    rows = table([f"storm cuts power {word}" for word in ("today", "again", "here", "there", "now")])
    file = labelled(starter, tmp_path / "labels.csv", [rows], (3, 5, False), (4, 5, True))
    asked = {(pair.left_id, pair.right_id) for pair in Labeller(starter, rows, output=file).ask(50)}
    assert asked and (3, 4) not in asked
    clusters = starter.dedupe(rows, labels=labelled(starter, file, [rows], (3, 4, True)))
    assert clusters[2] != clusters[4]
    assert "the no on line 2 contradicts the yeses on lines" in caplog.text


def test_another_labeller_neither_blanks_nor_replaces_nor_undoes_an_answer(starter, tmp_path):
    one, two = (Labeller(starter, SHOP, SUPPLIER, output=tmp_path / "labels.csv") for _ in range(2))
    (pair,) = one.ask()
    one.answer(pair, True)
    two.answer(pair, None)
    with pytest.raises(LikewiseError, match="answered yes elsewhere"):
        two.answer(pair, False)
    assert two.undo() is None and two.ask() != [pair]
    assert [row["label"] for row in read_rows(tmp_path / "labels.csv")] == ["1"]
    one.answer(pair, False)
    assert [row["label"] for row in read_rows(tmp_path / "labels.csv")] == ["0"]


def test_a_question_of_other_tables_is_refused(starter, tmp_path):
    first, second = (Labeller(starter, table(each), output=tmp_path / "labels.csv") for each in (LEFT, RIGHT))
    with pytest.raises(LikewiseError, match="other records"):
        second.answer(first.question(1, 2), True)


def test_a_text_longer_than_a_sheets_cell_can_be_answered(starter, tmp_path):
    texts = [f"{'storm ' * 6000}{ending}" for ending in ("river", "town", "coast")]
    rows = write_rows(tmp_path / "long.csv", [["text"], *zip(texts)])
    file = labelled(starter, tmp_path / "labels.xlsx", [rows], (0, 1, True))
    assert starter.dedupe(texts[::-1], labels=file).tolist() == [0, 1, 1]
