"""`distill`: a smaller bi-encoder, trained on a teacher's probabilities."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from transformers import PreTrainedModel, set_seed

from ...data.consistency import pairs_to_score, require_variety
from ...data.loading import load_pairs
from ...data.pairs import Pairs
from ...data.seen import Seen
from ...errors import LikewiseError
from ...evaluation.evaluating import answer
from ...matcher import Matcher, as_matcher
from ...model_cards.card import save_with_card
from ...modeling import ARCHITECTURES
from ...modeling.backbone import build_encoder, load_backbone
from ...modeling.sentence_encoder import SentenceEncoder, read_sentence_encoder
from ...modeling.tokenization import load_tokenizer
from ...portable.rarity import LEAST_TEXTS
from ...scoring.backends.pytorch import scorer_of
from ...scoring.model import ModelScorer
from ...search.vectors import nearest, unit
from ...storage.layouts import MODEL
from ...storage.metrics import Metrics
from ...storage.outputs import PathLike, folder_output
from ...tables.options import ReadOptions
from ..backbones import opening_backbone, require_readable
from ..recipe import Recipe
from .preparation import labelled_heads, train_and_dev
from .run import fit_and_decide, with_teacher_labels, workspace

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
    encoded = embedder.encode(embedder.tokenizer(texts), np.float16)
    vectors = unit(encoded.windows[encoded.window_offsets[:-1]])
    hits = nearest(vectors, vectors, _NEIGHBOURS + 1)[0]
    near = sorted((-float(vectors[at] @ vectors[other]), at, other) for at, found in enumerate(hits) for other in found)
    found = list({(texts[min(pair)], texts[max(pair)]): None for _, *pair in near if pair[0] != pair[1]})
    mined = Pairs(
        found, known.heads, np.full((len(found), len(known.heads)), np.nan), ["mined"] * len(found), known.kinds
    )
    mined = mined.without(known)
    return mined.select(range(min(count, len(mined))))


def _labelled_by(teacher: Matcher, pairs: Pairs) -> Pairs:
    """The teacher's decisions as labels and, for a head that decides nothing, its scores."""
    answers = answer(teacher.scorer, pairs)[0]
    columns = (
        verdicts if kind.tunes_threshold or kind.class_names else kind.soft_labels(answers.probabilities[:, at])[:, 0]
        for (_, kind, at), verdicts in zip(pairs.outputs, answers.verdicts.T, strict=True)
    )
    return replace(pairs, labels=np.stack(list(columns), axis=1).astype(float))


def _student_recipe(teacher: Matcher, recipe: Recipe | PathLike, overrides: dict[str, Any]) -> Recipe:
    """The teacher's seed holds out the dev pairs that the teacher did, if the files are the same."""
    scorer, lineage = teacher.scorer, (teacher.metrics or {}).get("recipe", {})
    inherited = {name: lineage[name] for name in ("meaning", "seed", "prompt") if name in lineage} | {
        "backbone": lineage.get("backbone"),
        "symmetric": scorer.symmetric,
        "max_length": scorer.embedder.settings.window_length,
        **vars(scorer.decision.goal),
        "implies": [":".join(rule) for rule in scorer.decision.implies],
    }
    return Recipe.load(Recipe.load(recipe).model_copy(update=inherited), **overrides)


def _build_student(teacher: Matcher, recipe: Recipe, from_backbone: bool, layers: int | None) -> ModelScorer:
    source = teacher.scorer.embedder
    if from_backbone:
        with opening_backbone(recipe.backbone) as folder:
            encoder, sentences = load_backbone(folder), read_sentence_encoder(folder)
            sentences = sentences if recipe.prompt is None else sentences.with_prompt(recipe.prompt)
            tokenizer = load_tokenizer(folder, encoder.config)
    elif source.trainable:
        encoder, tokenizer = source.trainable.backbone, source.tokenizer.pretrained
        sentences = SentenceEncoder.of_model(source.settings.to_dict(), source.trainable.state_dict())
    else:
        raise LikewiseError("A student can't start from an export. Use the model it came from, or name a --backbone.")
    depth, decision = encoder.config.num_hidden_layers, teacher.scorer.decision
    encoder = with_first_layers(encoder, layers or (depth if from_backbone else -(-depth // 2)))
    settings = recipe.model_settings() | {"implies": decision.implies, "least_texts": LEAST_TEXTS}
    return scorer_of(
        *ARCHITECTURES[recipe.architecture].from_encoder(encoder, tokenizer, decision.kinds, sentences, **settings)
    )


def distill(
    teacher: Matcher | PathLike,
    data: Any,
    output: PathLike,
    *,
    dev: Any = None,
    layers: int | None = None,
    mine: float = 1.0,
    recipe: Recipe | PathLike = "default",
    report_to: str | Sequence[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    **settings: Any,
) -> Matcher:
    """Train a smaller, faster student on a teacher's probabilities.

    Args:
        teacher: a model, an ensemble or an export.
        data: pairs, with labels or without.
        layers: how many of the teacher's lower layers the student starts from: by default half, or all of a
            named `backbone`.
        mine: pairs to mine from the texts' neighbours, for each pair given.
        output, dev, recipe, report_to, resume, overwrite, settings: as for `train`.
    """
    options, overrides = ReadOptions.split(settings)
    with folder_output(output, [MODEL], overwrite, [teacher, data, dev, overrides.get("backbone")]) as claimed:
        teacher, facts = as_matcher(teacher), Metrics()
        recipe, decision = _student_recipe(teacher, recipe, overrides), teacher.scorer.decision
        pairs = load_pairs(data, options, decision.kinds, "optional")
        train, held_out = train_and_dev(pairs, dev, options, recipe.seed, is_labelled=False)
        if labelled_heads(held_out) != held_out.heads:
            held_out, facts["dev_labels"] = _labelled_by(teacher, held_out), "teacher"
        # With no other pairs to measure on, those that the teacher trained on serve, and the figures say so.
        has_fresh = (~teacher.seen.was_trained_on(held_out.texts)).mean() > 0.5
        seen = Seen.of(train.texts) + (teacher.seen if has_fresh else Seen())
        held_out = pairs_to_score(held_out, seen, decision.implies, recipe.symmetric)
        require_variety(held_out, 1, "dev")
        set_seed(recipe.seed)
        scorer = _build_student(teacher, recipe, bool(overrides.get("backbone")), layers)
        require_readable(scorer.tokenizer, scorer.settings.unk_token_id, train.all_texts, "the student")
        mined = mine_pairs(teacher, train, round(mine * len(train)), recipe.seed).without(held_out)
        depth = scorer.settings.encoder_config.num_hidden_layers
        facts["distillation"] = {"teacher": teacher.scorer.kind, "layers": depth, "mined": len(mined)}
        facts["train_data"] = train.summary()
        run = {**facts, "recipe": recipe.published(), "teacher": teacher.scorer.fingerprint()}
        with workspace(claimed, run, resume, overwrite, report_to) as place:
            examples = with_teacher_labels(train + mined, teacher, averaged=True)
            student = fit_and_decide(scorer, examples, held_out, recipe, place, teacher.seen)
            student.metrics, student.card = facts | (student.metrics or {}), teacher.card
            save_with_card(student, claimed)
    return student
