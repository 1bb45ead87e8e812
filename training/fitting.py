"""Fits one model's weights: the probe, and then fine-tuning."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import nn
from transformers import TrainingArguments

from ..arrays import sigmoid
from ..data.pairs import Pairs, TextPair, as_dataset
from ..evaluation.metrics import Answers, mean_metrics
from ..inputs.rarity import rarities
from ..kinds.kind import targets_of
from ..modeling import PairModel
from ..scoring.decision import length_groups
from ..scoring.model import ModelScorer
from ..scoring.scorer import Scorer
from ..terminal import note, quiet_libraries
from .arguments import Logging, in_safe_precision, run_with_progress, training_arguments
from .callbacks import Checkpoints, EarlyStopping, last_checkpoint
from .methods import METHODS
from .probe import fit_probe
from .recipe import Recipe
from .tolerance import lift_unhelpful_conflicts
from .trainer import PairTrainer


class Examples(NamedTuple):
    """`labels` has a column for each head or, if they are soft, for each logit. NaN is a blank."""

    texts: list[TextPair]
    labels: np.ndarray


class RunFolder(NamedTuple):
    """Where a run keeps its checkpoints, and where it logs."""

    folder: Path
    logging: Logging = Logging()


@contextmanager
def _set_for_training(model: PairModel, recipe: Recipe) -> Iterator[None]:
    """Freeze weights and set the encoder's dropout, for this run only."""
    layers = {layer: layer.p for layer in model.backbone.modules() if isinstance(layer, nn.Dropout)}
    for layer in layers if recipe.dropout is not None else ():
        layer.p = recipe.dropout or 0.0
    for method in METHODS:
        method.check(recipe, model)
    frozen = {"embeddings": [model.get_input_embeddings()], "encoder": [model.backbone, model.classifier.projection]}
    model.requires_grad_(True)
    for module in frozen.get(recipe.freeze, ()):
        module.requires_grad_(False)
    yield
    model.reset_trainable_weights()
    for layer, rate in layers.items():
        layer.p = rate


def dev_score(scorer: Scorer, dev: Pairs) -> float:
    probabilities = sigmoid(scorer.score(dev.texts).logits)
    verdicts = scorer.decision.verdicts(probabilities, length_groups(dev.texts))
    return mean_metrics(dev.outputs, Answers(probabilities, verdicts, verdicts), dev.labels)["ranking"]


def fit(
    scorer: ModelScorer,
    train: Examples,
    dev: Pairs,
    recipe: Recipe,
    place: RunFolder,
    kept: Collection[str] = (),
    from_prior: bool = False,
) -> dict[str, Any]:
    """Go on from the last checkpoint, if there is one. Returns facts about the run.

    `kept` names the heads that were trained before: their probe stays, and so do the token tables. With
    `from_prior`, the probe's present weights are where its fit starts, and what its penalty pulls it back to.
    """
    assert scorer.trainable is not None
    recipe = in_safe_precision(recipe, scorer.trainable, scorer.tokenizer([first for first, _ in dev.texts]))
    arguments = training_arguments(recipe, place.folder, scorer.settings.hidden_size, place.logging)
    model, checkpoint = scorer.trainable.to(arguments.device), last_checkpoint(place.folder)
    new_heads = [head for head in model.config.outputs if head.name not in kept]
    with _set_for_training(model, recipe), quiet_libraries():
        if model.classifier.rarity and not (kept or from_prior):
            table, texts = model.classifier.rarity.table, (text for pair in train.texts for text in pair)
            table.copy_(table.new_tensor(rarities(scorer.tokenizer, texts, len(table))))
        if model.classifier.probe and recipe.probe_pairs and new_heads and not checkpoint:
            fit_probe(
                scorer,
                model,
                train.texts,
                targets_of(model.config.outputs, train.labels),
                recipe,
                new_heads,
                from_prior,
            )
        stopping = EarlyStopping(model, lambda: dev_score(scorer, dev), recipe.patience)
        if checkpoint:
            note(f"Resuming from {checkpoint}.")
            stopping.load(checkpoint)
        if recipe.epochs:
            with place.logging.directed():
                trainer = PairTrainer(
                    model,
                    arguments,
                    train_dataset=as_dataset(*train),
                    processing_class=scorer.tokenizer.pretrained,
                    callbacks=[stopping, Checkpoints(stopping, recipe.checkpoint_steps)],
                    recipe=Recipe.load(recipe),
                )
                run_with_progress(trainer, checkpoint)
        lift_unhelpful_conflicts(scorer, model, dev)
    return run_facts(len(train.texts), recipe, stopping, arguments)


def run_facts(examples: int, recipe: Recipe, stopping: EarlyStopping, arguments: TrainingArguments) -> dict[str, Any]:
    return {
        "examples": examples,
        "epochs_run": len(stopping.scores) or recipe.epochs,
        "epoch_kept": stopping.best_epoch if stopping.scores else recipe.epochs,
        "learning_rate": arguments.learning_rate,
        "arithmetic": "bf16" if arguments.bf16 else "fp16" if arguments.fp16 else "fp32",
    }
