import numpy as np
import pytest
from transformers import AutoModel, AutoTokenizer

import likewise
from likewise import Index, LikewiseError, Matcher
from tests.tiny import DEV, TRAIN, write_rows

TERMS = [
    ["term", "other", "relation"],
    ["HTN", "hypertension", "same"],
    ["high blood pressure", "htn", "Same"],
    ["C++ (ISO)", "cpp", "same"],
    ["director", "deputy director", "different"],
]
SAME = [("HTN", "hypertension"), ("Drugs for high  blood pressure", "Drugs for htn"), ("learn cpp", "learn C++ (ISO)")]
DIFFERENT = ("The director of sales for the west coast", "The deputy director of sales for the west coast")


@pytest.fixture
def terms(tmp_path):
    return write_rows(tmp_path / "terms.csv", TERMS)


def test_it_is_obeyed_saved_and_explained_and_works_through_automodel(backbone, reader, terms, tmp_path):
    assert Matcher.from_pretrained(backbone, fast=True).predict([SAME[0], DIFFERENT]).matches.tolist() == [
        [False],
        [True],
    ]
    Matcher.from_pretrained(backbone, glossary=terms).save(tmp_path / "saved")
    matcher, pairs = Matcher.from_pretrained(tmp_path / "saved"), [*SAME, DIFFERENT]
    result = matcher.predict([*pairs, ("HTNX", "hypertensionX")])
    assert result.matches[:4, 0].tolist() == [True, True, True, False] and result.probabilities[4, 0] < 0.9999
    inputs = AutoTokenizer.from_pretrained(tmp_path / "saved")(
        *map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt"
    )
    stock = AutoModel.from_pretrained(tmp_path / "saved")(**inputs).logits.sigmoid().detach()
    np.testing.assert_allclose(stock, result.probabilities[:4], atol=1e-4)
    assert "HTN is read as high blood pressure" in str(matcher.explain(*SAME[0]))
    assert "director against deputy director, which the glossary" in str(matcher.explain(*DIFFERENT))


def test_an_index_and_a_trained_model_keep_it(backbone, cli, terms, tmp_path):
    texts = write_rows(tmp_path / "texts.csv", [["text"], ["Drugs for hypertension"], ["Storm cuts power"]])
    assert cli("index", texts, "--glossary", terms, "-o", tmp_path / "index").code == 0
    assert Index.load(tmp_path / "index").search("Drugs for HTN")[0][0].probabilities[0] > 0.9999
    likewise.train(TRAIN, tmp_path / "model", dev=DEV, recipe="quick", glossary=TERMS)
    assert Matcher.from_pretrained(tmp_path / "model").predict([SAME[0], DIFFERENT]).matches[:, -1].tolist() == [
        True,
        False,
    ]
    assert "is built already" in cli("predict", tmp_path / "model", DEV, "--glossary", terms).err


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["a", "b"]], "Row 1"),
        ([*TERMS, ["a", "b", "alike"]], "Row 6"),
        ([*TERMS, ["HTN", "Hypertension", "different"]], "both the same and different"),
    ],
)
def test_a_bad_glossary_is_refused(backbone, rows, message):
    with pytest.raises(LikewiseError, match=message):
        Matcher.from_pretrained(backbone, glossary=rows)
