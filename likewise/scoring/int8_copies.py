"""The int8 copies of models in the user's cache. Each is made once, and from then on runs without torch."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from ..errors import LikewiseError
from ..storage.locks import locked
from ..storage.staging import OWNER_ONLY, new_folder
from ..terminal import note
from .backends import Placement

INT8 = "int8"
Opened = TypeVar("Opened")

_LIBRARIES = ("onnx", "onnxruntime", "onnxscript")
# The folders of the package whose code and tables end up in a copy.
_BUILT_FROM = ("modeling", "rules", "scoring/backends", "scoring/converting", "scoring/starter")
_SECONDS_KEPT_UNUSED = 90 * 24 * 3600


def _has_gpu() -> bool:
    """Importing torch takes a second, so it is asked only where there is a driver."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or not any(map(shutil.which, ("nvidia-smi", "rocm-smi"))):
        return False
    import torch

    return torch.cuda.is_available()


def suits_int8(placement: Placement) -> bool:
    """Whether int8 may be chosen for the user: on a CPU, where no other arithmetic is asked for."""
    if placement.dtype or os.environ.get("LIKEWISE_INT8") == "0" or not all(map(find_spec, _LIBRARIES)):
        return False
    return str(placement.device) == "cpu" if placement.device else not _has_gpu()


def files_of(folder: Path) -> list[Any]:
    """It changes whenever a file of the folder does, and reads none."""
    files = sorted(file for file in folder.resolve().rglob("*") if file.is_file() and ".git" not in file.parts)
    return [(str(file), file.stat().st_size, file.stat().st_ctime_ns) for file in files]


@cache
def _code_version() -> str:
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for file in sorted(file for name in _BUILT_FROM for file in (package / name).rglob("*.*") if file.suffix != ".pyc"):
        digest.update(file.read_bytes())
    return digest.hexdigest()


def cache_folder() -> Path:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE) / "likewise"


def _has_writable_cache() -> bool:
    # A copy of a private model is as private as the model.
    with suppress(OSError):
        cache_folder().mkdir(OWNER_ONLY, parents=True, exist_ok=True)
    return os.access(cache_folder(), os.W_OK)


def _remove_unused() -> None:
    for copy in cache_folder().iterdir():
        with suppress(OSError):
            if time.time() - copy.stat().st_mtime > _SECONDS_KEPT_UNUSED:
                shutil.rmtree(copy)


def int8_copy(name: object, source: Any, write: Callable[[Path], None], read: Callable[[Path], Opened]) -> Opened:
    """Open a model's copy, and make it first if it is missing or damaged.

    Args:
        name: the model's, for messages.
        source: all that the copy depends on, as JSON's values.
        write, read: fill an empty folder with the copy, and open it.
    """
    copy = cache_folder() / hashlib.sha256(json.dumps([_code_version(), source]).encode()).hexdigest()[:32]
    with suppress(LikewiseError):
        opened = read(copy)
        with suppress(OSError):
            os.utime(copy)
        return opened
    if not _has_writable_cache():
        note(f"{cache_folder()} can't be written, so {name} is converted to int8 each time. Set HF_ASSETS_CACHE.")
        with tempfile.TemporaryDirectory() as scratch:
            write(Path(scratch))
            return read(Path(scratch))
    with locked(copy, wait=True):
        # Another process may have made it while this one waited.
        with suppress(LikewiseError):
            return read(copy)
        note(f"Making an int8 copy of {name}, which runs faster. That is done once, and takes up to a minute.")
        _remove_unused()
        shutil.rmtree(copy, ignore_errors=True)
        with new_folder(copy) as staged:
            write(staged)
        return read(copy)
