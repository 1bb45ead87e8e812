"""Carries what a user changed in a card over to the card that replaces it.

A card ends in a comment with a hash of each line that was generated. Any other line is the user's.
"""

import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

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


def _additions(card: str) -> list[tuple[list[str], list[str]]]:
    """Each run of the user's lines, with the generated lines above it."""
    is_generated, above, runs = _recogniser(card), list[str](), []
    is_open = in_users_code = False
    for line in _split(card)[1]:
        # A fence looks the same whoever wrote it, so the lines around it decide.
        is_users = in_users_code or not (is_generated(line) or not line.strip())
        if line.startswith("```"):
            in_users_code = is_users and not in_users_code
        if is_users and not is_open:
            runs.append((list(above), list[str]()))
        if is_users or (is_open and not line.strip()):
            runs[-1][1].append(line)
            is_open = True
        elif line.strip():
            above.append(line)
            is_open = False
    return runs


def _insert(lines: list[str], above: list[str], run: list[str]) -> None:
    """Below the nearest line that is still there and stands once, and after the table or code that holds it."""
    anchor = next((line for line in reversed(above) if lines.count(line) == 1), None)
    at = lines.index(anchor) + 1 if anchor else 0
    while at < len(lines) and anchor and (lines[at].strip() or sum(line.startswith("```") for line in lines[:at]) % 2):
        at += 1
    lines[at:at] = ["", *run] if anchor else [*run, ""]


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
        lines = [line for line in lines if _hash(line) not in deleted]
        for above, run in reversed(_additions(card)):
            block = "\n".join(run).strip("\n")
            if block not in "\n".join(lines):
                _insert(lines, above, block.split("\n"))
    front, body = yaml.safe_dump(metadata, sort_keys=False, allow_unicode=True), "\n".join(lines).strip("\n")
    return f"---\n{front}---\n\n{body}\n\n<!-- generated: h{hashes} -->\n"
