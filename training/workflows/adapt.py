"""`adapt`: continued masked-language training on the user's own texts. The result is a backbone."""

import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from transformers import DataCollatorForLanguageModeling, PreTrainedModel, Trainer, set_seed

from ...data.records import all_texts
from ...data.training_pairs import TrainingPairs
from ...errors import LikewiseError
from ...inputs.rarity import text_counts
from ...inputs.tokens import split_evenly
from ...kinds.kind import BLANK
from ...modeling.backbone import load_backbone
from ...modeling.checkpoint import share_weights
from ...modeling.packed import longest_row
from ...modeling.sentence_encoder import SentenceEncoder, encoder_folder
from ...modeling.tokenization import for_pairs, load_tokenizer, special_ids
from ...scoring.tokenizer import TextTokenizer
from ...storage.layouts import ADAPTATION, BACKBONE, MODULES, SENTENCE_FILES
from ...storage.outputs import PathLike, folder_output
from ...tables.options import ReadOptions
from ...terminal import is_main_process, quiet_libraries
from ..arguments import run_with_progress, training_arguments
from ..backbones import opening_backbone, require_readable, seen_by_backbone
from ..privacy import RareTokensStay
from ..recipe import Recipe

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


def _train(model: PreTrainedModel, tokenizer: TextTokenizer, texts: list[str], recipe: Recipe) -> dict[str, Any]:
    pretrained, length = tokenizer.pretrained, min(recipe.max_length, longest_row(model.config))
    frame, collate = (
        special_ids(pretrained),
        DataCollatorForLanguageModeling(pretrained, mlm_probability=MASK_PROBABILITY),
    )

    def windows(rows: np.ndarray) -> list[dict[str, list[int]]]:
        encoded, room = tokenizer([texts[row] for row in rows]), length - pretrained.num_special_tokens_to_add()
        parts = (part for ids in encoded for part in split_evenly(ids, room))
        return [{"input_ids": [*frame["prefix_ids"], *part, *frame["suffix_ids"]]} for part in parts]

    order = np.random.default_rng(recipe.seed).permutation(len(texts))
    held_out, train = map(windows, np.split(order, [min(len(texts) // 10, _MOST_HELD_OUT)]))
    batches = [collate(held_out[start : start + 32]) for start in range(0, len(held_out), 32)]
    size = len(model.get_input_embeddings().weight)
    by_token = [
        weight
        for weight in model.parameters()
        if weight is model.get_input_embeddings().weight or weight.shape == (size,)
    ]
    privacy = RareTokensStay(by_token, text_counts(tokenizer, texts, size)[0], pretrained.all_special_ids)
    with tempfile.TemporaryDirectory() as scratch:
        arguments = training_arguments(recipe, Path(scratch), model.config.hidden_size)
        arguments.train_sampling_strategy, arguments.remove_unused_columns = "group_by_length", False
        trainer = _MaskedTrainer(model, arguments, data_collator=collate, train_dataset=train, callbacks=[privacy])
        before = _held_out_loss(model, batches)
        run_with_progress(trainer)
    return {"texts": len(texts), "loss_before": before, "loss_after": _held_out_loss(model, batches)}


def _copy_sentence_files(source: Path, folder: Path) -> None:
    """So that the adapted backbone is pooled as the original is."""
    for entry in (entry for pattern in SENTENCE_FILES for entry in source.glob(pattern)):
        if entry.is_dir():
            shutil.copytree(entry, folder / entry.name, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(entry, folder / entry.name)
    if (inner := Path(encoder_folder(source))) != source:
        _copy_sentence_files(inner, folder)
        modules = json.loads((folder / MODULES).read_bytes())
        moved = [module | {"path": ""} if source / module["path"] == inner else module for module in modules]
        (folder / MODULES).write_text(json.dumps(moved, indent=2), encoding="utf-8")


def adapt(
    data: Any,
    output: PathLike,
    *,
    exclude: Any = None,
    overwrite: bool = False,
    allow_pickle: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Adapt a backbone to your texts. Returns the loss on held-out texts before and after, with the same tokens masked.

    Args:
        data: files of pairs or of single texts.
        exclude: files whose texts are left out, such as a dev file.
        output, overwrite, allow_pickle, settings: as for `train`.
    """
    options, overrides = ReadOptions.split(settings)
    recipe = Recipe.load(Recipe(epochs=1, learning_rate=5e-5), **overrides)
    with folder_output(output, [BACKBONE], overwrite, [data, exclude, recipe.backbone]) as claimed, quiet_libraries():
        texts = sorted(all_texts(data, options) - all_texts(exclude, options))
        if len(texts) < _LEAST_TEXTS:
            raise LikewiseError(f"Adapting needs at least {_LEAST_TEXTS} different texts, and there are {len(texts)}.")
        set_seed(recipe.seed)
        with opening_backbone(recipe.backbone, allow_pickle) as source:
            model = load_backbone(encoder_folder(source), masked_lm=True, allow_pickle=allow_pickle)
            tokenizer = TextTokenizer.of(
                for_pairs(load_tokenizer(encoder_folder(source), model.config), recipe.max_tokens, SentenceEncoder())
            )
        require_readable(tokenizer, tokenizer.pretrained.unk_token_id, texts, str(recipe.backbone))
        figures = _train(model, tokenizer, texts, recipe)
        if not np.isfinite(figures["loss_after"]):
            raise LikewiseError("The loss turned NaN or infinite, so nothing was saved. Lower --learning-rate.")
        if is_main_process():
            with claimed.staged() as folder:
                model.save_pretrained(folder)
                share_weights(folder)
                tokenizer.save(folder)
                _copy_sentence_files(source, folder)
                (TrainingPairs.of([], texts) + seen_by_backbone(recipe.backbone)).save(folder, None)
                (folder / ADAPTATION).write_text(json.dumps(figures, indent=2), encoding="utf-8")
    return figures
