"""A recipe as the Trainer's arguments, for the hardware at hand."""

from pathlib import Path
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainingArguments

from ..errors import LikewiseError
from ..processes import processes
from ..terminal import progress
from .callbacks import Progress
from .methods.optimizers import safe_learning_rate
from .recipe import Recipe


def _mixed_precision() -> dict[str, bool]:
    """bf16 where the hardware multiplies in it, which recent CPUs do too; fp16 on older GPUs."""
    if torch.cuda.is_available():
        return {"bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16": True}
    return {"bf16": bool(torch.cpu.get_capabilities().get("avx512_bf16"))}


def training_arguments(recipe: Recipe, folder: Path, hidden_size: int) -> TrainingArguments:
    """`recipe.batch_size` is the whole step's, so that a run is the same on any number of processes."""
    parts = processes().num_processes * recipe.accumulation
    if recipe.batch_size % parts:
        raise LikewiseError(f"batch_size {recipe.batch_size} must be a multiple of processes x accumulation, {parts}.")
    on_gpu = torch.cuda.is_available()
    precision: dict[str, Any] = _mixed_precision() if recipe.mixed_precision else {}
    arguments = TrainingArguments(
        output_dir=str(folder),
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size // parts,
        gradient_accumulation_steps=recipe.accumulation,
        learning_rate=recipe.learning_rate or safe_learning_rate(hidden_size),
        weight_decay=recipe.weight_decay,
        warmup_steps=recipe.warmup,
        max_grad_norm=recipe.clipping,
        seed=recipe.seed,
        use_cpu=not on_gpu,
        dataloader_pin_memory=on_gpu,
        ddp_find_unused_parameters=False,
        save_strategy="no",
        logging_strategy="no",
        report_to="none",
        disable_tqdm=True,
        **precision,
    )
    # One process uses one GPU. Several GPUs take torchrun, and not the Trainer's DataParallel.
    arguments._n_gpu = min(arguments.n_gpu, 1)
    return arguments


def run_with_progress(trainer: Trainer, checkpoint: Path | None = None) -> None:
    """Train with a bar on stderr and nothing on stdout, and hand the model back as it was wrapped before."""
    trainer.remove_callback(PrinterCallback)
    with progress("Training", "step") as show:
        trainer.add_callback(Progress(show))
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False).eval()
