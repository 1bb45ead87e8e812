"""`Index`: a collection that is encoded once, and then searched."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .data.arguments import as_items, as_texts
from .errors import LikewiseError
from .matcher import Matcher, matcher_for
from .scoring.decision import Threshold
from .scoring.prediction import Prediction, decide
from .scoring.starter.adapting import share_an_encoder
from .search.collection import Collection, Entry
from .search.encoding import Vectoriser
from .search.filters import Filter
from .search.keeping import KeptRows, check_model, entries_of, open_rows
from .search.ranking import Hit, Search, Shortlists, ranked_hits, shortlists
from .storage.layouts import INDEX_ABOUT, INDEX_MODEL
from .storage.outputs import PathLike
from .storage.reading import damage_reported, read_versioned, read_while_unchanged
from .storage.staging import found_again
from .terminal import counting, note

if TYPE_CHECKING:
    from .records.matching import Matching

_QUERIES_AT_ONCE = 256


class Index:
    """Made by `Matcher.index`, and safe to share between threads. A saved index holds a copy of its model."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher, self.vectoriser = matcher, Vectoriser(matcher.executor)
        self.rows = KeptRows(Collection(self.vectoriser.model.width))
        self._placement: dict[str, Any] = {}

    def refresh(self) -> None:
        """Take up the rows and model of a folder that has been replaced. Reading does this by itself."""
        with self.rows.lock:
            if self.rows.home and self.rows.is_outdated():
                fresh = Index.load(self.rows.home, writable=self.writable, **self._placement)
                self.matcher, self.vectoriser = fresh.matcher, fresh.vectoriser
                self.rows.hold(fresh.collection, self.rows.home)

    @property
    def collection(self) -> Collection:
        self.refresh()
        return self.rows.collection

    @property
    def writable(self) -> bool:
        return self.rows.writable

    def __len__(self) -> int:
        with self.rows.lock:
            return len(self.collection)

    @property
    def texts(self) -> list[str]:
        with self.rows.lock:
            return [entry.text for _, entry in self.collection.entries()]

    @property
    def ids(self) -> list[Any]:
        with self.rows.lock:
            return [entry.id for _, entry in self.collection.entries()]

    def bytes_per_text(self) -> int:
        """The mean size of a row with its text, fields and vectors."""
        with self.rows.lock:
            return self.collection.size() // max(1, len(self))

    def add(
        self,
        texts: Iterable[str],
        ids: Iterable[Any] | None = None,
        fields: Iterable[Mapping[str, Any] | None] | None = None,
    ) -> list[Any]:
        """Append texts, and give their ids.

        Args:
            texts: strings. Equal ones are stored once.
            ids: a string or a number for each; by default its position. An id stands once, and is refused with
                another text than the one that it has.
            fields: for each, a dict of its other columns. Hits carry them, and a search can filter on them. For an id
                that is already here, they take the place of its fields, and the row moves to the end.
        """
        entries = entries_of(as_items(texts), *(None if each is None else list(each) for each in (ids, fields)))
        added = self.rows.add(entries, self.vectoriser)
        return [entry.id for entry in (added if ids is None else entries)]

    def remove(self, ids: Iterable[Any] | str | int) -> int:
        """Take out the rows with these ids, and give their number. An id that the index lacks is passed over."""
        return self.rows.remove([ids] if isinstance(ids, str | int) else list(ids))

    def search(
        self,
        queries: Iterable[str],
        top_k: int = 10,
        *,
        where: Mapping[str, Any] | None = None,
        candidates: int | None = None,
        judge: Matcher | PathLike | None = None,
        threshold: Threshold = None,
    ) -> list[list[Hit]]:
        """For each query, its best hits by mean probability over the heads, whether they match or not.

        Args:
            queries: strings.
            top_k: the most hits for a query.
            where: for some fields, the value that a row must have, a list of such values, or a range such as
                {">=": 10, "<": 20}. A field that holds a list matches by any of its values.
            candidates: have the model judge this many of the nearest texts. By default a first stage chooses a few.
            judge: another model to judge them, such as a cross-encoder.
            threshold: as for `Matcher.predict`.
        """
        texts, other, found = as_texts(queries), None if judge is None else matcher_for(judge), list[list[Hit]]()
        with counting("Searching", "text", len(texts)) as tick:
            for start in range(0, max(1, len(texts)), _QUERIES_AT_ONCE):
                chosen = self.shortlists(texts[start : start + _QUERIES_AT_ONCE], top_k, where, candidates)
                judging = (other or self.matcher).executor
                found += self.hits(
                    chosen, decide(judging.scorer.decision.at(threshold), judging.score(chosen.pairs), chosen.pairs)
                )
                tick(len(chosen.queries))
        warnings = [hits[0].warning for hits in found if hits and hits[0].warning]
        if warnings:
            note(warnings[0] if len(texts) == 1 else f"For {len(warnings):,} of {len(texts):,} queries: {warnings[0]}")
        return found

    def shortlists(
        self, queries: Iterable[str], top_k: int, where: Mapping[str, Any] | None, candidates: int | None
    ) -> Shortlists:
        """The first step of `search`: the pairs to judge. No lock or transaction is held while a model runs."""
        if top_k < 1 or (candidates is not None and candidates < 1):
            raise LikewiseError("top_k and candidates must be at least 1.")
        texts, asked = as_texts(queries), Search(top_k, candidates, Filter(where or {}))
        self.refresh()
        with self.rows.lock:
            model, collection = self.matcher.scorer.encoder, self.rows.collection
        return shortlists(model, collection, self.rows.lock, texts, asked)

    def hits(self, chosen: Shortlists, judged: Prediction) -> list[list[Hit]]:
        """The last step of `search`. A row that was removed while the model ran is left out."""
        with self.rows.lock:
            return ranked_hits(self.collection, chosen, judged)

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write the index, whole or not at all.

        Args:
            folder: if this index came from it, only the changes are written, and other writers' changes are kept.
            overwrite: replace another index there.
        """
        self.rows.save(folder, overwrite, self.matcher.scorer, self.matcher.write)

    @classmethod
    def _model_for(cls, folder: Path, given: Matcher | PathLike | None, placement: dict[str, Any]) -> Matcher:
        """A plain starter stands for the index's own, which is adapted to its texts."""
        model = None if given is None else matcher_for(given)
        if model and model.is_starter and model.without_reader() is model:
            placement = placement | {"fast": True}
        if model is None or model.is_starter:
            own = Matcher.from_pretrained(folder / INDEX_MODEL, **placement)
            if model is None or (own.is_starter and share_an_encoder(own.scorer.encoder, model.scorer.encoder)):
                check_model(folder, own.scorer, as_saved=True)
                return own
        check_model(folder, model.scorer, as_saved=False)
        return model

    @classmethod
    def load(
        cls, folder: PathLike, matcher: Matcher | PathLike | None = None, *, writable: bool = False, **placement: Any
    ) -> "Index":
        """Open a saved index.

        Args:
            folder: what `save` or `likewise index` wrote.
            matcher: the model that built it, if that is loaded already. Any other is refused.
            writable: `add` and `remove` write to the folder at once, in time that follows the change alone.
            placement: `device`, `dtype` and `fast`, as for `Matcher.from_pretrained`.
        """
        path = found_again(Path(folder).expanduser())

        def read() -> Index:
            with damage_reported(path):
                read_versioned(path / INDEX_ABOUT, "index")
                index = cls(cls._model_for(path, matcher, placement))
                index.rows.hold(open_rows(path.resolve(), index.matcher.scorer), path.resolve())
                index._placement = placement
            return index

        index = read_while_unchanged(path, read)
        if writable and not index.collection.file:
            index.save(path)
        index.rows.writable = writable
        return index


def add_clustered(index: Index, entries: Sequence[Entry]) -> None:
    """Rows that are compared without the encoder are not encoded."""
    learnt = index.matcher.learnt
    index.rows.add(
        entries, index.vectoriser if not learnt or learnt.needs_vectors else lambda texts: [b""] * len(texts)
    )


def save_clusters(matcher: Matcher, run: "Matching", numbers: np.ndarray, folder: PathLike, overwrite: bool) -> None:
    """An index of a deduped table's rows and their clusters, whose model keeps what the run learnt."""
    from .records.neighbourhood import Neighbourhood
    from .records.saved_clusters import entries_for

    index = Index(matcher.adapted(run.records.main).with_learnt(run))
    add_clustered(index, entries_for(run.tables[0], run, numbers, {}))
    Neighbourhood(index.collection).catch_up()
    index.save(folder, overwrite)
