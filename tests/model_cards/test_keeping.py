"""Publishing loses nothing of the user's, and tells nothing of their data."""

import shutil

import pytest
import torch
from huggingface_hub import ModelCard
from safetensors.torch import load, load_file
from transformers import AutoModel, AutoTokenizer, TrainingArguments

import likewise
from likewise import LikewiseError, PairTrainer, read_pairs
from tests.hub import Repo
from tests.tiny import DEV, FIXTURES, TOKENS, TRAIN, read_rows, save_backbone, write_rows

OWN_SECTION = "## Our use\n\nFor tickets.\n\n```python\nfrom likewise import Matcher\nprint(1)\n```"


def edited(card):
    card = card.replace("---\n", "---\nlicense: mit\n", 1).replace("\n## Use\n", "\nA word of ours.\n\n## Use\n")
    return f"{card}\n{OWN_SECTION}\n"


def assert_edits_stand(card):
    assert ModelCard(card).data.license == "mit"
    assert (card.count("A word of ours.\n\n## Use"), card.count(OWN_SECTION), card.count("## Results")) == (1, 1, 1)


@pytest.mark.parametrize("is_format_1", [False, True])
def test_additions_to_a_card_survive_calibrating_and_training_again(copy, backbone, tmp_path, is_format_1):
    folder = shutil.copytree(FIXTURES / "format-1/quick", tmp_path / "old") if is_format_1 else copy
    (folder / "README.md").write_text(edited((folder / "README.md").read_text()))
    for _ in range(2):
        likewise.calibrate(folder, DEV, folder, threshold=0.75, overwrite=True)
        assert_edits_stand((folder / "README.md").read_text())
    likewise.calibrate(folder, DEV, tmp_path / "elsewhere")
    assert_edits_stand((tmp_path / "elsewhere/README.md").read_text())
    likewise.train(TRAIN, folder, backbone=backbone, recipe="quick", overwrite=True)
    likewise.train(TRAIN, tmp_path / "fresh", backbone=backbone, recipe="quick")
    kept, fresh = (set(ModelCard.load(each / "README.md").text.splitlines()) for each in (folder, tmp_path / "fresh"))
    assert kept - fresh == {"A word of ours.", "## Our use", "For tickets.", "print(1)"}


def test_additions_on_the_hub_survive_publishing_again(copy, hub):
    likewise.publish(copy, "me/matcher")
    repo = hub.repos["me/matcher"]
    repo.files["README.md"], repo.commits = edited(repo.files["README.md"].decode()).encode(), 2
    for _ in range(2):
        likewise.publish(copy, "me/matcher")
        assert_edits_stand(repo.files["README.md"].decode())


def test_an_unrelated_model_on_the_hub_is_replaced_only_when_asked(copy, backbone, hub, cli):
    hub.serve_folder("me/other", backbone)
    hub.repos["me/other"].private, before = True, dict(hub.repos["me/other"].files)
    assert "--overwrite" in cli("publish", copy, "me/other").err
    assert hub.repos["me/other"].files == before
    assert cli("publish", copy, "me/other", "--overwrite").code == 0
    assert "--overwrite" in cli("publish", FIXTURES / "format-1/export", "me/other").err


@pytest.mark.parametrize("where", ["arguments", "call"])
def test_the_trainer_commits_to_the_revision_that_was_asked_for(copy, hub, tmp_path, where):
    likewise.publish(copy, "me/matcher")
    arguments = TrainingArguments(
        tmp_path, hub_model_id="me/matcher", hub_revision="x" if where == "arguments" else None
    )
    trainer = PairTrainer(
        AutoModel.from_pretrained(copy), arguments, processing_class=AutoTokenizer.from_pretrained(copy)
    )
    trainer.push_to_hub(**({"revision": "x"} if where == "call" else {}))
    assert (hub.repos["me/matcher"].commits, hub.repos["me/matcher"].branches["x"].commits) == (1, 1)


@pytest.mark.parametrize("freeze", ["embeddings", "nothing"])
def test_a_rare_name_can_not_be_told_from_an_unseen_one(hub, tmp_path, freeze):
    backbone = save_backbone(tmp_path / "backbone", [*TOKENS, "seen", "unseen"])
    rows = [list(row.values()) for row in read_rows(TRAIN)]
    rows += [[f"{a} seen", *rest] for a, *rest in rows[:6]]
    file = write_rows(tmp_path / "pairs.csv", [list(read_rows(TRAIN)[0]), *rows])
    likewise.publish(
        likewise.train(file, tmp_path / "model", dev=DEV, backbone=backbone, epochs=1, freeze=freeze), "me/m"
    )
    weights = load(hub.repos["me/m"].files["model.safetensors"])
    rarity = next(weight for name, weight in weights.items() if "rarity" in name)
    assert rarity[-2] == rarity[-1] > rarity.min()
    moved = (
        weights["backbone.embeddings.word_embeddings.weight"]
        / load_file(backbone / "model.safetensors")["embeddings.word_embeddings.weight"]
    )
    torch.testing.assert_close(moved[-2], moved[-1], atol=1e-6, rtol=0)
    assert not [name for name in hub.repos["me/m"].files if "seen" in name]


def test_a_format_1_model_goes_public_only_after_its_token_table_is_cleared(hub, tmp_path):
    with pytest.raises(LikewiseError, match="rare words"):
        likewise.publish(FIXTURES / "format-1/quick", "me/old", public=True)
    matcher = likewise.calibrate(FIXTURES / "format-1/quick", DEV, tmp_path / "cleared")
    likewise.publish(matcher, "me/old", public=True)
    texts = matcher.scorer.tokenizer(sorted(set(read_pairs(TRAIN).all_texts)))
    table = matcher.scorer.trainable.classifier.rarity.table
    assert [value < 1 for value in table.tolist()] == [
        sum(token in ids for ids in texts) >= 10 for token in range(len(table))
    ]


def test_a_hub_backbone_with_only_a_pickle_is_refused_without_looking_at_pull_requests(
    backbone, hub, tmp_path, monkeypatch
):
    files = {file.name: file.read_bytes() for file in backbone.iterdir()}
    hub.repos["me/pickled"] = Repo(
        False, {name.replace("model.safetensors", "pytorch_model.bin"): data for name, data in files.items()}
    )
    monkeypatch.setattr("transformers.modeling_utils.auto_conversion", lambda *_, **__: pytest.fail("it looked"))
    with pytest.raises(LikewiseError, match="--allow-pickle"):
        likewise.train(TRAIN, tmp_path / "model", backbone="me/pickled")
