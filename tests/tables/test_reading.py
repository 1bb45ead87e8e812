import csv
import gzip
import io
import json
import sys

import datasets
import numpy as np
import openpyxl
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likewise import LikewiseError, read_pairs
from likewise.data.loading import read_source
from likewise.data.records import Records
from likewise.data.texts import clean
from likewise.tables.options import MAX_ROW_CHARACTERS, MAX_TEXT_CHARACTERS, ReadOptions
from likewise.tables.sources import open_table
from likewise.tables.writing import write_table
from tests.tiny import REAL_DATA, needs_real_data, run_python, write_rows

HEADER = ["text_a", "text_b", "label"]
ROWS = [
    ["Where is the café, and is it open?", 'She said "no"; he left', "1"],
    ["null", "NA", "0"],
    ["007", "two\nlines", "1"],
    ["Ça coûte 5 € à Noël", "None", "0"],
]


def assert_reads(source, rows=ROWS, **options):
    pairs = read_pairs(source, **options)
    assert pairs.texts == [(first, second) for first, second, _ in rows]
    assert pairs.labels.tolist() == [[float(label)] for *_, label in rows]


def as_text(rows, **options):
    csv.writer(text := io.StringIO(), **options).writerows(rows)
    return text.getvalue()


@pytest.fixture
def save(tmp_path):
    def write(content, name="pairs.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "windows-1252"])
@pytest.mark.parametrize(
    "above", [[HEADER], [], [["My export"], [], HEADER], [["Pairs, May", "", ""], ["", "", ""], HEADER]]
)
def test_delimiters_encodings_titles_and_headers(save, delimiter, encoding, above):
    assert_reads(save(as_text([*above, *ROWS[:2], [], ["", "", ""], *ROWS[2:]], delimiter=delimiter).encode(encoding)))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends(save, end):
    assert_reads(
        save(f"a,b,label{end}one two,three,1{end}four,five six,0"), [["one two", "three", 1], ["four", "five six", 0]]
    )


def test_gbk_and_an_overruled_encoding(save):
    rows = [["今天天气怎么样", "今天的天气如何", "1"], ["怎样学好英语", "哪里可以买到火车票", "0"]]
    assert_reads(save(as_text([HEADER, *rows]).encode("gbk")), rows)
    assert_reads(save(as_text([HEADER, *rows[:1]]).encode("gbk")), rows[:1], encoding="gbk")
    with pytest.raises(LikewiseError, match="--encoding"):
        read_pairs(save(as_text([HEADER, *rows]).encode("gbk")), encoding="utf-8")


def test_the_first_accent_may_stand_far_down(save):
    rows = [[f"plain text number {at}", "more plain text", "0"] for at in range(60_000)] + ROWS
    assert_reads(save(as_text([HEADER, *rows]).encode("windows-1252")), rows)


def test_other_formats_whatever_the_extension(save, tmp_path, monkeypatch):
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    assert_reads(save("\n\n".join(map(json.dumps, records))))
    assert_reads(save(json.dumps(records)))
    assert_reads(save(json.dumps(records, indent=2).encode("utf-16")))
    assert_reads(save(json.dumps(ROWS)))
    assert_reads(save(f"```json\n{json.dumps(records)}\n```\n"))
    assert_reads(save("// pairs\n" + "".join(f"{json.dumps(record)},\n" for record in records)))
    assert_reads(save(gzip.compress(as_text([HEADER, *ROWS]).encode())))
    assert_reads(pandas.DataFrame(records))
    assert_reads(datasets.Dataset.from_list(records))
    assert_reads(save(pandas.DataFrame(records).to_parquet()))
    book = openpyxl.Workbook()
    for row in [["A title"], [], HEADER, *([first, second, int(label)] for first, second, label in ROWS)]:
        book.active.append(row)
    book.save(tmp_path / "sheet.dat")
    assert_reads(tmp_path / "sheet.dat")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(as_text([HEADER, *ROWS]).encode())))
    assert_reads("-")


def test_a_hub_data_set_is_asked_for_by_name_subset_and_split(monkeypatch):
    def load_dataset(*names, split):
        assert (*names, split) == ("owner/glue", "qqp", "validation")
        return datasets.Dataset.from_list([dict(zip(HEADER, row, strict=True)) for row in ROWS])

    with pytest.raises(LikewiseError, match="neither a file nor a Hub data set"):
        read_pairs("owner/missing")
    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert_reads("owner/glue:qqp@validation")


@pytest.mark.parametrize(
    "rows",
    [
        [['"An open quote', "one", "1"], ["between", "two", "0"], ['closed here"', "three", "1"]],
        [['"Wholly quoted"', 'he said "yes" twice', "1"], ['a 5" nail', "two", "0"]],
        [['"Go," she said', "one", "1"], ["two", "three", "0"]],
    ],
)
def test_quotes_that_are_plain_text(save, rows):
    assert_reads(save("".join("\t".join(row) + "\n" for row in [HEADER, *rows])), rows)


def test_a_space_typed_after_each_comma(save):
    rows = [["one, two", "three, four", "1"], ["five", "six, seven", "0"]]
    assert_reads(save('text_a, text_b, label\n"one, two", "three, four", 1\nfive, "six, seven", 0\n'), rows)


@pytest.mark.parametrize(
    ("first", "second", "label", "head"),
    [
        ("Sentence1", "SENTENCE2", "Label", "match"),
        ("question 1", "question 2", "is_duplicate", "is_duplicate"),
        ("#1 String", "#2 String", "Quality", "Quality"),
        ("source", "target", "labelB", "B"),
        ("ours", "theirs", "verdict", "verdict"),
    ],
)
def test_usual_names_beside_ids(tmp_path, first, second, label, head):
    rows = [[y, at % 2, a, f"q{at}", b] for at, (a, b, y) in enumerate(ROWS)]
    file = write_rows(tmp_path / "pairs.csv", [[label, "id", first, "qid1", second], *rows])
    assert_reads(file)
    assert read_pairs(file).heads == [head]


def test_named_texts_in_any_order(tmp_path):
    assert_reads(write_rows(tmp_path / "pairs.csv", [HEADER[::-1], *(row[::-1] for row in ROWS)]))


def test_ambiguous_columns_are_listed_with_the_flags(save):
    file = save("old,new,comment,label\none a,two b,three c,1\n")
    with pytest.raises(LikewiseError, match=r"'old', 'new', 'comment', 'label'.*--text-a and --text-b"):
        read_pairs(file)
    assert_reads(file, [["two b", "one a", 1]], text_a="NEW", text_b="1")


def test_spellings_of_labels(save):
    labels = {"1": 1, "1.0": 1, "1,0": 1, "true": 1, " Yes ": 1, "0": 0, "0,0": 0, "FALSE": 0, "no": 0, "": np.nan}
    file = save("a;b;labelA;labelB\n" + "".join(f"one;two;{label};1\n" for label in labels))
    np.testing.assert_array_equal(read_pairs(file).labels[:, 0], list(labels.values()))


@pytest.mark.parametrize(
    ("values", "positive", "expected"),
    [
        ("0 3 5 0", ">0", "0110"),
        ("0 3 5 0", "3,5", "0110"),
        ("1.2 4.5 3.9 4", ">=4", "0101"),
        ("low mid high mid", "HIGH", "0010"),
    ],
)
def test_other_labels_need_a_flag(save, values, positive, expected):
    file = save("a,b,label\n" + "".join(f"one,two,{value}\n" for value in values.split()))
    with pytest.raises(LikewiseError, match="--positive") as error:
        read_pairs(file)
    assert all(value in str(error.value) for value in values.split())
    assert read_pairs(file, positive=positive).labels.ravel().tolist() == list(map(int, expected))


def test_bad_rows_are_reported_with_their_lines(save, caplog):
    file = save('a,b,label\n"two\nlines",x,1\nlonely,,1\nx,y,maybe\nx,y,z,1\nx,y,\n' + "x,y,0\n" * 5)
    assert len(read_pairs(file)) == 6
    for line, reason in {
        4: "a text is missing",
        5: "its label 'maybe'",
        6: "it has 4 cells",
        7: "it has no label",
    }.items():
        assert f"line {line}: skipped, because {reason}" in caplog.text
    assert list(read_source(save('{"a": "x", "b": "y", "label": 1}\n{"a": \n'), ReadOptions()).skipped) == [2]


def test_files_join_into_one_table_of_heads(save):
    pairs = read_pairs([save("a,b,labelA\nx,y,1\n", "a.csv"), save("a,b,labelB\nx,z,0\n", "b.csv")])
    assert pairs.heads == ["A", "B"]
    assert pairs.to_dataset().to_dict() == {
        "text_a": ["x", "x"],
        "text_b": ["y", "z"],
        "labels": [[1, -100], [-100, 0]],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"a,b,label\n", "no usable pairs"),
        (bytes(range(256)) * 20, "is not utf-8 text"),
        (b"PK\x03\x04broken", "can't be read as xlsx"),
        (b"a," * 20_000 + b"b", "more than 16,384 columns"),
        (b"PAR1broken", "damaged Parquet"),
        (gzip.compress(b"a,b,label\n" * 999)[:40], "damaged gzip"),
        (b'[{"a": "x", "b": "y", "label": 1},\n{"a": ', "line 2: not valid JSON"),
        (b"a,b,label\n" + b"x" * (MAX_TEXT_CHARACTERS + 1) + b",y,1\n", "line 2: a text has 1,000,001 characters"),
        (b"a,b,label\n" + b"x" * 2 * MAX_ROW_CHARACTERS, "line 2: a row is longer than the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_say_why(save, content, message):
    with pytest.raises(LikewiseError, match=message):
        read_pairs(save(content))


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory with RLIMIT_AS")
def test_a_row_larger_than_memory_is_refused(save):
    file = save(gzip.compress(b"a,b,label\n") + gzip.compress(b"x" * 2**24) * 48)
    code = "from resource import *; setrlimit(RLIMIT_AS, (600 << 20,) * 2); import likewise.__main__"
    done = run_python("-c", code, "check", file, check=False)
    assert done.returncode == 1
    assert "longer than the limit" in done.stderr


@pytest.mark.parametrize(
    ("name", "content", "ids"),
    [
        ("list.txt", "One, two\nThree, four\n", None),
        ("list.csv", 'text\n"One, two"\n"Three, four"\n', None),
        ("list.csv", 'ID,Question\n007,"One, two"\n008,"Three, four"\n', ["007", "008"]),
        ("list.tsv", "7\tOne, two\n8\tThree, four\n", None),
        ("list.json", '["One, two", "Three, four"]', None),
    ],
)
def test_collections_of_single_texts(save, name, content, ids):
    with open_table(save(content, name), ReadOptions(), single_texts=True) as table:
        records = [(record.text, record.id) for record in Records(table, ReadOptions(), with_ids=True)]
    assert records == list(zip(["One, two", "Three, four"], ids or [None, None], strict=True))


TEXTS = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0\ufeff") | st.sampled_from("\",;\t\n\r=_x'-+@1"),
    min_size=1,
)
TEXTS = TEXTS.filter(clean)


@settings(max_examples=200)
@given(
    st.lists(st.tuples(TEXTS, TEXTS, st.sampled_from("01")), min_size=1, max_size=6),
    st.sampled_from(["csv", "tsv", "csv.gz", "jsonl", "json", "parquet", "xlsx"]),
)
def test_a_written_table_reads_back(tmp_path, rows, form):
    write_table(tmp_path / f"table.{form}", HEADER, map(list, rows))
    with open_table(tmp_path / f"table.{form}", ReadOptions(encoding="utf-8")) as table:
        assert table.columns == HEADER
        assert [tuple(row.cells) for row in table.rows()] == rows


CELLS = [st.integers(-(2**63), 2**63 - 1), st.floats(allow_nan=False, allow_infinity=False), st.booleans(), TEXTS]
TYPED_COLUMNS = st.lists(
    st.one_of([st.lists(cells | st.none(), min_size=3, max_size=3) for cells in CELLS]), min_size=1, max_size=4
)


@settings(max_examples=150)
@given(TYPED_COLUMNS, st.sampled_from(["csv", "tsv", "jsonl", "json.gz", "parquet", "xlsx"]))
def test_typed_cells_read_back_as_themselves_or_as_their_exact_text(tmp_path, columns, form):
    rows = [["one two", "three", *cells] for cells in zip(*columns, strict=True)]
    write_table(tmp_path / f"table.{form}", ["text_a", "text_b", *"cdef"[: len(columns)]], rows)
    with open_table(tmp_path / f"table.{form}", ReadOptions()) as table:
        for read, row in zip(table.rows(), rows, strict=True):
            for cell, written in zip(read.cells, row, strict=True):
                assert cell == written or (
                    form in ("csv", "tsv", "xlsx") and cell == ("" if written is None else str(written))
                )


WORDS = st.sampled_from(
    ["café", "naïve", "größer", "the", "año", "null", "a, b", "x;y", 'say "hi"', "two\nlines", "it’s"]
)
SENTENCES = st.lists(WORDS, min_size=2, max_size=6).map(" ".join)


@given(
    st.lists(st.tuples(SENTENCES, SENTENCES, st.sampled_from("01")), min_size=3, max_size=12),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "windows-1252"]),
    st.sampled_from([[], [HEADER], [["Title"], HEADER]]),
)
def test_any_saved_form_gives_the_same_table(save, rows, delimiter, end, encoding, above):
    assert_reads(save(as_text([*above, *rows], delimiter=delimiter, lineterminator=end).encode(encoding)), rows)


@needs_real_data
@pytest.mark.parametrize(
    ("name", "rows", "positive", "skipped", "options"),
    [
        ("qqp/train.csv", 14137, 5299, 2, {}),
        ("qqp/dev.csv", 1000, 377, 0, {}),
        ("qqp/test.csv", 2999, 1109, 1, {}),
        ("paws/train.tsv", 8000, 3539, 0, {}),
        ("paws/dev.tsv", 500, 221, 0, {}),
        ("paws/test.tsv", 2000, 883, 0, {}),
        ("sohu2021/短短匹配A类/train.txt", 7400, 2094, 0, {}),
        ("sohu2021/短短匹配A类/valid.txt", 600, 161, 0, {}),
        ("sohu2021/短短匹配A类/test.txt", 1867, 518, 0, {}),
        ("sohu2021/短短匹配B类/train.txt", 7400, 931, 0, {}),
        ("sohu2021/短短匹配B类/valid.txt", 600, 69, 0, {}),
        ("sohu2021/短短匹配B类/test.txt", 1858, 239, 0, {}),
        ("lcqmc/pairs.txt", 8802, 4402, 0, {}),
        ("mrpc/msr_paraphrase_train.txt", 4076, 2753, 0, {}),
        ("sohu2021/short-long.jsonl", 500, 342, 0, {"positive": ">0"}),
        ("sick/SICK_trial.txt", 500, 144, 0, {"positive": "ENTAILMENT"}),
    ],
)
def test_public_data_sets(name, rows, positive, skipped, options):
    reading = read_source(REAL_DATA / name, ReadOptions(**options))
    assert (len(reading.pairs), reading.pairs.labels.sum(), len(reading.skipped)) == (rows, positive, skipped)
