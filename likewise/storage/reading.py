"""Finds a saved folder, on disk or on the Hub, and says what is wrong with one that won't open."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from ..errors import LikewiseError, first_line
from ..formats import CARD, FORMAT_VERSION
from .layouts import ENCODER_GRAPH, HEAD_GRAPH, TABLES
from .outputs import PathLike
from .staging import found_again

Read = TypeVar("Read")
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
# A repository may hold its weights in a dozen forms, and only these are read.
_ENCODER_WEIGHTS = ["model.safetensors", "model-*.safetensors", "*_Dense/model.safetensors", "0_*/model.safetensors"]
_LIKEWISE_FILES = [
    *_SMALL_FILES,
    *_ENCODER_WEIGHTS,
    "member-*",
    "reader-*",
    "adapter_model.safetensors",
    ENCODER_GRAPH,
    HEAD_GRAPH,
    TABLES,
    CARD,
]
_PICKLES = ["pytorch_model*.bin", "*_Dense/pytorch_model.bin", "0_*/pytorch_model.bin"]


def download(name: str, patterns: Sequence[str], revision: str | None = None, token: str | None = None) -> Path:
    """A Hub repository's files. One failed request ends the attempt, and the cache then serves if it can."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError
    from huggingface_hub.utils import tqdm

    class IfSlow(tqdm):
        """Files that are already here need no bar."""

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs | {"delay": 2})

    try:
        folder = snapshot_download(name, revision=revision, token=token, allow_patterns=[*patterns], tqdm_class=IfSlow)
        return Path(folder)
    except LocalEntryNotFoundError as error:
        raise LikewiseError(
            f"{name} is not a folder, and is not downloaded yet, and the Hub can't be reached "
            f"({first_line(error.__cause__ or error)}). Check the network."
        ) from error
    except Exception as error:
        raise LikewiseError(
            f"{name} is neither a folder nor a Hub model that you may read ({first_line(error)}). "
            "Check the name; for a private model, run `hf auth login`."
        ) from error


def _folder_on_disk(name: PathLike, is_bare_name_on_hub: bool) -> Path | None:
    path = found_again(Path(name).expanduser())
    if path.is_dir():
        return path
    parts = (1, 2) if is_bare_name_on_hub else (2,)
    if path.exists() or len(path.parts) not in parts or path.is_absolute() or str(name).startswith("."):
        raise LikewiseError(f"There is no model folder {name}. Check the path, or give a Hub id such as OWNER/NAME.")
    return None


def locate(name: PathLike, revision: str | None = None, token: str | None = None) -> Path:
    """The folder itself, or a Hub repository's download."""
    return _folder_on_disk(name, False) or download(str(name), _LIKEWISE_FILES, revision, token)


def locate_backbone(name: PathLike, allow_pickle: bool) -> Path:
    if folder := _folder_on_disk(name, True):
        return folder
    folder = download(str(name), [*_SMALL_FILES, *_ENCODER_WEIGHTS])
    lacking = any(not any(part.glob("*.safetensors")) for part in (folder, *folder.glob("*_Dense")))
    return download(str(name), [*_SMALL_FILES, *_PICKLES]) if allow_pickle and lacking else folder


@contextmanager
def damage_reported(folder: Path) -> Iterator[None]:
    """The libraries raise a dozen types of error for a broken file, and the remedy is always the same."""
    try:
        yield
    except (LikewiseError, MemoryError):
        raise
    except PermissionError as error:
        raise LikewiseError(f"You may not read {error.filename or folder}. Change its permissions.") from error
    except Exception as error:
        raise LikewiseError(
            f"{folder} is damaged or incomplete ({first_line(error)}). Copy, download or build it again."
        ) from error


def read_while_unchanged(folder: Path, read: Callable[[], Read]) -> Read:
    """A writer may replace the folder between two of its files, and readers take no lock. They then start again."""
    while True:
        before = _identity(folder)
        try:
            return read()
        except LikewiseError:
            if _identity(found_again(folder)) == before:
                raise


def _identity(folder: Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = folder.stat()
        return status.st_ino, status.st_ctime_ns
    return None


def mismatched(folder: Path, part: str) -> LikewiseError:
    return LikewiseError(
        f"{folder} is damaged or mismatched: {part} is not the one that it was saved with. "
        "Copy, download or build the whole folder again."
    )


def read_versioned(file: Path, kind: str) -> dict[str, Any]:
    if not file.is_file():
        raise LikewiseError(f"{file.parent} is not a likewise {kind}: it has no {file.name}. Check the path.")
    settings = json.loads(file.read_bytes())
    if settings.get("format_version", 0) > FORMAT_VERSION:
        raise LikewiseError(
            f"{file.parent} has format version {settings['format_version']}, which is newer than this likewise "
            f"reads ({FORMAT_VERSION}). Upgrade likewise."
        )
    return settings
