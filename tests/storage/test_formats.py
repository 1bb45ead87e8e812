import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import likewise
from likewise import Index, Matcher
from likewise.modeling import ARCHITECTURES
from likewise.modeling.configuration import FORMAT_VERSION
from likewise.scoring.backends.pytorch import TorchScorer
from tests.tiny import FIXTURES, PAIRS

FORMATS = [FIXTURES / f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]


@pytest.mark.parametrize("kind", ["model", "ensemble", "export"])
@pytest.mark.parametrize("saved", FORMATS, ids=lambda folder: folder.name)
def test_every_released_format_opens_whole(saved, kind, hub):
    answers, matcher = json.loads((saved / "answers.json").read_text()), Matcher.from_pretrained(saved / kind)
    np.testing.assert_allclose(
        matcher.predict(answers["pairs"]).probabilities, answers[kind]["probabilities"], atol=1e-4
    )
    assert matcher.thresholds == answers[kind]["thresholds"]
    likewise.publish(saved / kind, "me/old")
    assert b"## Limitations" in hub.repos["me/old"].files["README.md"]


@pytest.mark.parametrize("saved", FORMATS, ids=lambda folder: folder.name)
def test_every_released_index_opens_and_grows(saved, tmp_path):
    answers = json.loads((saved / "answers.json").read_text())
    index = Index.load(shutil.copytree(saved / "index", tmp_path / "index"))
    for hit, (own_id, probabilities) in zip(index.search(answers["query"], top_k=3)[0], answers["hits"], strict=True):
        assert (hit.id, hit.probabilities.tolist()) == (own_id, pytest.approx(probabilities, abs=1e-3))
    index.add([answers["query"]], ["new"])
    assert index.search(answers["query"])[0][0].id == "new"


@settings(max_examples=15)
@given(
    architecture=st.sampled_from(["bi", "cross"]),
    heads=st.lists(st.text(min_size=1, max_size=5), min_size=1, max_size=3, unique=True),
    switches=st.fixed_dictionaries(dict.fromkeys(["symmetric", "co_attention", "alignment_evidence"], st.booleans())),
    texts=st.lists(st.text(), min_size=1, max_size=4),
)
def test_any_model_and_index_load_as_they_were_saved(backbone, tmp_path_factory, architecture, heads, switches, texts):
    model, tokenizer = ARCHITECTURES[architecture].from_backbone(backbone, heads, **switches)
    model.head.output.weight.data.normal_()
    matcher, folder = Matcher(TorchScorer(model, tokenizer)), tmp_path_factory.mktemp("index")
    matcher.index(texts).save(folder)
    loaded, pairs = Index.load(folder), [*PAIRS[:3], *((text, "storm") for text in texts)]
    assert (loaded.texts, loaded.matcher.heads) == (texts, heads)
    np.testing.assert_allclose(
        loaded.matcher.predict(pairs).probabilities, matcher.predict(pairs).probabilities, atol=1e-5
    )
