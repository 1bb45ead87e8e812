"""`Matcher`: the class that users predict with, which joins the layers below it."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from .data.arguments import as_items, as_pairs, as_texts
from .data.consistency import pairs_to_score
from .data.glossaries import read_glossary
from .data.loading import load_pairs
from .data.pairs import Pairs, TextPair
from .data.training_pairs import TrainingPairs
from .errors import LikewiseError
from .evaluation.evaluating import evaluate
from .explaining.explanation import Explanation
from .explaining.reasons import explain, top_reason
from .formats import CARD, STALE
from .rules.details import EVIDENCE
from .scoring.backends import FULL_PRECISION, Placement
from .scoring.decision import Goal, Threshold, Thresholds
from .scoring.executor import Executor
from .scoring.int8_copies import INT8, files_of, int8_copy, suits_int8
from .scoring.loading import load_scorer
from .scoring.prediction import Prediction
from .scoring.scorer import Scorer
from .scoring.starter import DEFAULT_STARTING, ENGLISH, MULTILINGUAL, UNCALIBRATED, Starting, default_encoder
from .scoring.starter.adapting import adapted
from .storage.layouts import EXPORT, EXPORTS, INDEX, INDEX_MODEL, LEARNT, layout_of
from .storage.metrics import Metrics, read_metrics, write_metrics
from .storage.outputs import PathLike, folder_output
from .storage.reading import damage_reported, locate, read_while_unchanged
from .tables.options import ReadOptions, listed
from .terminal import note

if TYPE_CHECKING:
    from .index import Index
    from .records.explaining import RecordExplanation
    from .records.learnt import Learnt
    from .records.links import Links
    from .records.matching import Matching

Record = Mapping[str, Any]


class Matcher:
    """Says whether two texts mean the same.

    Attributes:
        scorer: the model, export or ensemble.
        executor: runs the scorer, and shares large jobs among processes.
        metrics: what was measured of these very weights, if anything.
        seen: which pairs it was trained on.
        learnt: what the `link` or `dedupe` that saved it found of the fields.
        source: the folder that it was loaded from, if any.
        card: that folder's card, whose additions outlive it.
    """

    def __init__(self, scorer: Scorer, metrics: Metrics | None = None, seen: TrainingPairs | None = None) -> None:
        self.scorer, self.metrics, self.seen = scorer, metrics or None, seen or TrainingPairs()
        self.source: Path | None = None
        self.card: str | None = None
        self.learnt: Learnt | None = None
        self._last_run: Matching | None = None
        self.executor = Executor(scorer)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last_run": None}

    @classmethod
    def from_pretrained(
        cls,
        name: PathLike = MULTILINGUAL,
        *,
        device: str | None = None,
        dtype: str | None = None,
        revision: str | None = None,
        token: str | None = None,
        fast: bool | None = None,
        reader: PathLike | None = None,
        glossary: Any = None,
    ) -> "Matcher":
        """Load a likewise model of any kind, a PEFT adapter or a cross-encoder. A sentence encoder gives a starter.

        Args:
            name: a folder or a Hub id.
            device: such as "cpu", "cuda:1" or "mps". By default a GPU, if there is one.
            dtype: the encoder's arithmetic: "float32", "bfloat16", "float16", or "int8" for a copy that is kept in the
                cache and runs on a CPU. By default half on CUDA, and else float32.
            revision, token: for the Hub.
            fast: leave out any reader, and on a CPU run in int8. By default, if LIKEWISE_FAST=1 is set.
            reader: for a starter, a cross-encoder that reads in place of the default ones.
            glossary: for a starter, a file or rows of a phrase, another phrase, and "same" or "different".
        """
        fast, placement = os.environ.get("LIKEWISE_FAST") == "1" if fast is None else fast, Placement(device, dtype)
        starting = Starting(str(reader) if reader else None, None if glossary is None else read_glossary(glossary))

        def find() -> Path:
            folder = locate(name, revision, token)
            return folder / INDEX_MODEL if layout_of(folder) is INDEX else folder

        if dtype == INT8 and str(device or "cpu") != "cpu":
            raise LikewiseError(f"int8 runs on the CPU, and not on {device}. Leave out the dtype or the device.")
        if dtype == INT8 or (fast and suits_int8(placement)):
            is_default = name in (ENGLISH, MULTILINGUAL) and not revision
            matcher = cls._in_int8(name, find, starting, is_default, drops_reader=fast and not is_default)
        else:
            matcher = cls.read(find(), placement, starting)
        matcher = matcher.without_reader() if fast else matcher
        if matcher.is_starter:
            note(UNCALIBRATED)
        elif matcher.thresholds is None and not matcher.scorer.models:
            note(f"{name} answers with its own head, and 0.5 decides. To choose a threshold, run `likewise calibrate`.")
        elif matcher.thresholds is None:
            note(f"{name} is not calibrated since it was last trained, so 0.5 decides. Run `likewise calibrate`.")
        return matcher

    @classmethod
    def _in_int8(
        cls, name: PathLike, find: Callable[[], Path], starting: Starting, is_default: bool, drops_reader: bool
    ) -> "Matcher":
        """The cached copy of the model that `find` locates. It has no metrics, since those are the model's own."""
        # A default starter is known by its name, so that no command waits for the Hub.
        folder = None if is_default else find()
        # An index's vectors belong to its model as that was saved.
        if folder and (layout_of(folder) in (EXPORT, EXPORTS) or layout_of(folder.parent) is INDEX):
            return cls.read(folder, Placement("cpu"), starting)

        def write(target: Path) -> None:
            from .scoring.converting import in_int8

            original = cls.read(folder or find(), FULL_PRECISION, starting)
            scorer = original.scorer.without_reader() if drops_reader else original.scorer
            converted = cls(in_int8(scorer), seen=original.seen)
            converted.learnt = original.learnt
            converted.write(target)

        source = [files_of(folder) if folder else name, starting.identity(), drops_reader]
        matcher = int8_copy(name, source, write, lambda copy: cls.read(copy, Placement("cpu")))
        matcher.source = None
        for model in matcher.scorer.models:
            model.is_cached_copy = True
        return matcher

    @classmethod
    def read(cls, folder: Path, placement: Placement, starting: Starting = DEFAULT_STARTING) -> "Matcher":
        """What `write` wrote, with no advice to the user."""
        return read_while_unchanged(folder, lambda: cls._read_once(folder, placement, starting))

    @classmethod
    def _read_once(cls, folder: Path, placement: Placement, starting: Starting) -> "Matcher":
        with damage_reported(folder):
            scorer = load_scorer(folder, placement, starting)
            fingerprint = scorer.fingerprint(as_saved=True)
            metrics = read_metrics(folder, fingerprint, scorer.decision.thresholds)
            if not scorer.decision.goal and (goal := Goal(**metrics.get("goal", {}))):
                # Format 1 kept the goal only with the metrics.
                scorer.decision = replace(scorer.decision, goal=goal)
            matcher = cls(scorer, metrics, TrainingPairs.load(folder, fingerprint))
            is_pretrained = matcher.is_starter or not layout_of(folder)
            matcher.seen = replace(matcher.seen, complete=matcher.seen.complete or is_pretrained)
            if (folder / LEARNT).is_file():
                from .records.learnt import Learnt

                matcher.learnt = Learnt.read(folder)
        # An encoder's own card says nothing of the starter that is built on it.
        matcher.source, matcher.card = folder.resolve(), card_in(folder) if layout_of(folder) else None
        return matcher

    @property
    def heads(self) -> list[str]:
        return self.scorer.decision.heads

    @property
    def thresholds(self) -> Thresholds | None:
        return self.scorer.decision.thresholds

    @property
    def is_starter(self) -> bool:
        """Whether its probabilities come from the built-in prior, and from no labels."""
        return self.scorer.is_starter

    def without_reader(self) -> "Matcher":
        """A cascade's first stage, which is faster. Any other model is returned as it is."""
        first = self.scorer.without_reader()
        if first is self.scorer:
            return self
        matcher = Matcher(first, seen=self.seen)
        matcher.learnt = self.learnt
        return matcher

    def with_learnt(self, run: "Matching") -> "Matcher":
        """A copy that judges later tables by what this run found."""
        matcher = copy(self)
        matcher.learnt = run.learnt()
        return matcher

    def adapted(self, texts: Iterable[str] = (), pairs: Iterable[Sequence[str]] = ()) -> "Matcher":
        """A starter that is fitted to your texts, without labels. Any other model is returned as it is.

        Args:
            texts: they show which words are rare.
            pairs: so do these, and they also show where the scores part into two heaps, if they do.
        """
        if not self.is_starter:
            return self
        given = as_pairs(pairs)
        matcher = Matcher(
            adapted(self.scorer, [*as_texts(texts), *(text for pair in given for text in pair)], given),
            seen=self.seen,
        )
        matcher.source, matcher.card, matcher.learnt = self.source, self.card, self.learnt
        return matcher

    def save(self, folder: PathLike, overwrite: bool = False) -> None:
        """Write the model with its card. `overwrite` replaces an earlier model of its kind."""
        # The card's layer lies above this one, and is loaded by name when it is needed.
        cards = import_module(f"{__package__}.model_cards.card")
        with folder_output(folder, [self.scorer.layout], overwrite) as output:
            cards.save_with_card(self, output)

    def predict(
        self, pairs: Iterable[Sequence[str]] | TextPair, *, threshold: Threshold = None, ignoring: Iterable[str] = ()
    ) -> Prediction:
        """Score pairs.

        Args:
            pairs: a list of (text, text), a single such pair, or a DataFrame or Dataset of them.
            threshold: in place of the saved ones: a probability, or one for each head that it names.
            ignoring: kinds of evidence to leave out, as `explain` names them, such as "number".
        """
        if unknown := set(kinds := listed(ignoring)) - set(EVIDENCE):
            raise LikewiseError(f"There is no evidence of the kind {min(unknown)!r}. The kinds are {list(EVIDENCE)}.")
        texts, decision = as_pairs(pairs), self.scorer.decision.at(threshold)
        return self.executor.predict(texts, decision, [name for kind in kinds for name in EVIDENCE[kind]])

    @overload
    def explain(self, text_a: str, text_b: str, *, threshold: Threshold = None) -> Explanation: ...

    @overload
    def explain(self, text_a: Record, text_b: Record, *, threshold: Threshold = None) -> "RecordExplanation": ...

    def explain(self, text_a: Any, text_b: Any, *, threshold: Threshold = None) -> Any:
        """Why two texts or two records match or don't. The result prints as text, and shows as HTML in a notebook.

        Args:
            text_a, text_b: two texts, to which the result's positions refer, or two records as dicts. Records get the
                answer of this matcher's last `dedupe` or `link`, if they have the columns of its tables.
            threshold: as for `predict`.
        """
        if not (hasattr(text_a, "keys") and hasattr(text_b, "keys")):
            as_pairs([(text_a, text_b)])
            return explain(self.scorer, self.scorer.decision.at(threshold), text_a, text_b)
        from .records.explaining import explain_rows
        from .records.running import Request, suits, with_records

        first, second, run = dict(text_a), dict(text_b), self._last_run
        if run is None or not suits(run, first, second):
            request = Request.of({"learnt": self.learnt})
            run = request.run(self.scorer, request.read([[first], [second]]))
        return explain_rows(*with_records(run, first, second), threshold)

    def unseen_pairs(
        self, data: Any, exclude: Any, options: ReadOptions, others: Iterable["Matcher"] = ()
    ) -> tuple[Pairs, TrainingPairs]:
        """The labelled pairs that neither this model nor the `others` trained on, and all that they have seen."""
        seen = sum((other.seen for other in others), self.seen)
        if exclude is not None:
            seen = replace(
                seen + TrainingPairs.of(load_pairs(exclude, options, labelling="ignored").texts), complete=True
            )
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
        """Metrics with 95% intervals, size, latency and the most confident mistakes. Training pairs are left out.

        Args:
            data: labelled pairs, as `read_pairs` takes them.
            against: another model, for a paired comparison.
            exclude: more pairs to leave out, such as the training files of a downloaded model.
            threshold: as for `predict`.
            options: the reading flags.
        """
        decision, other = self.scorer.decision.at(threshold), None if against is None else matcher_for(against)
        pairs, seen = self.unseen_pairs(data, exclude, ReadOptions.of(options), [other] if other else [])
        report = evaluate(self.scorer, decision, pairs, seen, other.scorer if other else None)
        for mistake in report["mistakes"]:
            mistake["reason"] = top_reason(self.scorer, decision, mistake["text_a"], mistake["text_b"], mistake["head"])
        return report

    def index(
        self, texts: Iterable[str], ids: Iterable[Any] | None = None, fields: Iterable[Mapping[str, Any]] | None = None
    ) -> "Index":
        """Encode a collection once, for `search`. The arguments are those of `Index.add`."""
        from .index import Index

        given = as_items(texts)
        index = Index(self.adapted(given))
        index.add(given, ids, fields)
        return index

    def _run(self, sources: Sequence[Any], labels: Any, options: dict[str, Any], with_ids: bool = False) -> "Matching":
        from .records.running import Request

        request, self._last_run = Request.of(options | {"learnt": self.learnt}), None
        tables = request.read(sources, with_ids or labels is not None)
        self._last_run = run = request.run(self.scorer, tables, labels)
        return run

    def dedupe(
        self,
        texts: Any,
        head: str | None = None,
        *,
        labels: Any = None,
        threshold: Threshold = None,
        quick: bool = False,
        save: PathLike | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> np.ndarray:
        """A cluster number for each text or record, counted in order of first appearance.

        Args:
            texts: strings, or a table of records: a `Path`, a DataFrame, a Dataset or a list of dicts.
            head: the head that decides. By default every head must say yes.
            labels: answers, as `Labeller` saves them. They are obeyed, and refit how the evidence is weighed.
            threshold: as for `predict`.
            quick: judge only the closest pairs, and so miss the loosest duplicates. For single texts.
            save, overwrite: a folder that keeps the rows and their clusters, for `dedupe --against FOLDER --add`.
            options: `type`, a dict of what some columns hold; `equal`, the columns in which a match may not differ;
                `ray`, the address of a cluster that shares the work; and the reading flags, such as `text` for the
                columns to compare. By default that is all but the id.
        """
        from .index import save_clusters

        source = [texts] if isinstance(texts, str) and labels is None and not options else texts
        options |= {"head": head, "threshold": threshold, "quick": quick}
        run = self._run([source], labels, options, with_ids=save is not None)
        numbers = run.clusters().numbers
        if save is not None:
            save_clusters(self, run, numbers, save, overwrite)
        return numbers

    def links(self, left: Any, right: Any, labels: Any = None, **options: Any) -> "Links":
        """As `link`, without pandas."""
        from .records.links import Links

        save, overwrite = options.pop("save", None), options.pop("overwrite", False)
        run = self._run([left, right], labels, options)
        if save is not None:
            self.with_learnt(run).save(save, overwrite)
        return Links.of(run)

    def link(self, left: Any, right: Any, labels: Any = None, **options: Any) -> Any:
        """A DataFrame of the records that stand for the same thing: left_id, right_id, probability and their fields.

        Its `attrs` list the ids without a partner, as "unlinked_left" and "unlinked_right".

        Args:
            left, right: tables: paths, DataFrames, Datasets or lists of records.
            labels: answers, as `Labeller` saves them. They are obeyed, and refit how the evidence is weighed.
            options: `many`, to let a record have several partners; `pair`, a dict of the left columns' partners;
                `save`, a folder for a model that judges later tables as this run does; and those of `dedupe`.
        """
        return self.links(left, right, labels, **options).to_frame()

    def write(self, folder: Path, private: bool = True) -> None:
        """Fill an empty folder with the model and its metrics and, if it stays `private`, the record of its pairs."""
        self.scorer.save(folder)
        if self.metrics and self.thresholds:
            write_metrics(folder, self.metrics)
        if self.learnt:
            self.learnt.write(folder)
        if private:
            self.seen.save(folder, self.scorer.fingerprint(as_saved=True))


def card_in(folder: Path) -> str | None:
    files = (folder / name for name in (CARD, CARD + STALE))
    return next(
        (file.read_text(encoding="utf-8-sig", errors="surrogateescape") for file in files if file.is_file()), None
    )


def as_matcher(model: Matcher | PathLike) -> Matcher:
    """For what builds on a model or publishes it: as it was saved, whatever LIKEWISE_FAST says."""
    return model if isinstance(model, Matcher) else Matcher.from_pretrained(model, fast=False)


def matcher_for(model: Matcher | PathLike | None, texts: Iterable[str] = (), **placement: Any) -> Matcher:
    """The model that is given, or else the default starter for these texts, which on a CPU runs in int8."""
    if model is None:
        model = default_encoder(texts)
        note(f"No model is named, so the starter is built on {model}.")
        if suits_int8(Placement(placement.get("device"), placement.get("dtype"))):
            placement["dtype"] = INT8
    return model if isinstance(model, Matcher) else Matcher.from_pretrained(model, **placement)
