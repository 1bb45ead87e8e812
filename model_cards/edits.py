"""Carries what a user changed in a card over to the card that replaces it.

A card ends in a comment with a hash of each line that was generated. Any other line is the user's.
"""

import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from ..errors import LikewiseError

_MARK = re.compile(r"\n*<!-- generated: h([0-9a-f]*) -->\n?")
_FRONT = re.compile(r"\s*---\n(.*?)\n---\n?", re.DOTALL)
_HASH_LENGTH = 6
_ALWAYS_GENERATED = ("library_name", "model-index")


def _hash(line: str) -> str:
    return hashlib.sha256(line.strip().encode(errors="replace")).hexdigest()[:_HASH_LENGTH]


def _split(card: str) -> tuple[dict[str, Any], list[str]]:
    card = _MARK.sub("\n", card.replace("\r\n", "\n"))
    front = _FRONT.match(card)
    try:
        metadata = yaml.safe_load(front[1]) if front else {}
    except yaml.YAMLError as error:
        raise LikewiseError(
            f"The card's metadata is not valid YAML: {' '.join(str(error).split())}. Mend README.md."
        ) from None
    return metadata if isinstance(metadata, dict) else {}, card[front.end() if front else 0 :].strip("\n").split("\n")


def _generated_hashes(card: str) -> set[str] | None:
    mark = _MARK.search(card)
    return set(re.findall("." * _HASH_LENGTH, mark[1])) if mark else None


def _recogniser(card: str) -> Callable[[str], bool]:
    if (hashes := _generated_hashes(card)) is not None:
        return lambda line: _hash(line) in hashes
    patterns = Path(__file__).with_name("format_1_lines.txt").read_text(encoding="utf-8").splitlines()
    is_ours = "likewise" in _split(card)[0].get("tags", ())
    return lambda line: is_ours and any(re.fullmatch(pattern, line) for pattern in patterns)


def _units(lines: list[str]) -> list[str]:
    """Lines, with each block of code as one: its fences look the same whoever wrote them."""
    return re.findall(r"(?ms)^```.*?^```[^\n]*|^[^\n]*", "\n".join(lines))


class _Addition(NamedTuple):
    """A run of the user's lines, the generated units above it, and the one below it unless it ends the card."""

    text: str
    above: list[str]
    below: str | None


def _additions(card: str) -> Iterator[_Addition]:
    is_generated, above, run = _recogniser(card), list[str](), list[str]()
    for unit in [*_units(_split(card)[1]), None]:
        if unit is not None and not (
            unit.strip() and all(is_generated(line) for line in unit.split("\n") if line.strip())
        ):
            run.append(unit)
            continue
        if text := "\n".join(run).strip("\n"):
            yield _Addition(text, list(above), unit)
        above, run = [*above, unit or ""], []


def _place(units: list[str], addition: _Addition) -> int:
    """Before the heading that it stood before, or else after the paragraph of the nearest line above that remains."""
    if addition.below is None:
        return len(units)
    if addition.below.startswith("#") and addition.below in units:
        return units.index(addition.below)
    anchor = next((unit for unit in reversed(addition.above) if units.count(unit) == 1), None)
    at = units.index(anchor) if anchor else 0
    return next((after for after in range(at, len(units)) if anchor is None or not units[after].strip()), len(units))


def _merged_metadata(new: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in old.items() if key not in _ALWAYS_GENERATED}
    tags = old.get("tags") if isinstance(old.get("tags"), list) else []
    added = [tag for tag in tags or () if tag not in (*new["tags"], "bi-encoder", "cross-encoder", "ensemble")]
    return new | kept | {"tags": new["tags"] + added} | {key: new[key] for key in ("base_model",) if key in new}


def with_edits(generated: str, earlier: list[str]) -> str:
    """A new card, marked, with the user's metadata, additions and deletions from earlier ones. The last wins."""
    metadata, lines = _split(generated)
    hashes = "".join(dict.fromkeys(_hash(line) for line in lines if line.strip()))
    for card in earlier:
        old_metadata, old_lines = _split(card)
        metadata = _merged_metadata(metadata, old_metadata)
        deleted = (_generated_hashes(card) or set()) - set(map(_hash, old_lines))
        units = _units([line for line in lines if _hash(line) not in deleted])
        for addition in _additions(card):
            if f"\n{addition.text}\n" not in "\n".join(["", *units, ""]):
                at = _place(units, addition)
                before, after = units[:at], units[at:]
                gaps = ([""] if side and side[edge].strip() else [] for side, edge in ((before, -1), (after, 0)))
                units = [*before, *next(gaps), addition.text, *next(gaps), *after]
        lines = "\n".join(units).split("\n")
    front, body = yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True), "\n".join(lines).strip("\n")
    return f"---\n{front}---\n\n{body}\n\n<!-- generated: h{hashes} -->\n"
