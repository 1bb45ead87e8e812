"""The stock Trainer, with a recipe's batches, optimiser and losses, and a push that publishes a clean folder."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import Trainer
from transformers.trainer import TRAINING_ARGS_NAME

from ..errors import LikewiseError
from ..matcher import Matcher
from ..model_cards.publishing import publish
from ..modeling import PairModel
from ..scoring.backends.pytorch import TorchScorer
from .batches import LengthGroupedOrder, PairCollator, WithFiller
from .methods.fgm import adversarial_step
from .methods.optimizers import build_optimizer
from .methods.r_drop import training_loss
from .recipe import Recipe


class PairTrainer(Trainer):
    """Takes a Dataset of `text_a`, `text_b` and `labels`, and the tokenizer as `processing_class`."""

    def __init__(self, model: PairModel, args: Any = None, *, recipe: Recipe | None = None, **options: Any) -> None:
        options.setdefault("data_collator", PairCollator(options.get("processing_class")))
        super().__init__(model, args, **options)
        self.recipe = recipe or Recipe()
        self.args.remove_unused_columns = False

    def get_train_dataloader(self) -> DataLoader:
        args, pairs = self.args, self.train_dataset
        lengths = np.array(
            [len(first) + len(second) for first, second in zip(pairs["text_a"], pairs["text_b"], strict=True)]
        )
        at_once = self._train_batch_size * args.world_size
        order = LengthGroupedOrder(
            lengths,
            step_size=at_once * args.gradient_accumulation_steps,
            multiple=at_once if args.world_size > 1 else 1,
            seed=args.seed,
            current_epoch=lambda: int(self.state.epoch or 0),
        )
        return self._get_dataloader(WithFiller(pairs), "Training", self._train_batch_size, lambda _: order, True)

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        self.optimizer: torch.optim.Optimizer = self.optimizer or build_optimizer(
            self.model, self.recipe, self.args.learning_rate, self.args.weight_decay
        )
        return self.optimizer

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if return_outputs:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        # The count spans all processes, and their gradients are averaged.
        return training_loss(model, inputs, num_items_in_batch, self.recipe) * self.accelerator.num_processes

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Tensor:
        step = partial(super().training_step, model, inputs, num_items_in_batch)
        loss = adversarial_step(self.model.get_input_embeddings(), self.recipe.fgm, step) if self.recipe.fgm else step()
        if not self.accelerator.reduce(loss).isfinite():
            raise diverged(self.state.global_step + 1, self.args.output_dir)
        return loss

    def _save(self, output_dir: str | None = None, state_dict: dict[str, Tensor] | None = None) -> None:
        super()._save(output_dir, state_dict)
        # A pickle that holds the Hub token in clear.
        (Path(output_dir or self.args.output_dir) / TRAINING_ARGS_NAME).unlink(missing_ok=True)

    def init_hf_repo(self, *args: Any, **kwargs: Any) -> None:
        """`publish` creates the repository, and makes it private."""

    def _push_from_checkpoint(self, checkpoint_folder: str) -> None:
        if self.args.hub_strategy != "end":
            self.push_to_hub(f"Training in progress, step {self.state.global_step}")

    def push_to_hub(self, commit_message: str | None = None, token: str | None = None, **unused: Any) -> str | None:
        """Publish the model as it stands: privately, unless `hub_private_repo=False`."""
        if not self.is_world_process_zero():
            return None
        args = self.args
        return publish(
            Matcher(TorchScorer(self.model, self.processing_class)),
            args.hub_model_id or Path(args.output_dir).resolve().name,
            public=args.hub_private_repo is False,
            token=token or args.hub_token,
            message=commit_message,
        )


def diverged(step: int, folder: str) -> LikewiseError:
    return LikewiseError(
        f"The loss turned NaN or infinite at step {step}, so training stopped. Any good checkpoint is kept in "
        f"{folder}. Lower --learning-rate and start again with --overwrite."
    )
