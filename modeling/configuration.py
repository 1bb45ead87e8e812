"""A model's settings as transformers' configs."""

from typing import Any, ClassVar

import transformers
from transformers import CONFIG_MAPPING, AutoConfig, PretrainedConfig

from ..formats import BI_ENCODER, CROSS_ENCODER, FORMAT_VERSION
from ..inputs.settings import FIELDS, Settings
from .nezha import NezhaConfig

# transformers lets these keys of a config.json name a kernel to download and run, or a pickle to load.
_UNSAFE_KEYS = ("attn_implementation", "experts_implementation", "transformers_weights", "quantization_config")
# What transformers 4 calls the bases of the layers that see the whole text, and of those that see a window.
_ROPE_BASES = {
    "gemma3_text": ("rope_theta", "rope_local_base_freq"),
    "modernbert": ("global_rope_theta", "local_rope_theta"),
}


def without_unsafe_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not key.endswith(_UNSAFE_KEYS)}


def _rope_for_transformers_4(model_type: str, rope: dict[str, Any]) -> dict[str, Any]:
    """Version 5 saves rotary positions under one key, which version 4 would pass over without a word."""

    def scaling(parameters: dict[str, Any]) -> dict[str, Any]:
        rest = {
            name: value for name, value in parameters.items() if name not in ("rope_theta", "partial_rotary_factor")
        }
        return {} if rest.get("rope_type", "default") == "default" else {"rope_scaling": rest}

    if "rope_theta" in rope:
        return {name: rope[name] for name in ("rope_theta", "partial_rotary_factor") if name in rope} | scaling(rope)
    whole, window = rope.get("full_attention"), rope.get("sliding_attention")
    if model_type not in _ROPE_BASES or not (whole and window) or scaling(window):
        raise ValueError(f"its rotary positions need transformers 5, and this is {transformers.__version__}")
    return dict(zip(_ROPE_BASES[model_type], (whole["rope_theta"], window["rope_theta"]), strict=True)) | scaling(whole)


def encoder_config_from(settings: dict[str, Any]) -> PretrainedConfig:
    """Build a backbone's config anew: a live one carries its local path and its attention state."""
    settings = without_unsafe_keys(settings)
    for key in ("_name_or_path", "name_or_path", "auto_map", "architectures", "dtype", "torch_dtype"):
        settings.pop(key, None)
    model_type = settings.pop("model_type", None)
    # NEZHA's first checkpoints call themselves BERT.
    if model_type == NezhaConfig.model_type or settings.get("use_relative_position"):
        return NezhaConfig(**settings)
    if model_type not in CONFIG_MAPPING:
        raise ValueError(f"its model type {model_type!r} is unknown to transformers {transformers.__version__}")
    if settings.get("rope_parameters") and transformers.__version__.startswith("4."):
        settings |= _rope_for_transformers_4(model_type, settings["rope_parameters"])
    return AutoConfig.for_model(model_type, **settings)


class PairConfig(Settings, PretrainedConfig):
    """`Settings` describes the fields. Each config has an `__init__`, the form that transformers 4 and 5 share."""

    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}

    def __init__(self, encoder_config: Any = None, **settings: Any) -> None:
        fields = {name: settings.pop(name, getattr(Settings, name)) for name in FIELDS}
        if fields["format_version"] > FORMAT_VERSION:
            raise ValueError(f"This model has format {fields['format_version']}. Upgrade likewise to open it.")
        nested = encoder_config or {"model_type": "bert"}
        self.encoder_config = encoder_config_from(nested if isinstance(nested, dict) else nested.to_dict())
        super().__init__(**settings)
        self.update(fields)
        self.problem_type = "multi_label_classification"
        self.sentence_transformers = {"activation_fn": "torch.nn.modules.activation.Sigmoid"}

    def get_text_config(self, *args: Any, **kwargs: Any) -> PretrainedConfig:
        return self.encoder_config

    @property
    def hidden_size(self) -> int:
        return self.encoder_config.hidden_size


class BiEncoderConfig(PairConfig):
    model_type = BI_ENCODER

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)


class CrossEncoderConfig(PairConfig):
    model_type = CROSS_ENCODER

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
