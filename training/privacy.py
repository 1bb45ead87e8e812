"""Keeps a token that stood in only a few training texts from leaving a mark of its own in the weights."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import TrainerCallback

from ..inputs.rarity import LEAST_TEXTS
from ..modeling import PairModel


class RareTokensStay(TrainerCallback):
    """Zeroes the gradient of rare tokens' rows, or a row that differs from the backbone's would show its token."""

    def __init__(self, tables: Iterable[Tensor], counts: np.ndarray, special_ids: Iterable[int]) -> None:
        self.tables, self.rare = list(tables), torch.from_numpy(counts == 0)
        self.rare[list(special_ids)] = False

    def on_pre_optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        for table in self.tables:
            if table.grad is not None:
                table.grad[self.rare.to(table.device)] = 0


def clear_rare_tokens(model: PairModel) -> None:
    """For a model of format 1, whose rarity table has 1 - log(1 + count) / log(2 + texts) for every token seen."""
    if model.config.least_texts or model.classifier.rarity is None:
        return
    table: Tensor = model.classifier.rarity.table
    if (table < 1).any():
        for_one_text = 1 - table[table < 1].max()
        table[1 - table < for_one_text * np.log2(LEAST_TEXTS + 0.5)] = 1
    model.config.least_texts = LEAST_TEXTS
