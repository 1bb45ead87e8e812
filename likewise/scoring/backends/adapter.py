"""A PEFT adapter, merged into the likewise model that it was trained on."""

import json
from collections.abc import Callable
from pathlib import Path

from ...errors import LikewiseError, require_extra
from ...storage.layouts import ADAPTER_CONFIG
from ...storage.reading import locate
from ..model import ModelScorer
from ..scorer import Scorer
from .pytorch import TorchBackend

_WEIGHTS = "adapter_model.safetensors"


def load_adapter(folder: Path, load_base: Callable[[Path], Scorer]) -> Scorer:
    name = json.loads((folder / ADAPTER_CONFIG).read_bytes()).get("base_model_name_or_path")
    if not (name and (folder / _WEIGHTS).is_file()):
        raise LikewiseError(
            f"{folder} is a PEFT adapter that lacks {_WEIGHTS} or its base model's name. Save it again."
        )
    require_extra("peft", f"{folder} is a PEFT adapter, which", "peft")
    from peft import PeftModel

    try:
        base = load_base(locate(name))
    except LikewiseError as error:
        raise LikewiseError(f"{folder} is a PEFT adapter, and its base model won't open. {error}") from error
    if base.trainable is None or base.is_starter:
        raise LikewiseError(f"{folder} is a PEFT adapter, and its base {name} is no trained likewise model.")
    merged = PeftModel.from_pretrained(base.trainable, str(folder)).merge_and_unload()
    return ModelScorer(TorchBackend(merged.reset_trainable_weights().eval()), base.encoder.tokenizer)
