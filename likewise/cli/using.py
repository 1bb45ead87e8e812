"""Commands that use a model on pairs, and publish it."""

from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..tables.options import ReadOptions
from ..tables.writing import check_output
from . import options as flag
from .display import show, show_gain, show_json, show_metrics


@flag.reads(*flag.PAIRS)
def predict(
    model: flag.Model,
    file: flag.File,
    output: flag.OutputFile = None,
    overwrite: flag.Overwrite = False,
    **reading: Any,
) -> None:
    """Add a probability and a decision for each head to every row of a file."""
    check_output(output, overwrite, file)
    from ..processes import processes
    from .files import predict_file

    matcher = likewise.Matcher.from_pretrained(model, device=str(processes().device))
    predict_file(matcher, file, output, ReadOptions(**reading))


@flag.reads(*flag.LABELLED_PAIRS)
def evaluate(
    model: flag.Model,
    data: flag.Files,
    as_json: flag.AsJson = False,
    against: Annotated[str | None, Option(help="Another model, for a paired comparison.")] = None,
    exclude: flag.Exclude = None,
    **reading: Any,
) -> None:
    """Measure a model on labelled pairs, with 95% intervals."""
    arguments = {name: value for name, value in flag.given(locals()).items() if name not in ("model", "as_json")}
    report = likewise.Matcher.from_pretrained(model).evaluate(**arguments)
    if as_json:
        show_json(report)
        return
    show_metrics(report)
    if against:
        show_gain(report["gain"], against)
    show(f"Size {report['size_mb']} MB; median latency {report['latency_ms']} ms; pairs cut: {report['truncated']}.")


def publish(
    model: flag.Model,
    repo: Annotated[str, Argument(help="The Hub repository, as OWNER/NAME.")],
    public: Annotated[bool, Option("--public", help="Let anyone see it.")] = False,
) -> None:
    """Upload a model to the Hugging Face Hub, privately unless asked."""
    show(likewise.publish(model, repo, public=public))
