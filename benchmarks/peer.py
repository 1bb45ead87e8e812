"""The peer: sentence-transformers, trained by its own Trainers as its documentation shows."""

from pathlib import Path
from typing import Any

import numpy as np
from datasets import Dataset
from sentence_transformers import (
    CrossEncoder,
    CrossEncoderTrainer,
    CrossEncoderTrainingArguments,
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.cross_encoder.losses import BinaryCrossEntropyLoss
from sentence_transformers.sentence_transformer import losses
from transformers import set_seed

from likewise.data.pairs import Pairs

from .splits import MAX_LENGTH

CROSS_ENCODER = "CrossEncoder"
BI_ENCODER_LOSSES = ("OnlineContrastiveLoss", "ContrastiveLoss", "CoSENTLoss")

type Peer = CrossEncoder | SentenceTransformer


def training_settings(rate: float, seed: int, folder: Path) -> dict[str, Any]:
    return {
        "output_dir": str(folder),
        "num_train_epochs": 1,
        "per_device_train_batch_size": 32,
        "learning_rate": rate,
        "warmup_steps": 0.1,
        "seed": seed,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }


def train(
    recipe: str,
    backbone: str,
    pairs: Pairs,
    rate: float,
    seed: int,
    folder: Path,
    length: int = MAX_LENGTH,
    **arguments: Any,
) -> Peer:
    """Train for one epoch on pairs with one head. `arguments` go to its Trainer."""
    rows = zip(pairs.texts, pairs.labels[:, 0].tolist(), strict=True)
    table = Dataset.from_list([{"a": first, "b": second, "label": label} for (first, second), label in rows])
    settings = training_settings(rate, seed, folder) | arguments
    set_seed(seed)
    if recipe == CROSS_ENCODER:
        # A backbone that is saved in float16 would be trained in that, and diverge.
        loading = {"ignore_mismatched_sizes": True, "dtype": "float32"}
        cross = CrossEncoder(backbone, num_labels=1, max_length=length, model_kwargs=loading)
        asked = CrossEncoderTrainingArguments(**settings)
        CrossEncoderTrainer(cross, asked, train_dataset=table, loss=BinaryCrossEntropyLoss(cross)).train()
        return cross
    bi = SentenceTransformer(backbone)
    bi.max_seq_length = length
    loss = getattr(losses, recipe)(bi)
    SentenceTransformerTrainer(
        bi, SentenceTransformerTrainingArguments(**settings), train_dataset=table, loss=loss
    ).train()
    return bi


def load(recipe: str, folder: Path | str) -> Peer:
    return (CrossEncoder if recipe == CROSS_ENCODER else SentenceTransformer)(str(folder))


def score(model: Peer, pairs: list[tuple[str, str]]) -> np.ndarray:
    """The cross-encoder's sigmoid, or the bi-encoder's cosine."""
    if isinstance(model, CrossEncoder):
        return model.predict(pairs)
    vectors = model.encode([text for pair in pairs for text in pair], normalize_embeddings=True)
    return (vectors[0::2] * vectors[1::2]).sum(1)
