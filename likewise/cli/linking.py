"""Commands for tables of records: linking two, and labelling."""

import sys
import webbrowser
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import likewise

from ..terminal import LINES_SHOWN, note
from . import options as flag
from .display import show
from .opening import model_and, model_source, open_matcher

_LINKED = r"left_id\nright_id\nprobability\n((left|right)_.*\n)*"


@flag.takes(
    "labels", "many", *flag.FIELDS, "overwrite", "verbatim", "id", *flag.PLACEMENT, *flag.TEXTS, head=flag.DECIDING_HEAD
)
def link(
    arguments: Annotated[list[str], flag.after_model("LEFT RIGHT", "Two tables.")],
    output: flag.OutputFile = None,
    unlinked: Annotated[
        str | None, Option(help="A file for the records without a partner. Default: OUTPUT.unlinked.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(min=0, max=1, help="The least probability of a link. Default: the one for the best F1."),
    ] = None,
    **flags: Any,
) -> None:
    """Find the records of two tables that stand for the same thing."""
    from ..records.links import Links
    from ..records.running import Request
    from .destination import Destination

    model, files = model_and(arguments, "LEFT RIGHT")
    placement, destination = flag.taken_out(flags, flag.PLACEMENT), Destination.taken_from(output, flags)
    labels, request = flags.pop("labels", None), Request.of(flags | {"threshold": threshold})
    inputs = [*files, labels]
    if unlinked is None and output not in (None, "-"):
        stem, _, ending = Path(str(output)).name.removesuffix(".gz").rpartition(".")
        unlinked = str(Path(str(output)).with_name(f"{stem}.unlinked.{ending}"))
    with (
        destination.claimed("link", inputs, [], _LINKED) as write,
        destination._replace(output=unlinked).claimed("link", inputs, [], _LINKED) as write_unlinked,
    ):
        left, right = request.read(files)
        links = Links.of(request.run(model_source(model, placement), [left, right], labels))
        write(links.columns, links.rows(), links.types)
        if unlinked:
            write_unlinked(links.columns, links.unlinked_rows(), links.types)
    note(f"Links: {len(links.pairs):,}{f', saved in {output}' if output else ''}.")
    for side, records in enumerate((left, right)):
        if alone := links.unlinked(side):
            ids = ", ".join(
                chain((str(records.ids[at]) for at in alone[:LINES_SHOWN]), ["..."] * (len(alone) > LINES_SHOWN))
            )
            note(
                f"{records.name}: {len(alone):,} without a partner ({ids}). {unlinked or '--unlinked FILE'} lists them."
            )


@flag.takes("many", *flag.FIELDS, "id", *flag.PLACEMENT, *flag.TEXTS, head=flag.DECIDING_HEAD)
def label(
    arguments: Annotated[list[str], flag.after_model("LEFT [RIGHT]", "Two tables to link, or one to dedupe.")],
    output: Annotated[str, Option("--output", "-o", help="The file of answers. Those that it holds are kept.")],
    port: Annotated[int, Option(help="Default: any free one.", show_default=False)] = 0,
    browser: Annotated[bool, Option(help="Open the page, when run in a terminal.")] = True,
    **flags: Any,
) -> None:
    """Answer yes or no, in your browser, for the pairs that teach the most."""
    from ..server.labelling import labelling_app
    from ..server.site import address_of, listening, run

    model, files = model_and(arguments, "LEFT [RIGHT]")
    placement = flag.taken_out(flags, flag.PLACEMENT)
    with listening("127.0.0.1", port) as held:
        matcher = open_matcher(model, placement) if model or placement else None
        labeller = likewise.Labeller(matcher, *files, output=output, **flags)
        show(f"Open {address_of(held)} and answer. Each answer is saved in {output} at once. Ctrl-C stops.")
        if browser and sys.stdout.isatty():
            webbrowser.open(address_of(held))
        run(labelling_app(labeller), held)
    progress = labeller.progress()
    show(f"{output} holds {progress.yes} yes and {progress.no} no. Give it to link or dedupe as --labels, or to train.")
