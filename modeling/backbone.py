"""Loads a pretrained text encoder, whole or not at all."""

import inspect
from pathlib import Path
from typing import Any

import torch
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING,
    MODEL_MAPPING,
    AutoModel,
    PretrainedConfig,
    PreTrainedModel,
)

from .configuration import encoder_config_from
from .nezha import NezhaForMaskedLM, NezhaModel
from .packed import is_bert_shaped
from .sentence_encoder import find_file

# On a GPU, transformers would fetch compiled kernels from the Hub and run them, and fail where it can't reach the Hub.
NO_HUB_KERNELS: dict[str, Any] = {"use_kernels": False}
_SAFE_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")
# Tables that older checkpoints saved, and that follow from the config.
_CONSTANTS = ("position_ids", "token_type_ids", "positions_encoding", "inv_freq")


def _encoder_class(config: PretrainedConfig) -> tuple[type[PreTrainedModel], dict[str, Any]]:
    """The class, and the options that leave out its pooler: an unused weight breaks distributed training."""
    model_class = NezhaModel if config.model_type == "nezha" else MODEL_MAPPING[type(config)]
    has_pooler = "add_pooling_layer" in inspect.signature(model_class.__init__).parameters
    return model_class, {"add_pooling_layer": False} if has_pooler else {}


def build_encoder(config: PretrainedConfig) -> PreTrainedModel:
    model_class, options = _encoder_class(config)
    return model_class(config, **options) if model_class is NezhaModel else AutoModel.from_config(config, **options)


def _refuse_unused(encoder: PreTrainedModel, unused: set[str], prefix: str) -> None:
    """A task's head may be dropped. A weight inside the encoder means that this class computes something else."""
    parts = {name for name, _ in encoder.named_children()}
    inside = [key for key in unused if key.removeprefix(prefix).partition(".")[0] in parts]
    if dropped := sorted(key for key in inside if not key.endswith(_CONSTANTS)):
        raise ValueError(f"{type(encoder).__name__} would drop {len(dropped)} of its weights, such as {dropped[0]}")
    if (positions := getattr(encoder.config, "position_embedding_type", "absolute")) != "absolute" and is_bert_shaped(
        encoder.config
    ):
        raise ValueError(f"it has {positions} positions, which {type(encoder).__name__} no longer computes")


def load_backbone(name: str | Path, *, masked_lm: bool = False, allow_pickle: bool = False) -> PreTrainedModel:
    """A backbone in fp32, bare or with its masked-language head. Of a likewise model, its encoder."""
    settings, _ = PretrainedConfig.get_config_dict(name)
    if not settings:
        raise ValueError("it has no config.json")
    nested = settings.get("model_type", "").startswith("likewise-") and "encoder_config" in settings
    if nested and settings.get("runtime"):
        raise ValueError("it is an export, which holds no weights to train")
    config = encoder_config_from(settings["encoder_config"] if nested else settings)
    if config.is_encoder_decoder or type(config) in MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING:
        raise ValueError(
            f"it is an encoder-decoder ({config.model_type}) or half of one, and not a text encoder such as BERT"
        )
    is_nezha = config.model_type == "nezha"
    model_class, options = _encoder_class(config)
    if masked_lm:
        model_class, options = NezhaForMaskedLM if is_nezha else MODEL_FOR_MASKED_LM_MAPPING[type(config)], {}
    prefix = f"{model_class.base_model_prefix}."
    renamed = r"^backbone\." if nested else r"^bert\." if is_nezha else None
    # Asked for safetensors that a Hub repository lacks, transformers would take them from anyone's pull request.
    if not (allow_pickle or any(find_file(name, file) for file in _SAFE_WEIGHTS)):
        raise ValueError("it has no model.safetensors")
    model, loading = model_class.from_pretrained(
        name,
        config=config,
        dtype=torch.float32,
        use_safetensors=None if allow_pickle else True,
        key_mapping={renamed: prefix} if renamed else None,
        output_loading_info=True,
        **NO_HUB_KERNELS,
        **options,
    )
    missing = sorted(key for key in loading["missing_keys"] if not masked_lm or key.startswith(prefix))
    if missing:
        raise ValueError(f"its checkpoint lacks {len(missing)} of the encoder's weights, such as {missing[0]}")
    _refuse_unused(model.base_model, set(loading["unexpected_keys"]), prefix)
    return model
