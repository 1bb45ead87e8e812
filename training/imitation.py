"""Trains a thinned encoder to give the token states of the one that it was cut from. That needs texts alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import Trainer

from ..inputs.reading import EncoderRow, Reader
from ..inputs.tokens import Tokens
from ..modeling import PairModel
from .arguments import in_safe_precision, run_with_progress, training_arguments
from .fitting import RunFolder
from .recipe import Recipe

# More than three passes, or half a million tokens, gain the student next to nothing. A small set takes more passes.
_LEAST_PASSES, _MOST_PASSES = 3, 8
_ENOUGH_TOKENS, _MOST_TOKENS = 500_000, 3_000_000
_RATE_AT_WIDTH_384 = 2e-3
# Words of the whole vocabulary stand in for these, so that the student keeps those which the texts lack.
_REPLACED_SHARE = 0.08


@dataclass
class _Varied:
    """Collates windows, made new: every second one ends as its neighbour does, and some tokens are replaced."""

    reader: Reader
    vocabulary_size: int

    def __call__(self, windows: list[Tokens]) -> dict[str, Any]:
        rows = []
        for at, window in enumerate(windows):
            if at % 2:
                window = window[: len(window) // 2] + windows[at - 1][len(windows[at - 1]) // 2 :]
            others = torch.randint(self.vocabulary_size, (len(window),))
            varied = others.where(torch.rand(len(window)) < _REPLACED_SHARE, torch.tensor(window))
            rows += self.reader.rows_of(varied.tolist())
        return {"ids": [row.ids for row in rows]}


def _relative_error(states: Tensor, wanted: Tensor) -> Tensor:
    return (states - wanted).square().mean() / wanted.square().mean()


class _Imitation(nn.Module):
    def __init__(self, student: PairModel, source: PairModel) -> None:
        super().__init__()
        # Only the student's encoder is trained, so the models themselves are not registered.
        self.encoder, self.models = student.backbone, (student, source)

    def forward(self, ids: list[Tokens]) -> dict[str, Tensor]:
        rows, (student, source) = [EncoderRow(each, len(each)) for each in ids], self.models
        with torch.no_grad():
            wanted = source.run_encoder(rows).float()
        states, sizes = student.eval().run_encoder(rows).float(), list(map(len, ids))
        means = (torch.stack([text.mean(0) for text in each.split(sizes)]) for each in (states, wanted))
        return {"loss": _relative_error(states, wanted) + _relative_error(*means)}


def imitate(student: PairModel, source: PairModel, texts: Sequence[Tokens], recipe: Recipe, place: RunFolder) -> None:
    """The word embeddings stay as they are, so no rare word of the texts leaves a mark there."""
    room, size = student.reader.room, student.config.hidden_size
    windows = [text[start : start + room] for text in texts for start in range(0, len(text), room)]
    tokens = sum(map(len, windows))
    count = len(windows) * min(np.clip(_ENOUGH_TOKENS / tokens, _LEAST_PASSES, _MOST_PASSES), _MOST_TOKENS / tokens)
    order = np.random.default_rng(recipe.seed).permutation(max(len(windows), int(count)))[: int(count)]
    settings = {"epochs": 1, "learning_rate": _RATE_AT_WIDTH_384 * min(1, 384 / size), "warmup": 0.05}
    arguments = training_arguments(
        in_safe_precision(recipe, source, windows).model_copy(update=settings), place.folder, size
    )
    arguments.adam_beta2, arguments.remove_unused_columns = 0.98, False
    student.to(arguments.device).reset_trainable_weights()
    trainer = Trainer(
        _Imitation(student, source.to(arguments.device).eval()),
        arguments,
        data_collator=_Varied(student.reader, student.config.encoder_config.vocab_size),
        train_dataset=[windows[at % len(windows)] for at in order],
    )
    run_with_progress(trainer, description="Imitating")
