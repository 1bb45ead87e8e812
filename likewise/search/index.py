"""One text against many: a vector index finds candidates, and the trained head decides."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..data.arguments import as_items, as_texts
from ..errors import LikewiseError
from ..matcher import Matcher, as_matcher
from ..modeling.configuration import FORMAT_VERSION
from ..scoring.loading import damage_reported, read_versioned
from ..storage.outputs import PathLike, new_folder
from .store import Collection, Encoded

CANDIDATES = 300
_QUERIES_AT_ONCE = 256


@dataclass(frozen=True)
class Hit:
    """A text of the index, by its position and by the user's id, with a probability and a decision for each head."""

    position: int
    id: Any
    text: str
    probabilities: np.ndarray
    matches: np.ndarray


class Index:
    """Made by `Matcher.index`. A saved index holds a copy of its model."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher, self.collection = matcher, Collection(matcher)
        self.texts: list[str] = []
        self.ids: list[Any] = []
        self.home: Path | None = None

    def __len__(self) -> int:
        return len(self.texts)

    def bytes_per_text(self) -> int:
        """The mean size of a text with its cached states and its vectors."""
        stored = sum(array.nbytes for array in self.collection.states) + self.collection.vectors.serialized_length
        return (stored + sum(len(text.encode()) for text in self.collection.texts)) // max(1, len(self))

    def add(self, texts: Iterable[str], ids: Iterable[Any] | None = None) -> None:
        """Append texts. Without `ids`, a text's id is its position."""
        given = as_items(texts)
        ids = range(len(self), len(self) + len(given)) if ids is None else ids
        own = [value.item() if isinstance(value, np.generic) else value for value in ids]
        if len(own) != len(given) or not all(isinstance(value, str | int | float | None) for value in own):
            raise LikewiseError(f"Give one id, a string or a number, for each of the {len(given)} texts.")
        self.collection.add(as_texts(given))
        self.texts += given
        self.ids += own

    def search(
        self,
        queries: Iterable[str],
        top_k: int = 10,
        *,
        candidates: int = CANDIDATES,
        judge: Matcher | PathLike | None = None,
    ) -> list[list[Hit]]:
        """For each query, its best hits by mean probability over the heads. A `judge` scores them instead."""
        if top_k < 1 or candidates < 1:
            raise LikewiseError("top_k and candidates must be at least 1.")
        texts, other = as_texts(queries), None if judge is None else as_matcher(judge)
        parts = (texts[start : start + _QUERIES_AT_ONCE] for start in range(0, len(texts), _QUERIES_AT_ONCE))
        return [hits for part in parts for hits in self._search(part, top_k, max(candidates, top_k), other)]

    def _search(self, queries: list[str], top_k: int, candidates: int, judge: Matcher | None) -> list[list[Hit]]:
        encoded = Encoded(self.matcher, queries)
        found = self.collection.candidates(encoded, candidates)
        asked, rows = np.repeat(np.arange(len(queries)), [len(own) for own in found]), np.concatenate(found)
        if judge:
            result = judge.predict([(queries[query], self.texts[row]) for query, row in zip(asked, rows, strict=True)])
        else:
            result = encoded.judge(asked, self.collection, rows)
        hits: list[list[Hit]] = [[] for _ in queries]
        for at in np.argsort(-result.probabilities.mean(1), kind="stable"):
            if len(own := hits[asked[at]]) < top_k:
                row = int(rows[at])
                own.append(Hit(row, self.ids[row], self.texts[row], result.probabilities[at], result.matches[at]))
        return hits

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Replacing a folder needs `overwrite`, unless this index was loaded from it or last saved to it."""
        target = Path(folder).resolve()
        with new_folder(folder, overwrite or target == self.home) as staged:
            about = {"format_version": FORMAT_VERSION, "model": self.matcher.scorer.fingerprint(), "texts": len(self)}
            (staged / "index.json").write_text(json.dumps(about, indent=2), encoding="utf-8")
            (staged / "texts.json").write_text(json.dumps({"texts": self.texts, "ids": self.ids}), encoding="utf-8")
            self.collection.save(staged)
            (staged / "model").mkdir()
            self.matcher.write(staged / "model")
        self.home = target

    @classmethod
    def load(cls, folder: PathLike, matcher: Matcher | PathLike | None = None) -> "Index":
        """Open a saved index. A `matcher`, if given, must be the model that built it."""
        path = Path(folder)
        with damage_reported(path):
            about = read_versioned(path / "index.json", "index")
            index = cls(as_matcher(path / "model" if matcher is None else matcher))
            if about["model"] != index.matcher.scorer.fingerprint():
                raise LikewiseError(f"{folder} was built with another model. Use that one, or build the index again.")
            saved = json.loads((path / "texts.json").read_bytes())
            index.texts, index.ids, index.home = saved["texts"], saved["ids"], path.resolve()
            index.collection = Collection.load(path, index.matcher, as_texts(index.texts))
        return index
