"""Commands for tables of records: linking two, and labelling."""

import os
import shlex
import sys
import webbrowser
import zlib
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from socket import socket
from typing import Annotated, Any

from typer import Option

import likewise

from ..errors import LikewiseError
from ..terminal import LINES_SHOWN, note
from . import options as flag
from .display import show
from .opening import Opening, model_and, open_matcher

_FIRST_PORT, _PORTS = 20_000, 10_000
_LINKED = r"left_id\nright_id\nprobability\n((left|right)_.*\n)*"


@flag.takes(
    "labels",
    "many",
    "ray",
    *flag.FIELDS,
    "overwrite",
    "verbatim",
    "id",
    *flag.PLACEMENT,
    *flag.TEXTS,
    head=flag.DECIDING_HEAD,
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
    save: Annotated[
        str | None, Option(metavar="FOLDER", help="Keep what this run learnt, as a model for later tables.")
    ] = None,
    **flags: Any,
) -> None:
    """Find the records of two tables that stand for the same thing."""
    from ..records.links import Links
    from ..records.running import Request
    from .destination import Destination, beside

    model, files = model_and(arguments, "LEFT RIGHT")
    placement, destination = flag.taken_out(flags, flag.PLACEMENT), Destination.taken_from(output, flags)
    labels, request = flags.pop("labels", None), Request.of(flags | {"threshold": threshold})
    inputs = [*files, labels]
    if unlinked is None and output not in (None, "-"):
        unlinked = beside(str(output), "unlinked")
    with (
        destination.claimed("link", inputs, [], _LINKED) as write,
        destination._replace(output=unlinked).claimed("link", inputs, [], _LINKED) as write_unlinked,
    ):
        left, right = request.read(files)
        opening = Opening(model, placement)
        run = replace(request, learnt=opening.learnt).run(opening.source, [left, right], labels)
        links = Links.of(run)
        if save:
            opening.matcher(run.records.main).with_learnt(run).save(save, destination.overwrite)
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


def _port_for(output: str, port: int | None) -> AbstractContextManager[socket]:
    """A page that is still open goes on when the command is started again."""
    from ..server.site import listening

    if port is None:
        port = _FIRST_PORT + zlib.crc32(os.fsencode(Path(output).resolve())) % _PORTS
        with suppress(LikewiseError), listening("127.0.0.1", port):
            return listening("127.0.0.1", port)
        port = 0
    return listening("127.0.0.1", port)


def _next_command(model: str | None, files: list[str], answers: str) -> str:
    job = "dedupe" if len(files) == 1 else "link"
    return shlex.join(["likewise", job, *filter(None, [model]), *files, "--labels", answers, "--output", "result.csv"])


def _show_page(app: Any, held: socket, labeller: likewise.Labeller, output: str, browser: bool) -> None:
    from ..server.site import address_of, run

    show(f"Open {address_of(held)} and answer. Each answer is saved in {output} at once. Ctrl-C stops.")
    if browser and sys.stdout.isatty():
        webbrowser.open(address_of(held))
    run(app, held)
    progress = labeller.progress()
    show(f"{output} holds {progress.yes} yes and {progress.no} no. Give it to link or dedupe as --labels, or to train.")


@flag.takes("many", *flag.FIELDS, "id", *flag.PLACEMENT, *flag.TEXTS, head=flag.DECIDING_HEAD)
def label(
    arguments: Annotated[list[str], flag.after_model("LEFT [RIGHT]", "Two tables to link, or one to dedupe.")],
    output: Annotated[str, Option("--output", "-o", help="The file of answers. Those that it holds are kept.")],
    port: Annotated[int | None, Option(help="Default: the same one each time for an --output, if it is free.")] = None,
    browser: Annotated[bool, Option(help="Open the page, when run in a terminal.")] = True,
    **flags: Any,
) -> None:
    """Answer yes or no, in your browser, for the pairs that teach the most."""
    from ..server.labelling import labelling_app

    model, files = model_and(arguments, "LEFT [RIGHT]")
    placement = flag.taken_out(flags, flag.PLACEMENT)
    with _port_for(output, port) as held:
        matcher = open_matcher(model, placement) if model or placement else None
        labeller = likewise.Labeller(matcher, *files, output=output, **flags)
        _show_page(labelling_app(labeller, _next_command(model, files, output)), held, labeller, output, browser)


@flag.takes(*flag.PLACEMENT, "many", *flag.FIELDS)
def review(
    arguments: Annotated[list[str], flag.after_model("FILE", "What dedupe or link wrote.")],
    output: Annotated[str | None, Option("--output", "-o", help="The file of answers. Default: FILE.answers.")] = None,
    port: Annotated[int | None, Option(help="Default: the same one each time for an --output, if it is free.")] = None,
    browser: Annotated[bool, Option(help="Open the page, when run in a terminal.")] = True,
    **flags: Any,
) -> None:
    """Look over clusters or links in your browser, and confirm or correct the doubtful ones."""
    from ..labelling.reviewing import Review
    from ..records.results import read_result
    from ..server.labelling import reviewing_app
    from .destination import beside

    model, (file,) = model_and(arguments, "FILE")
    placement, answers = flag.taken_out(flags, flag.PLACEMENT), output or beside(file, "answers")
    with _port_for(answers, port) as held:
        result = read_result(file, beside(file, "unlinked"))
        matcher = open_matcher(model, placement) if model or placement else None
        labeller = likewise.Labeller(matcher, *result.tables, output=answers, **flags)
        _show_page(reviewing_app(Review(result, labeller), answers), held, labeller, answers, browser)
