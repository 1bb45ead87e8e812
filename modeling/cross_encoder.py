"""The cross-encoder: the encoder sees both texts at once, with real segment ids and in a canonical order."""

from typing import Any, Self

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..kinds.kind import Heads
from .base import PairModel
from .configuration import CrossEncoderConfig
from .packed import is_bert_shaped
from .sentence_encoder import SentenceEncoder

# A gate must travel several units, and Adam moves a weight by about the learning rate in a step.
_GATE_SCALE = 20.0
# From the lowest layer to the top one: the texts are first read apart, and meet as the layers rise.
_FIRST_GATES = (-8.0, -2.0)


class CrossEncoderForSequenceClassification(PairModel):
    """A sentence encoder has never seen two texts joined, and joining them disturbs what it knows.

    With `gated`, each text keeps its own special tokens and positions, the second segment's embedding starts as
    the first's, and a learned gate for each attention head sets how much attention crosses between the texts.
    """

    config_class = CrossEncoderConfig

    def __init__(self, config: CrossEncoderConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        if config.gated:
            layers, heads = config.encoder_config.num_hidden_layers, config.encoder_config.num_attention_heads
            self.gates = nn.Parameter(torch.linspace(*_FIRST_GATES, layers)[:, None].repeat(1, heads) / _GATE_SCALE)
        self.post_init()

    @classmethod
    def from_encoder(
        cls,
        backbone: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        heads: Heads,
        sentences: SentenceEncoder,
        **settings: Any,
    ) -> tuple[Self, PreTrainedTokenizerBase]:
        settings["gated"] = settings.get("gated", True) and is_bert_shaped(backbone.config)
        if settings["gated"]:
            segments = backbone.embeddings.token_type_embeddings.weight.data
            segments[1:] = segments[0].clone()
        return super().from_encoder(backbone, tokenizer, heads, sentences, **settings)

    def attention_gates(self) -> Tensor | None:
        return self.gates * _GATE_SCALE if self.config.gated else None
