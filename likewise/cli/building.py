"""Commands that write a model folder."""

from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..errors import LikewiseError
from . import options as flag
from .display import show, show_saved

_RUN = ("dev", "directional", "report_to", "resume", "overwrite", *flag.RECIPE, *flag.LABELLED_PAIRS)


def _parsed(flags: dict[str, Any]) -> dict[str, Any]:
    try:
        if "seeds" in flags:
            flags["seeds"] = [int(seed) for seed in flags["seeds"].split(",")]
        if "meaning" in flags:
            flags["meaning"] = dict(item.split("=", 1) for item in flags["meaning"])
    except ValueError:
        raise LikewiseError("Write --seeds as 1,2,3 and --meaning as HEAD=WORDS.") from None
    return flags


@flag.takes("start_from", "reader", "glossary", "replay", "seeds", "folds", "allow_pickle", *_RUN)
def train(data: flag.Files, output: flag.OutputFolder, **flags: Any) -> None:
    """Train a matcher on labelled pairs."""
    show_saved(likewise.train(data, output, **_parsed(flags)), output)


@flag.takes("precision", "threshold", "best_f1", "exclude", "overwrite", *flag.LABELLED_PAIRS)
def calibrate(
    model: flag.Model,
    dev: flag.RequiredDev,
    output: Annotated[
        str | None, Option("--output", "-o", help="The folder to write. Default: the model's own.")
    ] = None,
    **flags: Any,
) -> None:
    """Set a model's calibration, thresholds and card anew."""
    show_saved(likewise.calibrate(model, dev, output or model, **flags), output or model)


@flag.takes(
    *("backbone", "exclude", "max_length", "batch_size", "seed", "overwrite"),
    *("allow_pickle", "text", *flag.PAIRS),
    epochs="Passes over the texts. Default: 1.",
    learning_rate="Default: 5e-5.",
)
def adapt(data: flag.Files, output: flag.OutputFolder, **flags: Any) -> None:
    """Adapt a backbone to your texts by masked-language training."""
    figures = likewise.adapt(data, output, **flags)
    show(f"Held-out loss: {figures['loss_before']:.3f} before, {figures['loss_after']:.3f} after.")
    show(f"Saved {output}. Train on it with --backbone.")


@flag.takes("rule", "keep_all", "precision", "threshold", "exclude", "overwrite", *flag.LABELLED_PAIRS)
def ensemble(
    models: Annotated[list[str], Argument(help="Models with the same heads.")],
    dev: flag.RequiredDev,
    output: flag.OutputFolder,
    **flags: Any,
) -> None:
    """Combine models into one."""
    show_saved(likewise.ensemble(models, dev, output, **flags), output)


@flag.takes("layers", "width", "mine", *_RUN, backbone="An encoder for the student. Default: a cut of the teacher's.")
def distill(teacher: flag.Model, data: flag.Files, output: flag.OutputFolder, **flags: Any) -> None:
    """Train a smaller, faster model on a teacher's probabilities."""
    show_saved(likewise.distill(teacher, data, output, **_parsed(flags)), output)


@flag.takes("int8", "dev", "overwrite", *flag.PAIRS)
def export(model: flag.Model, output: flag.OutputFolder, **flags: Any) -> None:
    """Write a model as ONNX, for CPUs."""
    likewise.export(model, output, **flags)
    show(f"Saved {output}.")
