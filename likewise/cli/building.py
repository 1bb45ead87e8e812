"""Commands that write a model folder."""

from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..errors import LikewiseError
from . import options as flag
from .display import show, show_saved


def _parse(arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        if "seeds" in arguments:
            arguments["seeds"] = [int(seed) for seed in arguments["seeds"].split(",")]
        if "meaning" in arguments:
            arguments["meaning"] = dict(item.split("=", 1) for item in arguments["meaning"])
    except ValueError:
        raise LikewiseError("Write --seeds as 1,2,3 and --meaning as HEAD=WORDS.") from None
    return arguments


@flag.reads(*flag.LABELLED_PAIRS)
def train(
    data: flag.Files,
    output: flag.OutputFolder,
    dev: flag.Dev = None,
    recipe: flag.RecipeName = "default",
    backbone: flag.Backbone = None,
    architecture: Annotated[str | None, Option(metavar="bi|cross", help="Default: bi.")] = None,
    epochs: flag.Epochs = None,
    max_length: flag.MaxLength = None,
    long_texts: Annotated[str | None, Option(metavar="windows|truncate", help="Default: windows.")] = None,
    batch_size: flag.BatchSize = None,
    learning_rate: flag.LearningRate = None,
    seed: flag.Seed = None,
    implies: flag.Implies = None,
    meaning: Annotated[list[str] | None, Option(metavar="HEAD=WORDS", help="What yes means, for the card.")] = None,
    precision: flag.Precision = None,
    replay: Annotated[list[str] | None, Option(help="A second set of pairs to mix into training.")] = None,
    replay_share: Annotated[float | None, Option(help="Its share of the mix. Default: 0.2.")] = None,
    seeds: Annotated[str | None, Option(metavar="1,2,3", help="Train an ensemble, a member for each seed.")] = None,
    folds: Annotated[int | None, Option(help="Train an ensemble, a member for each fold.")] = None,
    resume: flag.Resume = False,
    overwrite: flag.Overwrite = False,
    allow_pickle: flag.AllowPickle = False,
    **reading: Any,
) -> None:
    """Train a matcher on labelled pairs."""
    show_saved(likewise.train(**_parse(flag.given(locals()))), output)


@flag.reads(*flag.LABELLED_PAIRS)
def calibrate(
    model: flag.Model,
    dev: flag.RequiredDev,
    output: Annotated[
        str | None, Option("--output", "-o", help="The folder to write. Default: the model's own.")
    ] = None,
    precision: flag.Precision = None,
    exclude: flag.Exclude = None,
    overwrite: flag.Overwrite = False,
    **reading: Any,
) -> None:
    """Set a model's calibration, thresholds and card anew."""
    output = output or model
    show_saved(likewise.calibrate(**flag.given(locals())), output)


@flag.reads("text", *flag.PAIRS)
def adapt(
    data: flag.Files,
    output: flag.OutputFolder,
    backbone: flag.Backbone = None,
    exclude: flag.Exclude = None,
    epochs: flag.Epochs = None,
    max_length: flag.MaxLength = None,
    batch_size: flag.BatchSize = None,
    learning_rate: flag.LearningRate = None,
    seed: flag.Seed = None,
    overwrite: flag.Overwrite = False,
    allow_pickle: flag.AllowPickle = False,
    **reading: Any,
) -> None:
    """Adapt a backbone to your texts by masked-language training."""
    figures = likewise.adapt(**flag.given(locals()))
    show(f"Held-out loss: {figures['loss_before']:.3f} before, {figures['loss_after']:.3f} after.")
    show(f"Saved {output}. Train on it with --backbone.")


@flag.reads(*flag.LABELLED_PAIRS)
def ensemble(
    models: Annotated[list[str], Argument(help="Models with the same heads.")],
    dev: flag.RequiredDev,
    output: flag.OutputFolder,
    rule: Annotated[str, Option(metavar="mean|vote", help="How the members' answers combine.")] = "mean",
    keep_all: Annotated[bool, Option("--keep-all", help="Use every model; don't search for the best set.")] = False,
    precision: flag.Precision = None,
    exclude: flag.Exclude = None,
    overwrite: flag.Overwrite = False,
    **reading: Any,
) -> None:
    """Combine models into one."""
    show_saved(likewise.ensemble(**flag.given(locals())), output)


@flag.reads(*flag.LABELLED_PAIRS)
def distill(
    teacher: flag.Model,
    data: flag.Files,
    output: flag.OutputFolder,
    dev: flag.Dev = None,
    layers: Annotated[int | None, Option(help="The student's layers. Default: half of the teacher's.")] = None,
    mine: Annotated[float, Option(min=0, help="Pairs to mine for each pair given.")] = 1.0,
    backbone: flag.Backbone = None,
    recipe: flag.RecipeName = "default",
    epochs: flag.Epochs = None,
    max_length: flag.MaxLength = None,
    batch_size: flag.BatchSize = None,
    learning_rate: flag.LearningRate = None,
    seed: flag.Seed = None,
    resume: flag.Resume = False,
    overwrite: flag.Overwrite = False,
    **reading: Any,
) -> None:
    """Train a smaller, faster model on a teacher's probabilities."""
    show_saved(likewise.distill(**flag.given(locals())), output)


@flag.reads(*flag.PAIRS)
def export(
    model: flag.Model,
    output: flag.OutputFolder,
    int8: Annotated[bool, Option("--int8", help="Quantise the encoder.")] = False,
    dev: Annotated[list[str] | None, Option(help="Pairs to measure the export on. Default: a built-in set.")] = None,
    overwrite: flag.Overwrite = False,
    **reading: Any,
) -> None:
    """Write a model as ONNX, for CPUs."""
    likewise.export(**flag.given(locals()))
    show(f"Saved {output}.")
