"""Files as people save them give the clean file's result, or a message that names the cause."""

import datetime
import json
import uuid
from decimal import Decimal

import datasets
import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from likewise import Index, LikewiseError, read_pairs
from tests.tiny import HEADLINES, PAIRS, read_rows, write_rows

TEXTS = [text.replace(",", "") for text in HEADLINES[:8]]
RECORDS = [f"T{at},{text}" for at, text in enumerate(TEXTS)]


@pytest.fixture
def indexed(trained, cli, tmp_path):
    def run(lines, name="texts.csv", *flags):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        done = cli("index", trained("bi"), tmp_path / name, "-o", tmp_path / "index", "--overwrite", *flags)
        return (Index.load(tmp_path / "index") if done.code == 0 else None), done.err

    return run


@pytest.mark.parametrize("stray", [b"\xa0", b"\xe2\x80"])
def test_utf_8_with_a_stray_byte_is_refused_with_its_line(tmp_path, stray):
    lines = [b"a,b,label", *["où est le café,naïve question,1".encode()] * 40]
    lines[30] = b"stray" + stray + b" byte,here,0"
    (tmp_path / "pairs.csv").write_bytes(b"\n".join(lines))
    with pytest.raises(LikewiseError, match="line 31: this is not utf-8 text, at 'stray"):
        read_pairs(tmp_path / "pairs.csv")


def test_a_guessed_encoding_is_shown_on_a_line_of_the_file(trained, cli, tmp_path):
    (tmp_path / "pairs.csv").write_bytes("text_a,text_b,label\nhello,good day,1\nhola señor,adios,0\n".encode("cp1252"))
    read = read_pairs(tmp_path / "pairs.csv").texts[1][0]
    model = trained("bi")
    for command in (
        ["predict", model],
        ["dedupe", model, "--text", "text_a"],
        ["index", model, "--text", "1", "-o", tmp_path / "i"],
    ):
        assert f"so line 3 reads '{read},adios,0'" in cli(*command, tmp_path / "pairs.csv").err
    assert f"so line 3 reads '{read}" in cli("check", tmp_path / "pairs.csv").out


@pytest.mark.parametrize("header", ["id,message", "Ticket ID,Customer message", "id,what they wrote"])
@pytest.mark.parametrize("above", [[], ["Tickets for May"], ["Tickets, May", ""], ["sep=,"]])
def test_a_table_of_texts_keeps_its_ids_under_any_title(indexed, above, header):
    index, _ = indexed([*above, header, *RECORDS])
    assert (index.texts, index.ids) == (TEXTS, [f"T{at}" for at in range(8)])


def test_a_short_row_and_an_unquoted_comma_are_reported(indexed, trained, cli, tmp_path):
    index, notes = indexed(["id,message", *RECORDS, "T8", "T9,storm, then floods"])
    assert (index.texts, index.ids[-2:]) == ([*TEXTS, "", "storm, then floods"], ["T8", "T9"])
    assert "line 10: a text is missing" in notes
    assert "line 11: it has 3 cells" in notes
    cli("dedupe", trained("bi"), tmp_path / "texts.csv", "-o", tmp_path / "out.csv")
    assert [(row["id"], row["message"]) for row in read_rows(tmp_path / "out.csv")] == list(
        zip(index.ids, index.texts, strict=True)
    )


@pytest.mark.parametrize("name", ["texts.csv", "texts.txt"])
@pytest.mark.parametrize(
    "above", [["Description"], ["My export", "text"], ["Export", "May 2026", "", "Question"], ["sep=,", "text"]]
)
def test_one_column_under_a_header(indexed, above, name):
    assert indexed([*above, *HEADLINES[:8]], name)[0].texts == HEADLINES[:8]


def test_commas_in_lines_without_a_header_stay_in_the_texts(indexed):
    for lines in (
        [f"{text} to {at}0,000" for at, text in enumerate(TEXTS, 1)],
        [f"{text}, they say" for text in TEXTS],
    ):
        assert indexed(lines)[0].texts == lines


def test_a_first_line_that_may_be_a_header_is_asked_about(indexed):
    assert "--header or --no-header" in indexed(["ParsedText", *TEXTS])[1]
    assert indexed(["ParsedText", *TEXTS], "texts.csv", "--header")[0].texts == TEXTS


def save_book(file, sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Old" else "visible"
        for row in rows:
            sheet.append(row)
    book.active = len(sheets) - 1
    book.save(file)
    return file


def test_the_sheet_with_the_data_is_read_or_the_sheets_are_listed(tmp_path, caplog):
    old, new = ([["text_a", "text_b", "label"], [*pair, 1]] for pair in PAIRS[:2])
    for first in ({"Old": old}, {"Cover": [["Pairs"], ["By us", "May"]]}):
        assert read_pairs(save_book(tmp_path / "book.xlsx", first | {"Data": new})).texts == PAIRS[1:2]
        assert f"and not {next(iter(first))!r}" in caplog.text
    both = save_book(tmp_path / "book.xlsx", {"Train": old, "Test": new})
    with pytest.raises(LikewiseError, match=r"'Train', 'Test'.*--sheet"):
        read_pairs(both)
    assert read_pairs(both, sheet="test").texts == read_pairs(both, sheet=2).texts == PAIRS[1:2]


def test_the_names_of_a_class_label_decide(tmp_path):
    def labelled(names):
        table = datasets.Dataset.from_dict({"text_a": ["a", "b", "c"], "text_b": ["d", "e", "f"], "label": [0, 1, -1]})
        return table.cast_column("label", datasets.ClassLabel(names=names))

    labelled(["duplicate", "not_duplicate"]).to_parquet(tmp_path / "pairs.parquet")
    for source in (labelled(["duplicate", "not_duplicate"]), tmp_path / "pairs.parquet"):
        assert read_pairs(source).labels.ravel().tolist() == [1, 0]
    assert read_pairs(labelled(["not_equivalent", "equivalent"])).labels.ravel().tolist() == [0, 1]
    with pytest.raises(LikewiseError, match="--positive"):
        read_pairs(labelled(["red", "blue"]))
    assert read_pairs(labelled(["red", "blue"]), positive="red").labels.ravel().tolist() == [1, 0]


def test_a_positive_value_may_hold_a_decimal_comma(tmp_path):
    file = write_rows(
        tmp_path / "pairs.csv", [["a", "b", "label"], ["x", "y", "1,0"], ["x", "z", "0,0"]], delimiter=";"
    )
    assert read_pairs(file, positive="1,0").labels.ravel().tolist() == [1, 0]
    with pytest.raises(LikewiseError, match="both 1 and 0"):
        read_pairs(file, positive="1.0,0")


def test_a_repeated_flag_is_obeyed_or_refused(cli, tmp_path):
    file = write_rows(tmp_path / "pairs.csv", [["name", "description", "other", "label"], ["x", "y", "z", 1]])
    report = json.loads(
        cli("check", file, "--text-a", "name", "--text-a", "description", "--text-b", "other", "--json").out
    )
    assert report["files"][0]["first_pair"] == ["x y", "z"]
    assert "--encoding is given 2 times" in cli("check", file, "--encoding", "gbk", "--encoding", "utf-8").err


@pytest.mark.parametrize("ending", ["csv", "tsv"])
def test_no_formula_runs_from_a_written_file(trained, cli, tmp_path, ending):
    cells = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", " =1", "'=1", "-5", "+1.5e3", "-", "'tis"]
    rows = [{"text_a": cell, "text_b": "storm", "label": 1, "=head": 1} for cell in cells]
    (tmp_path / "new.json").write_text(json.dumps(rows))
    output, delimiter = tmp_path / f"out.{ending}", "," if ending == "csv" else "\t"
    cli("predict", trained("bi"), tmp_path / "new.json", "-o", output)
    written = read_rows(output, delimiter=delimiter)
    assert [row["text_a"] for row in written] == [f"'{cell}" for cell in cells[:6]] + cells[6:]
    assert "'=head" in written[0]
    assert [first for first, _ in read_pairs(output, label="label").texts] == [cell.strip() for cell in cells]
    cli("predict", trained("bi"), tmp_path / "new.json", "-o", output, "--verbatim")
    assert [row["text_a"] for row in read_rows(output, delimiter=delimiter)] == cells


TYPED = {
    "uint64": pyarrow.array([2**64 - 1, 1], "uint64"),
    "map": pyarrow.array([[("k", 1)], []], pyarrow.map_(pyarrow.string(), pyarrow.int64())),
    "moment": pyarrow.array([1_700_000_000_123_456_789, None], pyarrow.timestamp("ns")),
    "time": pyarrow.array([123_456_789, None], pyarrow.time64("ns")),
    "uuid": pyarrow.array([uuid.UUID(int=7).bytes, None], pyarrow.uuid()),
    "decimal": pyarrow.array([Decimal("1234567890.12345678901234567"), None]),
    "float": pyarrow.array([0.1 + 0.2, float("nan")]),
    "day": pyarrow.array([datetime.date(1850, 1, 2), None]),
    "binary": pyarrow.array([b"\xff\x00", None]),
}


@pytest.fixture
def scored(trained, cli, tmp_path):
    def run(columns, ending):
        table = pyarrow.table({"text_a": ["storm", "toy"], "text_b": ["river", "bank"], **columns})
        pyarrow.parquet.write_table(table, tmp_path / "new.parquet")
        return cli(
            "predict", trained("bi"), tmp_path / "new.parquet", "-o", tmp_path / f"out.{ending}"
        ), tmp_path / f"out.{ending}"

    return run


def test_parquet_gives_typed_cells_back(scored):
    kept = {name: cells for name, cells in TYPED.items() if name != "float"}
    assert pyarrow.parquet.read_table(scored(kept, "parquet")[1]).select(list(kept)).equals(pyarrow.table(kept))


def test_a_sheet_and_json_hold_exact_cells_or_refuse(scored):
    kept = {name: TYPED[name] for name in ("uuid", "decimal", "float", "day", "moment")}
    exact = [
        str(uuid.UUID(int=7)),
        "1234567890.12345678901234567",
        0.1 + 0.2,
        "1850-01-02",
        "2023-11-14 22:13:20.123456789",
    ]
    assert [cell.value for cell in openpyxl.load_workbook(scored(kept, "xlsx")[1]).active[2][2:7]] == exact
    first, second = json.loads(scored(kept, "json")[1].read_text(), parse_constant=pytest.fail)
    assert ([first[name] for name in kept], second["float"]) == (exact, None)
    assert "Write .parquet" in scored({"binary": TYPED["binary"]}, "xlsx")[0].err


def test_parquet_keeps_keys_that_come_late_and_refuses_half_an_emoji(trained, cli, tmp_path):
    rows = [{"text_a": "storm", "text_b": "toy", "about": {"early": 1}, "late": None}] * 17_000
    rows.append({"text_a": "storm", "text_b": "toy", "about": {"late": "x"}, "late": 2.5})
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, rows)))
    cli("predict", trained("bi"), tmp_path / "new.jsonl", "-o", tmp_path / "out.parquet")
    last = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()[-1]
    assert (last["about"], last["late"]) == ({"early": None, "late": "x"}, 2.5)
    (tmp_path / "new.jsonl").write_text(json.dumps({"text_a": "cut \ud83d", "text_b": "toy"}))
    assert "Write .jsonl" in cli("predict", trained("bi"), tmp_path / "new.jsonl", "-o", tmp_path / "half.parquet").err


def test_a_json_array_may_hold_pythons_nan_and_stand_on_one_long_line(tmp_path):
    rows = [{"a": f"text {at}", "b": 'said ": NaN, twice', "note": float("nan"), "label": 1} for at in range(5000)]
    (tmp_path / "pairs.json").write_text(json.dumps(rows))
    assert read_pairs(tmp_path / "pairs.json").texts == [(row["a"], row["b"]) for row in rows]
