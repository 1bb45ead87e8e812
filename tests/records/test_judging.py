import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from likewise import LikewiseError, Matcher
from likewise.arrays import discounted, sigmoid
from tests.tiny import EXAMPLES, HEADLINES, read_rows, write_rows

SHOP, SUPPLIER = EXAMPLES / "shop.csv", EXAMPLES / "supplier.csv"
PERSON = "first,last,born,address,postcode"
STRANGERS = [
    "Mary,Okafor,1961-02-17,9 Quarry Lane,30412",
    "Peter,Lind,1990-11-30,77 Harbour Road,55871",
    "Susan,Moreau,1978-06-05,310 Orchard Street,10923",
]


@pytest.fixture(scope="module")
def starter(backbone):
    return Matcher.from_pretrained(backbone)


def table(header, *lines):
    return [dict(zip(header.split(","), line.split(","), strict=True)) for line in lines]


def people(count, seed=0):
    """Made-up people, of whom each stands twice, once with a field mistyped or blank."""
    generator = random.Random(seed)

    def word():
        return "".join(generator.choice("bdfgklmnprst") + generator.choice("aeiou") for _ in range(3))

    rows = []
    for _ in range(count):
        born = f"{generator.randint(1940, 2005)}-{generator.randint(1, 12):02}-{generator.randint(1, 28):02}"
        row = {"first_name": word(), "last_name": word(), "born": born, "email": f"{word()}@example.org"}
        row["city"] = generator.choice(["Leeds", "York", "Hull"])
        name = generator.choice(["first_name", "last_name", "email", "city"])
        rows += [row, row | {name: generator.choice(["", row[name][1:]])}]
    return rows


@pytest.mark.parametrize(
    "rows",
    [
        table("name,phone", "Ana Ruiz,+16175550188", "Ana Ruiz,(617) 555-0188", "Tom Berg,(303) 555-0111"),
        table(PERSON, "Anna,Keller,1984-05-09,5 Elm Road,20144", "Anna,Kellar,1984-05-09,5 Elm Road,20144", *STRANGERS),
        table(PERSON, "Anna,Grace,1984-05-09,5 Elm Road,20144", "Grace,Anna,9 May 1984,5 Elm Rd,20144", *STRANGERS),
        table("address", "40 SW Tanner Blvd", "40 Southwest Tanner Boulevard", "8 Mill Lane"),
        table(
            "url",
            "https://example.org/a?utm_source=x",
            "http://www.example.org/a/?utm_medium=y",
            "https://example.org/b",
        ),
        table("company,city", "Norvik Tools Ltd,Hull", "Norvik Tools Limited,Hull", "Fernway Inc,York"),
    ],
    ids=["phone", "typo", "swapped", "address", "url", "legal form"],
)
def test_one_thing_written_two_ways_is_merged(starter, rows):
    assert starter.dedupe(rows).tolist() == [0, *range(len(rows) - 1)]


@pytest.mark.parametrize(
    "rows",
    [
        table(PERSON, "Anna,Keller,1984-05-09,5 Elm Road,20144", "Ruth,Keller,1984-05-09,5 Elm Road,20144", *STRANGERS),
        table("name,email,phone,employer", "ana ruiz,unknown,N/A,unknown", "tom berg,unknown,N/A,unknown"),
        table("name,code", "-,0000", "-,0000", "Kettle,K200"),
        table("address", "40 North Tanner Drive", "40 S Tanner Drive"),
        table("postcode", "60614", "60615"),
        table(
            "title,authors,year,doi",
            "Soil loss on upland farms. Part I: Survey,Berg T,2011,10.5555/sl.2011.17",
            "Soil loss on upland farms. Part II: Causes,Berg T,2011,10.5555/sl.2011.18",
            "A field guide to river gauges,Ruiz A,2004,10.5555/rg.2004.92",
        ),
        table("name,brand", "Lisinopril 5 mg tablets,Norvik", "Lisinopril 50 mg tablets,Norvik"),
    ],
    ids=["twins", "placeholders", "blank", "direction", "postcode", "companion papers", "dose"],
)
def test_two_things_that_look_alike_stay_apart(starter, rows):
    assert starter.dedupe(rows).tolist() == list(range(len(rows)))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Lisinopril 5 mg tablets,Norvik", "Lisinopril 50 mg tablets,Norvik"),
        ("Ferry Dover to Calais,Norvik", "Ferry Calais to Dover,Norvik"),
        ("Braided charging cable two pack,Norvik", "Braided charging cable two pack,Fernway"),
        ("Total,", "Total,"),
    ],
)
def test_a_conflict_or_a_total_is_not_linked_for_want_of_a_better_partner(starter, left, right):
    shared = ["Steel kettle with lid,Quillon", "Garden hose reel,Tessel", "Fountain pen nib,Ardel"]
    links = starter.link(table("name,brand", left, *shared), table("name,brand", right, *shared))
    assert links["left_name"].tolist() == links["right_name"].tolist() == [each.split(",")[0] for each in shared]


@given(st.floats(-20, 200), st.floats(0.001, 0.999))
def test_no_weight_of_other_evidence_lifts_a_pair_past_what_its_conflict_allows(evidence, share):
    logits = np.array([evidence])
    assert sigmoid(discounted(logits, np.log(share))) == pytest.approx(sigmoid(logits) * share)


def test_a_whole_table_of_conflicts_is_not_linked(starter):
    names = [f"{row['first_name']}{row['last_name']} {{}} mg tablets" for row in people(50)[::2]]
    assert starter.link(*([{"name": name.format(dose)} for name in names] for dose in (10, 100))).empty


def test_copies_stay_one_cluster_and_link_one_to_one(starter):
    rows = table("company,city", *["Norvik Tools Ltd,Hull"] * 12, *["Norvik Tools Limited,Hull"] * 12)
    assert set(starter.dedupe(rows)) == {0}
    assert len(starter.link(rows[:12], rows[12:])) == 12


def test_people_are_found_in_any_order_and_with_no_model_loaded(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(Matcher, "from_pretrained", None)
    rows = [row | {"id": at} for at, row in enumerate(people(150))]
    random.Random(1).shuffle(rows)
    file = write_rows(tmp_path / "people.csv", [list(rows[0]), *(row.values() for row in rows)])
    done = cli("dedupe", file, "-o", tmp_path / "out.csv")
    assert "'born' as date" in done.err
    found = {(int(row["id"]) // 2, row["cluster"]) for row in read_rows(tmp_path / "out.csv")}
    assert len(found) == len({cluster for _, cluster in found}) == 150


def test_a_common_value_counts_for_less_than_a_rare_one(starter):
    rows = people(100)
    rows[0]["city"] = rows[1]["city"] = "Zennor"
    rows[2]["city"] = rows[3]["city"] = "Leeds"
    strangers = [row | {"city": city} for row, city in zip(people(2, seed=5)[::2], ("Zennor", "Leeds"), strict=True)]
    starter.dedupe([*rows, *strangers])
    rare, common = (
        next(reason.share for reason in starter.explain(*pair).heads["match"].reasons if reason.kind == "city")
        for pair in zip((rows[0], rows[2]), strangers, strict=True)
    )
    assert rare > common + 1


def test_columns_are_paired_by_their_values_unless_told(starter, caplog):
    right = [
        {"id": row["id"], "cost": row["price"], "maker": row["brand"], "item": row["name"]}
        for row in read_rows(SUPPLIER)
    ]
    expected = starter.link(SHOP, SUPPLIER)["right_id"].tolist()
    assert starter.link(SHOP, right)["right_id"].tolist() == expected
    starter.link(SHOP, right, pair={"name": "maker"}, type={"price": "identifier"})
    assert "'name=maker'" in caplog.text and "as identifier" in caplog.text
    with pytest.raises(LikewiseError, match="--pair names 'colour'"):
        starter.link(SHOP, right, pair={"colour": "maker"})


def test_equal_forbids_a_difference_even_through_a_blank(starter):
    rows = people(30)
    rows += [rows[0] | {"city": city} for city in ("", "Zennor")]
    assert len(set(starter.dedupe(rows)[[0, -2, -1]])) == 1
    clusters = starter.dedupe(rows, equal=["city"])
    assert clusters[0] != clusters[-1] and clusters[-2] in clusters[[0, -1]]


def test_a_threshold_means_the_same_with_an_empty_file_of_answers(starter, tmp_path):
    labels = write_rows(tmp_path / "labels.csv", [["left_id", "right_id", "label"]])
    for source in (SHOP, EXAMPLES / "tickets.csv"):
        plain = starter.dedupe(source, threshold=0.9)
        assert plain.tolist() == starter.dedupe(source, threshold=0.9, labels=labels).tolist()


def test_the_reasons_add_up_to_each_links_probability(starter):
    left, right = ({row["id"]: row for row in read_rows(file)} for file in (SHOP, SUPPLIER))
    for link in starter.link(SHOP, SUPPLIER).itertuples():
        verdict = starter.explain(left[link.left_id], right[link.right_id]).heads["match"]
        assert {"name", "brand", "price"} <= {reason.kind for reason in verdict.reasons}
        total = sigmoid(np.array(sum(reason.share for reason in verdict.reasons)))
        assert total == pytest.approx(link.probability, abs=1e-5)


def test_the_command_explains_two_records_among_their_tables(backbone, starter, cli):
    link = starter.link(SHOP, SUPPLIER).iloc[0]
    done = cli("explain", backbone, link.left_id, link.right_id, "--among", SHOP, "--among", SUPPLIER, "--json")
    assert json.loads(done.out)["heads"]["match"]["probability"] == pytest.approx(link.probability, abs=1e-5)


def test_an_index_of_records_checks_new_ones_by_the_same_columns(backbone, cli, tmp_path):
    rows = people(40)
    known, new = (
        write_rows(tmp_path / f"{name}.csv", [["id", *rows[0]], *([at, *row.values()] for at, row in enumerate(part))])
        for name, part in (("known", rows[:60:2]), ("new", rows[1::2]))
    )
    assert cli("index", backbone, known, "-o", tmp_path / "index").code == 0
    assert cli("dedupe", new, "--against", tmp_path / "index", "-o", tmp_path / "out.csv").code == 0
    found = [row["match_id"] for row in read_rows(tmp_path / "out.csv") if row["is_duplicate"] == "1"]
    assert found == [str(at) for at in range(30)]


@pytest.mark.parametrize("second", [f"{HEADLINES[0]} today", HEADLINES[1], HEADLINES[2], HEADLINES[50]])
def test_every_command_gives_a_pair_of_texts_the_same_answer(trained, cli, tmp_path, second):
    matcher, first = Matcher.from_pretrained(trained("bi")), HEADLINES[0]
    said = matcher.predict((first, second))
    probability, is_match = said.probabilities.min(), said.matches.all()
    hit = matcher.index([second]).search(first)[0][0]
    explained = [verdict.probability for verdict in matcher.explain(first, second).heads.values()]
    for probabilities in (hit.probabilities, explained):
        np.testing.assert_allclose(probabilities, said.probabilities[0], atol=3e-3)
    assert (len(set(matcher.dedupe([first, second]))) == 1) == is_match
    assert len(matcher.link([{"text": first}], [{"text": second}])) == is_match
    linked = matcher.link([{"text": first}], [{"text": second}], threshold=1e-6)["probability"]
    assert linked.tolist() == pytest.approx([probability], abs=3e-3)
    matcher.index([second]).save(tmp_path / "index")
    file = write_rows(tmp_path / "new.csv", [["text"], [first]])
    cli("dedupe", file, "--against", tmp_path / "index", "-o", tmp_path / "out.csv")
    (row,) = read_rows(tmp_path / "out.csv")
    assert (row["is_duplicate"] == "1", float(row["probability"])) == (is_match, pytest.approx(probability, abs=3e-3))


CELLS = [
    "",
    "N/A",
    "Anna Keller",
    "12 Elm Road",
    "3.50",
    "2020-01-02",
    "K200",
    "a@b.org",
    "How do I pay?",
    "风暴",
    "+1",
    "!",
]
TABLES = st.lists(st.fixed_dictionaries(dict.fromkeys("abc", st.sampled_from(CELLS))), min_size=1, max_size=5)


@settings(max_examples=60)
@given(TABLES, TABLES)
def test_any_small_table_gives_clusters_and_links_whatever_its_order(starter, left, right):
    left, right = ([{"a": "Kettle", "b": "Norvik", "c": "Hull"}, *rows] for rows in (left, right))
    forward, backward = starter.dedupe(left), starter.dedupe(left[::-1])[::-1]
    assert len(set(forward)) == len(set(backward)) == len(set(zip(forward, backward, strict=True)))
    links = starter.link(left, right)
    assert links["left_id"].is_unique and links["right_id"].is_unique and links["probability"].between(0, 1).all()
