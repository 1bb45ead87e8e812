import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer

import likewise
from likewise import Cache, Index, Matcher
from likewise.formats import FORMAT_VERSION
from likewise.modeling import ARCHITECTURES
from likewise.scoring.backends.pytorch import scorer_of
from tests.tiny import FIXTURES, PAIRS, TRAIN, read_rows, write_rows

FORMATS = [FIXTURES / f"format-{version}" for version in range(1, FORMAT_VERSION + 1)]
MODELS = [(saved, "answers", kind) for saved in FORMATS for kind in ("model", "ensemble", "export")]
MODELS += [(saved, "reader-answers", kind) for saved in FORMATS[1:] for kind in ("cascade", "classifier")]


@pytest.mark.parametrize(("saved", "file", "kind"), MODELS, ids=lambda part: getattr(part, "name", part))
def test_every_released_format_opens_whole(saved, file, kind, hub):
    answers = json.loads((saved / f"{file}.json").read_text())
    matcher = Matcher.from_pretrained(saved / kind, fast=False)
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


@pytest.mark.parametrize("saved", FORMATS[1:], ids=lambda folder: folder.name)
def test_every_released_cache_answers_and_grows(saved, tmp_path):
    rows = json.loads((saved / "row-answers.json").read_text())["cache"]
    cache = Cache(shutil.copytree(saved / "cache", tmp_path / "cache"))
    rows.append(["Is gate 12 open?", "yes", "team 0"])
    cache.put(*rows[-1])
    for question, answer, scope in rows:
        assert cache.get(question, scope).answer == answer and cache.get(question) is None


@pytest.mark.parametrize("saved", FORMATS[1:], ids=lambda folder: folder.name)
def test_new_rows_join_every_released_set_of_clusters(saved, cli, tmp_path):
    header, *rows = json.loads((saved / "row-answers.json").read_text())["clusters"]
    folder = shutil.copytree(saved / "clusters", tmp_path / "clusters")
    batch = [header, rows[4], ["late", "is the order 1004 late ?"], ["new", "Where is the harbour office?"]]
    arguments = write_rows(tmp_path / "batch.csv", batch), "--against", folder, "--add", "-o", tmp_path / "out.csv"
    assert cli("dedupe", *arguments).code == 0
    assert [row["cluster"] for row in read_rows(tmp_path / "out.csv")] == ["2", "4", "6"]
    assert Index.load(folder).ids == [*(given for given, _ in rows), "late", "new"]


RELEASED = FIXTURES / "format-1"
MORE_ANSWERS = {folder.name: json.loads((folder / "more-answers.json").read_text()) for folder in FORMATS}
ANSWERS = MORE_ANSWERS["format-1"]


def kinds_of(part):
    return [(version, kind) for version, answers in MORE_ANSWERS.items() for kind in answers[part]]


@pytest.mark.parametrize(("version", "kind"), kinds_of("models"))
def test_every_kind_of_model_answers_as_it_did_also_after_a_save(version, kind, tmp_path):
    expected, matcher = MORE_ANSWERS[version]["models"][kind], Matcher.from_pretrained(FIXTURES / version / kind)
    matcher.write(tmp_path)
    for each in (matcher, Matcher.from_pretrained(tmp_path)):
        result = each.predict(MORE_ANSWERS[version]["pairs"])
        np.testing.assert_allclose(result.probabilities, expected["probabilities"], atol=1e-4)
        assert (result.matches.tolist(), each.thresholds) == (expected["matches"], expected["thresholds"])


@pytest.mark.parametrize(("version", "kind"), kinds_of("indexes"))
def test_every_kind_of_index_answers_as_it_did_also_after_a_save(version, kind, tmp_path):
    answers, saved = MORE_ANSWERS[version], FIXTURES / version / kind
    expected, index = answers["indexes"][kind], Index.load(shutil.copytree(saved, tmp_path / "index"))
    index.save(tmp_path / "index")
    for each in (Index.load(saved), Index.load(tmp_path / "index")):
        assert (each.texts, each.ids) == (expected["texts"], expected["ids"])
        fields = [entry.fields for _, entry in each.collection.entries()]
        assert fields == expected.get("fields", [{}] * len(each))
        for hits, old in zip(each.search(answers["queries"], top_k=20), expected["hits"], strict=True):
            found = {hit.position: [hit.id, hit.probabilities.tolist()] for hit in hits}
            assert found == {position: [given, pytest.approx(scores, abs=1e-3)] for position, given, scores in old}


def test_format_1_opens_with_the_auto_classes_and_its_adapted_backbone_trains(tmp_path):
    model, tokenizer = (auto.from_pretrained(RELEASED / "quick") for auto in (AutoModel, AutoTokenizer))
    inputs = tokenizer(*map(list, zip(*ANSWERS["pairs"][:9], strict=True)), padding=True, return_tensors="pt")
    expected = ANSWERS["models"]["quick"]["probabilities"][:9]
    np.testing.assert_allclose(model(**inputs).logits.sigmoid().detach(), expected, atol=1e-4)
    assert likewise.train(TRAIN, tmp_path / "model", backbone=RELEASED / "adapted", recipe="quick").thresholds


@settings(max_examples=15)
@given(
    architecture=st.sampled_from(["bi", "cross"]),
    heads=st.lists(st.text(min_size=1, max_size=5), min_size=1, max_size=3, unique=True),
    switches=st.fixed_dictionaries(dict.fromkeys(["symmetric", "co_attention", "alignment_evidence"], st.booleans())),
    texts=st.lists(st.text(), min_size=1, max_size=4),
)
def test_any_model_and_index_load_as_they_were_saved(backbone, tmp_path_factory, architecture, heads, switches, texts):
    model, tokenizer = ARCHITECTURES[architecture].from_backbone(backbone, heads, **switches)
    model.classifier.output.weight.data.normal_()
    matcher, folder = Matcher(scorer_of(model, tokenizer)), tmp_path_factory.mktemp("index")
    matcher.index(texts).save(folder)
    loaded, pairs = Index.load(folder), [*PAIRS[:3], *((text, "storm") for text in texts)]
    assert (loaded.texts, loaded.matcher.heads) == (texts, heads)
    np.testing.assert_allclose(
        loaded.matcher.predict(pairs).probabilities, matcher.predict(pairs).probabilities, atol=1e-5
    )
