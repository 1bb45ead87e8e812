"""Commands that use a model on pairs, and publish it."""

from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..errors import LikewiseError
from ..tables.options import ReadOptions
from . import options as flag
from .display import show, show_gain, show_json, show_metrics, show_mistakes
from .opening import Opening, model_and, open_matcher


@flag.takes("overwrite", "verbatim", *flag.PLACEMENT, *flag.PAIRS)
def predict(
    arguments: flag.ModelAndFile, output: flag.OutputFile = None, threshold: flag.Thresholds = None, **flags: Any
) -> None:
    """Add each head's answer to every row of a file."""
    from .destination import Destination
    from .predicting import predict_file

    model, (file,) = model_and(arguments, "FILE")
    placement, destination = flag.taken_out(flags, flag.PLACEMENT), Destination.taken_from(output, flags)
    predict_file(
        lambda texts: open_matcher(model, placement, texts),
        file,
        destination,
        ReadOptions.of(flags),
        flag.parse_thresholds(threshold),
    )


@flag.takes("against", "exclude", *flag.PLACEMENT, *flag.LABELLED_PAIRS)
def evaluate(
    model: Annotated[str, Argument(help="A model: a folder or a Hub id. With --truth, a file of clusters or links.")],
    data: Annotated[list[str] | None, Argument(help="Files, - for standard input, or Hub data sets.")] = None,
    truth: Annotated[str | None, Option(metavar="FILE|COLUMN", help="The true clusters or links.")] = None,
    as_json: flag.AsJson = False,
    threshold: flag.Thresholds = None,
    **flags: Any,
) -> None:
    """Measure a model on labelled pairs, with 95% intervals; or clusters or links against the truth."""
    if bool(data) == bool(truth):
        raise LikewiseError("Give a model and its labelled pairs, or one file of clusters or links and --truth.")
    if truth:
        from .scoring_results import evaluate_result

        evaluate_result(model, truth, Opening(None, flag.taken_out(flags, flag.PLACEMENT)), as_json)
        return
    matcher = open_matcher(model, flag.taken_out(flags, flag.PLACEMENT))
    report = matcher.evaluate(data, threshold=flag.parse_thresholds(threshold), **flags)
    if as_json:
        show_json(report)
        return
    show_metrics(report)
    if "gain" in report:
        show_gain(report["gain"], flags["against"])
    show_mistakes(report["mistakes"])
    show(f"Size {report['size_mb']} MB; median latency {report['latency_ms']} ms; pairs cut: {report['truncated']}.")


@flag.takes("labels", "many", *flag.FIELDS, "id", *flag.PLACEMENT, *flag.TEXTS)
def explain(
    arguments: Annotated[list[str], flag.after_model("TEXT TEXT", "The two texts or, with --among, two ids.")],
    among: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="The table that was deduped. Give it twice for two that were linked."),
    ] = None,
    as_json: flag.AsJson = False,
    threshold: flag.Thresholds = None,
    **flags: Any,
) -> None:
    """Say why two texts, or two records of your tables, match or don't."""
    model, texts = model_and(arguments, "TEXT TEXT")
    placement, thresholds = flag.taken_out(flags, flag.PLACEMENT), flag.parse_thresholds(threshold)
    if among:
        from ..data.answers import rows_with_ids
        from ..records.explaining import explain_rows
        from ..records.running import Request

        labels, opening = flags.pop("labels", None), Opening(model, placement)
        request = Request.of(flags | {"threshold": thresholds, "learnt": opening.learnt})
        tables = request.read(among)
        rows = rows_with_ids(texts[0], texts[1], tables)
        explanation: Any = explain_rows(request.run(opening.source, tables, labels), rows)
    elif flags:
        raise LikewiseError(f"--{min(flags)} is for records. Name their table with --among.")
    else:
        explanation = open_matcher(model, placement, texts).explain(texts[0], texts[1], threshold=thresholds)
    show_json(explanation.to_dict()) if as_json else show(str(explanation))


@flag.takes("public", "revision", "overwrite")
def publish(
    model: flag.Model, repo: Annotated[str, Argument(help="The Hub repository, as OWNER/NAME.")], **flags: Any
) -> None:
    """Upload a model to the Hugging Face Hub, privately unless asked."""
    show(likewise.publish(model, repo, **flags))
