"""What a saved model's config.json holds."""

from collections.abc import Sequence
from typing import Any, ClassVar

from transformers import AutoConfig, PreTrainedConfig

from .nezha import NezhaConfig

FORMAT_VERSION = 1

# transformers lets these keys of a config.json name a kernel to download and run, or a pickle to load.
_UNSAFE_KEYS = ("attn_implementation", "experts_implementation", "transformers_weights", "quantization_config")


def without_unsafe_keys(settings: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if not key.endswith(_UNSAFE_KEYS)}


def encoder_config_from(settings: dict[str, Any]) -> PreTrainedConfig:
    """Build a backbone's config anew: a live one carries its local path and its attention state."""
    settings = without_unsafe_keys(settings)
    for key in ("_name_or_path", "name_or_path", "auto_map", "architectures", "dtype", "torch_dtype"):
        settings.pop(key, None)
    model_type = settings.pop("model_type", None)
    # NEZHA's first checkpoints call themselves BERT.
    if model_type == NezhaConfig.model_type or settings.get("use_relative_position"):
        return NezhaConfig(**settings)
    return AutoConfig.for_model(model_type, **settings)


class PairConfig(PreTrainedConfig):
    """Settings shared by both architectures. The heads' names are the labels in `id2label`.

    Attributes:
        prefix_ids, separator_ids, suffix_ids: what the tokenizer puts before, between and after two texts.
        window_length: the tokens that the encoder sees at once, special ones included.
        max_tokens: the tokens of one text that are read, in windows.
        long_texts: "windows", or "truncate" to read a single window.
        head: "evidence", "cls", "sbert" or "additive".
        implies: pairs [B, A] of heads, where yes for B means yes for A.
        thresholds: for each head, one for "all" pairs and any for a length group. None until calibrated.
        fingerprint: the hash of the weights that the thresholds and calibration were chosen for.
    """

    sub_configs: ClassVar[dict[str, Any]] = {"encoder_config": AutoConfig}

    encoder_config: Any = None
    format_version: int = FORMAT_VERSION
    prefix_ids: Sequence[int] = ()
    separator_ids: Sequence[int] = ()
    suffix_ids: Sequence[int] = ()
    pad_token_id: int = 0
    unk_token_id: int | None = None
    window_length: int = 128
    max_tokens: int = 4096
    long_texts: str = "windows"
    head: str = "evidence"
    head_size: int = 128
    co_attention: bool = True
    alignment_evidence: bool = True
    symmetric: bool = True
    head_dropout: float = 0.1
    dropout_samples: int = 1
    focal_gamma: float = 0.0
    implies: Sequence[Sequence[str]] = ()
    thresholds: dict[str, dict[str, float]] | None = None
    fingerprint: str | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(f"This model has format {self.format_version}. Upgrade likewise to open it.")
        nested = self.encoder_config or {"model_type": "bert"}
        self.encoder_config = encoder_config_from(nested if isinstance(nested, dict) else nested.to_dict())
        self.problem_type = "multi_label_classification"
        self.sentence_transformers = {"activation_fn": "torch.nn.modules.activation.Sigmoid"}
        super().__post_init__(**kwargs)

    def get_text_config(self, *args: Any, **kwargs: Any) -> PreTrainedConfig:
        return self.encoder_config

    @property
    def heads(self) -> list[str]:
        return [self.id2label[position] for position in range(len(self.id2label))]

    @property
    def hidden_size(self) -> int:
        return self.encoder_config.hidden_size


class BiEncoderConfig(PairConfig):
    model_type = "likewise-bi-encoder"


class CrossEncoderConfig(PairConfig):
    """`gated` is described in `CrossEncoderForSequenceClassification`."""

    model_type = "likewise-cross-encoder"

    gated: bool = False
