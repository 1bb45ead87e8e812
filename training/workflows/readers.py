"""Runs that train a pretrained cross-encoder: by itself, or as the reader of a cascade."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...data import languages
from ...data.training_pairs import TrainingPairs
from ...errors import LikewiseError
from ...kinds.yes_no import YesNo
from ...matcher import Matcher
from ...rules.certainty import CERTAIN_LOGIT
from ...scoring.backends import Placement
from ...scoring.cascade import ALWAYS, BIAS, FIRST_STAGE, Cascade, Stage
from ...scoring.classifier import Classifier
from ...scoring.decision import Decision
from ...scoring.loading import load_reader
from ...scoring.scorer import Scorer
from ...scoring.starter import ENGLISH_READER, MULTILINGUAL_READER
from ...storage.layouts import MODEL
from ...storage.metrics import Metrics
from ..deciding import decide_on_dev
from ..fitting import RunFolder
from ..recipe import Recipe
from ..tuning import tune
from .preparation import Splits

# Before dev is seen, the two stages have an equal say.
_EVEN_WEIGHTS = {FIRST_STAGE: 0.5, "match, lower": 0.25, "match, higher": 0.25, BIAS: 0.0}
# In logits: how far below the least likely dev pair that the reader turned into a match pairs are still read.
_BAND_MARGIN = 1.0


def has_one_yes_no_head(splits: Splits) -> bool:
    return list(splits.train.kinds.values()) == [YesNo()]


def heads_to_read(splits: Splits) -> dict[str, Splits]:
    """Each yes/no head that has labels, with its own pairs. Any other head is left to the first stage."""
    heads = [name for name, kind in splits.train.kinds.items() if kind == YesNo()]
    each = {
        head: replace(splits, train=splits.train.of_head(head), dev=splits.dev.of_head(head), implies=[])
        for head in heads
    }
    if not (labelled := {head: own for head, own in each.items() if len(own.train) and len(own.dev)}):
        raise LikewiseError("A reader learns yes/no labels, and these pairs have none. Use the default recipe.")
    return labelled


def open_reader(name: str | Path | None, splits: Splits) -> Classifier:
    """For one yes/no head. By default, the starter's reader for the texts' language."""
    name = name or (ENGLISH_READER if languages.are_english(splits.train.all_texts) else MULTILINGUAL_READER)
    reader = load_reader(str(name), Placement(dtype="float32"))
    if not isinstance(reader, Classifier) or reader.layout is not MODEL:
        raise LikewiseError(f"{name} can't be trained as a reader. Name a pretrained cross-encoder that is no export.")
    return replace(reader, decision=Decision(splits.train.kinds), calibration=(1.0, 0.0))


def train_classifier(
    reader: Classifier, splits: Splits, recipe: Recipe, place: RunFolder, seen: TrainingPairs
) -> Matcher:
    facts: Metrics = {"recipe": recipe.published(), "training": tune(reader, splits.train, splits.dev, recipe, place)}
    seen += TrainingPairs.of(splits.train.texts)
    measured = decide_on_dev(reader, splits.dev, Decision({}, goal=recipe.goal), seen)
    return Matcher(reader, splits.summary() | facts | measured, seen.tuned_on(splits.dev.texts))


def stacked(first: Matcher, readers: Mapping[str, Scorer], splits: Splits, recipe: Recipe) -> Matcher:
    """The cascade of the first stage and each head's reader, with its bands, weights and thresholds chosen on dev."""
    decision, dev = first.scorer.decision, splits.dev
    columns = dict(zip(decision.heads, decision.first_columns, strict=True))
    stages = [Stage(each, [], dict(_EVEN_WEIGHTS), ALWAYS, column=columns[head]) for head, each in readers.items()]
    cascade = Cascade(first.scorer.encoder, stages, decision, has_prior=False)
    own_logits, matches = first.scorer.score(dev.texts).logits, cascade.predict(dev.texts, decision).matches
    for head, stage in zip(readers, stages, strict=True):
        lowest = np.min(own_logits[matches[:, decision.position(head)], stage.column], initial=0)
        # Likely pairs are always read, because those are where a near miss hides.
        stage.band = [float(lowest) - _BAND_MARGIN, CERTAIN_LOGIT]
    measured = decide_on_dev(cascade, dev, Decision({}, goal=recipe.goal), first.seen)
    return Matcher(cascade, (first.metrics or {}) | measured, first.seen)
