import numpy as np
import pytest

import likewise
from likewise import Index, Matcher
from likewise.scoring.starter import ENGLISH, MULTILINGUAL, default_encoder
from likewise.scoring.starter.adapting import valley_between_modes
from tests.tiny import DEV, EXAMPLES, HEADLINES, PAIRS, TEST, TRAIN, read_rows, write_rows

MANY = [f"{text} {ending}" for text in HEADLINES for ending in ("today", "today, again")]


@pytest.fixture(scope="module")
def starter(backbone):
    return Matcher.from_pretrained(backbone)


def test_it_is_saved_exported_published_and_trained_further(starter, hub, tmp_path):
    adapted = starter.adapted(MANY)
    expected = adapted.predict(PAIRS).probabilities
    assert np.abs(expected - starter.predict(PAIRS).probabilities).max() > 1e-4
    adapted.save(tmp_path / "saved")
    likewise.export(tmp_path / "saved", tmp_path / "onnx")
    likewise.publish(tmp_path / "saved", "me/starter")
    for name in (tmp_path / "saved", tmp_path / "onnx", "me/starter"):
        again = Matcher.from_pretrained(name)
        assert again.is_starter
        np.testing.assert_allclose(again.predict(PAIRS).probabilities, expected, atol=1e-3)
    assert "not calibrated" in (tmp_path / "saved/README.md").read_text()
    better = likewise.train(TRAIN, tmp_path / "better", dev=DEV, start_from=tmp_path / "saved", epochs=1)
    assert not better.is_starter
    assert {"topic", "event"} <= set(better.heads)


def test_commands_need_no_model(backbone, cli, tmp_path):
    done = cli("predict", TEST, "-o", tmp_path / "scored.csv")
    assert "not calibrated on your labels" in done.err
    assert len(read_rows(tmp_path / "scored.csv")) == len(PAIRS)
    assert cli("dedupe", EXAMPLES / "tickets.csv").out.count("\n") == 15
    assert cli("index", write_rows(tmp_path / "many.csv", [["text"], *zip(MANY)]), "-o", tmp_path / "index").code == 0
    for at, model in enumerate([[], [backbone]]):
        more = write_rows(tmp_path / "more.csv", [["text"], [f"river {at}"]])
        assert cli("index", *model, more, "-o", tmp_path / "index", "--add").code == 0
    assert Index.load(tmp_path / "index").search(["river 1"])[0][0].text == "river 1"


def test_a_model_without_its_file_is_told_so(folder, cli):
    assert "Give FILE after it" in cli("predict", folder).err
    assert "a model is a folder" in cli("predict", TEST, TEST).err


def test_the_default_encoder_follows_the_language():
    assert (
        default_encoder(HEADLINES)
        == default_encoder([row["name"] for row in read_rows(EXAMPLES / "shop.csv")])
        == ENGLISH
    )
    assert default_encoder(["Comment changer mon mot de passe pour le compte"]) == MULTILINGUAL
    assert (
        default_encoder(["如何重置密码"])
        == default_encoder(["Wie kann ich mein Passwort vergessen haben"])
        == MULTILINGUAL
    )


def test_the_threshold_moves_only_to_a_clear_valley():
    noise = np.random.default_rng(0).normal(size=1000)
    assert valley_between_modes(2 * noise + 1) == 0
    assert valley_between_modes(np.r_[0.5 * noise - 1, 0.5 * noise + 3]) == pytest.approx(1, abs=0.3)


SPANISH = "¿Cómo puedo restablecer la contraseña de mi cuenta número {}?"


@pytest.mark.parametrize(
    "pairs",
    [
        [(text, "如何重置密码") for text in (HEADLINES * 7)[:1100]],
        [(SPANISH.format(at), SPANISH.format(0)) if at % 4 == 0 else pair for at, pair in enumerate(PAIRS)],
        [*PAIRS[:1] * 8200, ("如何重置密码", "怎么改密码")],
    ],
    ids=["one side", "a quarter", "the last row"],
)
def test_no_language_of_a_file_is_overlooked(backbone, cli, tmp_path, pairs):
    assert MULTILINGUAL in cli("predict", write_rows(tmp_path / "pairs.csv", [["text_a", "text_b"], *pairs])).err


def test_a_query_in_another_language_is_told_why_it_finds_nothing(backbone, cli, tmp_path):
    assert ENGLISH in cli("index", EXAMPLES / "tickets.csv", "-o", tmp_path / "index").err
    assert "reads only English" in cli("search", tmp_path / "index", SPANISH.format(1)).err
    hits = Index.load(tmp_path / "index").search([SPANISH.format(1), "What’s my password?"])
    assert [bool(each[0].warning) for each in hits] == [True, False]
