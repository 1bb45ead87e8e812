import numpy as np
import pandas as pd
import pytest

from likewise import Matcher
from likewise.data.record_sets import read_both
from likewise.scoring.logistic import most_probable_weights
from likewise.tables.options import ReadOptions
from tests.tiny import EXAMPLES, read_rows, write_rows

SHOP, SUPPLIER = EXAMPLES / "shop.csv", EXAMPLES / "supplier.csv"
NUMBERS = {
    1: 1,
    2: 2,
    3: 3,
    4: 4,
    5: 7,
    6: 6,
    7: 8,
    8: 9,
    9: 10,
    11: 13,
    12: 12,
    13: 14,
    14: 15,
    15: 16,
    16: 18,
    17: 17,
    19: 19,
    20: 20,
}
TRUE = {(f"S-{left:03}", f"01{right:02}") for left, right in NUMBERS.items()}


@pytest.fixture(scope="module")
def starter(backbone):
    return Matcher.from_pretrained(backbone)


def pairs_of(links):
    return set(zip(links["left_id"], links["right_id"], strict=True))


def answers(*rows):
    return [dict(zip(("left_id", "right_id", "label"), row, strict=True)) for row in rows]


def test_the_command_links_and_lists_the_rest_with_ids_as_written(backbone, cli, tmp_path):
    for _ in range(2):
        done = cli("link", SHOP, SUPPLIER, "--output", tmp_path / "links.csv")
        assert done.code == 0, done.err
    links, alone = (read_rows(tmp_path / name) for name in ("links.csv", "links.unlinked.csv"))
    found = {(row["left_id"], row["right_id"]) for row in links}
    assert len(found & TRUE) >= 16 and len(found - TRUE) <= 1
    assert list(links[0])[:5] == ["left_id", "right_id", "probability", "left_name", "left_brand"]
    assert "'price' as amount" in done.err
    for side, file in (("left_id", SHOP), ("right_id", SUPPLIER)):
        assert sorted(row[side] for row in links + alone if row[side]) == [row["id"] for row in read_rows(file)]


def test_python_gives_the_same_for_frames_in_any_order(starter):
    left, right = (pd.read_csv(file, dtype={"id": str}) for file in (SHOP, SUPPLIER))
    links = starter.link(left, right[::-1][["price", "brand", "id", "name"]])
    assert pairs_of(links) == pairs_of(starter.link(SHOP, SUPPLIER))
    assert "S-022" in links.attrs["unlinked_left"]


@pytest.mark.parametrize(("above", "below"), [("```csv\n", "```\n"), ("Item,,Details,\n", ""), ("Our shop\n\n", "")])
def test_a_table_as_people_save_it_gives_the_same_links(starter, tmp_path, above, below):
    (tmp_path / "shop.csv").write_text(above + SHOP.read_text() + below)
    links, expected = (starter.link(file, SUPPLIER) for file in (tmp_path / "shop.csv", SHOP))
    assert links.equals(expected) and links.attrs == expected.attrs


def test_one_to_one_unless_many(starter):
    right = read_rows(SUPPLIER)
    right.append(right[7] | {"id": "copy"})
    assert starter.link(SHOP, right)["left_id"].is_unique
    assert {("S-007", "0108"), ("S-007", "copy")} <= pairs_of(starter.link(SHOP, right, many=True))


def test_an_answer_is_always_obeyed(starter):
    found = pairs_of(starter.link(SHOP, SUPPLIER, answers(("S-007", "0108", "no"), ("S-001", "0122", "yes"))))
    assert ("S-007", "0108") not in found
    assert [pair for pair in found if pair[0] == "S-001"] == [("S-001", "0122")]


def test_a_trained_model_links_too(matcher):
    assert len(pairs_of(matcher.link(SHOP, SUPPLIER)) - TRUE) <= 2


def test_tables_with_no_column_in_common_are_linked_as_the_model_reads_their_rows(starter):
    links = starter.link(SHOP, EXAMPLES / "tickets.csv", threshold=0.05)
    texts = [(f"{row.left_name} {row.left_brand} {row.left_price}", row.right_text) for row in links.itertuples()]
    assert texts and starter.predict(texts, threshold=0.01).matches.all()


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ([["id", "name"]], [], "is empty"),
        ([["id", "name"], [7, "a red kettle"], [7, "a blue kettle"]], [], "repeated, on lines 2 and 3"),
        ([["id", "name"], [7, "a red kettle"]], ["--text", "colour"], "colour"),
        ([["id", "name"], [7, "a red kettle"]], ["--text", "name", "--text", "colour"], "Neither table has"),
    ],
)
def test_bad_tables_are_refused(cli, tmp_path, rows, flags, message):
    done = cli("link", SHOP, write_rows(tmp_path / "bad.csv", rows), "-o", tmp_path / "links.csv", *flags)
    assert message in done.err
    assert [file.name for file in tmp_path.iterdir()] == ["bad.csv"]


def test_answers_with_unknown_ids_are_set_aside(starter, caplog):
    assert starter.link(SHOP, SUPPLIER, answers(("0101", "S-001", 1))).equals(starter.link(SHOP, SUPPLIER))
    assert "0 of 1 answers are used. 1 set aside" in caplog.text


@pytest.mark.parametrize(
    "rows",
    [
        [
            ["id", "title", "first_name", "last_name", "city"],
            [1, "Mr", "John", "Smith", "Leeds"],
            [2, "Mr", "Omar", "Khan", "York"],
        ],
        [["id", "name", "age", "zip"], [1, "John Smith", 34, 10001], [2, "John Smith", 71, 94110]],
        [["id", "name", "room"], *([at, "Lobby", ""] for at in range(1000)), ["a", "Room", "12"], ["b", "Room", "97"]],
    ],
    ids=["title", "numbers", "blank at first"],
)
def test_a_column_that_tells_records_apart_is_compared(backbone, cli, tmp_path, rows):
    done = cli("dedupe", write_rows(tmp_path / "rows.csv", rows), "-o", tmp_path / "out.csv")
    one, two = read_rows(tmp_path / "out.csv")[-2:]
    assert one["cluster"] != two["cluster"] and repr(rows[0][-1]) in done.err


@pytest.mark.parametrize("command", ["dedupe", "link", "label"])
def test_the_help_gives_head_its_own_meaning(cli, command):
    assert "The head that decides" in " ".join(cli(command, "--help").out.split())


def test_dedupe_takes_fields_and_answers(backbone, cli, tmp_path):
    rows = [["id", "name", "brand"], ["a", "Steel kettle K200", "Norvik"], ["b", "steel kettle  K200", "NORVIK"]]
    file = write_rows(tmp_path / "one.csv", [*rows, ["c", "Garden hose", "Fernway"], ["d", "Fountain pen", "Quillon"]])

    def clusters(*flags):
        done = cli("dedupe", file, "-o", tmp_path / "out.csv", *flags)
        assert done.code == 0, done.err
        return "".join(row["cluster"] for row in read_rows(tmp_path / "out.csv"))

    assert clusters() == "0012"
    labels = write_rows(tmp_path / "labels.csv", [["left_id", "right_id", "label"], ["b", "a", 0], ["c", "d", 1]])
    assert clusters("--labels", labels) == "0122"


def test_few_answers_nudge_the_prior_and_many_overrule_it():
    inputs = np.random.default_rng(0).normal(size=(2000, 1))
    prior = np.array([3.0]), np.array([0.5])
    few, many = (most_probable_weights(inputs[:n], inputs[:n, 0] < 0, *prior)[0] for n in (3, 2000))
    assert 2 < few < 3 and many < 0


@pytest.mark.parametrize("name", ["", "Unnamed: 0"])
def test_row_numbers_that_pandas_saved_are_no_field(name, tmp_path):
    rows = [[name, "id", "name", "price"], *([at, f"p{at}", f"toy {at}", 9] for at in range(5))]
    file = write_rows(tmp_path / "rows.csv", rows)
    left, _ = read_both(file, file, ReadOptions())
    assert list(left.fields) == ["name", "price"]
