"""Tiny random backbones in the layouts of real checkpoints, and the example data."""

import csv
import os
import re
import string
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModel,
    BertConfig,
    BertForSequenceClassification,
    BertModel,
    BertTokenizer,
    PreTrainedTokenizerFast,
)

ROOT = Path(__file__).parent.parent
EXAMPLES, FIXTURES = ROOT / "examples", ROOT / "tests" / "fixtures"
TRAIN, DEV, TEST = (EXAMPLES / f"{split}.csv" for split in ("train", "dev", "test"))
REAL_DATA = Path(os.environ.get("LIKEWISE_DATA", ROOT.parent / "shared" / "data"))
needs_real_data = pytest.mark.skipif(
    not REAL_DATA.is_dir(), reason="set LIKEWISE_DATA to the folder of public data sets"
)
SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 48}


def read_rows(file, **options):
    with Path(file).open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text, **options))


def write_rows(file, rows, **options):
    with file.open("w", encoding="utf-8", newline="") as text:
        csv.writer(text, **options).writerows(rows)
    return file


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


HEADLINES = [row["text"] for row in read_rows(EXAMPLES / "headlines.csv")]
PAIRS = [(row["text_a"], row["text_b"]) for row in read_rows(TEST)]
LETTERS = string.ascii_lowercase + string.digits
WORDS = sorted(set(re.findall(r"[a-z]{2,}", " ".join(HEADLINES).lower())))
TOKENS = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *LETTERS,
    *string.punctuation,
    *(f"##{c}" for c in LETTERS),
    *WORDS,
]


def bert_tokenizer(tokens=TOKENS):
    return BertTokenizer(vocab={token: at for at, token in enumerate(tokens)})


def save_backbone(folder, tokens=TOKENS, **sizes):
    """Its "pretraining" is that the words of one topic have somewhat alike vectors."""
    torch.manual_seed(0)
    model = BertModel(BertConfig(vocab_size=len(tokens), **SIZES | sizes))
    vectors, topics = model.get_input_embeddings().weight.data.mul_(3), torch.randn(6, model.config.hidden_size)
    for topic, direction in enumerate(topics):
        text = " ".join(HEADLINES[27 * topic : 27 * (topic + 1)]).lower().split()
        vectors[[at for at, token in enumerate(tokens) if len(token) > 3 and token in text]] += 0.03 * direction
    model.save_pretrained(folder)
    bert_tokenizer(tokens).save_pretrained(folder)
    return folder


def save_classifier(folder, labels=("contradiction", "entailment", "neutral"), tokens=TOKENS, **sizes):
    torch.manual_seed(0)
    named = {"vocab_size": len(tokens), "id2label": dict(enumerate(labels))}
    BertForSequenceClassification(BertConfig(**named, initializer_range=0.2, **SIZES | sizes)).save_pretrained(folder)
    bert_tokenizer(tokens).save_pretrained(folder)
    return folder


def save_rotary_backbone(folder, family):
    """Its positions have bases that are no version's default, and weights large enough for them to matter."""
    torch.manual_seed(0)
    layers = ["full_attention", "sliding_attention"]
    rope = [{"rope_type": "default", "rope_theta": theta} for theta in (3.0, 7.0)]
    settings = {"rope_parameters": dict(zip(layers, rope, strict=True)), "layer_types": layers}
    settings = {"rope_parameters": rope[0]} if family == "qwen3" else settings
    if family == "modernbert":
        settings |= {"global_attn_every_n_layers": 2, "cls_token_id": 2, "sep_token_id": 3}
    else:
        settings |= {"num_key_value_heads": 2, "head_dim": 16}
    ids = {"vocab_size": len(TOKENS), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
    config = AutoConfig.for_model(family, initializer_range=0.2, **SIZES, **ids, **settings)
    AutoModel.from_config(config).save_pretrained(folder)
    names = {f"{name.lower()}_token": f"[{name}]" for name in ("PAD", "UNK", "CLS", "SEP")}
    PreTrainedTokenizerFast(tokenizer_object=bert_tokenizer().backend_tokenizer, **names).save_pretrained(folder)
    return folder


def run_python(*arguments, without_likewise=False, check=True, **options):
    """Run Python in a new process: a script and its arguments, or "-c" and code."""
    arguments = list(map(str, arguments))
    if without_likewise:
        runner = "exec(sys.argv[0], {})" if arguments[0] == "-c" else "runpy.run_path(sys.argv[0], run_name='__main__')"
        hidden = f"import runpy, sys; sys.modules['likewise'] = None; del sys.argv[0]; {runner}"
        arguments = ["-c", hidden, *arguments[arguments[0] == "-c" :]]
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, timeout=300, **options)
    assert not check or done.returncode == 0, done.stderr[-3000:]
    return done
