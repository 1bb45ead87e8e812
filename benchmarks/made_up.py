"""Any number of texts, made of runs of words from real ones, and of people, made from a real table."""

import itertools
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from string import ascii_lowercase, digits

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


def made_up_people(real: Sequence[Mapping[str, str]], count: int) -> tuple[list[dict[str, str]], list[int]]:
    """Rows and their true clusters, in random order. Each person has a real cluster's size, blanks and kinds of slip.

    Names are spliced from two real ones, and their frequencies fall off as real names' do.
    """
    generator, clusters = random.Random(0), defaultdict[str, list[Mapping[str, str]]](list)
    for row in real:
        clusters[row["truth"]].append(row)
    models, values = list(clusters.values()), {name: [row[name] for row in real if row[name]] for name in real[0]}

    def spliced(column: str, variety: int) -> list[str]:
        halves = (generator.sample(values[column], 2) for _ in range(variety))
        return [first[: 1 + len(first) // 2] + second[len(second) // 2 :].lower() for first, second in halves]

    def common_first(names: list[str]) -> str:
        return names[int(len(names) * generator.random() ** 3)]

    def slipped(value: str) -> str:
        at = generator.choice([at for at, sign in enumerate(value) if sign.isalnum()])
        return value[:at] + generator.choice(digits if value[at].isdecimal() else ascii_lowercase) + value[at + 1 :]

    first_names, surnames, rows = spliced("first_name", 5000), spliced("surname", 50_000), []
    for number in itertools.count():
        first, last, model = common_first(first_names), common_first(surnames), generator.choice(models)
        born, host = date(1930, 1, 1) + timedelta(generator.randrange(80 * 365)), common_first(surnames).lower()
        person = {"first_name": first, "surname": last, "dob": str(born), "city": generator.choice(values["city"])}
        person["email"] = f"{first[0]}{last}{generator.randrange(100)}@{host}.com".lower()
        usual = {name: Counter(row[name] for row in model if row[name]).most_common(1) for name in person}
        for row in model:
            cells = {
                name: row[name] and (value if row[name] == usual[name][0][0] else slipped(value))
                for name, value in person.items()
            }
            rows.append((cells, number))
        if len(rows) >= count:
            break
    rows = generator.sample(rows[:count], count)
    return [{"id": str(at)} | cells for at, (cells, _) in enumerate(rows)], [number for _, number in rows]
