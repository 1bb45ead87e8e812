"""Commands for collections of single texts."""

from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..storage.layouts import INDEX
from ..storage.outputs import folder_output
from ..tables.options import ReadOptions
from . import options as flag
from .display import show, show_json, show_table
from .opening import model_and, open_matcher


@flag.takes("overwrite", "id", *flag.PLACEMENT, *flag.TEXTS)
def index(
    arguments: flag.ModelAndFile,
    output: flag.OutputFolder,
    add: Annotated[bool, Option("--add", help="Add to the index at --output.")] = False,
    **flags: Any,
) -> None:
    """Encode a collection of texts once, for `search`."""
    from ..data.records import read_collection

    model, (file,) = model_and(arguments, "FILE")
    placement, overwrite = flag.taken_out(flags, flag.PLACEMENT), flags.pop("overwrite", False)
    with folder_output(output, [INDEX], overwrite or add, [file], wait=add):
        texts, ids = read_collection(file, ReadOptions.of(flags))
    if add:
        built = likewise.Index.load(output, open_matcher(model, placement) if model else None)
    else:
        built = likewise.Index(open_matcher(model, placement, texts).adapted(texts))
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


@flag.takes("labels", "head", "overwrite", "verbatim", "id", *flag.PLACEMENT, *flag.TEXTS)
def dedupe(
    arguments: flag.ModelAndFile,
    output: flag.OutputFile = None,
    threshold: flag.Thresholds = None,
    **flags: Any,
) -> None:
    """Add a cluster and its representative to every row of a file. Nothing is deleted."""
    from .files import Destination, dedupe_file

    model, (file,) = model_and(arguments, "FILE")
    placement, destination = flag.taken_out(flags, flag.PLACEMENT), Destination.taken_from(output, flags)
    deciding = flag.taken_out(flags, ("labels", "head")) | {"threshold": flag.parse_thresholds(threshold)}
    dedupe_file(
        lambda texts: open_matcher(model, placement, texts), file, destination, ReadOptions.of(flags), **deciding
    )
