"""Commands for collections of single texts."""

from typing import Annotated, Any

from typer import Argument, Option

import likewise

from ..errors import LikewiseError
from ..storage.layouts import INDEX
from ..storage.outputs import folder_output
from ..tables.options import ReadOptions
from ..terminal import is_main_process
from . import options as flag
from .display import show, show_json, show_table
from .opening import Opening, model_and, open_matcher


@flag.takes("overwrite", "id", *flag.PLACEMENT, *flag.TEXTS)
def index(
    arguments: flag.ModelAndFile,
    output: flag.OutputFolder,
    add: Annotated[bool, Option("--add", help="Add to the index at --output.")] = False,
    **flags: Any,
) -> None:
    """Encode a collection of texts once, for `search`."""
    from ..data.record_sets import fields_to_index
    from ..data.records import Records
    from ..tables.sources import open_table
    from .indexing import add_rows, build_index

    model, (file,) = model_and(arguments, "FILE")
    placement, overwrite = flag.taken_out(flags, flag.PLACEMENT), flags.pop("overwrite", False)
    with folder_output(output, [INDEX], overwrite or add, [file], wait=add):
        options = ReadOptions.of(flags)
    with open_table(file, options, single_texts=True) as table:
        records = Records(table, options, True, fields_to_index(table, options))
        if add:
            named = open_matcher(model, placement) if model else None
            add_rows(likewise.Index.load(output, named, writable=is_main_process(), **placement), records, output)
        else:
            build_index(lambda texts: open_matcher(model, placement, texts), records, output, overwrite)


def remove(index: flag.IndexFolder, ids: Annotated[list[str], Argument(help="The rows' ids.")]) -> None:
    """Take rows out of an index, and out of its files."""
    opened = likewise.Index.load(index, writable=True)
    show(f"Rows removed: {opened.remove(ids):,}, for {len(ids):,} ids. {index} has {len(opened):,} left.")


@flag.takes("fast")
def search(
    index: flag.IndexFolder,
    text: Annotated[str, Argument(help="The text to look for.")],
    top_k: Annotated[int, Option(help="Hits to show.")] = 10,
    where: Annotated[
        list[str] | None,
        Option(
            metavar="FIELD=VALUE", help="Only rows with this value, or within a bound such as 'price>=10'. Repeatable."
        ),
    ] = None,
    candidates: Annotated[
        int | None, Option(help="Judge this many of the nearest texts. Default: a chosen few.")
    ] = None,
    judge: Annotated[str | None, Option(help="Another model to judge them, such as a cross-encoder.")] = None,
    threshold: flag.Thresholds = None,
    as_json: flag.AsJson = False,
    **placement: Any,
) -> None:
    """Find the texts of an index that match a text."""
    settings: dict[str, Any] = {"where": flag.parse_fields(where), "candidates": candidates, "judge": judge}
    (hits,) = likewise.Index.load(index, **placement).search(
        [text], top_k, threshold=flag.parse_thresholds(threshold), **settings
    )
    rows = [hit.to_dict() for hit in hits]
    if as_json:
        show_json(rows)
    elif rows:
        columns = [name for name in rows[0] if name != "fields" or any(row[name] for row in rows)]
        show_table(columns, [[row[name] for name in columns] for row in rows])


@flag.takes(
    "labels",
    "type",
    "equal",
    "quick",
    "ray",
    "overwrite",
    "verbatim",
    "id",
    *flag.PLACEMENT,
    *flag.TEXTS,
    head=flag.DECIDING_HEAD,
)
def dedupe(
    arguments: flag.ModelAndFile,
    output: flag.OutputFile = None,
    against: Annotated[
        str | None, Option(metavar="INDEX", help="Check each row against this index, and not the other rows.")
    ] = None,
    add: Annotated[
        bool, Option("--add", help="With --against: put the rows into the saved clusters, or new ones.")
    ] = False,
    save: Annotated[
        str | None, Option(metavar="FOLDER", help="Keep the rows, their clusters and what was learnt.")
    ] = None,
    merged: Annotated[str | None, Option(metavar="FILE", help="Also write one record for each cluster.")] = None,
    threshold: flag.Thresholds = None,
    **flags: Any,
) -> None:
    """Add a cluster and its representative to every row of a file. Nothing is deleted."""
    from ..records.running import Request
    from .checking_rows import check_file
    from .clustering import add_file, dedupe_file
    from .destination import Destination

    model, (file,) = model_and(arguments, "FILE")
    placement, destination = flag.taken_out(flags, flag.PLACEMENT), Destination.taken_from(output, flags)
    labels, request = flags.pop("labels", None), Request.of(flags | {"threshold": flag.parse_thresholds(threshold)})
    if (add and (against is None or model)) or (against and (save or (merged and not add))):
        raise LikewiseError("--add needs --against, which has the model. --save and --merged are for clustering rows.")
    if against is None:
        dedupe_file(Opening(model, placement), file, destination, request, labels, merged, save)
    elif add:
        add_file(likewise.Index.load(against, writable=True, **placement), file, destination, request, labels, merged)
    elif alone := next((name for name in ("quick", "ray") if getattr(request, name)), labels and "labels"):
        raise LikewiseError(f"--{alone} is for the rows of one file. Leave out either it or --against.")
    else:
        judge = open_matcher(model, placement) if model else None
        check_file(likewise.Index.load(against, **placement), judge, file, destination, request)
