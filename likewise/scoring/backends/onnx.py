"""An export, run by ONNX Runtime. Each text is encoded without padding, so its batch can't change its score."""

import hashlib
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import LikewiseError, require_extra
from ...portable.details import DetailReader
from ...portable.formats import CONFIG
from ...portable.ragged import CPU_TOKEN_BUDGET, Side, offsets_of
from ...portable.reading import Row
from ...portable.settings import SavedSettings
from ...processes import thread_count
from ...storage.layouts import ENCODER_GRAPH, EXPORT, HEAD_GRAPH, TABLES
from . import Placement

ENCODER_INPUTS = ["ids", "sides"]
HEAD_INPUTS = ["a_ids", "a_states", "a_windows", "b_ids", "b_states", "b_windows", "details"]


def _has_vnni() -> bool:
    about = Path("/proc/cpuinfo")
    return about.exists() and "vnni" in about.read_text()


def _session(graph: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count()
    options.log_severity_level = 3
    # Two sessions take turns, and the idle one must not spin on the other's cores.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # On x86 without VNNI the fast int8 product overflows. The safe one runs at half the speed.
    options.add_session_config_entry("session.x64quantprecision", "0" if _has_vnni() else "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _run(session: Any, names: list[str], arrays: tuple[np.ndarray, ...]) -> np.ndarray:
    """A graph lacks any input that it doesn't use."""
    given = dict(zip(names, arrays, strict=True))
    return session.run(None, {each.name: given[each.name] for each in session.get_inputs()})[0]


class OnnxBackend:
    layout, trainable = EXPORT, None

    def __init__(self, settings: SavedSettings, files: dict[str, bytes]) -> None:
        require_extra("onnx", "An export", "onnxruntime")
        self.settings, self.files = settings, files
        self.encoder, self.head = _session(files[ENCODER_GRAPH]), _session(files[HEAD_GRAPH])
        self.detail_reader = (
            DetailReader(files[TABLES], settings.unk_token_id, settings.details) if settings.details else None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.settings, self.files)

    def run_encoder(self, rows: list[Row]) -> np.ndarray:
        by_length = defaultdict(list)
        for number, row in enumerate(rows):
            by_length[len(row.ids)].append(number)
        offsets = offsets_of([len(row.ids) for row in rows])
        states = np.empty((offsets[-1], self.settings.hidden_size), dtype=np.float32)
        for length, numbers in by_length.items():
            places = np.arange(length)
            for batch in np.array_split(numbers, min(len(numbers), -(-len(numbers) * length // CPU_TOKEN_BUDGET))):
                ids, seconds = zip(*(rows[number] for number in batch), strict=True)
                inputs = np.array(ids, dtype=np.int64), (places >= np.array(seconds)[:, None]).astype(np.int64)
                states[offsets[batch, None] + places] = _run(self.encoder, ENCODER_INPUTS, inputs)
        return states

    def run_head(self, first: Side, second: Side, details: np.ndarray) -> np.ndarray:
        return _run(self.head, HEAD_INPUTS, (*first, *second, details))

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
    names = [ENCODER_GRAPH, HEAD_GRAPH, *[TABLES] * bool(saved.get("details"))]
    return OnnxBackend(SavedSettings(saved), {name: (folder / name).read_bytes() for name in names})
