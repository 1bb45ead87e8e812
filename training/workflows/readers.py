"""Runs that train a pretrained cross-encoder: by itself, or as the reader of a cascade."""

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
from ...scoring.cascade import BIAS, FIRST_STAGE, Cascade, Stage
from ...scoring.classifier import Classifier
from ...scoring.decision import Decision
from ...scoring.loading import load_reader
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


def open_reader(name: str | Path | None, splits: Splits) -> Classifier:
    """By default, the starter's reader for the texts' language."""
    if not has_one_yes_no_head(splits):
        raise LikewiseError("A reader learns one yes/no head. Choose it with --label, or use the default recipe.")
    name = name or (ENGLISH_READER if languages.are_english(splits.train.all_texts) else MULTILINGUAL_READER)
    reader = load_reader(str(name), Placement())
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


def stacked(first: Matcher, reader: Matcher, splits: Splits, recipe: Recipe) -> Matcher:
    """The cascade of the two, with its band, weights and threshold chosen on dev."""
    stage = Stage(reader.scorer, [], dict(_EVEN_WEIGHTS), [-CERTAIN_LOGIT, CERTAIN_LOGIT])
    cascade, dev = Cascade(first.scorer.encoder, [stage], first.scorer.decision, has_prior=False), splits.dev
    own_logits, matches = first.scorer.score(dev.texts).logits[:, 0], Matcher(cascade).predict(dev.texts).matches[:, 0]
    # Likely pairs are always read, because those are where a near miss hides.
    stage.band = [float(np.min(own_logits[matches], initial=0)) - _BAND_MARGIN, CERTAIN_LOGIT]
    measured = decide_on_dev(cascade, dev, Decision({}, goal=recipe.goal), first.seen)
    return Matcher(cascade, (first.metrics or {}) | measured, first.seen)
