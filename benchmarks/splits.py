"""The real data sets, cut to the sizes that the benchmarks use. Test files are read only when asked for."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from likewise import read_pairs
from likewise.data.consistency import find_faults
from likewise.data.pairs import Pairs

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_LENGTH = 128
_SOHU = "sohu2021/短短匹配{}类/{}.txt"


@dataclass
class Task:
    """Trains on the first `size` pairs of each training file, or on all."""

    name: str
    backbone: str
    size: int | None
    files: dict[str, list[Path]]
    implies: tuple[str, ...] = ()
    seeds: tuple[int, ...] = (0, 1, 2)
    peer_length: int = MAX_LENGTH

    def on(self, backbone: str, peer_length: int) -> Task:
        """The same pairs, for another backbone."""
        task = replace(self, name=f"{self.name}-{Path(backbone).name}", backbone=backbone, peer_length=peer_length)
        task.train, task.dev, task.test = self.train, self.dev, self.test
        return task

    @cached_property
    def all_training_pairs(self) -> Pairs:
        return read_pairs(self.files["train"])

    @cached_property
    def train(self) -> Pairs:
        parts = map(read_pairs, self.files["train"])
        return read_pairs([part.select(range(len(part))[: self.size]) for part in parts])

    def _unseen(self, split: str) -> Pairs:
        """Each pair once, and none that stands in any of the task's training files."""
        return find_faults(read_pairs(self.files[split]).without(self.all_training_pairs)).consistent

    @cached_property
    def dev(self) -> Pairs:
        return self._unseen("dev")

    @cached_property
    def test(self) -> Pairs:
        return self._unseen("test")


def tasks(data: Path) -> dict[str, Task]:
    splits = ("train", "dev", "test")
    sohu = {split: [data / _SOHU.format(head, split.replace("dev", "valid")) for head in "AB"] for split in splits}
    return {
        "quora": Task("quora", ENGLISH, 6000, {split: [data / f"qqp/{split}.csv"] for split in splits}),
        "paws": Task("paws", ENGLISH, 4000, {split: [data / f"paws/{split}.tsv"] for split in splits}),
        "sohu": Task("sohu", MULTILINGUAL, 1500, sohu, ("B:A",)),
    }
