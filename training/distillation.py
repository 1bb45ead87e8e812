"""`distill`: a smaller bi-encoder, trained on a teacher's probabilities."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from sentence_transformers.util import semantic_search
from transformers import PreTrainedModel, PreTrainedTokenizerBase, set_seed

from ..data.audit import require_both_classes, scorable
from ..data.pairs import load_pairs
from ..data.sources import as_sources
from ..data.splitting import hold_out
from ..data.table import Pairs
from ..errors import LikewiseError
from ..inference.matcher import Matcher, as_matcher
from ..inference.torch_scorer import TorchScorer
from ..model_cards.card import save_with_card
from ..modeling import ARCHITECTURES
from ..modeling.backbone import build_encoder, load_backbone
from ..modeling.tokenization import load_tokenizer
from ..outputs import PathLike, check_folder
from .backbones import opening_backbone, require_readable
from .fitting import fit
from .preparation import split_settings
from .recalibration import decide_on_dev
from .recipe import Recipe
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


def _starting_point(teacher: Matcher, backbone: str | None) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    embedder = teacher.scorer.embedder
    if backbone:
        with opening_backbone(backbone):
            encoder = load_backbone(backbone)
            return encoder, load_tokenizer(backbone, encoder.config)
    if not isinstance(embedder, TorchScorer):
        raise LikewiseError("A student can't start from an export. Use the model it came from, or name a --backbone.")
    return embedder.model.backbone, embedder.tokenizer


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
    check_folder(output, overwrite, [*as_sources(data), *as_sources(dev)])
    teacher = as_matcher(teacher)
    heads, implies, source = teacher.heads, teacher.scorer.decision.implies, teacher.scorer.embedder.config
    inherited = {
        "symmetric": teacher.scorer.symmetric,
        "max_length": source.window_length,
        "implies": [":".join(rule) for rule in implies],
    }
    lineage = (teacher.metrics or {}).get("recipe", {})
    inherited |= {name: lineage.get(name) for name in ("backbone", "meaning", "seed")}
    recipe = Recipe.load(Recipe.load(recipe, **inherited), **overrides)
    recipe = recipe.model_copy(
        update={"backbone": (overrides.get("backbone") and recipe.backbone) or lineage.get("backbone")}
    )
    train = load_pairs(data, options, heads, labelling="optional")
    train, held_out = (
        hold_out(train, recipe.seed) if dev is None else (train, load_pairs(dev, options, heads, labelling="optional"))
    )
    facts: dict[str, Any] = {}
    if np.isnan(held_out.labels).all(0).any():
        held_out = replace(held_out, labels=teacher.predict(held_out.texts).matches.astype(float))
        facts["dev_labels"] = "teacher"
    held_out = scorable(held_out, train, implies, recipe.symmetric)
    require_both_classes(held_out, 1, "dev")

    set_seed(recipe.seed)
    encoder, tokenizer = _starting_point(teacher, overrides.get("backbone"))
    depth = encoder.config.num_hidden_layers
    layers = layers or (depth if overrides.get("backbone") else -(-depth // 2))
    model, tokenizer = ARCHITECTURES[recipe.architecture].from_encoder(
        with_first_layers(encoder, layers), tokenizer, heads, implies=implies, **recipe.model_settings()
    )
    require_readable(tokenizer, [text for pair in train.texts for text in pair], "the student")
    run = recipe.model_dump() | {
        "data": train.summary(),
        "teacher": teacher.scorer.fingerprint(),
        "layers": layers,
        "mine": mine,
    }
    with workspace(output, run, resume, overwrite) as folder:
        mined = mine_pairs(teacher, train, round(mine * len(train)), recipe.seed).without(held_out)
        scorer = TorchScorer(model, tokenizer)
        facts["training"] = fit(scorer, _with_teacher_labels(train + mined, teacher), held_out, recipe, folder)
        facts["distillation"] = {"teacher": teacher.scorer.kind, "layers": layers, "mined": len(mined)}
        facts |= {"recipe": recipe.published(), "train_data": train.summary()}
        student = Matcher(scorer, facts | decide_on_dev(scorer, held_out, recipe.goal))
        save_with_card(student, output, overwrite)
    return student
