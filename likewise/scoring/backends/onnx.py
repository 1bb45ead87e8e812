"""An export, run by ONNX Runtime. Each text is encoded without padding, so its batch can't change its score."""

import hashlib
import json
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import LikewiseError, require_extra
from ...formats import CONFIG
from ...inputs.ragged import Side, offsets_of
from ...inputs.reading import EncoderRow
from ...inputs.settings import SavedSettings
from ...processes import thread_count
from ...rules.details import DetailReader
from ...storage.layouts import ENCODER_GRAPH, EXPORT, HEAD_GRAPH, TABLES
from ..workers import CORE_TOKENS, Workers, worker_number
from . import Placement

ENCODER_INPUTS = ["ids", "sides"]
HEAD_INPUTS = ["a_ids", "a_states", "a_windows", "b_ids", "b_states", "b_windows", "details"]
_BYTES_IN_COPIES, _LEAST_TOKENS_SHARED = 2**28, 64


def _has_vnni() -> bool:
    about = Path("/proc/cpuinfo")
    return about.exists() and "vnni" in about.read_text()


def _session(graph: bytes, may_overflow: bool) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # The cores are shared out by `Workers`.
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    # On x86 without VNNI the fast int8 product can overflow, and the safe one is slower.
    options.add_session_config_entry("session.x64quantprecision", "1" if may_overflow and not _has_vnni() else "0")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class _Graph:
    """Workers that share a session run a fifth slower, so each gets its own for as long as the copies stay small."""

    def __init__(self, content: bytes, may_overflow: bool = False) -> None:
        self.session = cache(lambda number: _session(content, may_overflow))
        self.copies = max(1, _BYTES_IN_COPIES // len(content))
        self.inputs = [each.name for each in self.session(0).get_inputs()]

    def __call__(self, names: list[str], arrays: tuple[np.ndarray, ...]) -> np.ndarray:
        # A graph lacks any input that it doesn't use.
        given, session = dict(zip(names, arrays, strict=True)), self.session(worker_number() % self.copies)
        return session.run(None, {name: given[name] for name in self.inputs})[0]


class OnnxBackend:
    layout, trainable = EXPORT, None

    def __init__(self, settings: SavedSettings, files: dict[str, bytes]) -> None:
        require_extra("onnx", "An export", "onnxruntime")
        self.settings, self.files = settings, files
        self.encoder = _Graph(files[ENCODER_GRAPH], may_overflow=not settings.sums_fit_int16)
        self.head = _Graph(files[HEAD_GRAPH])
        self.detail_reader = (
            DetailReader(files[TABLES], settings.unk_token_id, settings.details) if settings.details else None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.settings, self.files)

    def workers(self, tokens: int) -> Workers:
        return Workers(thread_count() if tokens >= _LEAST_TOKENS_SHARED else 1)

    def run_encoder(self, rows: list[EncoderRow]) -> np.ndarray:
        by_length = defaultdict(list)
        for number, row in enumerate(rows):
            by_length[len(row.ids)].append(number)
        offsets = offsets_of([len(row.ids) for row in rows])
        states = np.empty((offsets[-1], self.settings.hidden_size), dtype=np.float32)
        for length, numbers in by_length.items():
            places = np.arange(length)
            for batch in np.array_split(numbers, min(len(numbers), -(-len(numbers) * length // CORE_TOKENS))):
                ids, seconds = zip(*(rows[number] for number in batch), strict=True)
                inputs = np.array(ids, dtype=np.int64), (places >= np.array(seconds)[:, None]).astype(np.int64)
                states[offsets[batch, None] + places] = self.encoder(ENCODER_INPUTS, inputs)
        return states

    def run_head(self, first: Side, second: Side, details: np.ndarray) -> np.ndarray:
        return self.head(HEAD_INPUTS, (*first, *second, details))

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in self.files.values())).hexdigest()

    def size(self) -> int:
        return sum(map(len, self.files.values()))

    def save(self, folder: Path) -> None:
        (folder / CONFIG).write_text(json.dumps(self.settings.to_dict(), indent=2), encoding="utf-8")
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def load(folder: Path, saved: dict[str, Any], placement: Placement) -> OnnxBackend:
    if placement.dtype:
        raise LikewiseError("An export's arithmetic was fixed when it was made. Leave out the dtype.")
    if str(placement.device or "cpu").partition(":")[0] != "cpu":
        raise LikewiseError(
            f"An export runs on the CPU, and not on {placement.device}. Use the model that it came from."
        )
    names = [ENCODER_GRAPH, HEAD_GRAPH, *[TABLES] * bool(saved.get("details"))]
    return OnnxBackend(SavedSettings(saved), {name: (folder / name).read_bytes() for name in names})
