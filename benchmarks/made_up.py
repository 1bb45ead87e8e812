"""Any number of texts, made of runs of words from real ones."""

import random
from collections.abc import Iterable, Sequence
from pathlib import Path

from likewise.tables.writing import write_table

from .splits import Task

# In words: about 65 characters, and 650, which is two windows.
SHORT, LONG = 12, 120


def write_csv(file: Path, columns: list[str], rows: Iterable[Sequence[object]]) -> Path:
    write_table(file, columns, map(list, rows), verbatim=True)
    return file


class MadeUp:
    """The longer the `run`, the more texts of a large collection happen to be near copies of each other."""

    def __init__(self, task: Task, length: int = SHORT, run: int = 4) -> None:
        self.words, self.run, self.runs = " ".join(task.all_training_pairs.all_texts).split(), run, length // run
        self.random = random.Random(0)

    def text(self) -> str:
        starts = (self.random.randrange(len(self.words) - self.run) for _ in range(self.runs))
        return " ".join(word for start in starts for word in self.words[start : start + self.run])

    def copy_of(self, text: str) -> str:
        words = text.split()
        words.insert(self.random.randrange(len(words)), self.random.choice(["the", "a", "really"]))
        return " ".join(words)

    def texts(self, count: int) -> list[str]:
        """Every tenth is the one before it, with a small word more."""
        texts: list[str] = []
        for at in range(count):
            texts.append(self.copy_of(texts[-1]) if at % 10 == 9 else self.text())
        return texts

    def pairs(self, count: int) -> list[tuple[str, str, int]]:
        """Every second one is a text and its copy, and has the label 1."""
        firsts = (self.text() for _ in range(count))
        return [(text, self.copy_of(text) if at % 2 else self.text(), at % 2) for at, text in enumerate(firsts)]
