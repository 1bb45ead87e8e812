"""Makes likewise/rules/words/wordnet.json.gz from Princeton's WordNet 3.0: `python tools/make_wordnet_table.py DIR`.

DIR holds its database files, as Debian's wordnet-base installs them. Each word gets the numbers of its usual senses
that it shares with another word, then a bar, and those of the senses that oppose it. A name starts with "!".
"""

import gzip
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

WORDS = Path(__file__).parent.parent / "likewise/rules/words"
PARTS = {"noun": "n", "verb": "v", "adj": "a", "adv": "r"}
FEWEST_SENSES, MOST_SENSES = 2, 6


class Sense(NamedTuple):
    spellings: list[str]
    broader: list[str]
    opposed: list[str]


def records(file: Path) -> Iterator[list[str]]:
    return (line.partition("|")[0].split() for line in file.read_text().splitlines() if not line.startswith(" "))


def read_senses(folder: Path) -> dict[str, Sense]:
    senses = {}
    for part, letter in PARTS.items():
        for offset, _, kind, count, *rest in records(folder / f"data.{part}"):
            end = 2 * int(count, 16)
            pointers = [rest[at : at + 4] for at in range(end + 1, end + 1 + 4 * int(rest[end]), 4)]
            linked = defaultdict(list)
            for symbol, target, target_part, _ in pointers:
                linked[symbol].append(target_part.replace("s", "a") + target)
            spellings = [word.partition("(")[0] for word in rest[:end:2]]
            # A satellite adjective's head, or the place that "Indian" belongs to.
            broader = linked["&"] if kind == "s" else linked["\\"] if spellings[0][0].isupper() else []
            senses[letter + offset] = Sense(spellings, broader, linked["!"])
    return senses


def usual_senses(folder: Path) -> dict[str, list[str]]:
    """Of single words, and of verbs with a particle. WordNet lists the senses that its corpus saw first."""
    usual: dict[str, list[Any]] = defaultdict(list)
    for part, letter in PARTS.items():
        for word, _, count, *rest in records(folder / f"index.{part}"):
            if word.replace("_", "", part == "verb").isalpha():
                seen, *offsets = rest[-int(count) - 1 :]
                usual[word] += [
                    letter + offset for offset in offsets[: min(max(int(seen), FEWEST_SENSES), MOST_SENSES)]
                ]
    return usual


def main(folder: Path) -> None:
    senses, usual = read_senses(folder), usual_senses(folder)
    meanings = {
        word: {*own, *(head for sense in own[:2] for head in senses[sense].broader)} for word, own in usual.items()
    }
    opposites = {word: {other for sense in own for other in senses[sense].opposed} for word, own in meanings.items()}
    uses = Counter(sense for table in (meanings, opposites) for own in table.values() for sense in own)
    numbers = {sense: f"{at:x}" for at, sense in enumerate(sorted(sense for sense in uses if uses[sense] > 1))}
    words = {}
    for word, own in sorted(usual.items()):
        is_name = word not in senses[own[0]].spellings and not any(sense[0] == "v" for sense in own)
        shared, opposed = (
            " ".join(numbers[sense] for sense in sorted(each[word]) if sense in numbers)
            for each in (meanings, opposites)
        )
        words[word] = "!" * is_name + shared + f"|{opposed}" * bool(opposed)
    irregular = {
        form: base for part in reversed(PARTS) for form, base, *_ in records(folder / f"{part}.exc") if base in words
    }
    table = {"licence": (WORDS / "WORDNET_LICENSE").read_text(), "words": words, "irregular": irregular}
    (WORDS / "wordnet.json.gz").write_bytes(gzip.compress(json.dumps(table, separators=(",", ":")).encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
