"""One of transformers' sequence classifiers, run by PyTorch."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import CONFIG_MAPPING, AutoModelForSequenceClassification, AutoTokenizer

from ...formats import CLASSIFIER_KEY
from ...modeling.backbone import NO_HUB_KERNELS
from ...modeling.checkpoint import share_weights
from ...modeling.configuration import without_unsafe_keys
from ...modeling.packed import longest_row
from ...storage.layouts import MODEL
from ...terminal import quiet_libraries
from ..classifier import Classifier
from ..tokenizer import TextTokenizer
from ..workers import Workers
from . import Placement
from .deberta import deberta_logits, is_deberta_v3
from .pytorch import choose_device, dtype_named, workers_on


def logits_of(model: Any, config: Any, ids: Tensor, sides: Tensor, mask: Tensor) -> Tensor:
    """Our own arithmetic has no dropout, and would bypass a wrapper that shares gradients among processes."""
    if is_deberta_v3(config) and not model.training and hasattr(model, "deberta"):
        return deberta_logits(model, ids, sides, mask)
    segments = {"token_type_ids": sides} if getattr(config, "type_vocab_size", 0) > 1 else {}
    return model(input_ids=ids, attention_mask=mask, **segments).logits


class TorchClassifier:
    layout = MODEL

    def __init__(self, model: Any, dtype: Any = None) -> None:
        self.model, self.dtype = model.eval(), dtype_named(dtype) or torch.float32
        self.config = json.loads(model.config.to_json_string()) | {"id2label": model.config.id2label}

    def workers(self, tokens: int) -> Workers:
        return workers_on(self.model.device, tokens)

    @torch.no_grad()
    def __call__(self, ids: np.ndarray, sides: np.ndarray, mask: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(each).to(self.model.device) for each in (ids, sides, mask))
        with torch.autocast(self.model.device.type, self.dtype, enabled=self.dtype != torch.float32):
            return logits_of(self.model, self.model.config, *inputs).float().cpu().numpy()

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for _, weight in sorted(self.model.state_dict().items()):
            digest.update(weight.detach().float().cpu().contiguous().numpy())
        return digest.hexdigest()

    def size(self) -> int:
        return self.model.get_memory_footprint()

    def save(self, folder: Path) -> None:
        with quiet_libraries():
            self.model.save_pretrained(folder)
        share_weights(folder)


def torch_model(classifier: Classifier) -> Any:
    assert isinstance(classifier.backend, TorchClassifier)
    return classifier.backend.model


def load_classifier(folder: Path, saved: dict[str, Any], placement: Placement) -> TorchClassifier:
    left_out = (CLASSIFIER_KEY, "format_version", "auto_map", "_name_or_path")
    settings = {name: value for name, value in without_unsafe_keys(saved).items() if name not in left_out}
    config = CONFIG_MAPPING[saved["model_type"]].from_dict(settings)
    with quiet_libraries():
        model, loading = AutoModelForSequenceClassification.from_pretrained(
            folder, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True, **NO_HUB_KERNELS
        )
    if loading["missing_keys"]:
        raise ValueError(f"it lacks weights, such as {min(loading['missing_keys'])}")
    return TorchClassifier(model.to(choose_device(placement.device)), placement.dtype)


def pretrained_classifier(folder: Path, saved: dict[str, Any], placement: Placement) -> Classifier:
    """For a checkpoint that likewise didn't save."""
    backend = load_classifier(folder, saved, placement)
    with quiet_libraries():
        tokenizer = AutoTokenizer.from_pretrained(folder, config=backend.model.config, trust_remote_code=False)
    limit = min(tokenizer.model_max_length, longest_row(backend.model.config))
    return Classifier(backend, TextTokenizer.of(tokenizer), limit)
