"""`adapt`: continued masked-language training on the user's own texts. The result is a backbone."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import DataCollatorForLanguageModeling, PreTrainedModel, Trainer, set_seed

from ...data.records import all_texts
from ...errors import LikewiseError
from ...modeling.backbone import load_backbone
from ...modeling.losses import BLANK
from ...modeling.packed import longest_row
from ...modeling.tokenization import for_pairs, load_tokenizer, special_ids
from ...modeling.tokens import split_evenly
from ...storage.outputs import PathLike, check_folder, new_folder
from ...terminal import is_main_process, quiet_libraries
from ..arguments import run_with_progress, training_arguments
from ..backbones import opening_backbone, require_readable
from ..recipe import Recipe
from .preparation import split_settings

MASK_PROBABILITY = 0.15
_LEAST_TEXTS, _MOST_HELD_OUT = 10, 500

Batch = dict[str, Tensor]


def masked_loss(model: nn.Module, decoder: nn.Module, batch: Batch) -> Tensor:
    """The summed loss. Only masked positions reach the decoder, whose width is the whole vocabulary's."""
    masked = batch["labels"] != BLANK
    with decoder.register_forward_pre_hook(lambda _, inputs: inputs[0][masked]):
        logits = model(input_ids=batch["input_ids"], attention_mask=batch["attention_mask"]).logits
    return cross_entropy(logits.float(), batch["labels"][masked], reduction="sum")


class _MaskedTrainer(Trainer):
    def compute_loss(
        self, model: nn.Module, inputs: Batch, return_outputs: bool = False, num_items_in_batch: Any = None
    ) -> Tensor:
        total = masked_loss(model, self.model.get_output_embeddings(), inputs)
        return total / num_items_in_batch.clamp(min=1) * self.accelerator.num_processes


@torch.no_grad()
def _held_out_loss(model: PreTrainedModel, batches: list[Batch]) -> float:
    on_device = [{name: tensor.to(model.device) for name, tensor in batch.items()} for batch in batches]
    total = sum(float(masked_loss(model.eval(), model.get_output_embeddings(), batch)) for batch in on_device)
    return round(total / max(1, sum(int((batch["labels"] != BLANK).sum()) for batch in batches)), 4)


def adapt(
    data: Any,
    output: PathLike,
    *,
    exclude: Any = None,
    overwrite: bool = False,
    allow_pickle: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Adapt `backbone` to files of pairs or of single texts, less any text in `exclude`, such as a dev file.

    Returns the loss on held-out texts before and after, with the same tokens masked.
    """
    options, overrides = split_settings(settings)
    recipe = Recipe.load(Recipe(epochs=1, learning_rate=5e-5), **overrides)
    check_folder(output, overwrite)
    texts = sorted(all_texts(data, options) - all_texts(exclude, options))
    if len(texts) < _LEAST_TEXTS:
        raise LikewiseError(f"Adapting needs at least {_LEAST_TEXTS} different texts, and there are {len(texts)}.")
    set_seed(recipe.seed)
    with opening_backbone(recipe.backbone) as name:
        model = load_backbone(name, masked_lm=True, allow_pickle=allow_pickle)
        tokenizer = for_pairs(load_tokenizer(name, model.config), recipe.max_tokens)
        frame = special_ids(tokenizer)
        collate = DataCollatorForLanguageModeling(tokenizer, mlm_probability=MASK_PROBABILITY)
    require_readable(tokenizer, texts, name)
    length = min(recipe.max_length, longest_row(model.config))

    def windows(rows: np.ndarray) -> list[dict[str, list[int]]]:
        encoded = tokenizer([texts[row] for row in rows], add_special_tokens=False, verbose=False)["input_ids"]
        parts = (part for ids in encoded for part in split_evenly(ids, length - tokenizer.num_special_tokens_to_add()))
        return [{"input_ids": [*frame["prefix_ids"], *part, *frame["suffix_ids"]]} for part in parts]

    order = np.random.default_rng(recipe.seed).permutation(len(texts))
    held_out, train = map(windows, np.split(order, [min(len(texts) // 10, _MOST_HELD_OUT)]))
    batches = [collate(held_out[start : start + 32]) for start in range(0, len(held_out), 32)]
    with tempfile.TemporaryDirectory() as scratch, quiet_libraries():
        arguments = training_arguments(recipe, Path(scratch), model.config.hidden_size)
        arguments.train_sampling_strategy, arguments.remove_unused_columns = "group_by_length", False
        trainer = _MaskedTrainer(model, arguments, data_collator=collate, train_dataset=train)
        figures = {"texts": len(texts), "loss_before": _held_out_loss(model, batches)}
        run_with_progress(trainer)
        figures["loss_after"] = _held_out_loss(model, batches)
        if not np.isfinite(figures["loss_after"]):
            raise LikewiseError("The loss turned NaN or infinite, so nothing was saved. Lower --learning-rate.")
        if is_main_process():
            with new_folder(output, overwrite) as folder:
                model.save_pretrained(folder)
                tokenizer.save_pretrained(folder)
                (folder / "adaptation.json").write_text(json.dumps(figures, indent=2), encoding="utf-8")
    return figures
