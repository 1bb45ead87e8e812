"""The folder beside the output where a run keeps its checkpoints until the model is saved."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...errors import LikewiseError
from ...processes import processes
from ...storage.outputs import PathLike, full_disk_reported, new_file

_RUN_FILE = "run.json"


def _has_work(folder: Path) -> bool:
    return any(folder.rglob("*.safetensors"))


@contextmanager
def workspace(output: PathLike, run: dict[str, Any], resume: bool, overwrite: bool) -> Iterator[Path]:
    """`run` says what is being trained, so that no other run is resumed. The folder stays only if it holds work."""
    target = Path(output).resolve()
    folder, team = target.with_name(f"{target.name}.checkpoints"), processes()
    if any(folder.glob("[!.]*")) and not (folder / _RUN_FILE).is_file():
        raise LikewiseError(f"{folder} is where checkpoints would go, and holds other files. Move or delete it.")
    if _has_work(folder):
        before = json.loads((folder / _RUN_FILE).read_bytes())
        changed = [name for name in run if before.get(name) != run[name]]
        if resume and changed:
            raise LikewiseError(f"The unfinished run differs in {', '.join(changed)}. Resume it as it was started.")
        if not resume and not overwrite:
            raise LikewiseError(
                f"{folder} holds an unfinished run. Go on with --resume, or start anew with --overwrite."
            )
    team.wait_for_everyone()
    if team.is_main_process:
        if not resume and (folder / _RUN_FILE).is_file():
            shutil.rmtree(folder)
        with new_file(folder / _RUN_FILE) as file:
            file.write_text(json.dumps(run), encoding="utf-8")
    team.wait_for_everyone()
    try:
        with full_disk_reported(folder):
            yield folder
    except BaseException:
        if team.is_main_process and not _has_work(folder):
            shutil.rmtree(folder)
        raise
    team.wait_for_everyone()
    if team.is_main_process:
        shutil.rmtree(folder)
