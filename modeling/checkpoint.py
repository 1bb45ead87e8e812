"""What a checkpoint needs besides its weights and config."""

import json
import shutil
from importlib import import_module
from pathlib import Path

from ..flat_code import write_flat
from ..formats import CARD, CODE_ENTRY, CONFIG, METRICS, PLOT, STALE
from ..kinds.kind_registry import kind_modules

_ENTRY = '''"""Names every file of this model's code: older transformers copy only those that they find here."""\n\n'''


def save_code(architecture: str, folder: Path) -> None:
    """`architecture` is the name of the model's own module."""
    names = write_flat([import_module(f".{architecture}", __package__), *kind_modules()], folder)
    imports = "".join(f"from .{name} import *\n" for name in names)
    (folder / CODE_ENTRY).write_text(_ENTRY + imports, encoding="utf-8")


def share_weights(folder: Path) -> None:
    """safetensors writes for the owner alone, whatever the umask."""
    for file in folder.glob("model*.safetensors"):
        shutil.copymode(folder / CONFIG, file)


def set_stale_card_aside(folder: Path, fingerprint: str | None) -> None:
    metrics = folder / METRICS
    if metrics.exists() and json.loads(metrics.read_bytes()).get("fingerprint", fingerprint) != fingerprint:
        for name in (CARD, PLOT, METRICS):
            if (folder / name).exists():
                (folder / name).replace(folder / f"{name}{STALE}")
