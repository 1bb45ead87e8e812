"""What a saved model's config.json holds."""

from collections.abc import Sequence
from typing import Any

from ..formats import CROSS_ENCODER, FORMAT_VERSION
from ..kinds.kind import Head, heads_of
from ..kinds.kind_registry import kinds_from


class Settings:
    """The fields of both architectures. A field that an earlier format lacks defaults to that format's behaviour.

    Attributes:
        prefix_ids, separator_ids, suffix_ids: what the tokenizer puts before, between and after two texts.
        prompt_ids: the backbone's prompt, which the encoder reads before each text.
        pooling: how a window's states become one vector, in sentence-transformers' names. Several are joined.
        pool_prompt: whether the prompt's states are pooled too.
        projection: the backbone's Dense and Normalize layers, which follow the pooling.
        window_length: the tokens that the encoder sees at once, special ones included.
        max_tokens: the tokens of one text that are read, in windows.
        long_texts: "windows", or "truncate" to read a single window.
        gated: for a cross-encoder, whether learned gates let attention cross between the texts.
        head: "evidence", "cls", "sbert" or "additive".
        opening_evidence: whether the probe also compares the texts' first windows by themselves.
        details: the names of the evidence from what differs, in order. Format 1 has none.
        usual_details: the value of each that speaks neither for a match nor against one.
        tables_size: the bytes of the packed word lists and token spellings that the details are read by.
        kinds: each head's name and kind, in order. Without it, each label of `id2label` is a yes/no head.
        implies: pairs [B, A] of heads, where yes for B means yes for A.
        thresholds: for each head, one for "all" pairs and any for a length group. None until calibrated.
        goal: the precision or the threshold that was asked for. It outlives the thresholds.
        starter: whether the head is a built-in prior, which no label has calibrated.
        languages: those that a starter's encoder reads, if its card names them.
        glossary: the phrases that are the `same`, which the tokenizer spells one way, and those that are `different`.
        least_texts: a token that stood in fewer training texts left no trace in the token tables.
        fingerprint: the hash of the weights that the thresholds and calibration were chosen for.
        tokenizer_fingerprint: the hash of the tokenizer that the weights belong to.
    """

    format_version: int = FORMAT_VERSION
    prefix_ids: Sequence[int] = ()
    separator_ids: Sequence[int] = ()
    suffix_ids: Sequence[int] = ()
    prompt_ids: Sequence[int] = ()
    pad_token_id: int = 0
    unk_token_id: int | None = None
    pooling: Sequence[str] = ("mean",)
    pool_prompt: bool = True
    projection: Sequence[dict[str, Any]] = ()
    window_length: int = 128
    max_tokens: int = 4096
    long_texts: str = "windows"
    gated: bool = False
    head: str = "evidence"
    head_size: int = 128
    co_attention: bool = True
    alignment_evidence: bool = True
    opening_evidence: bool = False
    symmetric: bool = True
    head_dropout: float = 0.1
    dropout_samples: int = 1
    focal_gamma: float = 0.0
    details: Sequence[str] = ()
    usual_details: Sequence[float] = ()
    tables_size: int = 0
    kinds: Sequence[dict[str, Any]] = ()
    implies: Sequence[Sequence[str]] = ()
    thresholds: dict[str, dict[str, float]] | None = None
    goal: dict[str, float | None] | None = None
    starter: bool = False
    languages: Sequence[str] = ()
    glossary: dict[str, list[list[str]]] | None = None
    least_texts: int = 0
    fingerprint: str | None = None
    tokenizer_fingerprint: str | None = None

    @property
    def outputs(self: Any) -> list[Head]:
        """Each head with its kind and its columns of the logits."""
        labels = [{"head": self.id2label[position]} for position in range(len(self.id2label))]
        return heads_of(kinds_from(self.kinds or labels))

    @property
    def heads(self) -> list[str]:
        return [head.name for head in self.outputs]

    @property
    def is_cross(self: Any) -> bool:
        return self.model_type == CROSS_ENCODER


FIELDS = tuple(Settings.__annotations__)


class SavedSettings(Settings):
    """A config.json, read without transformers.

    Attributes:
        sums_fit_int16: whether an export's int8 weights were scaled so that no processor's fast product overflows.
    """

    sums_fit_int16 = False

    def __init__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved)
        self.id2label = {int(position): label for position, label in saved["id2label"].items()}
        self.hidden_size: int = saved.get("state_size") or _width(saved["encoder_config"])

    def to_dict(self) -> dict[str, Any]:
        saved = {name: value for name, value in vars(self).items() if name != "hidden_size"}
        return saved | {"format_version": FORMAT_VERSION, "state_size": self.hidden_size}


def _width(encoder: dict[str, Any]) -> int:
    """Format 1 left the width to the backbone's own config, where families name it differently."""
    return next(encoder[name] for name in ("hidden_size", "dim", "d_model", "emb_dim", "n_embd") if name in encoder)
