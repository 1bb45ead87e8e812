"""From two encoded sides to one logit for each named head."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from .coattention import CoAttention
from .configuration import PairConfig
from .evidence import (
    EVIDENCE_SIZE,
    alignment,
    order_evidence,
    pooled,
    text_cosine,
    token_cosines,
    token_evidence,
    weighted_mean,
)
from .ragged import PADDING, Side


class Probe(nn.Module):
    """A linear model on a few standardised numbers, fitted before fine-tuning so that training starts from evidence."""

    center: Tensor
    spread: Tensor

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))
        self.linear = nn.Linear(size, heads)

    def forward(self, numbers: Tensor) -> Tensor:
        return self.linear((numbers - self.center) / self.spread)


class Rarity(nn.Module):
    """Each token's inverse document frequency in the training texts, from 0 to 1. Padding weighs nothing."""

    table: Tensor

    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.ones(vocabulary_size))

    def forward(self, ids: Tensor) -> Tensor:
        return self.table[ids.clamp(min=0)] * (ids != PADDING)


class Calibration(nn.Module):
    """Platt scaling, and then no head's logit above that of a head which it implies."""

    scale: Tensor
    shift: Tensor

    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.register_buffer("scale", torch.ones(len(config.heads)))
        self.register_buffer("shift", torch.zeros(len(config.heads)))
        self.implies = [[config.heads.index(name) for name in rule] for rule in config.implies]

    def forward(self, logits: Tensor) -> Tensor:
        columns = list((logits * self.scale + self.shift).unbind(1))
        # One round for each rule carries a bound down the longest chain.
        for narrow, broad in self.implies * len(self.implies):
            columns[narrow] = torch.minimum(columns[narrow], columns[broad])
        return torch.stack(columns, dim=1)


class Features(NamedTuple):
    numbers: Tensor
    vectors: Tensor


class PairHead(nn.Module):
    """The default head, a probe plus an MLP, or one of the studies' linear heads: "cls", "sbert" and "additive"."""

    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.config = config
        hidden, size, heads = config.hidden_size, config.head_size, len(config.heads)
        sides = 1 if config.symmetric else 2
        width = hidden * {"evidence": sides + 2, "sbert": sides + 1, "additive": sides, "cls": 1}[config.head]
        evidence_size = EVIDENCE_SIZE * config.alignment_evidence
        self.rarity = Rarity(config.encoder_config.vocab_size) if config.alignment_evidence else None
        self.co_attention = (
            CoAttention(hidden, evidence_size + config.alignment_evidence, size) if config.co_attention else None
        )
        width += 2 * size * (sides + 1) * config.co_attention
        is_default = config.head == "evidence"
        self.probe = Probe(2 + 4 * evidence_size, heads) if is_default else None
        self.dropout = nn.Dropout(config.head_dropout)
        self.hidden = nn.Sequential(nn.Linear(width, size), nn.GELU()) if is_default else nn.Identity()
        self.output = nn.Linear(size if is_default else width, heads)

    def _both(self, first: Tensor, second: Tensor) -> list[Tensor]:
        return [first + second] if self.config.symmetric else [first, second]

    def _sentence_vectors(self, first: Side, second: Side) -> list[Tensor]:
        u, v = pooled(first), pooled(second)
        if self.config.head == "cls":
            return [(u + v) / 2]
        if self.config.head == "additive":
            return self._both(u, v)
        return [*self._both(u, v), (u - v).abs(), *([u * v] if self.config.head == "evidence" else [])]

    def _token_features(self, first: Side, second: Side) -> tuple[list[Tensor], list[Tensor]]:
        """The numbers and the vectors that come from comparing the two sides token by token."""
        cosines = token_cosines(first, second)
        lexical = token_evidence(first.ids, second.ids, cosines, self.config.unk_token_id) if self.rarity else None
        means, compared = [], []
        for at, (side, other, own) in enumerate(((first, second, cosines), (second, first, cosines.mT))):
            aligned, evidence = alignment(own), side.states[..., :0]
            if self.rarity and lexical:
                evidence, rarity = torch.cat([lexical[at], order_evidence(aligned)], dim=-1), self.rarity(side.ids)
                weightings = (side.ids != PADDING).to(evidence.dtype), rarity**2
                means.append(torch.cat([weighted_mean(evidence, weights) for weights in weightings], dim=-1))
                evidence = torch.cat([evidence, rarity[..., None]], dim=-1)
            if self.co_attention:
                compared.append(self.co_attention(side, other, aligned, evidence))
        numbers = [torch.minimum(*means), torch.maximum(*means)] if means and self.config.symmetric else means
        return numbers, [*self._both(*compared), (compared[0] - compared[1]).abs()] if compared else []

    def features(self, first: Side, second: Side) -> Features:
        """The probe's numbers, and the vectors for the last layers."""
        cosine = text_cosine(first, second)
        numbers, vectors = self._token_features(first, second) if self.rarity or self.co_attention else ([], [])
        numbers, vectors = [cosine, (1.01 - cosine).log(), *numbers], [*self._sentence_vectors(first, second), *vectors]
        return Features(torch.cat(numbers, dim=-1), torch.cat(vectors, dim=-1))

    def forward(self, first: Side, second: Side) -> Tensor:
        """Uncalibrated logits, (pairs, heads)."""
        dtype = self.output.weight.dtype
        first, second = (Side(ids, states.to(dtype), windows.to(dtype)) for ids, states, windows in (first, second))
        # Cosines near 1 need more digits than half precision has.
        with torch.autocast(first.states.device.type, enabled=False):
            numbers, vectors = self.features(first, second)
            samples = self.config.dropout_samples if self.training else 1
            logits = self.output(self.hidden(self.dropout(vectors.expand(samples, -1, -1)))).mean(0)
            return logits + self.probe(numbers) if self.probe else logits
