"""`Matcher` and `Index`: the two classes that users predict with, and the only place that joins the layers."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .data.arguments import as_items, as_pairs, as_texts
from .data.consistency import pairs_to_score
from .data.loading import load_pairs
from .data.pairs import Pairs, TextPair
from .data.seen import Seen
from .errors import LikewiseError
from .evaluation.evaluating import evaluate
from .portable.formats import CARD, STALE
from .scoring.backends import Placement
from .scoring.decision import Goal, Threshold, Thresholds
from .scoring.loading import load_scorer
from .scoring.prediction import Prediction, decide
from .scoring.protocol import Scorer
from .search.clustering import Clusters, cluster
from .search.collection import Collection
from .search.ranking import CANDIDATES, Hit, search
from .search.saving import let_go_of_files, load_collection, revision_of, save_collection
from .search.store import Store
from .storage.layouts import INDEX, INDEX_ABOUT, INDEX_MODEL, layout_of
from .storage.metrics import Metrics, read_metrics, write_metrics
from .storage.outputs import PathLike, folder_output
from .storage.reading import damage_reported, locate, read_versioned, read_while_unchanged
from .storage.staging import found_again
from .tables.options import ReadOptions
from .terminal import note

_QUERIES_AT_ONCE = 256


class Matcher:
    """Says whether two texts mean the same.

    Attributes:
        scorer: the model, export or ensemble.
        metrics: what was measured of these very weights, if anything.
        seen: which pairs it was trained on.
        source: the folder that it was loaded from, if any.
        card: that folder's card, whose additions outlive it.
    """

    def __init__(self, scorer: Scorer, metrics: Metrics | None = None, seen: Seen | None = None) -> None:
        self.scorer, self.metrics, self.seen = scorer, metrics or None, seen or Seen()
        self.source: Path | None = None
        self.card: str | None = None

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike,
        *,
        device: str | None = None,
        dtype: str | None = None,
        revision: str | None = None,
        token: str | None = None,
    ) -> "Matcher":
        """Load a model, an ensemble, an export or a PEFT adapter.

        Args:
            name: a folder or a Hub id.
            device: such as "cpu", "cuda:1" or "mps". By default a GPU, if there is one.
            dtype: the encoder's arithmetic: "float32", "bfloat16" or "float16". By default half on CUDA alone.
            revision, token: for the Hub.
        """
        folder = locate(name, revision, token)
        matcher = read_while_unchanged(folder, lambda: cls._read(folder, Placement(device, dtype)))
        if matcher.thresholds is None:
            note(f"{name} is not calibrated since it was last trained, so 0.5 decides. Run `likewise calibrate`.")
        return matcher

    @classmethod
    def _read(cls, folder: Path, placement: Placement) -> "Matcher":
        with damage_reported(folder):
            scorer = load_scorer(folder, placement)
            fingerprint = scorer.fingerprint(as_saved=True)
            metrics = read_metrics(folder, fingerprint, scorer.decision.thresholds)
            if not scorer.decision.goal and (goal := Goal(**metrics.get("goal", {}))):
                # Format 1 kept the goal only with the metrics.
                scorer.decision = replace(scorer.decision, goal=goal)
            matcher = cls(scorer, metrics, Seen.load(folder, fingerprint))
        matcher.source, matcher.card = folder.resolve(), card_in(folder)
        return matcher

    @property
    def heads(self) -> list[str]:
        return self.scorer.decision.heads

    @property
    def thresholds(self) -> Thresholds | None:
        return self.scorer.decision.thresholds

    def predict(self, pairs: Iterable[Sequence[str]] | TextPair, *, threshold: Threshold = None) -> Prediction:
        """Score pairs.

        Args:
            pairs: a list of (text, text), a single such pair, or a DataFrame or Dataset of them.
            threshold: in place of the saved ones: a probability, or one for each head that it names.
        """
        texts, decision = as_pairs(pairs), self.scorer.decision.at(threshold)
        return decide(decision, self.scorer.score(texts), texts)

    def unseen_pairs(
        self, data: Any, exclude: Any, options: ReadOptions, others: Iterable["Matcher"] = ()
    ) -> tuple[Pairs, Seen]:
        """The labelled pairs that neither this model nor the `others` trained on, and all that they have seen."""
        seen = sum((other.seen for other in others), self.seen)
        if exclude is not None:
            seen = replace(seen + Seen.of(load_pairs(exclude, options, labelling="ignored").texts), complete=True)
        decision = self.scorer.decision
        return pairs_to_score(
            load_pairs(data, options, decision.kinds), seen, decision.implies, self.scorer.symmetric
        ), seen

    def evaluate(
        self,
        data: Any,
        *,
        against: "Matcher | PathLike | None" = None,
        exclude: Any = None,
        threshold: Threshold = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Metrics with 95% intervals, size and latency. Pairs that the model trained on are left out.

        Args:
            data: labelled pairs, as `read_pairs` takes them.
            against: another model, for a paired comparison.
            exclude: more pairs to leave out, such as the training files of a downloaded model.
            threshold: as for `predict`.
            options: the reading flags.
        """
        decision, other = self.scorer.decision.at(threshold), None if against is None else as_matcher(against)
        pairs, seen = self.unseen_pairs(data, exclude, ReadOptions.of(options), [other] if other else [])
        return evaluate(self.scorer, decision, pairs, seen, other.scorer if other else None)

    def index(self, texts: Iterable[str], ids: Iterable[Any] | None = None) -> "Index":
        """Encode a collection once, for `search`. The arguments are those of `Index.add`."""
        index = Index(self)
        index.add(texts, ids)
        return index

    def clusters(self, texts: Iterable[str], head: str | None = None, *, threshold: Threshold = None) -> Clusters:
        """As `dedupe`, with what else is known of each text."""
        return cluster(self.scorer, self.scorer.decision.at(threshold), as_texts(texts), head)

    def dedupe(self, texts: Iterable[str], head: str | None = None, *, threshold: Threshold = None) -> np.ndarray:
        """A cluster number for each text, counted in order of first appearance.

        Args:
            texts: strings.
            head: the head that decides. By default every head must say yes.
            threshold: as for `predict`.
        """
        return self.clusters(texts, head, threshold=threshold).numbers

    def write(self, folder: Path, private: bool = True) -> None:
        """Fill an empty folder with the model and its metrics and, if it stays `private`, the record of its pairs."""
        self.scorer.save(folder)
        if self.metrics and self.thresholds:
            write_metrics(folder, self.metrics)
        if private:
            self.seen.save(folder, self.scorer.fingerprint(as_saved=True))


def card_in(folder: Path) -> str | None:
    files = (folder / name for name in (CARD, CARD + STALE))
    return next(
        (file.read_text(encoding="utf-8-sig", errors="surrogateescape") for file in files if file.is_file()), None
    )


def as_matcher(model: Matcher | PathLike) -> Matcher:
    return model if isinstance(model, Matcher) else Matcher.from_pretrained(model)


class Index:
    """Made by `Matcher.index`, and safe to share between threads. A saved index holds a copy of its model."""

    def __init__(self, matcher: Matcher, collection: Collection | None = None) -> None:
        self.matcher, self.collection = matcher, collection or Collection(Store.of(matcher.scorer, []))
        self._home: tuple[Path, str] | None = None
        self._unsaved: list[tuple[list[str], list[Any] | None]] = []
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def __len__(self) -> int:
        return len(self.collection.texts)

    @property
    def texts(self) -> list[str]:
        return self.collection.texts

    @property
    def ids(self) -> list[Any]:
        return self.collection.ids

    def bytes_per_text(self) -> int:
        """The mean size of a text with its cached states and its vectors."""
        store = self.collection.store
        stored = sum(array.nbytes for array in store.states) + len(store.nearest.graph_bytes())
        return (stored + sum(len(text.encode(errors="replace")) for text in self.texts)) // max(1, len(self))

    def add(self, texts: Iterable[str], ids: Iterable[Any] | None = None) -> None:
        """Append texts.

        Args:
            texts: strings. Equal ones are stored once.
            ids: a string or a number for each; by default its position. An id stands once: with the text that it
                already has it is passed over, and with another it is refused.
        """
        given = as_items(texts), None if ids is None else list(ids)
        with self._lock:
            if known := len(given[0]) - self.collection.add(self.matcher.scorer, *given):
                note(f"Rows that were passed over, because their id and text are already in the index: {known:,}.")
            self._unsaved.append(given)

    def search(
        self,
        queries: Iterable[str],
        top_k: int = 10,
        *,
        candidates: int = CANDIDATES,
        judge: Matcher | PathLike | None = None,
        threshold: Threshold = None,
    ) -> list[list[Hit]]:
        """For each query, its best hits by mean probability over the heads, whether they match or not.

        Args:
            queries: strings.
            top_k: the most hits for a query.
            candidates: how many of the nearest texts the model judges.
            judge: another model to judge them, such as a cross-encoder.
            threshold: as for `Matcher.predict`.
        """
        if top_k < 1 or candidates < 1:
            raise LikewiseError("top_k and candidates must be at least 1.")
        texts, other = as_texts(queries), None if judge is None else as_matcher(judge).scorer
        parts = (texts[start : start + _QUERIES_AT_ONCE] for start in range(0, len(texts), _QUERIES_AT_ONCE))
        with self._lock:
            settings = top_k, max(candidates, top_k), other, threshold
            return [hits for part in parts for hits in search(self.matcher.scorer, self.collection, part, *settings)]

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write the index, whole or not at all.

        Args:
            folder: if this index came from it, what another writer has added there since is kept.
            overwrite: replace another index there.
        """
        with self._lock:
            is_home = self._home is not None and self._home[0] == Path(folder).expanduser().resolve()
            with folder_output(folder, [INDEX], overwrite or is_home, wait=True) as output:
                if is_home and layout_of(output.path):
                    self._catch_up(output.path)
                let_go_of_files(self.collection.store)
                with output.staged() as staged:
                    (staged / INDEX_MODEL).mkdir()
                    self.matcher.write(staged / INDEX_MODEL)
                    revision = save_collection(staged, self.collection, self.matcher.scorer.fingerprint(as_saved=True))
            self._home, self._unsaved = (output.path, revision), []

    def _catch_up(self, folder: Path) -> None:
        """Start again from what another writer saved, and add to that what was added here."""
        if self._home != (folder, revision_of(read_versioned(folder / INDEX_ABOUT, "index"))):
            latest = Index.load(folder, self.matcher).collection
            for texts, ids in self._unsaved:
                latest.add(self.matcher.scorer, texts, ids)
            self.collection = latest

    @classmethod
    def load(cls, folder: PathLike, matcher: Matcher | PathLike | None = None) -> "Index":
        """Open a saved index.

        Args:
            folder: what `save` or `likewise index` wrote.
            matcher: the model that built it, if that is loaded already. Any other is refused.
        """
        path = found_again(Path(folder).expanduser())

        def read() -> Index:
            with damage_reported(path):
                about = read_versioned(path / INDEX_ABOUT, "index")
                model = as_matcher(path / INDEX_MODEL if matcher is None else matcher)
                if about["model"] != model.scorer.fingerprint(as_saved=matcher is None):
                    raise LikewiseError(
                        f"{folder} was built with another model. Use that one, or build the index again."
                    )
                index = cls(model, load_collection(path, about, model.scorer))
            index._home = path.resolve(), revision_of(about)
            return index

        return read_while_unchanged(path, read)
