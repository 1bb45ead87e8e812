"""Cells for formats that have few types."""

import json
import math
from typing import Any

from ..errors import LikewiseError


def as_json_value(cell: Any) -> Any:
    """NaN is a blank. Any type that JSON lacks, such as a date or a long decimal, becomes its exact text."""
    if getattr(getattr(cell, "dtype", None), "kind", "M") in "biufUO":
        # NumPy's numbers and arrays.
        cell = cell.tolist()
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    if isinstance(cell, dict):
        return {str(key): as_json_value(value) for key, value in cell.items()}
    if isinstance(cell, list | tuple | set):
        return [as_json_value(item) for item in cell]
    if isinstance(cell, bytes):
        raise LikewiseError("A column holds binary data, which this format would change. Write .parquet.")
    return cell if isinstance(cell, str | int | float | None) else str(cell)


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    value = as_json_value(cell)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def rounded(cell: Any) -> Any:
    """A model's number, to the digits that are written."""
    return round(cell, 6) if isinstance(cell, float) else cell
