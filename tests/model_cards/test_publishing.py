import json
import re

import numpy as np
import pytest
from huggingface_hub import ModelCard
from transformers import AutoModel, AutoTokenizer, TrainingArguments

import likewise
from likewise import Matcher, PairTrainer, read_pairs
from tests.cards import assert_card_matches_metrics, run_snippets
from tests.hub import TOKEN, Repo
from tests.tiny import DEV, HEADLINES, PAIRS, ROOT, TRAIN, read_rows, write_rows


def assert_clean(files, tmp_path):
    assert not [name for name in files if name.endswith((".bin", ".pt", ".pth", ".pkl", ".csv"))]
    for name, content in files.items():
        for secret in (TOKEN, str(tmp_path.parent.parent), str(ROOT), *HEADLINES[:20]):
            assert secret.encode() not in content, f"{name} holds {secret}"


def test_the_round_trip(folder, hub, cli, tmp_path):
    assert cli("publish", folder, "me/matcher").out.strip() == f"{hub.url}/me/matcher"
    repo, expected = hub.repos["me/matcher"], Matcher.from_pretrained(folder).predict(PAIRS).probabilities
    assert (repo.private, repo.commits) == (True, 1)
    assert set(repo.files) - {"handler.py", "requirements.txt"} == {file.name for file in folder.iterdir()} - {
        "_seen.npz"
    }
    assert_clean(repo.files, tmp_path)
    assert np.array_equal(Matcher.from_pretrained("me/matcher").predict(PAIRS).probabilities, expected)
    assert 'from_pretrained("me/matcher"' in repo.files["README.md"].decode()
    ran = run_snippets(repo.files["README.md"].decode())
    np.testing.assert_allclose(ran["probabilities"].detach(), ran["result"].probabilities, atol=1e-4)


def test_stray_files_stay_home_and_an_edited_card_goes(copy, hub, tmp_path):
    for name in ("training_args.bin", "pairs.csv", "notes.py", "secrets.json"):
        (copy / name).write_text(TOKEN)
    with (copy / "README.md").open("a") as card:
        card.write("\nMy own words.\n")
    likewise.publish(copy, "me/matcher", public=True)
    assert not hub.repos["me/matcher"].private
    assert b"My own words." in hub.repos["me/matcher"].files["README.md"]
    assert_clean(hub.repos["me/matcher"].files, tmp_path)


def test_a_missing_token_a_failed_upload_and_a_public_repository(copy, hub, cli, monkeypatch):
    hub.repos["me/open"] = Repo(private=False)
    assert "exists and is public" in cli("publish", copy, "me/open").err
    hub.refuse_uploads = True
    assert "The upload to me/matcher failed" in cli("publish", copy, "me/matcher").err
    assert hub.repos["me/matcher"].commits == hub.repos["me/open"].commits == 0
    hub.refuse_uploads = False
    assert cli("publish", copy, "me/matcher", "--public").code == 0
    assert not hub.repos["me/matcher"].private
    monkeypatch.delenv("HF_TOKEN")
    assert "hf auth login" in cli("publish", copy, "me/other").err
    assert "me/other" not in hub.repos


def test_the_trainer_pushes_a_clean_private_folder_without_stale_metrics(copy, hub, tmp_path):
    likewise.publish(copy, "me/matcher")
    push = {"push_to_hub": True, "hub_model_id": "me/matcher", "hub_token": TOKEN}
    arguments = TrainingArguments(tmp_path / "run", max_steps=2, save_steps=2, dataloader_pin_memory=False, **push)
    model, tokenizer = AutoModel.from_pretrained(copy), AutoTokenizer.from_pretrained(copy)
    trainer = PairTrainer(model, arguments, train_dataset=read_pairs(TRAIN).to_dataset(), processing_class=tokenizer)
    trainer.train()
    assert hub.repos["me/matcher"].commits == 2
    trainer.push_to_hub()
    repo = hub.repos["me/matcher"]
    assert (repo.private, repo.commits) == (True, 3)
    assert "metrics.json" not in repo.files
    assert b"no measurements" in repo.files["README.md"]
    assert_clean(repo.files, tmp_path)
    assert not list(tmp_path.rglob("training_args.bin"))
    assert Matcher.from_pretrained("me/matcher").scorer.fingerprint() == model.weights_fingerprint()


def test_every_number_on_the_card_is_in_the_metrics_file(folder):
    assert_card_matches_metrics(folder)
    card = (folder / "README.md").read_text()
    for part in (
        "this implies topic",
        "curves.png",
        "## Limitations",
        "## Recipe",
        "transformers 5",
        "Dev has no short-long",
    ):
        assert part in card
    assert (folder / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_check_notices_a_card_that_differs(copy):
    metrics = json.loads((copy / "metrics.json").read_text())
    metrics["dev"]["heads"]["event"]["recall"]["low"] -= 0.01
    (copy / "metrics.json").write_text(json.dumps(metrics))
    with pytest.raises(AssertionError):
        assert_card_matches_metrics(copy)


def test_users_words_stay_text_on_the_card(backbone, tmp_path):
    head = "a|b <script> [x](y) {{ 7*7 }} $\\nope$ 同"
    rows = [[row["text_a"], row["text_b"], row["label_event"]] for row in read_rows(DEV)]
    file = write_rows(tmp_path / "pairs.csv", [["text_a", "text_b", f"label {head}"], *rows])
    likewise.train(file, tmp_path / "model", backbone=backbone, recipe="quick", meaning={head: "one\n# two ```"})
    card = ModelCard.load(tmp_path / "model/README.md")
    assert not re.search(r"<script|a\|b|\[x\]|\n# two|two ```", card.content)
    assert "a&#124;b" in card.text
    assert Matcher.from_pretrained(tmp_path / "model").heads == [head]
