"""What the runs that fine-tune share: a folder for checkpoints, and the steps from a model to a matcher."""

import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from ...arrays import sigmoid
from ...data.pairs import Pairs
from ...data.training_pairs import TrainingPairs
from ...errors import LikewiseError
from ...matcher import Matcher
from ...processes import processes
from ...scoring.decision import Decision
from ...scoring.model import ModelScorer
from ...storage.layouts import CHECKPOINTS, RUN
from ...storage.metrics import Metrics
from ...storage.outputs import FolderOutput
from ...storage.staging import OWNER_ONLY, full_disk_reported, new_file
from ...tables.options import listed
from ..arguments import Logging
from ..deciding import decide_on_dev
from ..fitting import Examples, RunFolder, fit
from ..recipe import Recipe


def _has_work(folder: Path) -> bool:
    return any(folder.rglob("*.safetensors"))


def _recorded_run(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):
        run = json.loads((folder / RUN).read_bytes())
        return run if isinstance(run, dict) and "train_data" in run else None
    return None


def _clear(folder: Path) -> None:
    """Anything that the user has put there stays."""
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name == RUN):
        if CHECKPOINTS.holds(entry.name):
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    with suppress(OSError):
        folder.rmdir()


def _check_unfinished(folder: Path, run: dict[str, Any], resume: bool, overwrite: bool) -> None:
    before = _recorded_run(folder)
    if before is None and folder.exists() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise LikewiseError(f"{folder} is where checkpoints would go, and holds other files. Move or delete it.")
    if before is None or not _has_work(folder):
        return
    if resume and (changed := [name for name in run if before.get(name) != run[name]]):
        raise LikewiseError(f"The unfinished run differs in {', '.join(changed)}. Resume it as it was started.")
    if not resume and not overwrite:
        raise LikewiseError(f"{folder} holds an unfinished run. Go on with --resume, or start anew with --overwrite.")


@contextmanager
def workspace(
    output: FolderOutput, run: dict[str, Any], resume: bool, overwrite: bool, report_to: Any
) -> Iterator[RunFolder]:
    """`run` says what is being trained, so that no other run is resumed. The folder stays only if it holds work."""
    folder, logs = (output.path.with_name(f"{output.path.name}.{purpose}") for purpose in ("checkpoints", "logs"))
    team, logging = processes(), Logging([name for name in listed(report_to) if name != "none"], logs).check()
    _check_unfinished(folder, run, resume, overwrite)
    team.wait_for_everyone()
    if team.is_main_process:
        if not resume and folder.exists():
            _clear(folder)
        folder.mkdir(OWNER_ONLY, parents=True, exist_ok=True)
        with new_file(folder / RUN) as file:
            file.write_text(json.dumps(run), encoding="utf-8")
    team.wait_for_everyone()
    try:
        with full_disk_reported(folder):
            yield RunFolder(folder, logging)
    except BaseException:
        if team.is_main_process and not _has_work(folder):
            _clear(folder)
        raise
    team.wait_for_everyone()
    if team.is_main_process:
        _clear(folder)


def with_teacher_labels(pairs: Pairs, teacher: Matcher, averaged: bool) -> Examples:
    """Soft labels: a teacher's probability where a label is blank and, if `averaged`, beside each given one too."""
    given = np.hstack([head.kind.targets(pairs.labels[:, [at]]) for at, head in enumerate(pairs.outputs)])
    taught = teacher_probabilities(pairs, teacher)
    both = (given + np.where(np.isnan(taught), given, taught)) / 2 if averaged else given
    targets = np.where(np.isnan(given), taught, both)
    return Examples(pairs.texts, np.hstack([head.kind.soft_labels(targets[:, head.columns]) for head in pairs.outputs]))


def teacher_probabilities(pairs: Pairs, teacher: Matcher) -> np.ndarray:
    """In the columns of the pairs' heads, which start with the teacher's. Any others are NaN."""
    probabilities = sigmoid(teacher.scorer.score(pairs.texts).logits)
    return np.pad(
        probabilities, [(0, 0), (0, pairs.outputs[-1].columns.stop - probabilities.shape[1])], constant_values=np.nan
    )


def fit_and_decide(
    scorer: ModelScorer,
    examples: Examples,
    dev: Pairs,
    recipe: Recipe,
    place: RunFolder,
    seen: TrainingPairs,
    earlier: Matcher | None = None,
    from_prior: bool = False,
) -> Matcher:
    """`seen` is what the starting weights have seen. `earlier` is the model that they come from, with its heads."""
    kept: Collection[str] = earlier.heads if earlier else ()
    training = fit(scorer, examples, dev, recipe, place, kept, from_prior)
    seen += TrainingPairs.of(examples.texts)
    aim = Decision({}, thresholds=earlier.thresholds if earlier else None, goal=recipe.goal)
    facts: Metrics = {"recipe": recipe.published(), "training": training}
    measured = decide_on_dev(scorer, dev, aim, seen, teacher_probabilities(dev, earlier) if earlier else None)
    return Matcher(scorer, facts | measured, seen.tuned_on(dev.texts))
