"""Outputs that appear whole or not at all, and never on top of something that the user needs."""

import ctypes
import errno
import os
import re
import shutil
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import LikewiseError, first_line

PathLike = str | os.PathLike[str]
_FOLDER_MARKS = ("config.json", "index.json")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2
_OWN = re.compile(
    r"member-\d+|model|model\.safetensors|(encoder|head)\.onnx|README\.md|curves\.png|recipe\.yaml"
    r"|(config|metrics|adaptation|index|texts|tokenizer|tokenizer_config|special_tokens_map|added_tokens)\.json"
    r"|vocab\.txt|vectors\.usearch|(ids|states|windows|token_offsets|window_offsets)\.npy"
)


def is_own(name: str) -> bool:
    """Whether an entry of this name, in a model's or an index's folder, is part of that model or index."""
    return bool(_OWN.fullmatch(name))


def check_folder(folder: PathLike, overwrite: bool) -> None:
    """Refuse an output folder that is in use, before any work is done."""
    path = Path(folder)
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not any((path / mark).is_file() for mark in _FOLDER_MARKS):
        raise LikewiseError(f"{folder} exists and is not a model or an index. Choose another --output.")
    if not overwrite:
        raise LikewiseError(f"{folder} already exists. Choose another --output, or pass --overwrite to replace it.")


def check_file(file: PathLike, overwrite: bool, source: PathLike) -> None:
    """Refuse an output file that is the command's input, or a file of a model or an index."""
    path = Path(file)
    if path.is_dir():
        raise LikewiseError(f"{file} is a folder. Give --output a file name, such as scored.csv.")
    if overwrite or not path.exists():
        return
    in_model = is_own(path.name) and any((path.parent / mark).exists() for mark in _FOLDER_MARKS)
    if in_model or (Path(source).exists() and path.samefile(source)):
        raise LikewiseError(f"{file} is an input or part of a model. Choose another --output, or pass --overwrite.")


def _carry_over(old: Path, new: Path) -> None:
    """Whatever else the user keeps in a model's folder, such as data or a .git, outlives the model."""
    for entry in old.iterdir():
        if not is_own(entry.name) and not (new / entry.name).exists():
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, new / entry.name, symlinks=True)
            else:
                shutil.copy2(entry, new / entry.name, follow_symlinks=False)


def _swap(staged: Path, target: Path) -> None:
    """Put a folder in place of another: in one step on Linux, else by two renames that always leave the old one."""
    exchange = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    if exchange and exchange(_AT_FDCWD, bytes(staged), _AT_FDCWD, bytes(target), _RENAME_EXCHANGE) == 0:
        return
    old = target.rename(staged.with_suffix(".old"))
    staged.rename(target)
    shutil.rmtree(old)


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
    staged = target.with_name(f".{target.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with full_disk_reported(target):
            yield staged
    finally:
        if staged.is_dir():
            shutil.rmtree(staged)
        staged.unlink(missing_ok=True)


@contextmanager
def new_file(file: PathLike) -> Iterator[Path]:
    """A path to write, which takes the file's place when the block ends without an error."""
    target = Path(file).resolve()
    with _staged(target) as staged:
        yield staged
        if target.exists():
            shutil.copymode(target, staged)
        staged.replace(target)


@contextmanager
def new_folder(folder: PathLike, overwrite: bool = False) -> Iterator[Path]:
    """A folder to fill, which takes the folder's place when the block ends without an error."""
    check_folder(folder, overwrite)
    target = Path(folder).resolve()
    with _staged(target) as staged:
        staged.mkdir()
        yield staged
        check_folder(folder, overwrite)
        if target.exists():
            _carry_over(target, staged)
            _swap(staged, target)
        else:
            staged.rename(target)
