"""Opens a model, an export or an ensemble. Only JSON, safetensors and ONNX are read, and none of its code runs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from transformers import AutoTokenizer

from ..errors import LikewiseError, first_line
from ..modeling import ARCHITECTURES
from ..modeling.configuration import FORMAT_VERSION, without_unsafe_keys
from ..storage.outputs import PathLike
from .backends.pytorch import TorchScorer
from .decision import Decision
from .ensemble import ENSEMBLE_TYPE, EnsembleScorer
from .model import ModelScorer, Scorer

_DOWNLOADED = ["*.json", "*.safetensors", "*.onnx", "*.txt", "*.md"]
_MODELS = {model.config_class.model_type: model for model in ARCHITECTURES.values()}


def locate(name: PathLike, revision: str | None = None, token: str | None = None) -> Path:
    """The folder itself, or a Hub repository's download."""
    path = Path(name).expanduser()
    if path.is_dir():
        return path
    if path.exists() or len(path.parts) != 2 or path.is_absolute() or str(name).startswith("."):
        raise LikewiseError(f"There is no model folder {name}. Check the path, or give a Hub id such as OWNER/NAME.")
    try:
        return Path(snapshot_download(str(name), revision=revision, token=token, allow_patterns=_DOWNLOADED))
    except Exception as error:
        raise LikewiseError(
            f"{name} is neither a folder nor a Hub model that can be reached ({first_line(error)}). "
            "Check the name and the network; for a private model, run `hf auth login`."
        ) from error


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    """The libraries raise a dozen types of error for a broken file, and the remedy is always the same."""
    try:
        yield
    except (LikewiseError, MemoryError):
        raise
    except Exception as error:
        raise LikewiseError(
            f"{folder} is damaged or incomplete ({first_line(error)}). Copy, download or build it again."
        ) from error


def read_versioned(file: Path, kind: str) -> dict[str, Any]:
    if not file.is_file():
        raise LikewiseError(f"{file.parent} is not a likewise {kind}: it has no {file.name}. Check the path.")
    settings = json.loads(file.read_bytes())
    if settings.get("format_version", 0) > FORMAT_VERSION:
        raise LikewiseError(
            f"{file.parent} has format version {settings['format_version']}, which is newer than this likewise "
            f"reads ({FORMAT_VERSION}). Upgrade likewise."
        )
    return settings


def load_scorer(folder: Path, device: str | None = None) -> Scorer:
    settings = read_versioned(folder / "config.json", "model")
    if settings.get("model_type") == ENSEMBLE_TYPE:
        members = [load_scorer(folder / f"member-{number}", device) for number in range(settings["members"])]
        voters = [Decision(**voter) for voter in settings["voters"] or ()]
        return EnsembleScorer(members, Decision(**settings["decision"]), voters or None)
    if settings.get("model_type") not in _MODELS:
        raise LikewiseError(f"{folder} is not a likewise model. To train one on it, pass it to `train` as --backbone.")
    if not (folder / "tokenizer.json").is_file():
        raise LikewiseError(f"{folder} has no tokenizer.json. Save the tokenizer there, with save_pretrained().")
    model_class = _MODELS[settings["model_type"]]
    config = model_class.config_class(**without_unsafe_keys(settings))
    tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    scorer: ModelScorer
    if settings.get("runtime") == "onnx":
        from .backends.onnx import OnnxScorer

        scorer = OnnxScorer.load(folder, config, tokenizer)
    else:
        model = model_class.from_pretrained(folder, config=config, use_safetensors=True, dtype=torch.float32)
        scorer = TorchScorer(model.to(device or ("cuda" if torch.cuda.is_available() else "cpu")), tokenizer)
    if config.fingerprint and config.fingerprint != scorer.fingerprint():
        raise ValueError("its weights are not the ones that it was saved with")
    return scorer
