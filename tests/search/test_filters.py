import json

import numpy as np
import pytest

from likewise import LikewiseError, Matcher

FIELDS = {
    "a": {"open": True, "at": 1712345678.123456, "tags": ["red", 5], "price": 100, "day": "2026-01-31", "zip": "007"},
    "b": {"open": False, "at": 1e-05, "tags": [], "price": "199.50", "day": "2026-03-01", "zip": "7", "meta": {"k": 1}},
    "c": {"open": None, "at": 2**63 + 1, "tags": ["blue"], "price": np.int64(150), "day": ""},
}


@pytest.fixture(scope="module")
def index(trained):
    return Matcher.from_pretrained(trained("bi")).index(["storm", "river", "town"], FIELDS, FIELDS.values())


@pytest.mark.parametrize(
    ("where", "flags", "found"),
    [
        ({"open": True}, ["open=true"], "a"),
        ({"open": None}, ["open=null"], "c"),
        ({"meta": None}, ["meta=None"], "ac"),
        ({"at": 1712345678.123456}, ["at=1712345678.123456"], "a"),
        ({"at": 1e-05}, ["at=1e-05"], "b"),
        ({"at": 2**63 + 1}, [f"at={2**63 + 1}"], "c"),
        ({"at": 2**63}, [f"at={2**63}"], ""),
        ({"tags": "red"}, ["tags=red"], "a"),
        ({"tags": [5, "blue"]}, ["tags=5", "tags=blue"], "ac"),
        ({"price": 199.5}, ["price=199.5"], "b"),
        ({"price": {">": 150}}, ["price>150"], "b"),
        ({"price": {">=": 100, "<": 199}}, ["price>=100", "price<199"], "ac"),
        ({"day": {"<": "2026-02-01"}}, ["day<2026-02-01"], "a"),
        ({"zip": "7"}, ["zip=7"], "b"),
        ({"meta": {"k": 1}}, ['meta={"k": 1}'], "b"),
    ],
)
def test_a_filter_finds_what_it_names(index, cli, tmp_path, where, flags, found):
    assert sorted(hit.id for hit in index.search(["storm"], where=where)[0]) == [*found]
    index.save(tmp_path / "index")
    done = cli("search", tmp_path / "index", "storm", "--json", *(f"--where={flag}" for flag in flags))
    assert sorted(hit["id"] for hit in json.loads(done.out)) == [*found]


def test_an_unknown_operator_is_refused(index):
    with pytest.raises(LikewiseError, match="A range has the keys"):
        index.search(["storm"], where={"price": {"$gt": 150}})


def test_an_empty_index_has_no_hits_for_any_filter(index):
    assert index.matcher.index([]).search(["storm"], where={"site": "north"}) == [[]]
