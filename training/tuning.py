"""Fine-tunes a pretrained cross-encoder from its own head, so that with no steps it is as good as it was."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from transformers import Trainer

from ..data.pairs import Pairs, TextPair
from ..inputs.ragged import batches_under
from ..scoring.backends.torch_classifier import logits_of, torch_model
from ..scoring.classifier import Classifier
from ..terminal import note, quiet_libraries
from .arguments import run_with_progress, training_arguments
from .callbacks import Checkpoints, EarlyStopping, last_checkpoint
from .fitting import RunFolder, dev_score, run_facts
from .recipe import Recipe

# A head that knows its task already needs a gentler rate than a new one does.
_SHARE_OF_RATE = 0.25
# A step's longest pair is often twice its mean, so a CPU reads it in parts of like length, of this many tokens.
_TOKENS_IN_A_PART = 512


class _ClassifierTrainer(Trainer):
    """`column` is that of the label for a match, and the loss is on its logit against all others."""

    column, has_dropout = 0, True

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        model.train(self.has_dropout)
        with self.accelerator.autocast():
            logits = torch.cat([logits_of(model, self.model.config, *part) for part in inputs["parts"]]).float()
        others = torch.cat([logits[:, : self.column], logits[:, self.column + 1 :]], dim=1)
        against = others.logsumexp(1) if others.shape[1] else 0
        return binary_cross_entropy_with_logits(logits[:, self.column] - against, inputs["labels"])


def tune(classifier: Classifier, train: Pairs, dev: Pairs, recipe: Recipe, place: RunFolder) -> dict[str, Any]:
    """For one yes/no head. Goes on from the last checkpoint, if there is one, and returns facts about the run."""
    model, generator = torch_model(classifier), random.Random(recipe.seed)
    arguments = training_arguments(recipe, place.folder, model.config.hidden_size, place.logging)
    arguments.remove_unused_columns = False
    arguments.learning_rate *= 1 if recipe.learning_rate else _SHARE_OF_RATE
    swapped = (pair[::-1] if recipe.symmetric and generator.random() < 0.5 else pair for pair in train.texts)
    examples = list(zip(swapped, train.labels[:, 0].tolist(), strict=True))

    # Processes that share gradients must each make the same number of passes.
    is_in_parts = arguments.use_cpu and arguments.world_size == 1

    def collate(batch: Sequence[tuple[TextPair, float]]) -> dict[str, Any]:
        pairs, labels = zip(*batch, strict=True)
        rows = classifier.encoded(pairs)
        lengths = np.array([len(row) for row in rows])
        parts = list(batches_under(_TOKENS_IN_A_PART, lengths)) if is_in_parts else [np.arange(len(rows))]
        grids = [[*map(torch.from_numpy, classifier.padded([rows[at] for at in part]))] for part in parts]
        return {"parts": grids, "labels": torch.tensor(labels)[np.concatenate(parts)]}

    def score() -> float:
        model.eval()
        return dev_score(classifier, dev)

    model.get_input_embeddings().requires_grad_(recipe.freeze == "nothing")
    if recipe.freeze == "encoder":
        model.base_model.requires_grad_(False)
    stopping, checkpoint = EarlyStopping(model, score, recipe.patience), last_checkpoint(place.folder)
    if checkpoint:
        note(f"Resuming from {checkpoint}.")
        stopping.load(checkpoint)
    if recipe.epochs:
        with quiet_libraries(), place.logging.directed():
            callbacks = [stopping, Checkpoints(stopping, recipe.checkpoint_steps)]
            trainer = _ClassifierTrainer(model, arguments, collate, examples, callbacks=callbacks)
            trainer.column, trainer.model_accepts_loss_kwargs = classifier.column, False
            trainer.has_dropout = recipe.dropout != 0
            run_with_progress(trainer, checkpoint)
    classifier.saved_fingerprint = None
    return run_facts(len(examples), recipe, stopping, arguments)
