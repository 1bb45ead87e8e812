"""The one place that decides whether a path may be written, for every command and for Python.

An output replaces only what the same command wrote. It is never an input, and never a part of a saved folder.
"""

import os
import sys
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import LikewiseError
from ..terminal import is_main_process
from .layouts import Layout, layout_of, own_entries
from .locks import locked
from .staging import new_folder, restore_interrupted

PathLike = str | os.PathLike[str]
_MARK = "user.likewise.output"
_ANOTHER = "Choose another --output"


def _paths_in(inputs: Iterable[Any]) -> Iterator[Path]:
    """Inputs come as users give them: paths, lists of paths, tables, or loaded models that know their `source`."""
    for given in inputs:
        if isinstance(given, list | tuple):
            yield from _paths_in(item for item in given if not isinstance(item, list | tuple | dict))
            continue
        path = given.source if hasattr(given, "scorer") else given
        if isinstance(path, str | os.PathLike) and Path(path).expanduser().exists():
            yield Path(path).expanduser().resolve()


def _is_part(path: Path, folder: Path) -> bool:
    return path.is_relative_to(folder) and path != folder and path.relative_to(folder).parts[0] in own_entries(folder)


def _refuse_inputs_and_parts(output: PathLike, target: Path, inputs: Iterable[Any]) -> None:
    for path in _paths_in(inputs):
        if target.exists() and (target.samefile(path) or _is_part(path, target)):
            raise LikewiseError(f"{output} is an input of this command, and would be lost. {_ANOTHER}.")
    for parent in target.parents:
        if (layout := layout_of(parent)) and (
            _is_part(target, parent) or layout.holds(target.relative_to(parent).parts[0])
        ):
            raise LikewiseError(f"{output} is part of {layout.name}. {_ANOTHER}.")


@contextmanager
def _held(target: Path, wait: bool) -> Iterator[None]:
    """Of a launcher's several processes, the first one writes."""
    if os.path.ismount(target):
        raise LikewiseError(f"{target} is a mount point, which can't be replaced whole. Give a name inside it.")
    with locked(target, wait) if is_main_process() else nullcontext():
        if is_main_process():
            restore_interrupted(target)
        yield


@dataclass(frozen=True)
class FolderOutput:
    """A folder that this run alone may write."""

    name: PathLike
    path: Path
    replaces: Collection[Layout]
    overwrite: bool

    def check(self) -> None:
        if not self.path.exists() or (self.path.is_dir() and not any(self.path.iterdir())):
            return
        layout = layout_of(self.path)
        if layout is None:
            raise LikewiseError(f"{self.name} holds files that likewise didn't write. {_ANOTHER}.")
        if layout not in self.replaces:
            raise LikewiseError(f"{self.name} holds {layout.name}, which this command doesn't write. {_ANOTHER}.")
        if not self.overwrite:
            raise LikewiseError(f"{self.name} already exists. {_ANOTHER}, or pass --overwrite to replace it.")

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """An empty folder, which takes the output's place when the block ends without an error."""
        with new_folder(self.path) as folder:
            yield folder
            self.check()


@contextmanager
def folder_output(
    output: PathLike, replaces: Collection[Layout], overwrite: bool, inputs: Iterable[Any] = (), wait: bool = False
) -> Iterator[FolderOutput]:
    """Claim a folder before any work is done.

    Args:
        output: the folder, as the user named it.
        replaces: the kinds of folder that this command writes, and so may replace.
        overwrite: whether the user asked for that.
        inputs: all that the command reads.
        wait: wait for another writer to finish, where otherwise this one is refused.
    """
    claimed = FolderOutput(output, Path(output).expanduser().resolve(), replaces, overwrite)
    _refuse_inputs_and_parts(output, claimed.path, inputs)
    with _held(claimed.path, wait):
        claimed.check()
        yield claimed


def _is_standard_input(target: Path) -> bool:
    with suppress(OSError, ValueError):
        return os.path.samestat(target.stat(), os.fstat(sys.stdin.fileno()))
    return False


def _signature(file: Path, command: str) -> bytes:
    return f"{command} {file.stat().st_size} {file.stat().st_mtime_ns}".encode()


def _is_earlier_output(file: Path, command: str, looks_like_one: Callable[[Path], bool]) -> bool:
    """Where the file system keeps a mark, it also shows whether the user has edited the file since."""
    try:
        return os.getxattr(file, _MARK) == _signature(file, command)
    except (AttributeError, OSError):
        return looks_like_one(file)


@contextmanager
def file_output(
    output: PathLike | None,
    command: str,
    looks_like_earlier_output: Callable[[Path], bool],
    overwrite: bool,
    inputs: Collection[Any] = (),
) -> Iterator[Path | None]:
    """Claim a file before any work is done. Gives None for standard output."""
    if output is None or output == "-":
        yield None
        return
    target = Path(output).expanduser().resolve()
    if target.is_dir():
        raise LikewiseError(f"{output} is a folder. Give --output a file name, such as scored.csv.")
    is_piped = any(isinstance(each, str) and each == "-" for each in inputs) and _is_standard_input(target)
    _refuse_inputs_and_parts(output, target, [*inputs, *[target] * is_piped])
    with _held(target, wait=False):
        is_free = overwrite or not (target.exists() and target.stat().st_size)
        if not (is_free or _is_earlier_output(target, command, looks_like_earlier_output)):
            raise LikewiseError(
                f"{output} exists, and is not as `{command}` left it. {_ANOTHER}, or pass --overwrite to replace it."
            )
        yield target
        with suppress(AttributeError, OSError):
            os.setxattr(target, _MARK, _signature(target, command))
