"""Commands for collections of single texts."""

from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..storage.outputs import check_folder
from ..tables.options import ReadOptions
from ..tables.writing import check_output
from . import options as flag
from .display import show, show_json, show_table


@flag.reads("text", "id")
def index(
    model: flag.Model,
    file: flag.File,
    output: flag.OutputFolder,
    add: Annotated[bool, Option("--add", help="Add to the index at --output.")] = False,
    overwrite: flag.Overwrite = False,
    **reading: Any,
) -> None:
    """Encode a collection of texts once, for `search`."""
    from ..data.records import read_collection

    check_folder(output, overwrite or add)
    texts, ids = read_collection(file, ReadOptions(**reading))
    built = likewise.Index.load(output, model) if add else likewise.Index(likewise.Matcher.from_pretrained(model))
    built.add(texts, ids)
    built.save(output, overwrite)
    show(f"Saved {output}: {len(built):,} texts, {built.bytes_per_text():,} bytes each, and a copy of the model.")


def search(
    index: Annotated[str, Argument(help="A folder made by `index`.")],
    text: Annotated[str, Argument(help="The text to look for.")],
    top_k: Annotated[int, Option(help="Hits to show.")] = 10,
    candidates: Annotated[int | None, Option(help="Nearest texts that the model judges. Default: 300.")] = None,
    judge: Annotated[str | None, Option(help="Another model to judge them, such as a cross-encoder.")] = None,
    as_json: flag.AsJson = False,
) -> None:
    """Find the texts of an index that match a text."""
    from .files import answer_cells, answer_columns

    opened = likewise.Index.load(index)
    other = likewise.Matcher.from_pretrained(judge) if judge else None
    (hits,) = opened.search([text], top_k, **flag.given({"candidates": candidates, "judge": other}))
    columns = ["position", "id", *answer_columns((other or opened.matcher).heads), "text"]
    rows = [[hit.position, hit.id, *answer_cells(hit.probabilities, hit.matches), hit.text] for hit in hits]
    if as_json:
        show_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        show_table(columns, rows)


@flag.reads("text")
def dedupe(
    model: flag.Model,
    file: flag.File,
    output: flag.OutputFile = None,
    head: Annotated[str | None, Option(help="The head that decides. Default: all must say yes.")] = None,
    overwrite: flag.Overwrite = False,
    **reading: Any,
) -> None:
    """Add a cluster and its representative to every row of a file. Nothing is deleted."""
    check_output(output, overwrite, file)
    from .files import dedupe_file

    dedupe_file(likewise.Matcher.from_pretrained(model), file, output, head, ReadOptions(**reading))
