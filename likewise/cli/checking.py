"""Commands that look at labelled pairs: how they are read, and what is wrong with them."""

from dataclasses import astuple
from typing import Annotated, Any

from typer import Option

from ..tables.options import ReadOptions
from ..terminal import note
from . import options as flag
from .display import show, show_json


@flag.takes("dev", "implies", *flag.LABELLED_PAIRS)
def check(data: flag.Files, as_json: flag.AsJson = False, **flags: Any) -> None:
    """Show how files of labelled pairs are read, without training."""
    from ..data.checking import check_sources
    from ..data.consistency import shown_counts

    report = check_sources(data, flags.pop("dev", None), flags.pop("implies", ()), ReadOptions.of(flags))
    if as_json:
        show_json(report)
        return
    for file in report["files"]:
        show(f"{file['name']}: {file['form']}")
        show(f"  texts: {file['text_columns']}; heads: {file['label_columns']}; not used: {file['other_columns']}")
        if file["first_pair"]:
            show(f"  first pair: {[text[:80] for text in file['first_pair']]}")
        for remark in [
            *file["notes"],
            *(f"line {line}: skipped, because {why}" for line, why in file["skipped"].items()),
        ]:
            show(f"  {remark}")
    show(f"{report['rows']:,} usable rows, {report['skipped']:,} skipped")
    for head, counts in report["heads"].items():
        show(f"  {head}: {shown_counts(counts)}")
    for finding in report["findings"]:
        show(finding)


@flag.takes("overwrite", "verbatim", *flag.LABELLED_PAIRS)
def audit(
    data: flag.Files,
    output: flag.OutputFile = None,
    backbone: Annotated[str | None, Option(help="A sentence encoder. Default: the starter's.")] = None,
    **flags: Any,
) -> None:
    """Rank labels by how likely they are wrong, with the reason for each."""
    from ..training.workflows.audit import COLUMNS, suspects
    from .destination import Destination

    with Destination.taken_from(output, flags).claimed("audit", data, [], "\n".join([*COLUMNS, ""])) as write:
        found = suspects(data, backbone, **flags)
        write(COLUMNS, (list(astuple(suspect)) for suspect in found), {})
    doubted, chained = sum(each.suspicion > 0.5 for each in found), sum(bool(each.chain) for each in found)
    note(f"Of {len(found):,} labels, {doubted:,} go against the model, and {chained:,} stand in a contradicting chain.")
