"""Writes that appear whole or not at all. `outputs` decides whether they may be made."""

import ctypes
import errno
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from ..errors import LikewiseError, first_line
from ..terminal import is_main_process
from .layouts import own_entries
from .locks import hidden_beside, locked

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
# Work folders hold what their output will, and its permissions may not be known yet.
OWNER_ONLY = 0o700


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def _carry_over(old: Path, new: Path) -> None:
    """Whatever else the user keeps in a model's folder, such as data or a .git, outlives the model."""
    replaced = own_entries(old)
    for entry in old.iterdir():
        kept = new / entry.name
        if entry.name in replaced:
            if kept.exists() and not entry.is_symlink():
                shutil.copymode(entry, kept)
            continue
        if kept.exists():
            kept = new / f"{entry.name}.yours"
        if entry.is_dir() and not entry.is_symlink():
            shutil.copytree(entry, kept, symlinks=True)
        else:
            shutil.copy2(entry, kept, follow_symlinks=False)


def _exchange(first: Path, second: Path) -> bool:
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(rename and rename(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE) == 0)


def restore_interrupted(target: Path) -> None:
    """Put back a folder that a kill left between the two renames of `_swap`. The caller holds its lock."""
    old = hidden_beside(target, "old")
    if old.is_dir() and not target.exists():
        old.rename(target)


def found_again(folder: Path) -> Path:
    """The folder, for reading, after undoing any interrupted replacement of it."""
    target = folder.resolve()
    if not target.exists() and hidden_beside(target, "old").is_dir():
        with locked(target, wait=True):
            restore_interrupted(target)
    return folder


def _swap(staged: Path, target: Path) -> None:
    """Put a folder in place of another: in one step on Linux, else by two renames."""
    if _exchange(staged, target):
        return
    old = hidden_beside(target, "old")
    _remove(old)
    try:
        target.rename(old)
        staged.rename(target)
    finally:
        restore_interrupted(target)
    _remove(old)


@contextmanager
def full_disk_reported(target: Path) -> Iterator[None]:
    """safetensors, tokenizers and torch each report a failed write in their own way."""
    try:
        yield
    except Exception as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if isinstance(error, LikewiseError) or not (is_full or re.search(r"\(os error |inline_container", str(error))):
            raise
        raise LikewiseError(
            f"Could not write {target} ({first_line(error)}). Free some space and try again."
        ) from error


@contextmanager
def _staged(target: Path) -> Iterator[Path]:
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = hidden_beside(target, "partial")
    _remove(staged)
    try:
        with full_disk_reported(target):
            yield staged
    finally:
        _remove(staged)


@contextmanager
def new_file(target: Path) -> Iterator[Path]:
    """A path to write, which takes the file's place when the block ends without an error."""
    with _staged(target) as staged:
        if target.exists():
            staged.touch(OWNER_ONLY)
        yield staged
        if target.exists():
            shutil.copymode(target, staged)
        staged.replace(target)


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill, which takes the folder's place when the block ends without an error."""
    with _staged(target) as staged:
        staged.mkdir(OWNER_ONLY if target.exists() else 0o777)
        yield staged
        if not target.exists():
            staged.rename(target)
            return
        was_inside = Path.cwd() == target
        _carry_over(target, staged)
        shutil.copymode(target, staged)
        _swap(staged, target)
        if was_inside:
            os.chdir(target)


@contextmanager
def kept_progress(output: Path | None) -> Iterator[Path | None]:
    """A hidden folder beside an output, for work that a kill shouldn't undo. It goes once the work is done."""
    if output is None:
        yield None
        return
    folder = hidden_beside(output, "progress")
    with locked(folder, wait=False) if is_main_process() else nullcontext():
        folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        folder.chmod(OWNER_ONLY)
        try:
            yield folder
        except BaseException:
            with suppress(OSError):
                folder.rmdir()
            raise
        if is_main_process():
            shutil.rmtree(folder, ignore_errors=True)


def discard_leftovers(target: Path) -> None:
    """Remove what killed runs left beside a folder, since it may hold rows that are now gone. A live run's stays."""
    progress = hidden_beside(target, "progress")
    guards = {progress: progress, hidden_beside(target, "partial"): target, hidden_beside(target, "old"): target}
    for leftover, guard in guards.items():
        if leftover.exists():
            with suppress(LikewiseError), locked(guard, wait=False):
                restore_interrupted(guard)
                _remove(leftover)
