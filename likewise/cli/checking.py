"""`check`: how files are read, and what is wrong with their pairs."""

from typing import Any

from ..tables.options import ReadOptions
from . import options as flag
from .display import show, show_json


@flag.reads(*flag.LABELLED_PAIRS)
def check(
    data: flag.Files,
    as_json: flag.AsJson = False,
    dev: flag.Dev = None,
    implies: flag.Implies = None,
    **reading: Any,
) -> None:
    """Show how files of labelled pairs are read, without training."""
    from ..data.checking import check_sources

    report = check_sources(data, dev, implies or (), ReadOptions(**reading))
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
        show(f"  {head}: {counts['positive']:,} yes, {counts['negative']:,} no")
    for finding in report["findings"]:
        show(finding)
