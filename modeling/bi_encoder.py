"""The co-attention bi-encoder: the encoder sees one text at a time, so its states can be cached."""

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedModel

from ..inputs.reading import EncoderRow
from ..inputs.tokens import Tokens
from .base import PairModel, PairOutput
from .configuration import BiEncoderConfig
from .evidence import pooled


class BiEncoderForSequenceClassification(PairModel):
    config_class = BiEncoderConfig

    def __init__(self, config: BiEncoderConfig, backbone: PreTrainedModel | None = None) -> None:
        super().__init__(config, backbone)
        self.post_init()

    def embed(self, texts: list[Tokens], filled: Tensor) -> PairOutput:
        """A state for each input token, as `SentenceTransformer` pools them. A long text is read in windows."""
        windows = [self.reader.rows_of(text) for text in texts]
        states = self.run_encoder([row for rows in windows for row in rows])
        prefix, opening, suffix = len(self.config.prefix_ids), len(self.reader.opening), len(self.config.suffix_ids)
        # The prompt, and the special tokens between two windows, are not in the input.
        in_input = [
            (place >= opening or (number == 0 and place < prefix))
            and (number == len(rows) - 1 or place < len(row.ids) - suffix)
            for rows in windows
            for number, row in enumerate(rows)
            for place in range(len(row.ids))
        ]
        grid = states.new_zeros(*filled.shape, states.shape[-1])
        grid[filled] = states[torch.tensor(in_input, device=states.device)]
        return PairOutput(last_hidden_state=grid, pooler_output=self._sentence_vectors(texts, windows, states))

    def _sentence_vectors(self, texts: list[Tokens], windows: list[list[EncoderRow]], states: Tensor) -> Tensor:
        encoded = self.reader.read_windows(lambda _: states, texts, windows)
        return self.classifier.projection(pooled(encoded.take(np.arange(len(texts)))), whole=True)
