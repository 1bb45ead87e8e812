"""Tables whose true links or clusters are known."""

import csv
import random
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

Rows = list[dict[str, str]]
IdPair = tuple[str, str]


def read_rows(file: Path) -> Rows:
    with file.open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))


@dataclass
class Linked:
    left: Rows
    right: Rows
    links: set[IdPair]

    @classmethod
    def read(cls, folder: Path) -> Linked:
        links = {(left, right) for left, right in csv.reader((folder / "matches.csv").read_text().splitlines())}
        return cls(read_rows(folder / "tableA.csv"), read_rows(folder / "tableB.csv"), links)

    def thinned(self, share: float, seed: int) -> Linked:
        """With one record of this share of the links taken out, so that the other has no partner."""
        generator = random.Random(seed)
        gone = {
            (side := generator.randrange(2), link[side]) for link in sorted(self.links) if generator.random() < share
        }
        left, right = (
            [row for row in rows if (side, row["id"]) not in gone] for side, rows in enumerate((self.left, self.right))
        )
        return Linked(left, right, {link for link in self.links if gone.isdisjoint(enumerate(link))})

    def f1(self, found: set[IdPair]) -> float:
        return 2 * len(found & self.links) / (len(found) + len(self.links))


def pair_count(keys: Iterable[Hashable]) -> int:
    return sum(size * (size - 1) // 2 for size in Counter(keys).values())


@dataclass
class Clustered:
    """`truth` has each row's true cluster, which is not among its columns."""

    rows: Rows
    truth: list[str]

    @classmethod
    def read(cls, folder: Path) -> Clustered:
        rows = read_rows(folder / "table.csv")
        return cls(rows, [row.pop("truth") for row in rows])

    def f1(self, clusters: Sequence[Hashable]) -> float:
        """Over the pairs of rows that share a cluster."""
        both = pair_count(zip(clusters, self.truth, strict=True))
        return 2 * both / (pair_count(clusters) + pair_count(self.truth))
