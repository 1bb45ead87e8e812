"""What the two architectures share: an encoder, the heads, and a saved decision that can't outlive its weights."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PretrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import ModelOutput

from ..formats import CODE_ENTRY, FORMAT_VERSION
from ..inputs.joint_reading import reader_for
from ..inputs.ragged import batches_under, compare_neighbours, flatten, offsets_of, spans
from ..inputs.reading import EncoderRow
from ..inputs.tokens import TokenPair, Tokens, split_sides
from ..inputs.vocabulary import spelt_pieces, tokenizer_fingerprint
from ..kinds.kind import BLANK, Heads, heads_of
from ..kinds.kind_registry import saved_form
from ..kinds.yes_no import YesNo
from ..rules.certainty import known_answer, with_known_answers
from ..rules.details import DETAILS, DetailReader, read_details
from ..rules.glossary import Glossary
from ..rules.lexicon import pack
from .backbone import NO_HUB_KERNELS, build_encoder, load_backbone
from .calibration import Calibration
from .checkpoint import save_code, set_stale_card_aside, share_weights
from .configuration import PairConfig
from .conflicts import Conflicts, prior_tolerance
from .heads import PairHead, Probe, Rarity
from .losses import summed_loss
from .packed import Packing, is_bert_shaped, longest_row, run_bert_layers
from .sentence_encoder import SentenceEncoder, encoder_folder, read_sentence_encoder
from .tensors import beside
from .tokenization import for_pairs, load_tokenizer, special_ids, with_replacements

CPU_TOKEN_BUDGET, GPU_TOKEN_BUDGET = 1536, 16384
# A training step recomputes its activations instead of keeping them: the encoder's past this many budgets of tokens,
# and the head's past this many pairs of tokens to compare.
_KEPT_BATCHES, _KEPT_TOKEN_PAIRS = 3, 2**22
# PEFT trains and saves a module of the new name with an adapter.
_FORMAT_1_NAMES = {r"^head\.": "classifier."}


@dataclass
class PairOutput(ModelOutput):
    """`logits` for pairs. For single texts, `last_hidden_state`, and the backbone's embedding as `pooler_output`."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    last_hidden_state: Tensor | None = None
    pooler_output: Tensor | None = None


def head_settings(heads: Heads) -> dict[str, Any]:
    """The config's fields that describe the heads. A bare name is a yes/no head."""
    kinds = heads if isinstance(heads, Mapping) else dict.fromkeys(heads, YesNo())
    labels = [label for head in heads_of(kinds) for label in head.kind.column_names(head.name)]
    positions = {label: at for at, label in enumerate(labels)}
    return {"kinds": saved_form(kinds), "id2label": dict(enumerate(labels)), "label2id": positions}


class PairModel(PreTrainedModel):
    """Takes the ordinary `tokenizer(a, b)` encoding, of any length, and returns the logits of each head."""

    config_class: ClassVar[type[PairConfig]] = PairConfig
    base_model_prefix = "likewise"
    supports_gradient_checkpointing = True
    _supports_sdpa = True

    def __init__(self, config: PairConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config)
        self.backbone = backbone or build_encoder(config.encoder_config)
        self.classifier = PairHead(config)
        self.calibration = Calibration(config)
        self.reader = reader_for(config)
        self.gradient_checkpointing = False
        if config.details:
            self.register_buffer("tables", torch.zeros(config.tables_size, dtype=torch.uint8))

    @cached_property
    def detail_reader(self) -> DetailReader | None:
        return (
            DetailReader(self.tables.cpu().numpy().tobytes(), self.config.unk_token_id, self.config.details)
            if self.config.details
            else None
        )

    def __setattr__(self, name: str, value: Any) -> None:
        # This is how PEFT marks a model that it has put an adapter on, whether to train it or from a file.
        if name == "peft_config":
            self.forget_decision()
        super().__setattr__(name, value)

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Probe):
            nn.init.zeros_(module.center)
            nn.init.ones_(module.spread)
            nn.init.zeros_(module.linear.weight)
        elif isinstance(module, Rarity):
            nn.init.ones_(module.table)
        elif module is self.classifier.output and self.classifier.probe:
            nn.init.zeros_(self.classifier.output.weight)
        elif isinstance(module, Conflicts):
            if not getattr(module.tolerance, "_is_hf_initialized", False):
                module.tolerance.data.copy_(prior_tolerance(module.names).expand_as(module.tolerance))
        elif isinstance(module, Calibration):
            module.reset()

    def get_correct_attn_implementation(self, requested: str | None = None, *args: Any, **kwargs: Any) -> str:
        # The backbone picks its own; this model has no attention of that kind.
        return requested or "sdpa"

    def get_input_embeddings(self) -> nn.Embedding:
        return self.backbone.get_input_embeddings()

    def reset_trainable_weights(self) -> Self:
        """All but the word embeddings, where any trainer would leave a mark on each rare word that it saw."""
        self.requires_grad_(True)
        self.get_input_embeddings().requires_grad_(False)
        return self

    @classmethod
    def from_backbone(
        cls,
        name: str | Path,
        heads: Heads = ("match",),
        *,
        prompt: str | None = None,
        allow_pickle: bool = False,
        **settings: Any,
    ) -> tuple[Self, PreTrainedTokenizerBase]:
        """An untrained model on a pretrained encoder, and its tokenizer.

        Args:
            name: a Hub id or a folder. Its sentence-transformers files, if it has any, say how it is pooled.
            heads: the names of yes/no heads, or each head's kind by its name.
            prompt: what the encoder reads before each text, in place of the backbone's default prompt.
            allow_pickle: accept weights that come only as a pytorch_model.bin.
            settings: fields of the config; and `conflicts=False` leaves out the evidence from what differs.
        """
        sentences = read_sentence_encoder(name, allow_pickle)
        name = encoder_folder(name)
        backbone = load_backbone(name, allow_pickle=allow_pickle)
        sentences = sentences if prompt is None else sentences.with_prompt(prompt)
        return cls.from_encoder(backbone, load_tokenizer(name, backbone.config), heads, sentences, **settings)

    @classmethod
    def from_encoder(
        cls,
        backbone: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        heads: Heads,
        sentences: SentenceEncoder,
        **settings: Any,
    ) -> tuple[Self, PreTrainedTokenizerBase]:
        """As `from_backbone`, from parts that are already loaded."""
        can_have_details = settings.get("head", "evidence") == "evidence" and settings.get("alignment_evidence", True)
        has_details = settings.pop("conflicts", True) and can_have_details
        # Tokenized before the tokenizer is changed to expect it.
        prompt = tokenizer(sentences.cased_prompt.rstrip(), add_special_tokens=False)["input_ids"]
        tokenizer = for_pairs(tokenizer, settings.get("max_tokens", PairConfig.max_tokens), sentences, has_details)
        glossary = Glossary(**settings.get("glossary") or {})
        if glossary.different and not has_details:
            raise ValueError("a glossary's phrases that differ need the default head, with its conflicts")
        tokenizer = with_replacements(tokenizer, glossary.replacements)
        pieces = spelt_pieces(tokenizer.backend_tokenizer, backbone.config.vocab_size) if has_details else []
        tables = pack(pieces, glossary.lines()) if has_details else b""
        reading = {
            **special_ids(tokenizer),
            "prompt_ids": prompt,
            **({"details": DETAILS, "tables_size": len(tables)} if has_details else {}),
            "tokenizer_fingerprint": tokenizer_fingerprint(tokenizer.backend_tokenizer),
            **({} if settings.get("head") == "cls" else sentences.settings),
        }
        config = cls.config_class(encoder_config=backbone.config, **head_settings(heads) | reading | settings)
        config.window_length = min(config.window_length, longest_row(backbone.config))
        model = cls(config, backbone).reset_trainable_weights().eval()
        if min(model.reader.room, getattr(model.reader, "pair_room", 2)) < 2:
            raise ValueError("its prompt leaves no room for a text, so raise --max-length")
        if has_details:
            model.tables.copy_(torch.frombuffer(bytearray(tables), dtype=torch.uint8))
        if config.projection:
            model.classifier.projection.load_state_dict(sentences.weights)
        return model, tokenizer

    @classmethod
    def from_pretrained(cls, name: str | Path, *args: Any, **kwargs: Any) -> Any:
        """As in transformers, except that a weight which the checkpoint lacks is an error and not a log line."""
        advice = f"To start from a plain encoder, use {cls.__name__}.from_backbone()."
        if isinstance(kwargs.get("config"), PairConfig):
            version = kwargs["config"].format_version
        else:
            hub = {key: kwargs[key] for key in ("cache_dir", "revision", "subfolder", "token") if key in kwargs}
            saved = PretrainedConfig.get_config_dict(name, **hub)[0]
            if saved.get("model_type") != cls.config_class.model_type:
                raise ValueError(f"{name} is not a saved {cls.config_class.model_type}. {advice}")
            version = saved["format_version"]
        if version == 1:
            kwargs["key_mapping"] = _FORMAT_1_NAMES
        wants_info = kwargs.pop("output_loading_info", False)
        model, loading = super().from_pretrained(name, *args, output_loading_info=True, **NO_HUB_KERNELS | kwargs)
        if loading["missing_keys"]:
            raise ValueError(f"{name} lacks weights, such as {min(loading['missing_keys'])}. {advice}")
        model.get_input_embeddings().requires_grad_(False)
        return (model, loading) if wants_info else model

    def weights_fingerprint(self) -> str:
        """A hash of the weights, in the order of their names in format 1."""
        digest, weights = hashlib.sha256(), self.state_dict()
        for name in sorted(weights, key=lambda name: name.replace("classifier.", "head.")):
            digest.update(weights[name].detach().float().cpu().contiguous().numpy())
        return digest.hexdigest()

    def forget_decision(self) -> None:
        """Drop the thresholds and calibration, which held for the weights as they were."""
        self.config.thresholds = self.config.fingerprint = None
        self.calibration.scale.fill_(1)
        self.calibration.shift.zero_()

    def save_pretrained(self, save_directory: str | Path, is_main_process: bool = True, **kwargs: Any) -> None:
        """Save with the model's code, and without any threshold, calibration or card that other weights earned."""
        if not self.config.fingerprint or self.config.fingerprint != self.weights_fingerprint():
            self.forget_decision()
        model, config = (f"{Path(CODE_ENTRY).stem}.{kind.__name__}" for kind in (type(self), self.config_class))
        self.config.auto_map = {"AutoConfig": config, "AutoModel": model, "AutoModelForSequenceClassification": model}
        self.config.format_version = FORMAT_VERSION
        # Or transformers would write its own map, and copy the code that it can follow.
        type(self)._auto_class = type(self.config)._auto_class = None
        super().save_pretrained(save_directory, is_main_process, **kwargs | {"save_original_format": False})
        if is_main_process:
            folder = Path(save_directory)
            save_code("cross_encoder" if self.config.is_cross else "bi_encoder", folder)
            share_weights(folder)
            set_stale_card_aside(folder, self.config.fingerprint)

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

    def run_encoder(self, rows: list[EncoderRow]) -> Tensor:
        """The rows' states, end to end, computed in batches of like length."""
        lengths, seconds = np.array([(len(row.ids), row.second) for row in rows]).T
        # A buffer shows the device even in a DataParallel replica, which has no parameters.
        here = self.calibration.scale
        budget = CPU_TOKEN_BUDGET if here.is_cpu else GPU_TOKEN_BUDGET
        # transformers 4 and 5 name the backbone's own property for this differently.
        by_layer = (getattr(layer, "gradient_checkpointing", False) for layer in self.backbone.modules())
        asked = self.gradient_checkpointing and not any(by_layer)
        recompute = torch.is_grad_enabled() and (asked or lengths.sum() > _KEPT_BATCHES * budget)
        encode = partial(checkpoint, self.encode_grid, use_reentrant=False) if recompute else self.encode_grid
        batches, encoded = list(batches_under(budget, lengths)), []
        for batch in batches:
            places = np.arange(lengths[batch].max())
            filled = places < lengths[batch, None]
            ids = np.full(filled.shape, self.config.pad_token_id)
            ids[filled] = flatten([rows[row].ids for row in batch])
            sides = (filled & (places >= seconds[batch, None])).astype(np.int64)
            encoded.append(encode(*(beside(here, grid) for grid in (ids, sides, filled))))
        order = np.concatenate(batches)
        restored = spans(offsets_of(lengths[order])[order.argsort()], lengths)
        return torch.cat(encoded).index_select(0, beside(here, restored))

    def embed(self, texts: list[Tokens], filled: Tensor) -> PairOutput:
        raise ValueError(
            "A cross-encoder needs pairs: call tokenizer(a, b), or give a pipeline 'text' and 'text_pair'."
        )

    def head_scores(self, pairs: Sequence[TokenPair], details: np.ndarray) -> Tensor:
        """The head's scores, before calibration."""
        texts = self.reader.read_pairs(self.run_encoder, pairs)
        token_pairs = np.diff(texts.token_offsets).reshape(-1, 2).prod(1).sum()
        recompute = torch.is_grad_enabled() and token_pairs > _KEPT_TOKEN_PAIRS
        head = partial(checkpoint, self.classifier, use_reentrant=False) if recompute else self.classifier
        return compare_neighbours(texts, details, head)

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | int | None = None,
        smoothing: float = 0.0,
        **unused: Any,
    ) -> PairOutput:
        """Score pairs, or encode single texts.

        Args:
            input_ids, attention_mask: from `tokenizer(a, b)` or `tokenizer(a)`.
            token_type_ids: not needed, because segment ids are made here.
            labels: (pairs, heads), or (pairs,) for one head: 1 or 0, a grade on its own scale, or a class's
                position in the head's names. A blank is -100.
            num_items_in_batch: what the summed loss is divided by, in place of the number of labels.
            smoothing: the share of each target that is spread evenly.
        """
        if self.training and torch.is_grad_enabled() and self.config.thresholds is not None:
            self.forget_decision()
        filled = input_ids != self.config.pad_token_id if attention_mask is None else attention_mask.bool()
        rows = zip(input_ids.cpu().numpy(), filled.cpu().numpy(), strict=True)
        sides = [split_sides(self.config, ids[real].tolist()) for ids, real in rows]
        if all(second is None for _, second in sides):
            return self.embed([first for first, _ in sides], filled)
        pairs, details = read_details(self.detail_reader, [(first, second or []) for first, second in sides])
        heads, logits, loss = self.config.outputs, self.head_scores(pairs, details), None
        if labels is not None:
            labels = labels.to(logits).reshape(len(pairs), -1).nan_to_num(BLANK)
            count = (labels != BLANK).sum() if num_items_in_batch is None else torch.as_tensor(num_items_in_batch)
            loss = summed_loss(heads, logits, labels, self.config.focal_gamma, smoothing) / count.clamp(min=1)
        if not self.training:
            answers = [known_answer(self.reader, *pair) for pair in pairs]
            logits = with_known_answers(heads, self.calibration(logits), answers)
        return PairOutput(loss=loss, logits=logits)
