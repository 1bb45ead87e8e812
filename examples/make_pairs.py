"""Pairs up headlines.csv into train.csv, dev.csv and test.csv. No event stands in two of them."""

import csv
import random
import sys
from itertools import combinations
from pathlib import Path

HERE = Path(__file__).parent
EVENTS = {"train": "12345", "dev": "67", "test": "89"}


def main(folder: Path) -> None:
    with (HERE / "headlines.csv").open(encoding="utf-8") as file:
        headlines = list(csv.DictReader(file))
    for split, events in EVENTS.items():
        generator = random.Random(0)
        kinds: dict[tuple[int, int], list[tuple[str, str]]] = {(1, 1): [], (1, 0): [], (0, 0): []}
        for first, second in combinations([row for row in headlines if row["event"] in events], 2):
            topic = first["topic"] == second["topic"]
            kinds[topic, topic and first["event"] == second["event"]].append((first["text"], second["text"]))
        count = len(kinds[1, 1])
        sizes = {(1, 1): count, (1, 0): count * 3 // 2, (0, 0): 2 * count}
        rows = [(*pair, *labels) for labels, size in sizes.items() for pair in generator.sample(kinds[labels], size)]
        generator.shuffle(rows)
        with (folder / f"{split}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([("text_a", "text_b", "label_topic", "label_event"), *rows])


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else HERE)
