"""The two pairs of product tables, and their true links."""

import csv
import random
from dataclasses import dataclass
from pathlib import Path

Rows = list[dict[str, str]]
IdPair = tuple[str, str]


def read_rows(file: Path) -> Rows:
    with file.open(encoding="utf-8", newline="") as text:
        return list(csv.DictReader(text))


@dataclass
class Products:
    left: Rows
    right: Rows
    links: set[IdPair]

    @classmethod
    def read(cls, folder: Path) -> "Products":
        links = {(left, right) for left, right in csv.reader((folder / "matches.csv").read_text().splitlines())}
        return cls(read_rows(folder / "tableA.csv"), read_rows(folder / "tableB.csv"), links)

    def thinned(self, share: float, seed: int) -> "Products":
        """With one record of this share of the links taken out, so that the other has no partner."""
        generator = random.Random(seed)
        gone = {
            (side := generator.randrange(2), link[side]) for link in sorted(self.links) if generator.random() < share
        }
        left, right = (
            [row for row in rows if (side, row["id"]) not in gone] for side, rows in enumerate((self.left, self.right))
        )
        return Products(left, right, {link for link in self.links if gone.isdisjoint(enumerate(link))})

    def f1(self, found: set[IdPair]) -> float:
        return 2 * len(found & self.links) / (len(found) + len(self.links))
