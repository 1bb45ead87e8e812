"""Fits one model's weights: the probe, and then fine-tuning."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from torch import nn

from ..data.pairs import Pairs
from ..errors import LikewiseError
from ..evaluation.metrics import Answers, mean_metrics
from ..matcher import Matcher
from ..modeling import PairModel
from ..scoring.backends.pytorch import TorchScorer
from ..terminal import note, quiet_libraries
from .arguments import run_with_progress, training_arguments
from .callbacks import Checkpoints, EarlyStopping, last_checkpoint
from .probe import fit_probe, fit_rarity
from .recipe import Recipe
from .trainer import PairTrainer


@contextmanager
def _set_for_training(model: PairModel, recipe: Recipe) -> Iterator[None]:
    """Freeze weights and set the encoder's dropout, for this run only."""
    layers = {layer: layer.p for layer in model.backbone.modules() if isinstance(layer, nn.Dropout)}
    for layer in layers if recipe.dropout is not None else ():
        layer.p = recipe.dropout or 0.0
    if recipe.r_drop and not any(layer.p for layer in layers):
        raise LikewiseError("R-Drop compares two dropout passes, and this encoder has no dropout. Set dropout: 0.1.")
    frozen = {"embeddings": model.get_input_embeddings(), "encoder": model.backbone, "nothing": nn.Identity()}
    frozen[recipe.freeze].requires_grad_(False)
    yield
    model.requires_grad_(True)
    for layer, rate in layers.items():
        layer.p = rate


def fit(scorer: TorchScorer, train: Pairs, dev: Pairs, recipe: Recipe, folder: Path) -> dict[str, Any]:
    """Go on from the last checkpoint in `folder`, if there is one. Returns facts about the run."""
    arguments = training_arguments(recipe, folder, scorer.config.hidden_size)
    model, checkpoint = scorer.model.to(arguments.device), last_checkpoint(folder)

    def dev_score() -> float:
        predicted = Matcher(scorer).predict(dev.texts)
        answers = Answers(predicted.probabilities, predicted.matches, predicted.matches)
        return mean_metrics(answers, dev.labels)["average_precision"]

    with _set_for_training(model, recipe), quiet_libraries():
        if model.head.rarity:
            fit_rarity(scorer, train, model.head.rarity.table)
        if model.head.probe and recipe.probe_pairs and not checkpoint:
            fit_probe(scorer, train, recipe)
        stopping = EarlyStopping(model, dev_score, recipe.patience)
        if checkpoint:
            note(f"Resuming from {checkpoint}.")
            stopping.load(checkpoint)
        if recipe.epochs:
            trainer = PairTrainer(
                model,
                arguments,
                train_dataset=train.to_dataset(),
                processing_class=scorer.tokenizer,
                callbacks=[stopping, Checkpoints(stopping, recipe.checkpoint_steps)],
                recipe=recipe,
            )
            run_with_progress(trainer, checkpoint)
    return {
        "examples": len(train),
        "epochs_run": len(stopping.scores) or recipe.epochs,
        "epoch_kept": stopping.best_epoch if stopping.scores else recipe.epochs,
        "learning_rate": arguments.learning_rate,
        "arithmetic": "bf16" if arguments.bf16 else "fp16" if arguments.fp16 else "fp32",
    }
