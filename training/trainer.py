"""The stock Trainer, with a recipe's batches, rates and methods, and a push that publishes a clean folder."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from transformers import Trainer, TrainerCallback, TrainerState, TrainingArguments
from transformers.trainer import TRAINING_ARGS_NAME

from ..data.texts import clean
from ..data.training_pairs import TrainingPairs
from ..errors import LikewiseError
from ..inputs.rarity import text_counts
from ..matcher import Matcher, card_in
from ..model_cards.publishing import publish
from ..modeling import PairModel
from ..scoring.backends.pytorch import scorer_of
from .batches import LengthGroupedOrder, PairCollator, WithFiller
from .methods import METHODS
from .methods.optimizers import lookahead_inner, with_lookahead, with_rates
from .privacy import RareTokensStay
from .recipe import Recipe


class _PushOnSave(TrainerCallback):
    def __init__(self, trainer: PairTrainer) -> None:
        self.trainer = trainer

    def on_save(self, args: TrainingArguments, state: TrainerState, *_: Any, **__: Any) -> None:
        self.trainer.push_to_hub(f"Training in progress, step {state.global_step}")


class PairTrainer(Trainer):
    """Fine-tunes a likewise model, or a PEFT model around one. It obeys its `TrainingArguments` as the stock one does.

    Args:
        model, args, options: the Trainer's. The Dataset has `text_a`, `text_b` and `labels`, and the tokenizer is
            `processing_class`.
        recipe: its methods apply, and so do its optimiser and its rates for the head and the lower layers, where it
            names them.
    """

    def __init__(self, model: PairModel, args: Any = None, *, recipe: Recipe | None = None, **options: Any) -> None:
        self.recipe, self.asked = recipe or Recipe(), args or TrainingArguments()
        # The Trainer's own pushes are public, and upload its arguments with the token in clear.
        quiet = copy.copy(self.asked)
        quiet.push_to_hub, quiet.hub_token, quiet.remove_unused_columns = False, None, False
        self.smoothing, quiet.label_smoothing_factor = quiet.label_smoothing_factor, 0.0
        options.setdefault("data_collator", PairCollator(options.get("processing_class")))
        if self.recipe.optimizer == "lookahead":
            options["optimizer_cls_and_kwargs"] = lookahead_inner(quiet)
        super().__init__(model, quiet, **options)
        if self.asked.push_to_hub and self.asked.hub_strategy != "end":
            self.add_callback(_PushOnSave(self))

    @property
    def pair_model(self) -> PairModel:
        return self.model.get_base_model() if hasattr(self.model, "get_base_model") else self.model

    def _pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.train_dataset["text_a"], self.train_dataset["text_b"], strict=True))

    def train(self, *args: Any, **kwargs: Any) -> Any:
        for method in METHODS:
            method.check(self.recipe, self.pair_model)
        table, tokenizer = self.pair_model.get_input_embeddings().weight, self.processing_class
        self.remove_callback(RareTokensStay)
        if table.requires_grad and tokenizer is not None:
            tokenize = partial(tokenizer, add_special_tokens=False, verbose=False)
            texts = (text for pair in self._pairs() for text in pair)
            counts, _ = text_counts(lambda some: tokenize(some)["input_ids"], texts, len(table))
            self.add_callback(RareTokensStay([table], counts, tokenizer.all_special_ids))
        return super().train(*args, **kwargs)

    def get_train_dataloader(self) -> DataLoader:
        args = self.args
        if args.train_sampling_strategy == "sequential":
            return super().get_train_dataloader()
        at_once = args.train_batch_size * args.world_size
        order = LengthGroupedOrder(
            np.array([len(first) + len(second) for first, second in self._pairs()]),
            step_size=at_once * args.gradient_accumulation_steps,
            multiple=at_once if args.world_size > 1 else 1,
            seed=args.seed if args.data_seed is None else args.data_seed,
            current_epoch=lambda: int(self.state.epoch or 0),
        )
        loader = DataLoader(
            WithFiller(self.train_dataset),
            args.train_batch_size,
            sampler=order,
            collate_fn=self.data_collator,
            num_workers=args.dataloader_num_workers,
            pin_memory=args.dataloader_pin_memory,
            drop_last=args.dataloader_drop_last,
        )
        return self.accelerator.prepare(loader)

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        if self.optimizer is None:
            optimizer = with_rates(super().create_optimizer(model), self.pair_model, self.recipe)
            self.optimizer: torch.optim.Optimizer = with_lookahead(optimizer, self.recipe)
        return self.optimizer

    def compute_loss(
        self, model: nn.Module, inputs: dict[str, Any], return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Any:
        if return_outputs or num_items_in_batch is None:
            return super().compute_loss(model, inputs, return_outputs, num_items_in_batch)
        # Several passes are one larger batch: distributed training allows one forward for each backward.
        passes, count = max(method.passes(self.recipe) for method in METHODS), num_items_in_batch.clamp(min=1)
        repeated = {name: tensor.repeat(passes, 1) for name, tensor in inputs.items()}
        outputs = model(**repeated, num_items_in_batch=count * passes, smoothing=self.smoothing)
        scores = outputs.logits.chunk(passes)
        extra = sum(method.extra_loss(self.recipe, self.pair_model, scores, inputs["labels"]) for method in METHODS)
        # The count spans all processes, and their gradients are averaged.
        return (outputs.loss.sum() + extra / count.max()) * self.accelerator.num_processes

    def training_step(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Any = None) -> Tensor:
        step = partial(super().training_step, model, inputs, num_items_in_batch)
        for method in METHODS:
            step = partial(method.around_step, self.recipe, self.pair_model, step)
        loss = step()
        if not self.accelerator.reduce(loss).isfinite():
            raise diverged(self.state.global_step + 1, self.args.output_dir)
        return loss

    def save_model(self, output_dir: str | None = None, _internal_call: bool = False) -> None:
        super().save_model(output_dir, _internal_call)
        if self.is_world_process_zero():
            folder = Path(output_dir or self.args.output_dir)
            # A pickle, which nothing reads.
            (folder / TRAINING_ARGS_NAME).unlink(missing_ok=True)
            if self.train_dataset is not None and not _internal_call:
                seen = TrainingPairs.of([(clean(first), clean(second)) for first, second in self._pairs()])
                (seen + TrainingPairs.load(Path(self.pair_model.name_or_path))).save(folder, None)
        if self.asked.push_to_hub and not _internal_call:
            self.push_to_hub("Model save")

    def push_to_hub(
        self, commit_message: str | None = None, token: str | None = None, revision: str | None = None, **options: Any
    ) -> str | None:
        """Publish the model as it stands, with any adapter merged in: privately, unless `hub_private_repo=False`."""
        if not self.is_world_process_zero():
            return None
        model = self.model if self.model is self.pair_model else copy.deepcopy(self.model).merge_and_unload()
        matcher, asked = Matcher(scorer_of(model, self.processing_class)), self.asked
        matcher.card = card_in(Path(model.name_or_path)) if model.name_or_path else None
        return publish(
            matcher,
            asked.hub_model_id or Path(asked.output_dir).resolve().name,
            public=asked.hub_private_repo is False,
            overwrite=options.get("overwrite", False),
            revision=revision or asked.hub_revision,
            token=token or asked.hub_token,
            message=commit_message,
        )


def diverged(step: int, folder: str) -> LikewiseError:
    return LikewiseError(
        f"The loss turned NaN or infinite at step {step}, so training stopped. Any good checkpoint is kept in "
        f"{folder}. Lower --learning-rate and start again with --overwrite."
    )
