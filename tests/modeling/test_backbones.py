import json
import shutil
import string

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import likewise
from likewise import LikewiseError, Matcher
from likewise.modeling import ARCHITECTURES
from likewise.modeling.backbone import load_backbone
from likewise.modeling.nezha import NezhaConfig, NezhaForMaskedLM
from tests.tiny import (
    DEV,
    FIXTURES,
    LETTERS,
    PAIRS,
    SIZES,
    TOKENS,
    TRAIN,
    WORDS,
    bert_tokenizer,
    run_python,
    save_backbone,
)

CHINESE = [*TOKENS, *"今天气很好不错", "不错", "天气"]
TEXTS = [*PAIRS[:4], ("今天天气很好", "今天天气不错")]


def old_layout(folder, model, rename=str, **config):
    """As the Sohu backbones are published: a pickle with the pretraining heads, a config and vocab.txt."""
    folder.mkdir()
    torch.save({rename(name): weight for name, weight in model.state_dict().items()}, folder / "pytorch_model.bin")
    (folder / "config.json").write_text(json.dumps(model.config.to_diff_dict() | config))
    (folder / "vocab.txt").write_text("\n".join(CHINESE) + "\n", encoding="utf-8")
    return folder


def sohu_backbone(name, folder):
    sizes = {"vocab_size": len(CHINESE), **SIZES}
    build = {
        "nezha": lambda: old_layout(folder, NezhaForMaskedLM(NezhaConfig(**sizes))),
        "nezha-as-bert": lambda: old_layout(
            folder,
            NezhaForMaskedLM(NezhaConfig(**sizes)),
            lambda key: key.replace("nezha.", "bert."),
            model_type="bert",
            use_relative_position=True,
        ),
        "roformer": lambda: old_layout(folder, transformers.RoFormerForMaskedLM(transformers.RoFormerConfig(**sizes))),
        "roberta-wwm-ext": lambda: old_layout(
            folder, transformers.BertForPreTraining(transformers.BertConfig(**sizes))
        ),
        "macbert": lambda: old_layout(folder, transformers.BertForMaskedLM(transformers.BertConfig(**sizes))),
        "ernie": lambda: old_layout(
            folder, transformers.ErnieForMaskedLM(transformers.ErnieConfig(hidden_act="relu", **sizes))
        ),
    }
    return build[name]()


def unigram_tokenizer():
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces = [*specials, *"▁<>/", *LETTERS, *LETTERS.upper()[:26], *(f"▁{word}" for word in WORDS)]
    backend = Tokenizer(models.Unigram([(piece, 0.0 if piece in specials else -5.0) for piece in pieces], unk_id=3))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    backend.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    names = dict(zip(("cls_token", "pad_token", "sep_token", "unk_token", "mask_token"), specials, strict=True))
    return transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **names)


def test_nezha_matches_transformers_4_39():
    reference = load_file(FIXTURES / "nezha/reference.safetensors")
    inputs = {name: reference[name] for name in ("input_ids", "attention_mask", "token_type_ids")}
    torch.testing.assert_close(
        load_backbone(FIXTURES / "nezha")(**inputs).last_hidden_state, reference["states"], atol=1e-5, rtol=0
    )
    torch.testing.assert_close(
        load_backbone(FIXTURES / "nezha", masked_lm=True)(**inputs).logits, reference["logits"], atol=1e-5, rtol=0
    )


@pytest.mark.parametrize("name", ["nezha", "nezha-as-bert", "roformer", "roberta-wwm-ext", "macbert", "ernie"])
def test_each_sohu_backbone_adapts_trains_saves_and_reloads(name, tmp_path):
    backbone = sohu_backbone(name, tmp_path / "backbone")
    original = next(w for key, w in torch.load(backbone / "pytorch_model.bin").items() if "word_embeddings" in key)
    settings = {"recipe": "sohu", "epochs": 1, "freeze": "embeddings", "swap": False, "allow_pickle": True}
    trained = likewise.train(TRAIN, tmp_path / "model", dev=DEV, backbone=backbone, **settings)
    loaded = Matcher.from_pretrained(tmp_path / "model")
    assert loaded.scorer.trainable.get_input_embeddings().weight.equal(original)
    assert np.array_equal(loaded.predict(TEXTS).probabilities, trained.predict(TEXTS).probabilities)
    assert len(loaded.scorer.tokenizer(["天气不错"])[0]) == (2 if name == "roformer" else 4)
    likewise.adapt(TRAIN, tmp_path / "adapted", backbone=backbone, allow_pickle=True)
    assert type(load_backbone(tmp_path / "adapted")) is type(loaded.scorer.trainable.backbone)
    if name == "nezha":
        code = "import sys, transformers as t; print(t.AutoModel.from_pretrained(sys.argv[1], trust_remote_code=True))"
        assert "NezhaModel" in run_python("-c", code, tmp_path / "model", without_likewise=True).stdout


@pytest.mark.parametrize("architecture", ["bi", "cross"])
@pytest.mark.parametrize("family", ["xlm-roberta", "distilbert", "modernbert", "mpnet"])
def test_other_families_even_in_half_precision(family, architecture, tmp_path):
    tokenizer = unigram_tokenizer() if family in ("xlm-roberta", "mpnet") else bert_tokenizer()
    ids = {"pad_token_id": tokenizer.pad_token_id} | dict.fromkeys(
        ["bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"], 2
    )
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer), max_position_embeddings=40, **ids, **SIZES
    )
    transformers.AutoModel.from_config(config).half().save_pretrained(tmp_path / "backbone")
    tokenizer.save_pretrained(tmp_path / "backbone")
    settings = {"backbone": tmp_path / "backbone", "architecture": architecture, "epochs": 1}
    matcher = likewise.train(likewise.read_pairs(TRAIN).select(range(80)), tmp_path / "model", **settings)
    model, tokenizer = (
        auto.from_pretrained(tmp_path / "model") for auto in (transformers.AutoModel, transformers.AutoTokenizer)
    )
    pairs = [*PAIRS[:3], ("storm </s></s> river [SEP] flood", "storm " * 90)]
    inputs = tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")
    alone = [matcher.predict([pair]).probabilities[0] for pair in pairs]
    np.testing.assert_allclose(model(**inputs).logits.sigmoid().detach(), alone, atol=1e-4)
    if architecture == "bi":
        single = tokenizer("storm hits the river", return_tensors="pt")
        expected = model.backbone(single["input_ids"]).last_hidden_state
        torch.testing.assert_close(model(**single).last_hidden_state, expected, atol=1e-5, rtol=1e-4)


def test_a_likewise_model_can_be_a_backbone(matcher, folder):
    model, _ = ARCHITECTURES["bi"].from_backbone(folder)
    torch.testing.assert_close(model.backbone.state_dict(), matcher.scorer.trainable.backbone.state_dict())


def test_a_pickled_or_incomplete_backbone_is_refused(backbone, tmp_path):
    with pytest.raises(LikewiseError, match="--allow-pickle"):
        likewise.train(TRAIN, tmp_path / "model", backbone=sohu_backbone("macbert", tmp_path / "pickled"))
    broken = shutil.copytree(backbone, tmp_path / "broken")
    weights = load_file(backbone / "model.safetensors")
    save_file({name: weight for name, weight in weights.items() if "layer.1" not in name}, broken / "model.safetensors")
    with pytest.raises(LikewiseError, match="lacks 16 of the encoder's weights"):
        likewise.train(TRAIN, tmp_path / "model", backbone=broken)


@pytest.mark.parametrize("has_capitals", [False, True])
def test_a_cased_tokenizer_lowers_the_case_only_if_it_has_no_capitals(has_capitals, tmp_path):
    capitals = [f"{prefix}{letter}" for prefix in ("", "##") for letter in string.ascii_uppercase]
    tokens = [*CHINESE, *capitals] if has_capitals else CHINESE
    backbone = save_backbone(tmp_path / "backbone", tokens)
    vocabulary = {token: at for at, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(backbone)
    Matcher.from_pretrained(backbone).save(tmp_path / "model")
    matcher = Matcher.from_pretrained(tmp_path / "model")
    capital, small = matcher.scorer.tokenizer(["Nike很好", "nike很好"])
    assert (capital != small) == has_capitals
    assert matcher.predict([("今天Nike很好", "今天Adidas很好")]).probabilities[0, 0] < 0.9999
