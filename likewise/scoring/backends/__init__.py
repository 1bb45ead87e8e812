"""The runtimes that a model can run on. Each module has `load(folder, config, placement)`, which gives a `Backend`."""

from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from ...errors import LikewiseError

DEFAULT_RUNTIME = "torch"
# A config's `runtime`, and its module. Only the one that is needed is imported.
BACKENDS = {DEFAULT_RUNTIME: "pytorch", "onnx": "onnx"}


class Placement(NamedTuple):
    """Where a model runs, and in which arithmetic. None leaves the choice to its backend."""

    device: str | None = None
    dtype: str | None = None


FULL_PRECISION = Placement("cpu", "float32")


def backend_module(runtime: str) -> ModuleType:
    if runtime not in BACKENDS:
        raise LikewiseError(f"This model needs the runtime {runtime!r}, which this likewise lacks. Upgrade likewise.")
    return import_module(f"{__name__}.{BACKENDS[runtime]}")
