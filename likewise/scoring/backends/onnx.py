"""An export, run by ONNX Runtime. Each text is encoded without padding, so its batch can't change its score."""

import copy
import hashlib
import json
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import LikewiseError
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
CLASSIFIER_INPUTS = ["ids", "sides", "mask"]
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


def _workers(tokens: int) -> Workers:
    return Workers(thread_count() if tokens >= _LEAST_TOKENS_SHARED else 1)


class _Graph:
    """Workers that share a session run a fifth slower, so each gets its own for as long as the copies stay small."""

    def __init__(self, content: bytes, may_overflow: bool = False) -> None:
        self.session = cache(lambda number: _session(content, may_overflow))
        self.copies = max(1, _BYTES_IN_COPIES // len(content))

    def __call__(self, names: list[str], arrays: tuple[np.ndarray, ...]) -> np.ndarray:
        # A graph lacks any input that it doesn't use.
        given, session = dict(zip(names, arrays, strict=True)), self.session(worker_number() % self.copies)
        return session.run(None, {each.name: given[each.name] for each in session.get_inputs()})[0]


class OnnxBackend:
    layout, trainable = EXPORT, None

    def __init__(self, settings: SavedSettings, files: dict[str, bytes]) -> None:
        self.settings, self.files = settings, files
        self.encoder = _Graph(files[ENCODER_GRAPH], may_overflow=not settings.sums_fit_int16)
        self.head = _Graph(files[HEAD_GRAPH])
        self.detail_reader = (
            DetailReader(files[TABLES], settings.unk_token_id, settings.details) if settings.details else None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.settings, self.files)

    def workers(self, tokens: int) -> Workers:
        return _workers(tokens)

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

    def with_rarities(self, change: Callable[[np.ndarray], np.ndarray]) -> "OnnxBackend":
        import onnx

        head = onnx.load_from_string(self.files[HEAD_GRAPH])
        looked_up = {node.input[0] for node in head.graph.node if node.op_type.startswith("Gather")}
        (table,) = (each for each in head.graph.initializer if each.name in looked_up and len(each.dims) == 1)
        table.CopyFrom(onnx.numpy_helper.from_array(change(onnx.numpy_helper.to_array(table)), table.name))
        backend = copy.copy(self)
        backend.settings, backend.files = (
            copy.deepcopy(self.settings),
            self.files | {HEAD_GRAPH: head.SerializeToString()},
        )
        backend.head = _Graph(backend.files[HEAD_GRAPH])
        return backend

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(hashlib.sha256(content).digest() for content in self.files.values())).hexdigest()

    def size(self) -> int:
        return sum(map(len, self.files.values()))

    def save(self, folder: Path) -> None:
        (folder / CONFIG).write_text(json.dumps(self.settings.to_dict(), indent=2), encoding="utf-8")
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


class OnnxClassifier:
    """A pretrained classifier is one graph."""

    layout = EXPORT

    def __init__(self, config: dict[str, Any], content: bytes) -> None:
        self.config, self.content, self.graph = config, content, _Graph(content)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.config, self.content)

    def workers(self, tokens: int) -> Workers:
        return _workers(tokens)

    def __call__(self, ids: np.ndarray, sides: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Rows of one length run together and without padding, so that a batch can't change a score."""
        lengths, logits = mask.sum(1), dict[int, np.ndarray]()
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            inputs = tuple(each[rows, :length] for each in (ids, sides, mask))
            logits.update(zip(rows.tolist(), self.graph(CLASSIFIER_INPUTS, inputs), strict=True))
        return np.array([logits[row] for row in range(len(ids))])

    def fingerprint(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def size(self) -> int:
        return len(self.content)

    def save(self, folder: Path) -> None:
        (folder / ENCODER_GRAPH).write_bytes(self.content)


def _require_default(placement: Placement) -> None:
    if placement.dtype:
        raise LikewiseError("An export's arithmetic was fixed when it was made. Leave out the dtype.")
    if str(placement.device or "cpu").partition(":")[0] != "cpu":
        raise LikewiseError(
            f"An export runs on the CPU, and not on {placement.device}. Use the model that it came from."
        )


def load_classifier(folder: Path, saved: dict[str, Any], placement: Placement) -> OnnxClassifier:
    _require_default(placement)
    return OnnxClassifier(saved, (folder / ENCODER_GRAPH).read_bytes())


def load(folder: Path, saved: dict[str, Any], placement: Placement) -> OnnxBackend:
    _require_default(placement)
    names = [ENCODER_GRAPH, HEAD_GRAPH, *[TABLES] * bool(saved.get("details"))]
    backend = OnnxBackend(SavedSettings(saved), {name: (folder / name).read_bytes() for name in names})
    # A damaged graph is reported now, and not by the first pair.
    backend.encoder.session(0), backend.head.session(0)
    return backend
