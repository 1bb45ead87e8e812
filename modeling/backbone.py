"""Loads a pretrained text encoder, whole or not at all."""

import inspect
from pathlib import Path
from typing import Any

import torch
from transformers import MODEL_FOR_MASKED_LM_MAPPING, MODEL_MAPPING, PreTrainedConfig, PreTrainedModel

from .configuration import encoder_config_from
from .nezha import NezhaForMaskedLM, NezhaModel


def _encoder_class(config: PreTrainedConfig) -> tuple[type[PreTrainedModel], dict[str, Any]]:
    """The class, and the options that leave out its pooler: an unused weight breaks distributed training."""
    model_class = NezhaModel if config.model_type == "nezha" else MODEL_MAPPING[type(config)]
    has_pooler = "add_pooling_layer" in inspect.signature(model_class.__init__).parameters
    return model_class, {"add_pooling_layer": False} if has_pooler else {}


def build_encoder(config: PreTrainedConfig) -> PreTrainedModel:
    model_class, options = _encoder_class(config)
    return model_class._from_config(config, **options)


def load_backbone(name: str | Path, *, masked_lm: bool = False, allow_pickle: bool = False) -> PreTrainedModel:
    """A backbone in fp32, bare or with its masked-language head. Of a likewise model, its encoder."""
    settings, _ = PreTrainedConfig.get_config_dict(name)
    if not settings:
        raise ValueError("it has no config.json")
    nested = settings.get("model_type", "").startswith("likewise-") and "encoder_config" in settings
    config = encoder_config_from(settings["encoder_config"] if nested else settings)
    if config.is_encoder_decoder:
        raise ValueError("it is an encoder-decoder, and a backbone must be a text encoder such as BERT")
    is_nezha = config.model_type == "nezha"
    model_class, options = _encoder_class(config)
    if masked_lm:
        model_class, options = NezhaForMaskedLM if is_nezha else MODEL_FOR_MASKED_LM_MAPPING[type(config)], {}
    prefix = f"{model_class.base_model_prefix}."
    renamed = r"^backbone\." if nested else r"^bert\." if is_nezha else None
    model, loading = model_class.from_pretrained(
        name,
        config=config,
        dtype=torch.float32,
        use_safetensors=None if allow_pickle else True,
        key_mapping={renamed: prefix} if renamed else None,
        output_loading_info=True,
        **options,
    )
    missing = sorted(key for key in loading["missing_keys"] if not masked_lm or key.startswith(prefix))
    if missing:
        raise ValueError(f"its checkpoint lacks {len(missing)} of the encoder's weights, such as {missing[0]}")
    return model
