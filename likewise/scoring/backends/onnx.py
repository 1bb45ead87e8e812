"""An export, run by ONNX Runtime. Each text is encoded without padding, so its batch can't change its score."""

import hashlib
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ...errors import LikewiseError
from ...modeling import PairConfig
from ...modeling.base import CPU_TOKEN_BUDGET
from ...modeling.ragged import Side, offsets_of
from ...modeling.reading import Row
from ..model import ModelScorer

GRAPHS = ("encoder.onnx", "head.onnx")
HEAD_INPUTS = [f"{side}_{field}" for side in "ab" for field in Side._fields]


def require_onnx(*modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise LikewiseError(f"ONNX needs likewise's `onnx` extra. Run: pip install {' '.join(modules)}")


def _session(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 3
    # Two sessions take turns, and the idle one must not spin on the other's cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # On x86 without VNNI the fast int8 product overflows. The safe one runs at half the speed.
    has_vnni = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni"))
    options.add_session_config_entry("session.x64quantprecision", "0" if has_vnni else "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _run(session: Any, arrays: dict[str, np.ndarray]) -> np.ndarray:
    return session.run(None, {each.name: arrays[each.name] for each in session.get_inputs()})[0]


class OnnxScorer(ModelScorer):
    def __init__(self, config: PairConfig, tokenizer: PreTrainedTokenizerBase, graphs: list[bytes]) -> None:
        require_onnx("onnxruntime")
        super().__init__(config, tokenizer)
        self.graphs = graphs
        self.encoder, self.head = map(_session, graphs)

    @classmethod
    def load(cls, folder: Path, config: PairConfig, tokenizer: PreTrainedTokenizerBase) -> "OnnxScorer":
        return cls(config, tokenizer, [(folder / name).read_bytes() for name in GRAPHS])

    def run_encoder(self, rows: list[Row]) -> Tensor:
        by_length = defaultdict(list)
        for number, row in enumerate(rows):
            by_length[len(row.ids)].append(number)
        offsets = offsets_of([len(row.ids) for row in rows])
        states = np.empty((offsets[-1], self.config.hidden_size), dtype=np.float32)
        for length, numbers in by_length.items():
            places = np.arange(length)
            for batch in np.array_split(numbers, min(len(numbers), -(-len(numbers) * length // CPU_TOKEN_BUDGET))):
                ids, seconds = zip(*(rows[number] for number in batch), strict=True)
                inputs = {"ids": np.array(ids), "sides": (places >= np.array(seconds)[:, None]).astype(np.int64)}
                states[offsets[batch, None] + places] = _run(self.encoder, inputs)
        return torch.from_numpy(states)

    def run_head(self, first: Side, second: Side) -> Tensor:
        arrays = dict(zip(HEAD_INPUTS, (tensor.numpy() for tensor in (*first, *second)), strict=True))
        return torch.from_numpy(_run(self.head, arrays))

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(hashlib.sha256(graph).digest() for graph in self.graphs)).hexdigest()

    def size(self) -> int:
        return sum(map(len, self.graphs))

    def save(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        for name, graph in zip(GRAPHS, self.graphs, strict=True):
            (folder / name).write_bytes(graph)
