"""`Matcher`: the class that users predict with, which joins the layers below it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .data import languages
from .data.answers import read_answers
from .data.arguments import as_items, as_pairs, as_texts, is_table
from .data.consistency import pairs_to_score
from .data.loading import load_pairs
from .data.pairs import Pairs, TextPair
from .data.record_sets import RecordSet, read_alone, read_both
from .data.seen import Seen
from .errors import LikewiseError
from .evaluation.evaluating import evaluate
from .explaining.explanation import Explanation
from .explaining.reasons import explain, top_reason
from .portable.details import EVIDENCE
from .portable.formats import CARD, STALE
from .scoring.backends import Placement
from .scoring.decision import Goal, Threshold, Thresholds
from .scoring.loading import load_scorer
from .scoring.prediction import Prediction, decide
from .scoring.protocol import Scorer, is_starter
from .scoring.starter import ENGLISH, MULTILINGUAL, UNCALIBRATED, default_encoder
from .scoring.starter.adapting import adapted
from .search.clustering import Clusters, cluster, too_long
from .search.progress import NOT_KEPT, Progress
from .storage.layouts import layout_of
from .storage.metrics import Metrics, read_metrics, write_metrics
from .storage.outputs import PathLike, folder_output
from .storage.reading import damage_reported, locate, read_while_unchanged
from .tables.options import ReadOptions, listed
from .terminal import note

if TYPE_CHECKING:
    from .index import Index
    from .linking.linker import Linker
    from .linking.results import Links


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
        name: PathLike = MULTILINGUAL,
        *,
        device: str | None = None,
        dtype: str | None = None,
        revision: str | None = None,
        token: str | None = None,
    ) -> "Matcher":
        """Load a model, an ensemble, an export or a PEFT adapter. A plain sentence encoder gives a starter.

        Args:
            name: a folder or a Hub id.
            device: such as "cpu", "cuda:1" or "mps". By default a GPU, if there is one.
            dtype: the encoder's arithmetic: "float32", "bfloat16" or "float16". By default half on CUDA alone.
            revision, token: for the Hub.
        """
        folder = locate(name, revision, token)
        matcher = read_while_unchanged(folder, lambda: cls._read(folder, Placement(device, dtype)))
        if matcher.is_starter:
            if name == ENGLISH:
                matcher.scorer.embedder.settings.languages = [languages.ENGLISH]
            note(UNCALIBRATED)
        elif matcher.thresholds is None:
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
            matcher.seen = replace(matcher.seen, complete=matcher.seen.complete or matcher.is_starter)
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
        return is_starter(self.scorer)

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
            adapted(self.scorer.embedder, [*as_texts(texts), *(text for pair in given for text in pair)], given),
            seen=self.seen,
        )
        matcher.source, matcher.card = self.source, self.card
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
        return decide(decision, self.scorer.score(texts, [name for kind in kinds for name in EVIDENCE[kind]]), texts)

    def explain(self, text_a: str, text_b: str, *, threshold: Threshold = None) -> Explanation:
        """Why the model answers as it does. The result prints as text, and shows as HTML in a notebook.

        Args:
            text_a, text_b: the pair. Positions in the result refer to these very strings.
            threshold: as for `predict`.
        """
        as_pairs([(text_a, text_b)])
        return explain(self.scorer, self.scorer.decision.at(threshold), text_a, text_b)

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
        """Metrics with 95% intervals, size, latency and the most confident mistakes. Training pairs are left out.

        Args:
            data: labelled pairs, as `read_pairs` takes them.
            against: another model, for a paired comparison.
            exclude: more pairs to leave out, such as the training files of a downloaded model.
            threshold: as for `predict`.
            options: the reading flags.
        """
        decision, other = self.scorer.decision.at(threshold), None if against is None else as_matcher(against)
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

    def _linker(
        self, tables: Sequence[RecordSet], labels: Any, head: str | None, many: bool, progress: Progress = NOT_KEPT
    ) -> "Linker":
        from .linking.linker import Linker

        answers = read_answers(labels, tables)
        linker = Linker(self.scorer, tables, head, many, list(answers), progress)
        linker.learn(answers)
        return linker

    def clusters(
        self,
        texts: Any,
        head: str | None = None,
        *,
        labels: Any = None,
        threshold: Threshold = None,
        quick: bool = False,
        kept_in: Path | None = None,
        **options: Any,
    ) -> Clusters:
        """As `dedupe`, with what else is known of each text. Finished work is `kept_in` a folder."""
        has_fields = is_table(texts) or isinstance(texts, RecordSet | os.PathLike) or _is_list_of_records(texts)
        is_read = has_fields or options or labels is not None
        records = read_alone(texts, ReadOptions.of(options), with_ids=labels is not None) if is_read else None
        cleaned = records.texts if records else as_texts(texts)
        matcher = self.adapted(cleaned)
        scorer, progress = matcher.scorer, Progress(kept_in, matcher.scorer)
        if records is None or (labels is None and len(records.fields) == 1):
            return cluster(scorer, scorer.decision.at(threshold), cleaned, head, quick, progress)
        if quick:
            raise LikewiseError("--quick is for one column of texts, without --labels. Choose that column with --text.")
        probability, cut = _one_probability(threshold), too_long(scorer, cleaned)
        return Clusters(matcher._linker([records], labels, head, False, progress).clusters(probability, cut), cut)

    def dedupe(
        self,
        texts: Any,
        head: str | None = None,
        *,
        labels: Any = None,
        threshold: Threshold = None,
        quick: bool = False,
        **options: Any,
    ) -> np.ndarray:
        """A cluster number for each text or record, counted in order of first appearance.

        Args:
            texts: strings, or a table of records, whose columns with the same name are compared.
            head: the head that decides. By default every head must say yes.
            labels: answers, as `Labeller` saves them. They are obeyed, and refit how the evidence is weighed.
            threshold: as for `predict`.
            quick: judge only the closest pairs, and so miss the loosest duplicates. For single texts.
            options: the reading flags, such as `text` for the columns to compare. By default that is all but
                the id.
        """
        return self.clusters(texts, head, labels=labels, threshold=threshold, quick=quick, **options).numbers

    def links(
        self,
        left: Any,
        right: Any,
        labels: Any = None,
        *,
        many: bool = False,
        head: str | None = None,
        threshold: float | None = None,
        **options: Any,
    ) -> "Links":
        """As `link`, without pandas."""
        from .linking.results import Links

        tables = read_both(left, right, ReadOptions.of(options))
        linker = self._linker(tables, labels, head, many)
        rows, probabilities = linker.links(_one_probability(threshold))
        return Links(*tables, linker.pairs[rows] - np.array([0, len(tables[0])]), probabilities)

    def link(self, left: Any, right: Any, labels: Any = None, **options: Any) -> Any:
        """A DataFrame of the records that stand for the same thing: left_id, right_id, probability and their fields.

        Its `attrs` list the ids without a partner, as "unlinked_left" and "unlinked_right".

        Args:
            left, right: tables: paths, DataFrames, Datasets or lists of records.
            labels: answers, as `Labeller` saves them. They are obeyed, and refit how the evidence is weighed.
            options: `many`, to let a record have several partners; `head` and `threshold`, as for `dedupe`; and the
                reading flags.
        """
        return self.links(left, right, labels, **options).to_frame()

    def write(self, folder: Path, private: bool = True) -> None:
        """Fill an empty folder with the model and its metrics and, if it stays `private`, the record of its pairs."""
        self.scorer.save(folder)
        if self.metrics and self.thresholds:
            write_metrics(folder, self.metrics)
        if private:
            self.seen.save(folder, self.scorer.fingerprint(as_saved=True))


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _one_probability(threshold: Threshold) -> float:
    if isinstance(threshold, Mapping) or not 0 <= (threshold or 0) <= 1:
        raise LikewiseError("For records, the threshold is one probability, from 0 to 1.")
    return 0.5 if threshold is None else threshold


def card_in(folder: Path) -> str | None:
    files = (folder / name for name in (CARD, CARD + STALE))
    return next(
        (file.read_text(encoding="utf-8-sig", errors="surrogateescape") for file in files if file.is_file()), None
    )


def as_matcher(model: Matcher | PathLike) -> Matcher:
    return model if isinstance(model, Matcher) else Matcher.from_pretrained(model)


def matcher_for(model: Matcher | PathLike | None, texts: Iterable[str], **placement: Any) -> Matcher:
    """The model that is given, or else the default starter for these texts."""
    if model is None:
        model = default_encoder(texts)
        note(f"No model is named, so the starter is built on {model}.")
    return model if isinstance(model, Matcher) else Matcher.from_pretrained(model, **placement)
