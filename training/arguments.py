"""A recipe as the Trainer's arguments, for the hardware at hand."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import PrinterCallback, Trainer, TrainingArguments
from transformers.integrations import INTEGRATION_TO_CALLBACK, get_available_reporting_integrations

from ..errors import LikewiseError
from ..inputs.tokens import Tokens
from ..modeling import PairModel
from ..processes import processes
from ..terminal import progress
from .callbacks import ProgressCallback
from .methods.optimizers import safe_learning_rate
from .recipe import Recipe

_TENSORBOARD_FOLDER = "TENSORBOARD_LOGGING_DIR"
_TEXTS_TRIED = 64


class _OneGpuEach(TrainingArguments):
    """One process uses one GPU. Several GPUs take torchrun, and not the Trainer's DataParallel."""

    @property
    def n_gpu(self) -> int:
        return min(super().n_gpu, 1)


class Logging(NamedTuple):
    """The Trainer's loggers that get the loss, and the folder of those that write files."""

    to: Sequence[str] = ()
    folder: Path = Path()

    def check(self) -> Logging:
        for name in self.to:
            if name not in INTEGRATION_TO_CALLBACK:
                raise LikewiseError(
                    f"--report-to takes {', '.join(sorted(INTEGRATION_TO_CALLBACK))}, and not {name!r}."
                )
            if name not in get_available_reporting_integrations():
                raise LikewiseError(f"--report-to {name} needs that library. Run: pip install {name}")
        return self

    @contextmanager
    def directed(self) -> Iterator[None]:
        """TensorBoard would write among the checkpoints, which are removed. Only the environment can stop it."""
        is_ours = bool(self.to) and _TENSORBOARD_FOLDER not in os.environ
        if is_ours:
            os.environ[_TENSORBOARD_FOLDER] = str(self.folder)
        try:
            yield
        finally:
            if is_ours:
                del os.environ[_TENSORBOARD_FOLDER]


_SILENT = Logging()


def _mixed_precision() -> dict[str, bool]:
    """bf16 where the hardware multiplies in it, which recent CPUs do too; fp16 on older GPUs."""
    if torch.cuda.is_available():
        return {"bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16": True}
    return {"bf16": not torch.accelerator.is_available() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))}


@torch.no_grad()
def in_safe_precision(recipe: Recipe, model: PairModel, texts: Sequence[Tokens]) -> Recipe:
    """Without mixed precision where that would be fp16, and the encoder overflows in it, as Gemma's does."""
    if not (recipe.mixed_precision and _mixed_precision().get("fp16")):
        return recipe
    device = processes().device
    with torch.autocast(device.type, torch.float16):
        states = model.to(device).run_encoder([model.reader.rows_of(text)[0] for text in texts[:_TEXTS_TRIED]])
    return recipe.model_copy(update={"mixed_precision": bool(states.isfinite().all())})


def training_arguments(recipe: Recipe, folder: Path, hidden_size: int, logging: Logging = _SILENT) -> TrainingArguments:
    """`recipe.batch_size` is the whole step's, so that a run is the same on any number of processes."""
    parts = processes().num_processes * recipe.accumulation
    if recipe.batch_size % parts:
        raise LikewiseError(f"batch_size {recipe.batch_size} must be a multiple of processes x accumulation, {parts}.")
    on_gpu = torch.cuda.is_available()
    precision: dict[str, Any] = _mixed_precision() if recipe.mixed_precision else {}
    return _OneGpuEach(
        output_dir=str(folder),
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size // parts,
        gradient_accumulation_steps=recipe.accumulation,
        learning_rate=recipe.learning_rate or safe_learning_rate(hidden_size),
        weight_decay=recipe.weight_decay,
        warmup_steps=recipe.warmup,
        max_grad_norm=recipe.clipping,
        seed=recipe.seed,
        use_cpu=not torch.accelerator.is_available(),
        dataloader_pin_memory=on_gpu,
        ddp_find_unused_parameters=False,
        save_strategy="no",
        logging_strategy="steps" if logging.to else "no",
        logging_steps=10,
        logging_first_step=True,
        report_to=list(logging.to) or "none",
        run_name=logging.folder.stem if logging.to else None,
        disable_tqdm=True,
        **precision,
    )


def run_with_progress(trainer: Trainer, checkpoint: Path | None = None, description: str = "Training") -> None:
    """Train with a bar on stderr and nothing on stdout, and hand the model back as it was wrapped before."""
    trainer.remove_callback(PrinterCallback)
    with progress(description, "step") as show:
        trainer.add_callback(ProgressCallback(show))
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False).eval()
