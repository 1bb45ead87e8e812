"""From two encoded sides to the scores of the named heads."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..inputs.ragged import PADDING, Side
from ..rules.details import conflicts_among
from .coattention import CoAttention
from .configuration import PairConfig
from .conflicts import Conflicts
from .evidence import (
    OPENING_EVIDENCE,
    TOKEN_EVIDENCE,
    alignment,
    likeness_of_unshared,
    opening_evidence,
    order_evidence,
    pooled,
    present_windows,
    text_cosine,
    token_cosines,
    token_evidence,
    weighted_mean,
)
from .fast_layers import Float32Linear
from .projection import Projection
from .sentence_vectors import COMPARISONS


class Probe(nn.Module):
    """A linear model on a few standardised numbers, fitted before fine-tuning so that training starts from evidence."""

    center: Tensor
    spread: Tensor

    def __init__(self, size: int, heads: int) -> None:
        super().__init__()
        self.register_buffer("center", torch.zeros(size))
        self.register_buffer("spread", torch.ones(size))
        self.linear = Float32Linear(size, heads)

    def forward(self, numbers: Tensor) -> Tensor:
        return self.linear((numbers - self.center) / self.spread)


class Rarity(nn.Module):
    """Each token's inverse document frequency in the training texts, from 0 to 1. Padding weighs nothing."""

    table: Tensor

    def __init__(self, vocabulary_size: int) -> None:
        super().__init__()
        self.register_buffer("table", torch.ones(vocabulary_size))

    def forward(self, ids: Tensor) -> Tensor:
        return self.table[ids.clamp(min=0)].float() * (ids != PADDING)


def number_names(config: PairConfig) -> list[str]:
    """The names of the probe's numbers, in order."""
    names = ["cosine", "log distance"]
    if config.alignment_evidence:
        sides = ("lower", "higher") if config.symmetric else ("first", "second")
        names += [f"{name}{way}, {side}" for side in sides for way in ("", " by IDF") for name in TOKEN_EVIDENCE]
    if config.opening_evidence:
        names += [f"opening's {name}" for name in OPENING_EVIDENCE]
    if config.details:
        conflicts = conflicts_among(config.details)
        names += ["likeness, higher", "likeness, lower", *config.details[len(conflicts) :], *conflicts]
    return names


class Features(NamedTuple):
    """The probe's numbers, of which any conflicts are the last, and the vectors for the last layers."""

    numbers: Tensor
    vectors: Tensor


class PairHead(nn.Module):
    """The default head, a probe plus an MLP, or one of the studies' linear heads."""

    def __init__(self, config: PairConfig) -> None:
        super().__init__()
        self.config, self.comparison = config, COMPARISONS[config.head](config.symmetric)
        self.projection = Projection(config.projection, config.hidden_size * len(config.pooling))
        size, columns, sample = config.head_size, len(config.id2label), torch.zeros(1)
        width = self.projection.size * len(self.comparison(sample, sample))
        self.rarity = Rarity(config.encoder_config.vocab_size) if config.alignment_evidence else None
        self.co_attention = None
        if config.co_attention:
            evidence_and_rarity = len(TOKEN_EVIDENCE) + 1 if self.rarity else 0
            self.co_attention = CoAttention(config.hidden_size, evidence_and_rarity, size)
            width += 2 * size * len(self._attended(sample, sample))
        self.dropout = nn.Dropout(config.head_dropout)
        self.probe: Probe | None = None
        self.hidden: nn.Module = nn.Identity()
        if self.comparison.has_probe:
            self.probe = Probe(len(number_names(config)), columns)
            self.hidden, width = nn.Sequential(Float32Linear(width, size), nn.GELU()), size
        self.output = Float32Linear(width, columns)
        self.conflicts = Conflicts(config) if config.details else None

    def _attended(self, first: Tensor, second: Tensor) -> list[Tensor]:
        return [*self.comparison.both(first, second), (first - second).abs()]

    def _token_features(self, first: Side, second: Side, details: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The numbers and the vectors that come from comparing the two sides token by token."""
        cosines = token_cosines(first, second)
        lexical = token_evidence(first.ids, second.ids, cosines, self.config.unk_token_id) if self.rarity else None
        means, likeness, compared = [], [], []
        for at, (side, other, to_other) in enumerate(((first, second, cosines), (second, first, cosines.mT))):
            aligned, evidence = alignment(to_other), side.states[..., :0]
            if self.rarity and lexical:
                evidence, rarity = torch.cat([lexical[at], order_evidence(aligned)], dim=-1), self.rarity(side.ids)
                weightings = (side.ids != PADDING).to(evidence.dtype), rarity**2
                means.append(torch.cat([weighted_mean(evidence, weights) for weights in weightings], dim=-1))
                likeness.append(likeness_of_unshared(lexical[at], rarity))
                evidence = torch.cat([evidence, rarity[..., None]], dim=-1)
            if self.co_attention:
                compared.append(self.co_attention(side, other, aligned, evidence))
        numbers = [torch.minimum(*means), torch.maximum(*means)] if means and self.config.symmetric else means
        if self.rarity and self.config.opening_evidence:
            rarities, lengths = (
                (self.rarity(first.ids), self.rarity(second.ids)),
                (self.config.window_length, self.config.max_tokens),
            )
            numbers.append(opening_evidence(first, second, cosines, rarities, *lengths))
        if self.conflicts:
            higher, count = torch.maximum(*likeness), len(self.conflicts.names)
            conflicts, tallies = self.conflicts.weighed(details[:, :count], higher), details[:, count:]
            numbers += [higher, torch.minimum(*likeness), tallies, conflicts]
        return numbers, self._attended(*compared) if compared else []

    def projected(self, side: Side) -> Side:
        if not self.projection.through_last_dense:
            return side
        return side._replace(windows=self.projection(side.windows) * present_windows(side)[..., None])

    def features(self, first: Side, second: Side, details: Tensor) -> Features:
        first, second = self.projected(first), self.projected(second)
        cosine = text_cosine(first, second)
        compares_tokens = self.rarity or self.co_attention
        numbers, vectors = self._token_features(first, second, details) if compares_tokens else ([], [])
        numbers = [cosine, (1.01 - cosine).log(), *numbers]
        vectors = [*self.comparison(pooled(first), pooled(second)), *vectors]
        return Features(torch.cat(numbers, dim=-1), torch.cat(vectors, dim=-1))

    def forward(self, first: Side, second: Side, details: Tensor) -> Tensor:
        """Uncalibrated scores, (pairs, columns)."""
        # Cosines near 1 need more digits than half precision has.
        with torch.autocast(first.states.device.type, enabled=False):
            numbers, vectors = self.features(first, second, details)
            samples = self.config.dropout_samples if self.training else 1
            scores = self.output(self.hidden(self.dropout(vectors.expand(samples, -1, -1)))).mean(0)
            scores = scores + self.probe(numbers) if self.probe else scores
            return self.conflicts(scores, numbers[:, -len(self.conflicts.names) :]) if self.conflicts else scores
