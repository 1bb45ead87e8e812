"""The peer on grades and classes: sentence-transformers with each of its losses for them, a model for each head."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from datasets import Dataset
from sentence_transformers import (
    CrossEncoder,
    CrossEncoderTrainer,
    CrossEncoderTrainingArguments,
    SentenceTransformer,
    SentenceTransformerTrainer,
    SentenceTransformerTrainingArguments,
)
from sentence_transformers.sentence_transformer import losses
from transformers import set_seed

from .peer import CROSS_ENCODER, score, training_settings
from .splits import MAX_LENGTH

FOR_GRADES = ("CoSENTLoss", "CosineSimilarityLoss", CROSS_ENCODER)
FOR_CLASSES = ("SoftmaxLoss", CROSS_ENCODER)

Texts = list[tuple[str, str]]


class Job(NamedTuple):
    """`labels` are grades from 0 to 1 or, where `classes` is above 0, class numbers."""

    backbone: str
    texts: Texts
    labels: np.ndarray
    classes: int
    epochs: int


def train_and_answer(job: Job, recipe: str, rate: float, asked: Texts, scratch: Path) -> np.ndarray:
    """A score for each pair in `asked`, or the number of its class."""
    labels = job.labels.astype(int if job.classes else float).tolist()
    table = Dataset.from_dict({"a": [a for a, _ in job.texts], "b": [b for _, b in job.texts], "label": labels})
    settings: dict[str, Any] = training_settings(rate, 0, scratch) | {"num_train_epochs": job.epochs}
    set_seed(0)
    if recipe == CROSS_ENCODER:
        cross = CrossEncoder(job.backbone, num_labels=job.classes or 1, max_length=MAX_LENGTH)
        CrossEncoderTrainer(cross, CrossEncoderTrainingArguments(**settings), train_dataset=table).train()
        return cross.predict(asked).argmax(1) if job.classes else cross.predict(asked)
    bi = SentenceTransformer(job.backbone)
    bi.max_seq_length = MAX_LENGTH
    width = bi.get_embedding_dimension()
    loss = losses.SoftmaxLoss(bi, width, job.classes) if job.classes else getattr(losses, recipe)(bi)
    arguments = SentenceTransformerTrainingArguments(**settings)
    SentenceTransformerTrainer(bi, arguments, train_dataset=table, loss=loss).train()
    if not job.classes:
        return score(bi, asked)
    u, v = (bi.encode(list(side), convert_to_tensor=True) for side in zip(*asked, strict=True))
    return loss.classifier(torch.cat([u, v, (u - v).abs()], dim=1)).argmax(1).cpu().numpy()
