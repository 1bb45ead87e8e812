"""Which columns hold labels, of which kind, and what each of their cells means."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import LikewiseError
from ..kinds.kind import Kind
from ..kinds.kind_registry import YES_NO, kind_class
from ..tables import names
from ..tables.columns import Columns
from ..tables.options import listed
from ..tables.table import Table, is_blank
from ..tables.values import canonical, number, yes_or_no

COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_ALIKE = "duplicates?|match(ed|ing)?|same|similar|equivalent|equal|paraphrase|entailment|relevant|related|pos(itive)?"
_YES_NAME = re.compile(f"(is)?({_ALIKE})|label1")
_NO_NAME = re.compile(f"(is)?(not|non|no|un|in|ir|dis|mis)({_ALIKE})|different|distinct|unique|neg(ative)?|label0")
_MOST_CLASSES_SUGGESTED = 30


class LabelColumn(NamedTuple):
    position: int
    kind: str


class Labels(NamedTuple):
    """One head's labels, with NaN for a blank and for a slip: a cell that its kind can't read."""

    kind: Kind
    values: np.ndarray
    slips: np.ndarray


def _said(cell: str) -> int | None:
    """A value such as 1 or "no", or a class's name such as "not_duplicate"."""
    if (value := yes_or_no(cell)) is not None:
        return value
    return 1 if _YES_NAME.fullmatch(names.plain(cell)) else 0 if _NO_NAME.fullmatch(names.plain(cell)) else None


def _yes_or_no_by(positive: Sequence[str], cells: Sequence[str]) -> list[int | None]:
    """For `--positive`: values such as "3,5" or "ENTAILMENT", or one comparison such as ">=4"."""
    if comparison := re.fullmatch(r"\s*([<>]=?)(.*)", positive[0]):
        holds, bound = COMPARISONS[comparison[1]], number(comparison[2])
        if bound is None or len(positive) > 1:
            raise LikewiseError(
                f"--positive takes values, or one comparison with a number such as '>=4', not {positive}."
            )
        return [None if (value := number(cell)) is None else int(holds(value, bound)) for cell in cells]
    # A label may hold a comma itself, as the decimal 1,0 does.
    written = {cell.strip().casefold() for cell in cells}
    parts = ([value] if value.strip().casefold() in written else value.split(",") for value in positive)
    wanted = {canonical(value) for values in parts for value in values}
    if {0, 1} <= wanted and {canonical(cell) for cell in cells} <= {0, 1}:
        raise LikewiseError(
            f"--positive {','.join(positive)} would make both 1 and 0 mean yes. Leave it out, or give one."
        )
    return [int(canonical(cell) in wanted) for cell in cells]


def describe_values(column: str, cells: Iterable[Any]) -> str:
    """The values of a column that is no yes/no label, and the flags that would read it."""
    counts = Counter(str(cell).strip()[:30] for cell in cells if not is_blank(cell))
    numbers = sorted(value for cell in counts if (value := number(cell)) is not None)
    shown, name = ", ".join(f"{value} ({count})" for value, count in counts.most_common(8)), repr(column[:40])
    as_classes = f"for classes, pass --classes {name}; " * (len(counts) <= _MOST_CLASSES_SUGGESTED)
    if numbers and len(numbers) >= 0.9 * len(counts):
        shown = f"numbers from {numbers[0]:g} to {numbers[-1]:g}" if len(counts) > 8 else shown
        example = f"--positive '>={numbers[len(numbers) // 2]:g}'"
        return f"{shown}; for a score, pass --graded {name}; {as_classes}or say which mean yes, such as {example}"
    return f"{shown}{', ...' * (len(counts) > 8)}; {as_classes}or say which mean yes, as --positive VALUE,VALUE"


def _with_class_names(table: Table, position: int, cells: list[Any], positive: Sequence[str]) -> list[Any]:
    """A ClassLabel's numbers mean what their names say, unless --positive speaks of the numbers. -1 is a blank."""
    class_names = table.class_names.get(table.columns[position])
    if class_names is None:
        return cells
    by_number = positive and all(re.fullmatch(r"[\d\s,.<>=]+", value) for value in positive)
    return [None if cell is None or cell < 0 else cell if by_number else class_names[cell] for cell in cells]


def read_labels(table: Table, column: LabelColumn, cells: list[Any], positive: Sequence[str]) -> Labels:
    """More than a few slips mean that the column holds another kind of label."""
    positive, name = positive if column.kind == YES_NO else (), table.columns[column.position]
    cells = _with_class_names(table, column.position, cells, positive)
    texts = list({str(cell).strip(): None for cell in cells if not is_blank(cell)})
    values: list[Any] = [text if (value := number(text)) is None else value for text in texts]
    if column.kind == YES_NO:
        values = _yes_or_no_by(positive, texts) if positive else list(map(_said, texts))
    try:
        kind, meanings = kind_class(column.kind).from_values(values)
    except ValueError as error:
        raise LikewiseError(f"{table.name}: {name!r} can't be --{column.kind}: {error}.") from None
    known, given = dict(zip(texts, meanings, strict=True)), np.array([not is_blank(cell) for cell in cells], dtype=bool)
    labels = np.array([known.get(str(cell).strip(), np.nan) for cell in cells], dtype=float)
    slips = given & ~np.isfinite(labels)
    if slips.sum() > max(2, given.sum() / 50) or 0 < given.sum() <= 2 * slips.sum():
        what = column.kind.replace("_", "/")
        raise LikewiseError(f"{table.name}: {name!r} is not {what}. It holds {describe_values(name, cells)}.")
    if positive and given.any() and not (labels == 1).any():
        raise LikewiseError(f"{table.name}: no row is --positive {positive}. It holds {describe_values(name, cells)}.")
    return Labels(kind, np.where(given & ~slips, labels, np.nan), slips)


def _by_content(columns: Columns, others: list[int]) -> list[int]:
    samples = {at: [str(cell) for cell in columns.samples[at]] for at in others if columns.samples[at]}
    if positive := listed(columns.options.positive):
        found = [at for at, cells in samples.items() if {0, 1} <= set(_yes_or_no_by(positive, cells))]
        return found if len(found) == 1 else []
    return [at for at, cells in samples.items() if sum(_said(cell) is not None for cell in cells) >= 0.9 * len(cells)]


def _of_known_heads(columns: Columns, others: list[int], expected: Mapping[str, Kind]) -> dict[int, str]:
    """The columns of a model's heads that need a flag when training, and none afterwards."""
    flagged = {head: kind.name for head, kind in expected.items() if kind.name != YES_NO}
    found = {at: flagged[head] for at in others if (head := names.head_name(columns.names[at])) in flagged}
    if flagged and not found and len(expected) == 1:
        likely = [at for at in others if names.is_label(columns.names[at])] or others
        return dict.fromkeys(likely if len(likely) == 1 else (), *flagged.values())
    return found


def label_columns(
    columns: Columns, texts: tuple[int, ...], expected: Mapping[str, Kind], required: bool
) -> dict[str, LabelColumn]:
    """Each head's column: by the flags, by the heads that a model `expected`, by the usual names, or by content."""
    options, others = columns.options, columns.others(texts)
    flagged = {at: kind for kind, given in options.kinds.items() for at in columns.find_all(given, f"--{kind}")}
    flagged = flagged or ({} if options.positive else _of_known_heads(columns, others, expected))
    others = [at for at in others if at not in flagged]
    found = list(columns.find_all(options.label, "--label")) or [
        at for at in others if names.is_label(columns.names[at])
    ]
    found = found or _by_content(columns, others)
    kinds = dict.fromkeys(found, YES_NO) | flagged
    if required and not kinds:
        described = ((columns.names[at], columns.samples[at]) for at in others[:5] if columns.samples[at])
        hints = "".join(f". {name[:40]!r} holds {describe_values(name, cells)}" for name, cells in described)
        raise columns.unclear(f"no column is clearly a yes/no label{hints}", "--label, --graded or --classes")
    ordered = sorted(kinds) if flagged else list(kinds)
    heads = {names.head_name(columns.names[at]): LabelColumn(at, kinds[at]) for at in ordered}
    if len(heads) < len(kinds):
        raise columns.unclear("several columns would give a head the same name", "--label")
    return heads
