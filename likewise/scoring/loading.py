"""Opens a model, an export or an ensemble. Only JSON, safetensors and ONNX are read, and none of its code runs."""

from pathlib import Path
from typing import Any

from ..errors import LikewiseError, first_line
from ..formats import CONFIG, ENSEMBLE
from ..storage.layouts import ADAPTER_CONFIG, MEMBER, MODULES, TOKENIZER, layout_of_config
from ..storage.reading import mismatched, read_versioned
from .backends import DEFAULT_RUNTIME, Placement, backend_module
from .decision import Decision
from .ensemble import EnsembleScorer
from .model import ModelScorer
from .scorer import Scorer
from .tokenizer import TextTokenizer


def _load_ensemble(folder: Path, saved: dict[str, Any], placement: Placement) -> Scorer:
    members = [load_scorer(folder / MEMBER.format(number), placement) for number in range(saved["members"])]
    voters = [Decision.from_saved(voter) for voter in saved["voters"] or ()]
    scorer = EnsembleScorer(members, Decision.from_saved(saved["decision"]), voters or None)
    if saved.get("fingerprint") not in (None, scorer.fingerprint(as_saved=True)):
        raise mismatched(folder, "a member")
    return scorer


def _belongs(tokenizer: TextTokenizer, saved: dict[str, Any]) -> bool:
    if saved.get("tokenizer_fingerprint"):
        return saved["tokenizer_fingerprint"] == tokenizer.fingerprint()
    # Format 1 kept only the vocabulary's size, which some backbones round up, and the special tokens.
    rows, size = saved["encoder_config"]["vocab_size"], tokenizer.backend.get_vocab_size()
    (first, second), framed = tokenizer(["a", "b"]), tokenizer.backend.encode("a", "b").ids
    expected = [*saved["prefix_ids"], *first, *saved["separator_ids"], *second, *saved["suffix_ids"]]
    return 0.95 * rows <= size <= rows and framed == expected


def _load_starter(folder: Path, placement: Placement) -> Scorer:
    from .starter.building import build_starter

    try:
        return build_starter(folder, placement)
    except (LikewiseError, MemoryError, PermissionError):
        raise
    except Exception as error:
        raise LikewiseError(
            f"{folder} is no likewise model, and can't serve as a sentence encoder: {first_line(error)}. "
            "Name another, such as sentence-transformers/all-MiniLM-L6-v2; `train --backbone` takes more kinds."
        ) from error


def load_scorer(folder: Path, placement: Placement) -> Scorer:
    if (folder / ADAPTER_CONFIG).is_file() and not (folder / CONFIG).is_file():
        from .backends.adapter import load_adapter

        return load_adapter(folder, lambda base: load_scorer(base, placement))
    if (folder / MODULES).is_file() and not (folder / CONFIG).is_file():
        return _load_starter(folder, placement)
    saved = read_versioned(folder / CONFIG, "model")
    if layout_of_config(saved) is None:
        return _load_starter(folder, placement)
    if saved["model_type"] == ENSEMBLE:
        return _load_ensemble(folder, saved, placement)
    tokenizer = TextTokenizer.read(folder)
    if not _belongs(tokenizer, saved):
        raise mismatched(folder, TOKENIZER)
    scorer = ModelScorer(
        backend_module(saved.get("runtime", DEFAULT_RUNTIME)).load(folder, saved, placement), tokenizer
    )
    if saved["fingerprint"] and saved["fingerprint"] != scorer.fingerprint():
        raise mismatched(folder, "the file of weights")
    return scorer
