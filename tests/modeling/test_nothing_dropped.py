"""A checkpoint's head, layout and settings are obeyed, or the message names what can't be."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Router, StaticEmbedding, Transformer

import likewise
from likewise import LikewiseError, Matcher
from tests.modeling.test_sentence_encoders import LAYERS, assert_same_cosines, save_encoder
from tests.tiny import DEV, FIXTURES, PAIRS, ROOT, TOKENS, TRAIN, bert_tokenizer, run_python, save_rotary_backbone


@pytest.mark.parametrize("head", ["ForQuestionAnswering", "ForTokenClassification"])
def test_a_checkpoint_with_a_head_is_no_starter(backbone, tmp_path, head):
    getattr(transformers, f"Bert{head}").from_pretrained(backbone).save_pretrained(tmp_path)
    bert_tokenizer().save_pretrained(tmp_path)
    with pytest.raises(LikewiseError, match="a head of its own"):
        Matcher.from_pretrained(tmp_path)


@pytest.mark.parametrize("layers", [(), LAYERS])
def test_a_saved_truncation_is_obeyed(backbone, tmp_path, layers):
    encoder = save_encoder(tmp_path / "whole", backbone, layers=layers)
    SentenceTransformer(str(encoder), truncate_dim=6).save(str(tmp_path / "cut"), create_model_card=False)
    assert_same_cosines(tmp_path / "cut")


def test_a_transformer_in_a_folder_of_its_own_works(backbone, tmp_path):
    encoder = save_encoder(tmp_path / "encoder", backbone, "cls")
    expected = Matcher.from_pretrained(encoder).predict(PAIRS).probabilities
    (encoder / "0_Transformer").mkdir()
    for file in [*encoder.glob("[tv]*"), *encoder.glob("model*"), *encoder.glob("sentence*"), encoder / "config.json"]:
        shutil.move(file, encoder / "0_Transformer")
    first, *others = json.loads((encoder / "modules.json").read_text())
    (encoder / "modules.json").write_text(json.dumps([first | {"path": "0_Transformer"}, *others]))
    np.testing.assert_allclose(Matcher.from_pretrained(encoder).predict(PAIRS).probabilities, expected, atol=1e-5)
    likewise.adapt(TRAIN, tmp_path / "adapted", backbone=encoder)
    assert Matcher.from_pretrained(tmp_path / "adapted").scorer.settings.pooling == ["cls"]


@pytest.mark.parametrize("kind", ["StaticEmbedding", "model2vec", "Router", "t5"])
def test_an_encoder_that_can_not_be_used_is_named(backbone, tmp_path, kind):
    if kind == "t5":
        config = transformers.T5Config(vocab_size=len(TOKENS), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2)
        transformers.T5EncoderModel(config).save_pretrained(tmp_path)
        bert_tokenizer().save_pretrained(tmp_path)
    elif kind == "model2vec":
        (tmp_path / "config.json").write_text(json.dumps({"model_type": "model2vec", "hidden_dim": 8}))
    elif kind == "Router":
        sides = ([Transformer(str(backbone)), Pooling(32)] for _ in range(2))
        SentenceTransformer(modules=[Router.for_query_document(*sides)]).save(str(tmp_path), create_model_card=False)
    else:
        static = StaticEmbedding(bert_tokenizer().backend_tokenizer, embedding_dim=8)
        SentenceTransformer(modules=[static]).save(str(tmp_path), create_model_card=False)
    with pytest.raises(LikewiseError, match=f"can't serve as a sentence encoder: .*{kind}"):
        Matcher.from_pretrained(tmp_path)


def test_a_special_token_past_the_table_is_no_damage(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(save_rotary_backbone(tmp_path, "gemma3_text"))
    tokenizer.add_tokens(["<image_soft_token>"], special_tokens=True)
    tokenizer.save_pretrained(tmp_path)
    assert Matcher.from_pretrained(tmp_path).predict([("a <image_soft_token>", "river")]).probabilities < 1


def test_an_encoder_that_overflows_in_half_precision_runs_in_full(tmp_path, monkeypatch):
    encoder = transformers.AutoModel.from_pretrained(save_rotary_backbone(tmp_path / "gemma", "gemma3_text"))
    encoder.layers[0].mlp.down_proj.weight.data *= 1e5
    encoder.save_pretrained(tmp_path / "gemma")
    expected = Matcher.from_pretrained(tmp_path / "gemma").predict(PAIRS).probabilities
    monkeypatch.setattr("likewise.scoring.backends.pytorch.half_precision_on", lambda _: torch.float16)
    monkeypatch.setattr("likewise.training.arguments._mixed_precision", lambda: {"fp16": True})
    np.testing.assert_allclose(
        Matcher.from_pretrained(tmp_path / "gemma").predict(PAIRS).probabilities, expected, atol=1e-4
    )
    with pytest.raises(LikewiseError, match="overflow in float16"):
        Matcher.from_pretrained(tmp_path / "gemma", dtype="float16")
    trained = likewise.train(TRAIN, tmp_path / "model", dev=DEV, backbone=tmp_path / "gemma", epochs=1)
    assert trained.metrics["training"]["arithmetic"] == "fp32"


def test_an_export_refuses_a_gpu():
    assert Matcher.from_pretrained(FIXTURES / "format-2/export", device="cpu").heads
    with pytest.raises(LikewiseError, match="runs on the CPU"):
        Matcher.from_pretrained(FIXTURES / "format-2/export", device="cuda")


def test_the_stock_trainer_leaves_no_trace_in_the_word_embeddings(trained, tmp_path):
    script = ROOT / "examples/stock_trainer.py"
    run_python(script, trained("bi"), DEV, "--output", tmp_path / "tuned", without_likewise=True)
    before, after = (Matcher.from_pretrained(each).scorer.trainable for each in (trained("bi"), tmp_path / "tuned"))
    assert before.get_input_embeddings().weight.equal(after.get_input_embeddings().weight)
    assert before.weights_fingerprint() != after.weights_fingerprint()
