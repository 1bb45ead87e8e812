"""`distill`: a smaller bi-encoder, trained on a teacher's probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from transformers import set_seed

from ...data.consistency import pairs_to_score, require_variety
from ...data.loading import load_pairs
from ...data.pairs import Pairs
from ...data.training_pairs import TrainingPairs
from ...errors import LikewiseError
from ...evaluation.evaluating import answer
from ...inputs.rarity import LEAST_TEXTS
from ...matcher import Matcher, as_matcher, matcher_for
from ...model_cards.card import save_with_card
from ...modeling import ARCHITECTURES, PairModel
from ...modeling.backbone import load_backbone
from ...modeling.configuration import encoder_config_from
from ...modeling.sentence_encoder import SentenceEncoder, encoder_folder, read_sentence_encoder
from ...modeling.tokenization import load_tokenizer
from ...scoring.backends.pytorch import scorer_of
from ...scoring.decision import Decision
from ...scoring.model import ModelScorer
from ...search.vectors import nearest, unit
from ...storage.layouts import MODEL
from ...storage.metrics import Metrics
from ...storage.outputs import PathLike, folder_output
from ...tables.options import ReadOptions
from ...terminal import quiet_libraries
from ..backbones import opening_backbone, require_readable
from ..callbacks import last_checkpoint
from ..imitation import imitate
from ..recipe import Recipe
from ..thinning import narrow, with_layers
from .preparation import labelled_heads, train_and_dev
from .run import fit_and_decide, with_teacher_labels, workspace

_MOST_MINED_TEXTS, _NEIGHBOURS = 50_000, 3
_WIDTH, _TEXTS_SAMPLED = 1 / 3, 500


def mine_pairs(embedder: ModelScorer, known: Pairs, count: int, seed: int) -> Pairs:
    """New pairs of texts that lie close together: these are the hard ones, and the ones that a search will meet."""
    generator = np.random.default_rng(seed)
    texts = sorted({text for pair in known.texts for text in pair})
    texts = [texts[at] for at in generator.permutation(len(texts))[: _MOST_MINED_TEXTS if count else 0]]
    encoded = embedder.states_of(texts)[0]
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
        **({"max_length": scorer.encoder.settings.window_length} if scorer.models else {}),
        **vars(scorer.decision.goal),
        "implies": [":".join(rule) for rule in scorer.decision.implies],
    }
    given = Recipe.load(recipe)
    if "epochs" not in given.model_fields_set:
        # With the mined pairs, one epoch has as many steps as the two of `train`.
        inherited["epochs"] = 1
    return Recipe.load(given.model_copy(update=inherited), **overrides)


class _Student(NamedTuple):
    """`source` is the model that it was cut from, if it is any smaller."""

    scorer: ModelScorer
    source: PairModel | None


def _build_student(
    embedder: ModelScorer,
    decision: Decision,
    recipe: Recipe,
    from_backbone: bool,
    layers: int | None,
    width: float | None,
    texts: list[str],
) -> _Student:
    if from_backbone:
        with opening_backbone(recipe.backbone) as folder:
            sentences, encoder = read_sentence_encoder(folder), load_backbone(encoder_folder(folder))
            sentences = sentences if recipe.prompt is None else sentences.with_prompt(recipe.prompt)
            tokenizer = load_tokenizer(encoder_folder(folder), encoder.config)
    elif embedder.trainable:
        encoder, tokenizer = embedder.trainable.backbone, embedder.tokenizer.pretrained
        sentences = SentenceEncoder.of_model(embedder.settings.to_dict(), embedder.trainable.state_dict())
    else:
        raise LikewiseError("A student can't start from an export. Use the model it came from, or name a --backbone.")
    depth = encoder.config.num_hidden_layers
    layers, width = (
        layers or (depth if from_backbone else max(1, 2 * depth // 3)),
        width or (1 if from_backbone else _WIDTH),
    )
    settings = recipe.model_settings() | {"implies": decision.implies, "least_texts": LEAST_TEXTS}
    settings["glossary"] = embedder.settings.glossary

    def built_on(count: int) -> tuple[PairModel, Any]:
        build = ARCHITECTURES[recipe.architecture].from_encoder
        return build(with_layers(encoder, count), tokenizer, decision.kinds, sentences, **settings)

    model, own_tokenizer = built_on(layers)
    scorer = scorer_of(model, own_tokenizer)
    require_readable(scorer.tokenizer, scorer.settings.unk_token_id, texts, "the student")
    sample = scorer.tokenizer(texts[:: 1 + len(texts) // _TEXTS_SAMPLED])
    rows = [scorer.reader.rows_of(text)[0] for text in sample]
    narrow(model.backbone, width, lambda: model.run_encoder(rows))
    model.config.encoder_config = encoder_config_from(model.backbone.config.to_dict())
    is_smaller = model.backbone.num_parameters() < encoder.num_parameters() or layers < depth
    return _Student(scorer, built_on(depth)[0] if is_smaller else None)


def distill(
    teacher: Matcher | PathLike,
    data: Any,
    output: PathLike,
    *,
    dev: Any = None,
    layers: int | None = None,
    width: float | None = None,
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
        layers: how many of the teacher's layers the student keeps: by default two thirds, or all of a named `backbone`.
        width: the share of each feed-forward block that it keeps, on BERT- and RoBERTa-shaped encoders: by default a
            third, or all of a named `backbone`.
        mine: pairs to mine from the texts' neighbours, for each pair given.
        output, dev, recipe, report_to, resume, overwrite, settings: as for `train`.
    """
    options, overrides = ReadOptions.split(settings)
    if width is not None and not 0 < width <= 1:
        raise LikewiseError("--width is a share: above 0, and at most 1.")
    with folder_output(output, [MODEL], overwrite, [teacher, data, dev, overrides.get("backbone")]) as claimed:
        teacher, facts = as_matcher(teacher), Metrics()
        recipe, decision = _student_recipe(teacher, recipe, overrides), teacher.scorer.decision
        pairs = load_pairs(data, options, decision.kinds, "optional")
        train, held_out = train_and_dev(pairs, dev, options, recipe.seed, is_labelled=False)
        if labelled_heads(held_out) != held_out.heads:
            held_out, facts["dev_labels"] = _labelled_by(teacher, held_out), "teacher"
        # With no other pairs to measure on, those that the teacher trained on serve, and the figures say so.
        has_fresh = (~teacher.seen.was_trained_on(held_out.texts)).mean() > 0.5
        seen = TrainingPairs.of(train.texts) + (teacher.seen if has_fresh else TrainingPairs())
        held_out = pairs_to_score(held_out, seen, decision.implies, recipe.symmetric)
        require_variety(held_out, 1, "dev")
        set_seed(recipe.seed)
        texts = sorted(set(train.all_texts))
        # A pretrained cross-encoder has no sentence vectors, so its student comes from the starter's encoder.
        embedder = (teacher if teacher.scorer.models else matcher_for(None, texts, dtype="float32")).scorer.encoder
        scorer, source = _build_student(
            embedder, decision, recipe, bool(overrides.get("backbone")), layers, width, texts
        )
        mined = mine_pairs(embedder, train, round(mine * len(train)), recipe.seed).without(held_out)
        depth = scorer.settings.encoder_config.num_hidden_layers
        facts["distillation"] = {
            "teacher": teacher.scorer.kind,
            "layers": depth,
            "mined": len(mined),
            "imitated": bool(source),
        }
        facts["train_data"] = train.summary()
        run = {**facts, "recipe": recipe.published(), "teacher": teacher.scorer.fingerprint(), "size": scorer.size()}
        with workspace(claimed, run, resume, overwrite, report_to) as place:
            if source and scorer.trainable and not last_checkpoint(place.folder):
                with quiet_libraries():
                    imitate(scorer.trainable, source, scorer.tokenizer(texts), recipe, place)
            examples = with_teacher_labels(train + mined, teacher, averaged=True)
            student = fit_and_decide(scorer, examples, held_out, recipe, place, teacher.seen)
            student.metrics, student.card = facts | (student.metrics or {}), teacher.card
            save_with_card(student, claimed)
    return student
