"""What a checkpoint needs besides its weights and config."""

import inspect
import json
import re
import shutil
from pathlib import Path

from ..portable.formats import CARD, CODE_ENTRY, CONFIG, METRICS, PLOT, STALE
from ..portable.settings import Settings

_ENTRY = '''"""Names every file of this model's code: older transformers copy only those that they find here."""\n\n'''


def _sources() -> list[Path]:
    """This package's and `portable`'s files or, in a checkpoint, those beside this one."""
    folders = {Path(__file__).parent, Path(inspect.getfile(Settings)).parent}
    files = (file for folder in folders for file in folder.glob("*.py"))
    return sorted(file for file in files if file.name not in ("__init__.py", CODE_ENTRY))


def save_code(folder: Path) -> None:
    """Remote code must be one flat folder."""
    sources = _sources()
    for file in sources:
        code = file.read_text(encoding="utf-8")
        code = re.sub(r"(?m)^from \.\.portable\.", "from .", code)
        (folder / file.name).write_text(code, encoding="utf-8")
    imports = "".join(f"from .{file.stem} import *\n" for file in sources)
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
