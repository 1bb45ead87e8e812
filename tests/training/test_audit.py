import random

import numpy as np

import likewise
from likewise.data.chains import contradicting_chains
from tests.tiny import HEADLINES, TRAIN, read_rows, write_rows


def test_flipped_labels_come_first(backbone):
    generator, rows = random.Random(0), []
    for at, text in enumerate(HEADLINES):
        other = f"{text} today" if at % 2 else generator.choice(HEADLINES[:at] + HEADLINES[at + 1 :])
        rows.append({"text_a": text, "text_b": other, "label": at % 2 ^ (at % 21 == 0)})
    top = likewise.audit(rows, backbone).head(8)
    assert len(set(top["text_a"]) & set(HEADLINES[::21])) >= 7
    assert top["reason"].str.contains("labelled (?:yes|no), and the other rows suggest").all()


def test_the_command_names_the_lines_of_a_chain(backbone, cli, tmp_path):
    rows = [[row["text_a"], row["text_b"], row["label_topic"]] for row in read_rows(TRAIN)[::4]]
    chain = [["red toy", "a red toy", 1], ["a red toy", "the toy", 1], ["The toy", "red toy", 0]]
    file = write_rows(tmp_path / "pairs.csv", [["text_a", "text_b", "label"], *chain, *rows])
    for _ in range(2):
        assert cli("audit", file, "-o", tmp_path / "suspects.csv").code == 0
    found = read_rows(tmp_path / "suspects.csv")
    (denied,) = (row for row in found if row["where"].endswith("line 4"))
    assert "line 2: yes" in denied["chain"] and "line 3: yes" in denied["chain"]
    assert [float(row["suspicion"]) for row in found] == sorted(
        (float(row["suspicion"]) for row in found), reverse=True
    )


def test_grades_and_classes_are_audited(backbone):
    rows = [
        {
            "text_a": text,
            "text_b": f"{text} today" if at % 2 else HEADLINES[at - 50],
            "grade": 1 + 4 * (at % 2),
            "kind": "ab"[at % 2],
        }
        for at, text in enumerate(HEADLINES)
    ]
    rows[3] |= {"grade": 1, "kind": "a"}
    top = likewise.audit(rows, backbone, graded="grade", classes="kind").head(2)
    assert set(top["text_a"]) == {HEADLINES[3]} and set(top["label"]) == {1, "a"}


def test_only_a_no_across_yeses_is_a_chain():
    pairs = [("a", "b"), ("b", "c"), ("c", "a"), ("c", "d"), ("d", "a")]
    assert contradicting_chains(pairs, np.array([True, True, False, False, False])) == [[2, 1, 0]]
