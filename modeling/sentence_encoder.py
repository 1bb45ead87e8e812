"""Reads how a backbone turns a text into a vector, from its sentence-transformers files. None of its code runs."""

import json
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file
from torch import Tensor
from transformers.utils import cached_file

from ..formats import BI_ENCODER, CONFIG, CROSS_ENCODER
from ..inputs.pooling import MODES
from .configuration import encoder_config_from
from .projection import ACTIVATIONS

# How older files name the modes, in the order that their vectors are joined.
_MODE_SWITCHES = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_TASK_HEADS = ("Classification", "ForQuestionAnswering", "ForMultipleChoice")
_CARRIED = ("pooling", "pool_prompt", "projection", "prompt_ids")


class SentenceEncoder(NamedTuple):
    """The default is a plain encoder, which is mean-pooled.

    Attributes:
        settings: the config's `pooling`, `pool_prompt` and `projection`.
        weights: those of the projection.
    """

    settings: Mapping[str, Any] = MappingProxyType({})
    weights: Mapping[str, Tensor] = MappingProxyType({})
    prompt: str = ""
    lower_case: bool = False

    @property
    def cased_prompt(self) -> str:
        return self.prompt.lower() if self.lower_case else self.prompt

    def with_prompt(self, prompt: str) -> "SentenceEncoder":
        settings = {name: value for name, value in self.settings.items() if name != "prompt_ids"}
        return self._replace(settings=settings, prompt=prompt)

    @classmethod
    def of_model(cls, config: Mapping[str, Any], weights: Mapping[str, Tensor]) -> "SentenceEncoder":
        """What a likewise model's config and weights hold of its backbone's."""
        prefix = "classifier.projection."
        kept = {name.removeprefix(prefix): weight for name, weight in weights.items() if name.startswith(prefix)}
        return cls({name: config[name] for name in _CARRIED if name in config}, kept)


def find_file(name: str | Path, *parts: str) -> str | None:
    return cached_file(str(name), "/".join(filter(None, parts)), _raise_exceptions_for_missing_entries=False)


def _read(name: str | Path, *parts: str) -> Any:
    file = find_file(name, *parts)
    return json.loads(Path(file).read_bytes()) if file else {}


def _pooling(saved: dict[str, Any]) -> dict[str, Any]:
    modes = saved.get("pooling_mode") or [mode for switch, mode in _MODE_SWITCHES.items() if saved.get(switch)]
    modes = [modes] if isinstance(modes, str) else modes or ["mean"]
    if not set(modes) <= set(MODES):
        raise ValueError(f"its pooling {modes} is not one of {', '.join(MODES)}")
    return {"pooling": modes, "pool_prompt": saved.get("include_prompt", True)}


def _dense(saved: dict[str, Any]) -> dict[str, Any]:
    activation = saved.get("activation_function", "Tanh").rpartition(".")[2]
    if activation not in ACTIVATIONS or saved.get("module_input_name", "sentence_embedding") != "sentence_embedding":
        raise ValueError(f"its Dense layer, with {activation}, is of a form that likewise can't reproduce")
    sizes = {name: saved[name] for name in ("in_features", "out_features")}
    return sizes | {
        "bias": saved.get("bias", True),
        "activation": activation,
        "use_residual": saved.get("use_residual", False),
    }


def _dense_weights(name: str | Path, path: str, allow_pickle: bool) -> dict[str, Tensor]:
    if file := find_file(name, path, "model.safetensors"):
        return load_file(file)
    if allow_pickle and (file := find_file(name, path, "pytorch_model.bin")):
        return torch.load(file, map_location="cpu", weights_only=True)
    raise ValueError(f"its layer {path} has no model.safetensors")


def _truncation(size: int, kept: int) -> tuple[dict[str, Any], Tensor]:
    """A saved `truncate_dim`, as a Dense layer that passes the first dimensions on."""
    return _dense(
        {"in_features": size, "out_features": kept, "bias": False, "activation_function": "Identity"}
    ), torch.eye(kept, size)


def _kind(module: Mapping[str, Any]) -> str:
    return module["type"].rpartition(".")[2]


def encoder_folder(name: str | Path) -> str | Path:
    """Older sentence encoders keep their transformer in a folder of its own."""
    path = next((module["path"] for module in _read(name, "modules.json") if _kind(module) == "Transformer"), "")
    if not path:
        return name
    return (
        Path(name) / path
        if Path(name).is_dir()
        else Path(snapshot_download(str(name), allow_patterns=f"{path}/*")) / path
    )


def task_head(name: str | Path) -> str | None:
    """The class of a checkpoint that was trained to answer through a head, unless it is also a sentence encoder."""
    config = _read(name, CONFIG)
    if config.get("model_type") in (BI_ENCODER, CROSS_ENCODER) or "Pooling" in map(_kind, _read(name, "modules.json")):
        return None
    return next((each for each in config.get("architectures") or () if each.endswith(_TASK_HEADS)), None)


def read_sentence_encoder(name: str | Path, allow_pickle: bool = False) -> SentenceEncoder:
    config = _read(name, CONFIG)
    if config.get("model_type") in (BI_ENCODER, CROSS_ENCODER):
        saved = find_file(name, "model.safetensors") if any(config.get("projection", ())) else None
        return SentenceEncoder.of_model(config, load_file(saved) if saved else {})
    modules = _read(name, "modules.json")
    if not modules:
        return SentenceEncoder()
    settings, layers, weights = dict[str, Any](), list[dict[str, Any]](), dict[str, Tensor]()
    for module in modules:
        kind, path = _kind(module), module["path"]
        if kind == "Pooling":
            settings |= _pooling(_read(name, path, CONFIG))
        elif kind == "Dense":
            loaded = _dense_weights(name, path, allow_pickle)
            weights |= {f"layers.{len(layers)}.{key}": weight for key, weight in loaded.items()}
            layers.append(_dense(_read(name, path, CONFIG)))
        elif kind == "Normalize":
            layers.append({})
        elif kind not in ("Transformer", "Dropout"):
            raise ValueError(f"it has a {kind} module, which likewise can't reproduce")
    about = _read(name, "config_sentence_transformers.json")
    prompt = (about.get("prompts") or {}).get(about.get("default_prompt_name")) or ""
    folder = encoder_folder(name)
    if kept := about.get("truncate_dim"):
        pooled = encoder_config_from(_read(folder, CONFIG)).hidden_size * len(settings.get("pooling", ["mean"]))
        size = next((layer["out_features"] for layer in reversed(layers) if layer), pooled)
        layer, weights[f"layers.{len(layers)}.linear.weight"] = _truncation(size, min(kept, size))
        layers.append(layer)
    lower_case = _read(folder, "sentence_bert_config.json").get("do_lower_case", False)
    return SentenceEncoder(settings | {"projection": layers}, weights, prompt, lower_case)
