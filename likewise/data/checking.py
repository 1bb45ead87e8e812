"""What `likewise check` reports."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from ..errors import LikewiseError
from ..tables.options import ReadOptions
from .consistency import LEAST_OF_A_CLASS, find_faults, findings, parse_implies, require_variety
from .loading import load_pairs, read_source
from .pairs import Pairs


def check_sources(sources: Sequence[Any], dev: Any, implies: Sequence[str], options: ReadOptions) -> dict[str, Any]:
    readings = [read_source(source, options) for source in sources]
    pairs = reduce(Pairs.__add__, (reading.pairs for reading in readings))
    found = find_faults(pairs, parse_implies(implies, pairs.kinds))
    remarks = findings(pairs, found)
    held_out = pairs.select([]) if dev is None else load_pairs(dev, options, pairs.kinds)
    if shared := len(held_out) - len(held_out.without(pairs)):
        remarks.append(f"Pairs that stand in both train and dev: {shared}. They will count towards no score.")
    try:
        require_variety(found.consistent, LEAST_OF_A_CLASS, "training")
    except LikewiseError as error:
        remarks.append(str(error))
    return {
        "rows": len(pairs),
        "skipped": sum(len(reading.skipped) for reading in readings),
        "heads": pairs.counts(),
        "duplicates": len(found.duplicates),
        "contradictions": len(found.contradictions),
        "against_implies": len(found.against_implies),
        "in_train_and_dev": shared,
        "findings": remarks,
        "files": [
            {name: value for name, value in vars(reading).items() if name != "pairs"}
            | {"rows": len(reading.pairs), "first_pair": next(iter(reading.pairs.texts), None)}
            for reading in readings
        ],
    }
