"""`distill`: a smaller bi-encoder, trained on a teacher's probabilities."""

import copy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from sentence_transformers.util import semantic_search
from transformers import PreTrainedModel, set_seed

from ...data.audit import require_both_classes, scorable
from ...data.loading import load_pairs
from ...data.pairs import Pairs
from ...data.splitting import hold_out
from ...errors import LikewiseError
from ...matcher import Matcher, as_matcher
from ...model_cards.card import save_with_card
from ...modeling import ARCHITECTURES
from ...modeling.backbone import build_encoder, load_backbone
from ...modeling.tokenization import load_tokenizer
from ...scoring.backends.pytorch import TorchScorer
from ...storage.outputs import PathLike, check_folder
from ..backbones import opening_backbone, require_readable
from ..fitting import fit
from ..recipe import Recipe
from .calibrate import decide_on_dev
from .preparation import split_settings
from .workspace import workspace

_MOST_MINED_TEXTS, _NEIGHBOURS = 50_000, 3


def with_first_layers(encoder: PreTrainedModel, layers: int) -> PreTrainedModel:
    config = copy.deepcopy(encoder.config)
    if not 1 <= layers <= config.num_hidden_layers:
        raise LikewiseError(f"--layers must be from 1 to {config.num_hidden_layers}, the backbone's own number.")
    config.num_hidden_layers = layers
    if getattr(config, "layer_types", None):
        config.layer_types = config.layer_types[:layers]
    student, weights = build_encoder(config), encoder.state_dict()
    student.load_state_dict({name: weights[name] for name in student.state_dict()})
    return student


def mine_pairs(teacher: Matcher, known: Pairs, count: int, seed: int) -> Pairs:
    """New pairs of texts that lie close together: these are the hard ones, and the ones that a search will meet."""
    generator, embedder = np.random.default_rng(seed), teacher.scorer.embedder
    texts = sorted({text for pair in known.texts for text in pair})
    texts = [texts[at] for at in generator.permutation(len(texts))[: _MOST_MINED_TEXTS if count else 0]]
    encoded = embedder.encode(embedder.tokenize(texts), torch.float16)
    vectors = encoded.windows[encoded.window_offsets[:-1]].float()
    hits = semantic_search(vectors, vectors, top_k=_NEIGHBOURS + 1) if texts else []
    near = sorted((-hit["score"], at, hit["corpus_id"]) for at, own in enumerate(hits) for hit in own)
    found = list({(texts[min(pair)], texts[max(pair)]): None for _, *pair in near if pair[0] != pair[1]})
    mined = Pairs(found, known.heads, np.full((len(found), len(known.heads)), np.nan), ["mined"] * len(found))
    mined = mined.without(known)
    return mined.select(range(min(count, len(mined))))


def _with_teacher_labels(pairs: Pairs, teacher: Matcher) -> Pairs:
    """The teacher's probability, averaged with the user's label where there is one."""
    return replace(pairs, labels=np.nanmean([teacher.predict(pairs.texts).probabilities, pairs.labels], axis=0))


def _student_recipe(teacher: Matcher, recipe: Recipe | PathLike, overrides: dict[str, Any]) -> Recipe:
    """The teacher's seed holds out the dev pairs that the teacher did, if the files are the same."""
    scorer, lineage = teacher.scorer, (teacher.metrics or {}).get("recipe", {})
    inherited = {name: lineage[name] for name in ("meaning", "seed") if name in lineage} | {
        "backbone": lineage.get("backbone"),
        "symmetric": scorer.symmetric,
        "max_length": scorer.embedder.config.window_length,
        "implies": [":".join(rule) for rule in scorer.decision.implies],
    }
    return Recipe.load(Recipe.load(recipe).model_copy(update=inherited), **overrides)


def _build_student(teacher: Matcher, recipe: Recipe, from_backbone: bool, layers: int | None) -> TorchScorer:
    source = teacher.scorer.embedder
    if from_backbone:
        with opening_backbone(recipe.backbone) as name:
            encoder = load_backbone(name)
            tokenizer = load_tokenizer(name, encoder.config)
    elif isinstance(source, TorchScorer):
        encoder, tokenizer = source.model.backbone, source.tokenizer
    else:
        raise LikewiseError("A student can't start from an export. Use the model it came from, or name a --backbone.")
    depth = encoder.config.num_hidden_layers
    encoder = with_first_layers(encoder, layers or (depth if from_backbone else -(-depth // 2)))
    settings = recipe.model_settings() | {"implies": teacher.scorer.decision.implies}
    return TorchScorer(*ARCHITECTURES[recipe.architecture].from_encoder(encoder, tokenizer, teacher.heads, **settings))


def distill(
    teacher: Matcher | PathLike,
    data: Any,
    output: PathLike,
    *,
    dev: Any = None,
    layers: int | None = None,
    mine: float = 1.0,
    recipe: Recipe | PathLike = "default",
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Matcher:
    """Train a student on the pairs in `data`, labelled or not, and on `mine` times as many mined from their texts.

    It starts from the first `layers` of the teacher's encoder, by default half, or from all of a named `backbone`.
    """
    options, overrides = split_settings(settings)
    check_folder(output, overwrite)
    teacher = as_matcher(teacher)
    recipe, facts = _student_recipe(teacher, recipe, overrides), dict[str, Any]()
    load = partial(load_pairs, options=options, heads=teacher.heads, labelling="optional")
    train, held_out = hold_out(load(data), recipe.seed) if dev is None else (load(data), load(dev))
    if np.isnan(held_out.labels).all(0).any():
        held_out = replace(held_out, labels=teacher.predict(held_out.texts).matches.astype(float))
        facts["dev_labels"] = "teacher"
    held_out = scorable(held_out, train, teacher.scorer.decision.implies, recipe.symmetric)
    require_both_classes(held_out, 1, "dev")
    set_seed(recipe.seed)
    scorer = _build_student(teacher, recipe, bool(overrides.get("backbone")), layers)
    require_readable(scorer.tokenizer, [text for pair in train.texts for text in pair], "the student")
    mined = mine_pairs(teacher, train, round(mine * len(train)), recipe.seed).without(held_out)
    depth = scorer.config.encoder_config.num_hidden_layers
    facts["distillation"] = {"teacher": teacher.scorer.kind, "layers": depth, "mined": len(mined)}
    facts |= {"recipe": recipe.published(), "train_data": train.summary()}
    with workspace(output, facts | {"teacher": teacher.scorer.fingerprint()}, resume, overwrite) as folder:
        facts["training"] = fit(scorer, _with_teacher_labels(train + mined, teacher), held_out, recipe, folder)
        student = Matcher(scorer, facts | decide_on_dev(scorer, held_out, recipe.goal))
        save_with_card(student, output, overwrite)
    return student
