"""A model run by PyTorch. The encoder may run in half precision; the head never does."""

import copy
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from ...data.pairs import TextPair
from ...errors import LikewiseError, first_line
from ...inputs.ragged import Side
from ...inputs.reading import EncoderRow
from ...modeling import ARCHITECTURES, PairModel
from ...modeling.configuration import without_unsafe_keys
from ...modeling.tensors import batch_on
from ...rules.details import DetailReader, conflicts_among
from ...storage.layouts import MODEL
from ...terminal import quiet_libraries
from ..model import ModelScorer
from ..tokenizer import TextTokenizer
from ..workers import CORE_TOKENS, Workers
from . import Placement

_MODELS = {model.config_class.model_type: model for model in ARCHITECTURES.values()}
_LEAST_TALLY_SPREAD, _RARE_SPREAD = 0.15, 0.3
_TOKENS_FOR_ONE_WORKER = 32_768
# Or one worker could run while another has switched only half of the layers.
_SWITCHING_MODE = threading.Lock()
_DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


def choose_device(name: str | None) -> torch.device:
    if name is None:
        # Inference Endpoints has a torch from before `torch.accelerator`.
        found = (name for name in ("cuda", "mps", "xpu") if torch.get_device_module(name).is_available())
        return torch.device(next(found, "cpu"))
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise LikewiseError(
            f"The device {name!r} can't be used here ({first_line(error)}). Leave it out, or give cpu, cuda or mps."
        ) from error


def half_precision_on(device: torch.device) -> torch.dtype:
    """bf16 on a CUDA GPU that has it, and fp16 on an older one. Elsewhere half precision is not the default."""
    if device.type != "cuda":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def _use_one_core() -> None:
    # The first call sets the thread up, and would otherwise undo the second.
    torch.get_num_threads()
    torch.set_num_threads(1)


def workers_on(device: torch.device, tokens: int) -> Workers:
    """A GPU takes one large job at a time, and little work is left to torch's own threads."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or tokens < 2 * threads * CORE_TOKENS:
        return Workers(1, _TOKENS_FOR_ONE_WORKER)
    # A thread's number is its own, but is also what later threads start with.
    return Workers(threads, 2 * CORE_TOKENS, _use_one_core, on_end=partial(torch.set_num_threads, threads))


def dtype_named(dtype: Any) -> torch.dtype | None:
    name = str(dtype).removeprefix("torch.")
    if dtype is not None and name not in _DTYPES:
        raise LikewiseError(f"The dtype must be one of {', '.join(_DTYPES)}, int8.")
    return _DTYPES.get(name)


class TorchBackend:
    layout = MODEL

    def __init__(self, model: PairModel, dtype: Any = None) -> None:
        self.model = self.trainable = model
        self.settings, self.dtype, self.is_dtype_given = model.config, dtype_named(dtype), dtype is not None

    @property
    def detail_reader(self) -> DetailReader | None:
        return self.model.detail_reader

    def workers(self, tokens: int) -> Workers:
        return workers_on(self.model.device, tokens)

    @torch.no_grad()
    def run_encoder(self, rows: list[EncoderRow]) -> np.ndarray:
        dtype = self.dtype or half_precision_on(self.model.device)
        with _SWITCHING_MODE:
            if self.model.training:
                self.model.eval()
        with torch.autocast(self.model.device.type, dtype, enabled=dtype != torch.float32):
            states = self.model.run_encoder(rows).float().cpu().numpy()
        if dtype != torch.float16 or np.isfinite(states).all():
            return states
        if self.is_dtype_given:
            raise LikewiseError("This encoder's numbers overflow in float16. Leave out the dtype, or give float32.")
        self.dtype = torch.float32
        return self.run_encoder(rows)

    @torch.no_grad()
    def run_head(self, first: Side, second: Side, details: np.ndarray) -> np.ndarray:
        scores = self.model.classifier(*batch_on(self.model.device, first, second, details))
        return self.model.calibration(scores).cpu().numpy()

    def with_rarities(self, change: Callable[[np.ndarray], np.ndarray]) -> "TorchBackend":
        shared = (self.model.backbone, self.model.tables, self.model.detail_reader)
        backend = copy.deepcopy(self, {id(part): part for part in shared})
        assert backend.model.classifier.rarity
        table = backend.model.classifier.rarity.table
        table.copy_(table.new_tensor(change(table.cpu().numpy())))
        return backend

    def fingerprint(self) -> str:
        return self.model.weights_fingerprint()

    def size(self) -> int:
        return self.model.get_memory_footprint()

    def save(self, folder: Path) -> None:
        with quiet_libraries():
            self.model.save_pretrained(folder)


def scorer_of(model: PairModel, tokenizer: Any) -> ModelScorer:
    """For a live model and its transformers tokenizer."""
    return ModelScorer(TorchBackend(model), TextTokenizer.of(tokenizer))


def probe_numbers(scorer: ModelScorer, model: PairModel, pairs: Sequence[TextPair]) -> np.ndarray:
    @torch.no_grad()
    def numbers(*batch: Any) -> np.ndarray:
        return model.classifier.features(*batch_on(model.device, *batch)).numbers.cpu().numpy()

    return scorer.run(numbers, scorer.prepare(pairs)).astype(float)


def standardise(model: PairModel, numbers: np.ndarray) -> None:
    """Rare evidence keeps its own scale: divided by its tiny spread, it would escape the penalty."""
    probe, details = model.classifier.probe, len(model.config.details)
    assert probe is not None
    # The floor keeps a number that hardly varies now from exploding once the encoder moves.
    center, spread = numbers.mean(0), np.maximum(numbers.std(0), 0.02)
    if details:
        conflicts = len(conflicts_among(model.config.details))
        rare = slice(-conflicts - 1, None)
        spread[-details:] = spread[-details:].clip(_LEAST_TALLY_SPREAD)
        center[rare], spread[rare] = 0, _RARE_SPREAD
        model.config.usual_details = [0.0] * conflicts + center[-details:-conflicts].round(6).tolist()
    probe.center.copy_(torch.from_numpy(center))
    probe.spread.copy_(torch.from_numpy(spread))


def load(folder: Path, saved: dict[str, Any], placement: Placement) -> TorchBackend:
    device, model_class = choose_device(placement.device), _MODELS[saved["model_type"]]
    config = model_class.config_class(**without_unsafe_keys(saved))
    options: dict[str, Any] = {"use_safetensors": True, "dtype": torch.float32}
    if not transformers.__version__.startswith("4."):
        # Windows could not replace a file that stays mapped.
        options["disable_mmap"] = True
    with quiet_libraries():
        return TorchBackend(model_class.from_pretrained(folder, config=config, **options).to(device), placement.dtype)
