"""Untrained, a model's cosine is that of the sentence encoder that it is built on."""

import json
import os

import numpy as np
import pytest
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, LayerNorm, Normalize, Pooling, Transformer
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

import likewise
from likewise import LikewiseError, Matcher
from likewise.modeling import ARCHITECTURES
from likewise.scoring.backends.pytorch import probe_numbers, scorer_of
from tests.conftest import REAL_HUB
from tests.tiny import DEV, HEADLINES, PAIRS, ROOT, SIZES, TOKENS, TRAIN, run_python


def save_encoder(folder, backbone, pooling="mean", layers=(), prompt=None, include_prompt=True, lower_case=False):
    torch.manual_seed(0)
    modules = [Transformer(str(backbone)), Pooling(32, pooling, include_prompt), *(layer() for layer in layers)]
    prompts = {"prompts": {"query": prompt}, "default_prompt_name": "query"} if prompt else {}
    SentenceTransformer(modules=modules, **prompts).save(str(folder), create_model_card=False)
    file = folder / "sentence_bert_config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"do_lower_case": lower_case}))
    return folder


def assert_same_cosines(name, prompt=None):
    peer, pairs = SentenceTransformer(str(name)), PAIRS[:8]
    first, second = (peer.encode(list(side), prompt=prompt) for side in zip(*pairs, strict=True))
    model, tokenizer = ARCHITECTURES["bi"].from_backbone(name, prompt=prompt)
    cosines = probe_numbers(scorer_of(model, tokenizer), model, pairs)[:, 0]
    np.testing.assert_allclose(cosines, peer.similarity_pairwise(first, second), atol=1e-5)
    embedded = model(**tokenizer([text for text, _ in pairs], padding=True, return_tensors="pt")).pooler_output
    np.testing.assert_allclose(embedded.detach(), first, atol=1e-4)


LAYERS = [
    lambda: Dense(32, 20),
    Normalize,
    lambda: Dense(20, 12, False, torch.nn.Identity(), use_residual=True),
    Normalize,
]
CASES = {
    **{mode: {"pooling": mode} for mode in Pooling.POOLING_MODES},
    "several": {"pooling": ["cls", "max"]},
    "dense": {"pooling": "cls", "layers": LAYERS},
    "prompt": {"prompt": "query: "},
    "prompt not pooled": {"prompt": "query: ", "include_prompt": False, "pooling": "weightedmean"},
}


@pytest.mark.parametrize("case", CASES)
def test_pooling_layers_and_prompts(backbone, tmp_path, case):
    assert_same_cosines(save_encoder(tmp_path, backbone, **CASES[case]))


def test_lower_casing(backbone, tmp_path):
    transformers.AutoModel.from_pretrained(backbone).save_pretrained(tmp_path / "cased")
    vocabulary = {token: at for at, token in enumerate(TOKENS)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(tmp_path / "cased")
    assert_same_cosines(save_encoder(tmp_path / "encoder", tmp_path / "cased", prompt="Query: ", lower_case=True))


def test_a_decoder_that_embeds_by_its_last_token(tmp_path):
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(
        HEADLINES, trainers.BpeTrainer(vocab_size=500, special_tokens=["<end>"], initial_alphabet=alphabet)
    )
    backend.post_processor = processors.TemplateProcessing("$A <end>", "$A $B <end>", [("<end>", 0)])
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<end>", pad_token="<end>"
    ).save_pretrained(tmp_path / "decoder")
    config = transformers.LlamaConfig(vocab_size=500, num_key_value_heads=2, **SIZES)
    transformers.LlamaModel(config).save_pretrained(tmp_path / "decoder")
    encoder = save_encoder(tmp_path / "encoder", tmp_path / "decoder", "lasttoken", prompt="query: ")
    assert_same_cosines(encoder)
    assert likewise.train(TRAIN, tmp_path / "model", backbone=encoder, epochs=1).predict(PAIRS).matches.any()


@pytest.mark.parametrize("architecture", ["bi", "cross"])
def test_it_all_stays_with_the_model_its_student_and_its_export(backbone, tmp_path, architecture):
    encoder = save_encoder(tmp_path / "encoder", backbone, "cls", LAYERS, "query: ")
    trained = likewise.train(TRAIN, tmp_path / "model", dev=DEV, backbone=encoder, epochs=1, architecture=architecture)
    likewise.export(trained, tmp_path / "export")
    for name in ("model", "export"):
        loaded = Matcher.from_pretrained(tmp_path / name).predict(PAIRS).probabilities
        np.testing.assert_allclose(loaded, trained.predict(PAIRS).probabilities, atol=1e-3)
    settings = likewise.distill(trained, TRAIN, tmp_path / "student", dev=DEV, epochs=1).scorer.settings
    assert (settings.pooling, len(settings.projection), len(settings.prompt_ids)) == (["cls"], 4, 6)


def test_an_adapted_backbone_is_pooled_as_the_original(backbone, tmp_path):
    likewise.adapt(TRAIN, tmp_path / "adapted", backbone=save_encoder(tmp_path / "encoder", backbone, "cls", LAYERS))
    config = ARCHITECTURES["bi"].from_backbone(tmp_path / "adapted")[0].config
    assert (config.pooling, len(config.projection)) == (["cls"], 4)


def test_a_module_that_can_not_be_reproduced_is_refused(backbone, tmp_path):
    with pytest.raises(LikewiseError, match="has a LayerNorm module"):
        likewise.train(
            TRAIN, tmp_path / "model", backbone=save_encoder(tmp_path / "e", backbone, layers=[lambda: LayerNorm(32)])
        )


def test_e5_with_its_prefix():
    code = """import sys, huggingface_hub
files = ["*.json", "*.txt", "model.safetensors"]
try: folder = huggingface_hub.snapshot_download("intfloat/e5-small-v2", allow_patterns=files)
except OSError: sys.exit(3)
print(folder)"""
    done = run_python(
        "-c",
        code,
        check=False,
        cwd=ROOT,
        env={name: value for name, value in os.environ.items() if not name.startswith("HF_")} | REAL_HUB,
    )
    if done.returncode == 3:
        pytest.skip("intfloat/e5-small-v2 can't be downloaded")
    assert_same_cosines(done.stdout.strip(), prompt="query: ")
