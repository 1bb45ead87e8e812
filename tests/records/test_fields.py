import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from likewise.records import normalising
from likewise.records.comparisons import PersonComparison
from likewise.records.field_types import recognise


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["Mary Okafor", "Peter Lind", "Wen Zhao"], "person"),
        (["Norvik Tools Ltd", "Fernway GmbH", "Quillon"], "company"),
        (["12 Mill Road", "7 N Elm St", "450 Harbour Avenue"], "address"),
        (["+44 20 7946 0000", "(212) 555-0100"], "phone"),
        (["a@example.org", "B.C@example.com"], "email"),
        (["https://example.org/a", "www.example.com"], "url"),
        (["2020-03-04", "4 March 2021", "31/12/1999"], "date"),
        (["AB-1001", "AB-1002", "90210"], "identifier"),
        (["$12.50", "1,299.00"], "amount"),
        (["How do I reset my password?", "The parcel has not arrived"], "text"),
        (["Steel kettle", "Garden hose"], "name"),
    ],
)
def test_a_type_is_recognised_from_the_values_alone(values, kind):
    assert recognise("column", values) == kind


@pytest.mark.parametrize(
    ("cell", "value"),
    [("$1,299.00", 1299), ("1.299,5", 1299.5), ("12,5 €", 12.5), ("-3", -3), ("3.99E+01", 39.9), ("１２", 12)],
)
def test_numbers_are_read_as_numbers(cell, value):
    assert float(normalising.amount(cell)) == value


def test_the_dates_that_can_be_read_one_way_settle_the_rest():
    assert normalising.dates(["03/04/2020", "25/04/2020", "April 3, 2020"]) == ["20200403", "20200425", "20200403"]
    assert normalising.dates(["03/04/2020", "04/25/2020", "March 2020"]) == ["20200304", "20200425", ""]


def test_a_phone_without_a_country_code_is_of_the_others_country():
    assert len(set(normalising.phones(["+44 20 7946 0000", "020 7946 0000", "0044 (0)20 7946 0000"]))) == 1


def test_a_spreadsheets_day_numbers_are_dates_only_under_such_a_name():
    assert normalising.dates(["43924", "2020-04-03"]) == ["20200403"] * 2
    assert [recognise(name, ["43924", "30811"]) for name in ("dob", "zip")] == ["date", "identifier"]


@pytest.mark.parametrize(("long", "short"), [("Lane", "Ln."), ("Street", "St"), ("Road", "Rd"), ("Avenue", "Ave.")])
def test_a_street_type_equals_its_abbreviation(long, short):
    assert normalising.address(f"12 Mill {long}") == normalising.address(f"12 Mill {short}")


@given(st.lists(st.from_regex(r"[abc]{1,7}( [abc]{1,4})?", fullmatch=True), min_size=2, max_size=12, unique=True))
@example(["bill", "william", "peggy", "margaret", "w"])
def test_names_that_are_told_apart_all_at_once_get_the_level_that_they_would_get_alone(names):
    first, second = np.nonzero(1 - np.eye(len(names)))
    alone = [PersonComparison._level(names[one], names[two]) for one, two in zip(first, second, strict=True)]
    assert PersonComparison(names)(first, second).tolist() == alone
