"""What the two architectures share: an encoder, the heads, and a saved decision that can't outlive its weights."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.dynamic_module_utils import custom_object_save
from transformers.utils import ModelOutput

from .backbone import build_encoder, load_backbone
from .configuration import PairConfig
from .heads import Calibration, PairHead, Probe, Rarity
from .losses import BLANK, binary_loss
from .packed import Packing, is_bert_shaped, longest_row, run_bert_layers
from .ragged import batches_under, compare, flatten, offsets_of, spans
from .reading import Reader, Row
from .tokenization import for_pairs, load_tokenizer, special_ids
from .tokens import TokenPair, Tokens, known_answer, split_sides, with_known_answers

METRICS_FILE = "metrics.json"
CARD_FILES = ("README.md", "curves.png", METRICS_FILE)
CPU_TOKEN_BUDGET = 1536
GPU_TOKEN_BUDGET = 16384
# A training step recomputes its activations instead of keeping them: the encoder's past this many budgets of tokens,
# and the head's past this many pairs of tokens to compare.
_KEPT_BATCHES, _KEPT_TOKEN_PAIRS = 3, 2**22


@dataclass
class PairOutput(ModelOutput):
    """`logits` for pairs; `last_hidden_state` for single texts."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    last_hidden_state: Tensor | None = None


class PairModel(PreTrainedModel):
    """Takes the ordinary `tokenizer(a, b)` encoding, of any length, and returns a logit for each head."""

    config_class: ClassVar[type[PairConfig]] = PairConfig
    reader_class: ClassVar[type[Reader]] = Reader
    base_model_prefix = "likewise"
    _supports_sdpa = True

    def __init__(self, config: PairConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.backbone = backbone or build_encoder(config.encoder_config)
        self.head = PairHead(config)
        self.calibration = Calibration(config)
        self.reader = self.reader_class(config)

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Probe):
            nn.init.zeros_(module.center)
            nn.init.ones_(module.spread)
            nn.init.zeros_(module.linear.weight)
        elif isinstance(module, Rarity):
            nn.init.ones_(module.table)
        elif module is self.head.output and self.head.probe:
            nn.init.zeros_(self.head.output.weight)
        elif isinstance(module, Calibration):
            nn.init.ones_(module.scale)
            nn.init.zeros_(module.shift)

    def get_correct_attn_implementation(self, requested: str | None, *args: Any, **kwargs: Any) -> str:
        # The backbone picks its own; this model has no attention of that kind.
        return requested or "sdpa"

    def get_input_embeddings(self) -> nn.Module:
        return self.backbone.get_input_embeddings()

    @classmethod
    def from_backbone(
        cls, name: str | Path, heads: Sequence[str] = ("match",), *, allow_pickle: bool = False, **settings: Any
    ) -> tuple[Self, PreTrainedTokenizerBase]:
        """An untrained model on a pretrained encoder, and its tokenizer. `settings` are fields of the config."""
        backbone = load_backbone(name, allow_pickle=allow_pickle)
        return cls.from_encoder(backbone, load_tokenizer(name, backbone.config), heads, **settings)

    @classmethod
    def from_encoder(
        cls, backbone: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, heads: Sequence[str], **settings: Any
    ) -> tuple[Self, PreTrainedTokenizerBase]:
        labels = {"id2label": dict(enumerate(heads)), "label2id": {name: at for at, name in enumerate(heads)}}
        config = cls.config_class(encoder_config=backbone.config, **labels, **special_ids(tokenizer), **settings)
        config.window_length = min(config.window_length, longest_row(backbone.config))
        return cls(config, backbone).eval(), for_pairs(tokenizer, config.max_tokens)

    @classmethod
    def from_pretrained(cls, name: str | Path, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, except that a weight which the checkpoint lacks is an error and not a log line."""
        advice = f"To start from a plain encoder, use {cls.__name__}.from_backbone()."
        if kwargs.get("config") is None:
            hub = {key: kwargs[key] for key in ("cache_dir", "revision", "subfolder", "token") if key in kwargs}
            if PreTrainedConfig.get_config_dict(name, **hub)[0].get("model_type") != cls.config_class.model_type:
                raise ValueError(f"{name} is not a saved {cls.config_class.model_type}. {advice}")
        wants_info = kwargs.pop("output_loading_info", False)
        model, loading = super().from_pretrained(name, *args, output_loading_info=True, **kwargs)
        if loading["missing_keys"]:
            raise ValueError(f"{name} lacks weights, such as {min(loading['missing_keys'])}. {advice}")
        return (model, loading) if wants_info else model

    def weights_fingerprint(self) -> str:
        digest = hashlib.sha256()
        for _, tensor in sorted(self.state_dict().items()):
            digest.update(tensor.detach().float().cpu().contiguous().numpy())
        return digest.hexdigest()

    def forget_decision(self) -> None:
        """Drop the thresholds and calibration, which held for the weights as they were."""
        self.config.thresholds = self.config.fingerprint = None
        self.calibration.scale.fill_(1)
        self.calibration.shift.zero_()

    def save_pretrained(self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any) -> None:
        """Save with the model's code, and without any threshold, calibration or card that other weights earned."""
        if self.config.fingerprint and self.config.fingerprint != self.weights_fingerprint():
            self.forget_decision()
        model, config = (
            f"{kind.__module__.rpartition('.')[2]}.{kind.__name__}" for kind in (type(self), self.config_class)
        )
        self.config.auto_map = {"AutoConfig": config, "AutoModel": model, "AutoModelForSequenceClassification": model}
        super().save_pretrained(save_directory, is_main_process, **kwargs)
        if is_main_process:
            custom_object_save(self, save_directory)
            _set_stale_card_aside(Path(save_directory), self.config.fingerprint)

    def encode_grid(self, ids: Tensor, sides: Tensor, filled: Tensor | None = None) -> Tensor:
        """The encoder's states: flat and without padding if `filled` marks the real tokens, else as a grid."""
        if is_bert_shaped(self.backbone.config):
            packing = None if filled is None else Packing.of(filled)
            states = run_bert_layers(self.backbone, ids, sides, packing, self.attention_gates())
            return states if filled is None else states[0, : int(filled.sum())]
        segments = {"token_type_ids": sides} if getattr(self.backbone.config, "type_vocab_size", 0) > 1 else {}
        mask = torch.ones_like(ids) if filled is None else filled.long()
        states = self.backbone(input_ids=ids, attention_mask=mask, **segments).last_hidden_state
        return states if filled is None else states[filled]

    def attention_gates(self) -> Tensor | None:
        return None

    def run_encoder(self, rows: list[Row]) -> Tensor:
        """The rows' states, end to end, computed in batches of like length."""
        lengths, seconds = np.array([(len(row.ids), row.second) for row in rows]).T
        budget = CPU_TOKEN_BUDGET if self.device.type == "cpu" else GPU_TOKEN_BUDGET
        recompute = torch.is_grad_enabled() and lengths.sum() > _KEPT_BATCHES * budget
        encode = partial(checkpoint, self.encode_grid, use_reentrant=False) if recompute else self.encode_grid
        batches, encoded = list(batches_under(budget, lengths)), []
        for batch in batches:
            places = np.arange(lengths[batch].max())
            filled = places < lengths[batch, None]
            ids = np.full(filled.shape, self.config.pad_token_id)
            ids[filled] = flatten([rows[row].ids for row in batch])
            sides = (filled & (places >= seconds[batch, None])).astype(np.int64)
            encoded.append(encode(*(torch.as_tensor(grid, device=self.device) for grid in (ids, sides, filled))))
        order = np.concatenate(batches)
        restored = spans(offsets_of(lengths[order])[order.argsort()], lengths)
        return torch.cat(encoded).index_select(0, torch.as_tensor(restored, device=self.device))

    def embed(self, texts: list[Tokens], filled: Tensor) -> PairOutput:
        raise ValueError(
            "A cross-encoder needs pairs: call tokenizer(a, b), or give a pipeline 'text' and 'text_pair'."
        )

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        **unused: Any,
    ) -> PairOutput:
        """`labels` is (pairs, heads), or (pairs,) for one head, with -100 for a blank. Segment ids are made here."""
        if self.training and torch.is_grad_enabled() and self.config.thresholds is not None:
            self.forget_decision()
        filled = input_ids != self.config.pad_token_id if attention_mask is None else attention_mask.bool()
        rows = zip(input_ids.cpu().numpy(), filled.cpu().numpy(), strict=True)
        sides = [split_sides(self.config, ids[real].tolist()) for ids, real in rows]
        if all(second is None for _, second in sides):
            return self.embed([first for first, _ in sides], filled)
        pairs: list[TokenPair] = [(first, second or []) for first, second in sides]
        texts, firsts = self.reader.read_pairs(self.run_encoder, pairs), np.arange(0, 2 * len(pairs), 2)
        token_pairs = texts.lengths(firsts) @ texts.lengths(firsts + 1)
        recompute = torch.is_grad_enabled() and token_pairs > _KEPT_TOKEN_PAIRS
        head = partial(checkpoint, self.head, use_reentrant=False) if recompute else self.head
        logits = compare(head, texts, firsts, texts, firsts + 1).float()
        loss = None
        if labels is not None:
            labels = labels.to(logits).reshape(logits.shape).nan_to_num(BLANK)
            count = (labels != BLANK).sum() if num_items_in_batch is None else torch.as_tensor(num_items_in_batch)
            loss = binary_loss(logits, labels, self.config.focal_gamma) / count.clamp(min=1)
        if not self.training:
            logits = with_known_answers(self.calibration(logits), [known_answer(self.config, *pair) for pair in pairs])
        return PairOutput(loss=loss, logits=logits)


def _set_stale_card_aside(folder: Path, fingerprint: str | None) -> None:
    metrics = folder / METRICS_FILE
    if metrics.exists() and json.loads(metrics.read_bytes()).get("fingerprint", fingerprint) != fingerprint:
        for name in CARD_FILES:
            if (folder / name).exists():
                (folder / name).replace(folder / f"{name}.stale")
