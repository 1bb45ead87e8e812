"""Commands for collections of single texts."""

from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..storage.layouts import INDEX
from ..storage.outputs import folder_output
from ..tables.options import ReadOptions
from . import options as flag
from .display import show, show_json, show_table
from .using import open_matcher


@flag.takes("overwrite", "id", *flag.PLACEMENT, *flag.TEXTS)
def index(
    model: flag.Model,
    file: flag.File,
    output: flag.OutputFolder,
    add: Annotated[bool, Option("--add", help="Add to the index at --output.")] = False,
    **flags: Any,
) -> None:
    """Encode a collection of texts once, for `search`."""
    from ..data.records import read_collection

    placement, overwrite = flag.taken_out(flags, flag.PLACEMENT), flags.pop("overwrite", False)
    with folder_output(output, [INDEX], overwrite or add, [file], wait=add):
        texts, ids = read_collection(file, ReadOptions.of(flags))
    matcher = open_matcher(model, placement)
    built = likewise.Index.load(output, matcher) if add else likewise.Index(matcher)
    built.add(texts, ids)
    built.save(output, overwrite)
    show(f"Saved {output}: {len(built):,} texts, {built.bytes_per_text():,} bytes each, and a copy of the model.")


def search(
    index: Annotated[str, Argument(help="A folder made by `index`.")],
    text: Annotated[str, Argument(help="The text to look for.")],
    top_k: Annotated[int, Option(help="Hits to show.")] = 10,
    candidates: Annotated[int | None, Option(help="Nearest texts that the model judges. Default: 300.")] = None,
    judge: Annotated[str | None, Option(help="Another model to judge them, such as a cross-encoder.")] = None,
    threshold: flag.Thresholds = None,
    as_json: flag.AsJson = False,
) -> None:
    """Find the texts of an index that match a text."""
    from .files import written

    settings: dict[str, Any] = {} if candidates is None else {"candidates": candidates}
    (hits,) = likewise.Index.load(index).search(
        [text], top_k, judge=judge, threshold=flag.parse_thresholds(threshold), **settings
    )
    rows = [
        {
            "position": hit.position,
            "id": hit.id,
            **{name: written(cell) for name, cell in hit.table.items()},
            "text": hit.text,
        }
        | {"copies": len(hit.copies), "truncated": int(hit.truncated)}
        for hit in hits
    ]
    if as_json:
        show_json(rows)
    elif rows:
        show_table(list(rows[0]), [list(row.values()) for row in rows])


@flag.takes("overwrite", "verbatim", *flag.PLACEMENT, *flag.TEXTS)
def dedupe(
    model: flag.Model,
    file: flag.File,
    output: flag.OutputFile = None,
    head: Annotated[str | None, Option(help="The head that decides. Default: all must say yes.")] = None,
    threshold: flag.Thresholds = None,
    **flags: Any,
) -> None:
    """Add a cluster and its representative to every row of a file. Nothing is deleted."""
    from .files import Destination, dedupe_file

    placement, destination = flag.taken_out(flags, flag.PLACEMENT), Destination.taken_from(output, flags)
    deciding = {"head": head, "threshold": flag.parse_thresholds(threshold)}
    dedupe_file(lambda: open_matcher(model, placement), file, destination, ReadOptions.of(flags), **deciding)
