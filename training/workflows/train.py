"""`train`: from labelled pairs to a saved, calibrated model with its card."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from transformers import set_seed

from ...data.glossaries import read_glossary
from ...data.pairs import Pairs
from ...data.splitting import fold_numbers
from ...data.training_pairs import TrainingPairs
from ...errors import LikewiseError
from ...formats import METRICS
from ...inputs.rarity import LEAST_TEXTS
from ...kinds.yes_no import YesNo
from ...matcher import Matcher, as_matcher
from ...model_cards.card import save_with_card
from ...modeling import ARCHITECTURES
from ...rules.glossary import Glossary
from ...scoring.backends import Placement
from ...scoring.backends.pytorch import scorer_of
from ...scoring.classifier import is_pair_classifier
from ...scoring.model import ModelScorer
from ...scoring.scorer import Scorer
from ...storage.layouts import MEMBER, MODEL, MODELS, layout_of
from ...storage.outputs import FolderOutput, PathLike, folder_output
from ...tables.options import ReadOptions
from ...terminal import note
from ..backbones import default_backbone, opening_backbone, require_readable, seen_by_backbone
from ..fitting import Examples, RunFolder
from ..methods import METHODS
from ..methods.method import Context
from ..recipe import Recipe
from ..tuning import tune
from .continuing import continued_model, continued_recipe, stages_of
from .ensemble import combine
from .preparation import Splits, prepare
from .readers import has_one_yes_no_head, heads_to_read, open_reader, stacked, train_classifier
from .run import fit_and_decide, with_teacher_labels, workspace


@dataclass(frozen=True)
class Start:
    """What a run starts from: an `earlier` model, or else the recipe's backbone. `seen` is what that has seen."""

    earlier: Matcher | None
    seen: TrainingPairs
    allow_pickle: bool
    glossary: Glossary | None

    @property
    def trained(self) -> Matcher | None:
        """The earlier model, if its heads are to be kept. A starter's is only a prior."""
        return None if self.earlier is None or self.earlier.is_starter else self.earlier

    def has_prior(self, pairs: Pairs) -> bool:
        return bool(self.earlier and self.earlier.is_starter) and list(pairs.kinds.values()) == [YesNo()]

    def model(self, splits: Splits, recipe: Recipe) -> ModelScorer:
        if self.earlier:
            return continued_model(self.earlier, splits.train.kinds, splits.implies, recipe)
        settings: dict[str, Any] = recipe.model_settings() | {"implies": splits.implies, "least_texts": LEAST_TEXTS}
        with opening_backbone(recipe.backbone, self.allow_pickle) as folder:
            if layout_of(folder) is MODEL:
                note(
                    f"--backbone takes only the encoder of {recipe.backbone}. To keep its heads too, use --start-from."
                )
            settings |= {"prompt": recipe.prompt, "allow_pickle": self.allow_pickle}
            settings |= {"glossary": asdict(self.glossary)} if self.glossary else {}
            return scorer_of(*ARCHITECTURES[recipe.architecture].from_backbone(folder, splits.train.kinds, **settings))


def _keeps_its_head(start: Start, splits: Splits, recipe: Recipe) -> bool:
    """Whether a cross-encoder is to be trained on a backbone that is one already."""
    if start.earlier or start.glossary or (recipe.architecture, recipe.head) != ("cross", "evidence"):
        return False
    with opening_backbone(recipe.backbone, start.allow_pickle, may_have_head=True) as folder:
        return recipe.symmetric and has_one_yes_no_head(splits) and is_pair_classifier(folder)


def train_one(start: Start, splits: Splits, recipe: Recipe, place: RunFolder) -> Matcher:
    set_seed(recipe.seed)
    if _keeps_its_head(start, splits, recipe):
        return train_classifier(open_reader(recipe.backbone, splits), splits, recipe, place, start.seen)
    scorer, pairs = start.model(splits, recipe), splits.train
    require_readable(scorer.tokenizer, scorer.settings.unk_token_id, pairs.all_texts, recipe.backbone or "the model")
    for method in METHODS:
        pairs = method.change_pairs(recipe, pairs, Context(splits.replay, splits.implies, recipe.seed))
    # An earlier head that these pairs don't label is held to what it said before.
    examples = (
        with_teacher_labels(pairs, start.earlier, averaged=False)
        if start.trained and start.earlier
        else Examples(pairs.texts, pairs.labels)
    )
    matcher = fit_and_decide(
        scorer, examples, splits.dev, recipe, place, start.seen, start.trained, start.has_prior(pairs)
    )
    matcher.metrics = splits.summary() | (matcher.metrics or {})
    return matcher


def _kept_when_done(number: int, place: RunFolder, run: Callable[[RunFolder], Matcher]) -> Matcher:
    """One of a run's several models, which is not trained again when the run is resumed."""
    saved = place.folder / MEMBER.format(number)
    if saved.exists():
        return Matcher.read(saved, Placement(dtype="float32"))
    matcher = run(place._replace(folder=place.folder / f"run-{number}"))
    save_with_card(matcher, FolderOutput(saved, saved, [], overwrite=False))
    return matcher


def _train_cascade(start: Start, splits: Splits, recipe: Recipe, reader: PathLike | None, place: RunFolder) -> Matcher:
    heads, name = heads_to_read(splits), str(reader) if reader else None
    # A reader that can't be had is reported before the first stage is trained.
    open_reader(name, next(iter(heads.values())))

    def reader_of(number: int, own: Splits) -> Scorer:
        """It gets no calibration of its own, since the cascade weighs its plain logits."""

        def train_reader(folder: RunFolder) -> Matcher:
            set_seed(recipe.seed)
            tune(classifier := open_reader(name, own), own.train, own.dev, recipe, folder)
            return Matcher(classifier)

        return _kept_when_done(number, place, train_reader).scorer

    first = _kept_when_done(0, place, partial(train_one, start, splits, recipe))
    readers = {head: reader_of(number, own) for number, (head, own) in enumerate(heads.items(), 1)}
    return stacked(first, readers, splits, recipe)


def _train_members(
    start: Start, splits: Splits, recipe: Recipe, seeds: Sequence[int], folds: int | None, place: RunFolder
) -> Matcher:
    """One member for each seed and fold, all judged on the same dev pairs, as one ensemble."""
    parts = [splits.train]
    if folds:
        numbers = fold_numbers(splits.train, folds, recipe.seed)
        parts = [splits.train.select(np.flatnonzero(numbers != fold)) for fold in range(folds)]
    members = []
    for number, (seed, part) in enumerate((seed, part) for seed in seeds for part in parts):
        note(f"Member {number + 1} of {len(seeds) * len(parts)}")
        own_recipe = recipe.model_copy(update={"seed": seed})
        members.append(
            _kept_when_done(number, place, partial(train_one, start, replace(splits, train=part), own_recipe))
        )
    matcher = combine(members, splits.dev, "mean", recipe.goal, search=False)
    matcher.metrics = splits.summary() | {"recipe": recipe.published()} | (matcher.metrics or {})
    return matcher


def _first_stage(matcher: Matcher) -> Matcher:
    first = matcher.without_reader()
    if first is not matcher and not matcher.is_starter:
        note("--start-from goes on from the cascade's first stage. For a reader too, add --recipe best.")
    return first


def _finished(output: Path, run: str) -> bool:
    return (output / METRICS).is_file() and json.loads((output / METRICS).read_bytes()).get("run") == run


def train(
    data: Any,
    output: PathLike,
    *,
    dev: Any = None,
    recipe: Recipe | PathLike = "default",
    start_from: Matcher | PathLike | None = None,
    replay: Any = None,
    reader: PathLike | None = None,
    glossary: Any = None,
    seeds: Sequence[int] | None = None,
    folds: int | None = None,
    report_to: str | Sequence[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    allow_pickle: bool = False,
    **settings: Any,
) -> Matcher:
    """Train a model, calibrate it, and save it with its card.

    Args:
        data: files, a Hub data set, a Dataset or a DataFrame of labelled pairs.
        output: the folder to write.
        dev: pairs to calibrate and measure on. By default some of `data` are held out.
        recipe: a shipped recipe's name, a YAML file or a `Recipe`.
        start_from: a likewise model to go on from, with its encoder, heads, probe and token tables.
        replay: a second set of pairs to mix into training.
        reader: for a cascade, the pretrained cross-encoder that is trained as its reader.
        glossary: a file or rows of a phrase, another phrase, and "same" or "different". The model keeps it.
        seeds, folds: train an ensemble, with a member for each.
        report_to: the Trainer's loggers, such as "tensorboard".
        resume: go on with a run that was stopped.
        overwrite: replace an earlier model at `output`.
        allow_pickle: accept a backbone that has only a pytorch_model.bin.
        settings: the recipe's fields, such as `backbone` or `epochs`; `directional`; and the reading flags.
    """
    options, overrides = ReadOptions.split(settings)
    if folds is not None and folds < 2:
        raise LikewiseError("--folds must be at least 2.")
    if glossary is not None and start_from:
        raise LikewiseError("--start-from keeps the model's own glossary. Leave --glossary out, or train anew.")
    terms = None if glossary is None else read_glossary(glossary)
    backbone = None if start_from else Recipe.load(recipe, **overrides).backbone
    with folder_output(
        output, [MODEL, MODELS], overwrite or resume, [data, dev, replay, backbone, start_from]
    ) as claimed:
        earlier = None if start_from is None else _first_stage(as_matcher(start_from))
        recipe = continued_recipe(earlier, recipe, overrides) if earlier else Recipe.load(recipe, **overrides)
        start = Start(earlier, earlier.seen if earlier else seen_by_backbone(backbone), allow_pickle, terms)
        if (recipe.cascade or reader) and (seeds or folds or not recipe.symmetric):
            raise LikewiseError("A cascade is one symmetric model. Leave out --seeds, --folds and --directional.")
        splits = prepare(
            data,
            dev,
            replay,
            options,
            recipe,
            earlier.scorer.decision.kinds if earlier and not earlier.is_starter else {},
            start.seen,
        )
        if not earlier and "backbone" not in recipe.model_fields_set:
            recipe = recipe.model_copy(update={"backbone": default_backbone(recipe, splits.train)})
            note(f"No backbone is named, so the model is built on {recipe.backbone}.")
        run = recipe.model_dump(exclude={"checkpoint_steps"}) | dict(splits.summary())
        run |= {"seeds": [*(seeds or ())], "folds": folds, "start_from": earlier and earlier.scorer.fingerprint()}
        run |= {"reader": reader and str(reader), "glossary": terms and asdict(terms)}
        run_id = hashlib.sha256(json.dumps(run).encode()).hexdigest()[:16]
        with workspace(claimed, run, resume, overwrite, report_to) as place:
            if resume and _finished(claimed.path, run_id):
                note(f"{output} is already finished.")
                return as_matcher(output)
            replace(claimed, overwrite=overwrite).check()
            if seeds or folds:
                matcher = _train_members(start, splits, recipe, seeds or [recipe.seed], folds, place)
            elif recipe.cascade or reader:
                matcher = _train_cascade(start, splits, recipe, reader, place)
            else:
                matcher = train_one(start, splits, recipe, place)
            matcher.metrics = (matcher.metrics or {}) | {"run": run_id}
            if earlier:
                matcher.metrics["stages"], matcher.card = stages_of(earlier), earlier.card
            save_with_card(matcher, claimed)
    return matcher
