"""A model run by PyTorch: in fp32 on a CPU, and with its encoder in half precision on a GPU."""

from pathlib import Path

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ...modeling import PairModel
from ...modeling.ragged import Side
from ...modeling.reading import Row
from ..model import ModelScorer


class TorchScorer(ModelScorer):
    def __init__(self, model: PairModel, tokenizer: PreTrainedTokenizerBase) -> None:
        super().__init__(model.config, tokenizer)
        self.model = model

    def run_encoder(self, rows: list[Row]) -> Tensor:
        with torch.autocast("cuda", torch.float16, enabled=self.model.device.type == "cuda"):
            return self.model.eval().run_encoder(rows)

    def run_head(self, first: Side, second: Side) -> Tensor:
        sides = (Side(*(tensor.to(self.model.device) for tensor in side)) for side in (first, second))
        return self.model.calibration(self.model.head.eval()(*sides))

    def fingerprint(self) -> str:
        return self.model.weights_fingerprint()

    def size(self) -> int:
        return self.model.get_memory_footprint()

    def save(self, folder: Path) -> None:
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
