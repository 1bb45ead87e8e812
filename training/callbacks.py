"""What happens between steps: early stopping, checkpoints that survive a kill, and the progress bar."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from ..storage.staging import new_file
from ..terminal import note
from .trainer import diverged

# Written last and whole, so a checkpoint that has it is complete.
_STOPPING_FILE = "early_stopping.safetensors"


def _ends_epoch(state: TrainerState) -> bool:
    return float(state.epoch).is_integer()


class EarlyStopping(TrainerCallback):
    """Scores dev after each epoch, stops after `patience` epochs without a gain, and ends on the best weights."""

    def __init__(self, model: nn.Module, dev_score: Callable[[], float], patience: int) -> None:
        self.weights = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
        self.dev_score, self.patience = dev_score, patience
        self.scores: list[float] = []
        self.best: dict[str, Tensor] = {}

    @property
    def best_epoch(self) -> int:
        return self.scores.index(max(self.scores)) + 1

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if args.num_train_epochs <= 1 or not _ends_epoch(state):
            return
        self.scores.append(broadcast_object_list([self.dev_score()])[0])
        note(f"Epoch {len(self.scores)}: the ranking metric on dev is {self.scores[-1]:.4f}")
        if self.best_epoch == len(self.scores):
            self.best = {name: weight.detach().to("cpu", copy=True) for name, weight in self.weights.items()}
        control.should_training_stop |= len(self.scores) - self.best_epoch >= self.patience

    def on_train_end(self, *args: Any, **_: Any) -> None:
        for name, weight in self.best.items():
            self.weights[name].data.copy_(weight)

    def save(self, checkpoint: Path) -> None:
        with new_file(checkpoint / _STOPPING_FILE) as file:
            save_file(self.best | {"scores": torch.tensor(self.scores, dtype=torch.float64)}, file)

    def load(self, checkpoint: Path) -> None:
        self.best = load_file(checkpoint / _STOPPING_FILE)
        self.scores = self.best.pop("scores").tolist()


def last_checkpoint(folder: Path) -> Path | None:
    complete = [file.parent for file in folder.glob(f"checkpoint-*/{_STOPPING_FILE}")]
    return max(complete, key=lambda checkpoint: int(checkpoint.name.partition("-")[2]), default=None)


class Checkpoints(TrainerCallback):
    """Saves every so many steps and after each epoch. The old checkpoint goes only when the new one is complete."""

    def __init__(self, stopping: EarlyStopping, steps: int) -> None:
        self.stopping, self.steps = stopping, steps

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        is_due = state.global_step % self.steps == 0 or _ends_epoch(state)
        if is_due and not all(weight.isfinite().all() for weight in self.stopping.weights.values()):
            raise diverged(state.global_step, args.output_dir)
        control.should_save = is_due and not control.should_training_stop

    def on_save(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        PartialState().wait_for_everyone()
        if state.is_world_process_zero:
            newest = Path(args.output_dir) / f"checkpoint-{state.global_step}"
            self.stopping.save(newest)
            for other in set(newest.parent.glob("checkpoint-*")) - {newest}:
                shutil.rmtree(other)


class ProgressCallback(TrainerCallback):
    def __init__(self, show: Callable[[int, int], None]) -> None:
        self.show = show

    def on_step_end(self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        self.show(state.global_step, state.max_steps)
