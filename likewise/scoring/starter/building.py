"""Builds a starter on an encoder. The prior's weights are for standardised numbers, so they suit any encoder."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import metadata_load

from ...data import languages
from ...data.pairs import TextPair
from ...formats import CARD
from ...inputs.rarity import LEAST_TEXTS
from ...modeling import BiEncoderForSequenceClassification
from ...modeling.conflicts import NO_CAP
from ...modeling.heads import number_names
from ...modeling.sentence_encoder import task_head
from ...rules.glossary import Glossary
from ...tables.options import listed
from ...terminal import quiet_libraries
from ..backends import Placement
from ..backends.pytorch import TorchBackend, choose_device, probe_numbers, standardise
from ..cascade import Cascade, OnHub, Stage
from ..decision import Decision
from ..model import ModelScorer
from ..scorer import Scorer
from ..tokenizer import TextTokenizer
from . import ENGLISH, ENGLISH_READER, MULTILINGUAL, Starting

PRIOR = Path(__file__).with_name("prior.json")
_SMALL_WORD = 0.35


def written_pairs() -> tuple[list[TextPair], list[float]]:
    """Model-written and model-labelled: each text with a paraphrase, and with another text on its subject."""
    rows = [line.split("\t") for line in Path(__file__).with_name("pairs.tsv").read_text("utf-8").splitlines()[1:]]
    return [(text, other) for text, *others in rows for other in others], [1.0, 0.0] * len(rows)


def untrained(folder: Path, placement: Placement, glossary: Glossary | None = None) -> ModelScorer:
    """With its numbers standardised on the written pairs, and with no weights yet."""
    if head_class := task_head(folder):
        raise ValueError(f"it answers through a head of its own ({head_class}), without which its scores mean nothing")
    device = choose_device(placement.device)
    with quiet_libraries():
        model, tokenizer = BiEncoderForSequenceClassification.from_backbone(
            folder, co_attention=False, head_size=1, least_texts=LEAST_TEXTS, glossary=glossary and asdict(glossary)
        )
    head, reader = model.classifier, model.detail_reader
    assert head.rarity and reader
    # The MLP adds nothing yet, and its random start would give each load another fingerprint.
    for weight in head.hidden.parameters():
        weight.data.zero_()
    lists = reader.lexicon.lists["function"]
    spelt = (piece.decode(errors="replace").lower() for piece in reader.lexicon.pieces)
    is_small = [
        (word[:1] == " " and word.strip() in lists)
        or (word in lists and not word.isascii())
        or not any(map(str.isalnum, word))
        for word in spelt
    ]
    head.rarity.table[torch.tensor(is_small)] = _SMALL_WORD
    scorer = ModelScorer(TorchBackend(model.to(device), placement.dtype), TextTokenizer.of(tokenizer))
    standardise(model, probe_numbers(scorer, model, written_pairs()[0]).round(4))
    return scorer


def _languages_on_card(folder: Path) -> list[str]:
    return listed((metadata_load(folder / CARD) or {}).get("language")) if (folder / CARD).is_file() else []


def set_prior(scorer: ModelScorer, prior: dict[str, Any]) -> None:
    """A number or a conflict that the prior doesn't name gets no weight."""
    assert scorer.trainable
    probe, conflicts = scorer.trainable.classifier.probe, scorer.trainable.classifier.conflicts
    assert probe and conflicts
    probe.linear.weight.data[0] = torch.tensor(
        [prior["weights"].get(name, 0) for name in number_names(scorer.settings)]
    )
    probe.linear.bias.data[0] = prior["bias"]
    conflicts.tolerance.data[0] = torch.tensor([prior["tolerance"].get(name, NO_CAP) for name in conflicts.names])
    scorer.decision = Decision(scorer.decision.kinds, thresholds={scorer.decision.heads[0]: {"all": 0.5}})


def build_starter(
    folder: Path, placement: Placement, asked: Starting, load: Callable[[str, Placement], Scorer]
) -> Cascade:
    """`load` opens a reader."""

    def stage(name: str, read: list[str], prior: dict[str, Any]) -> Stage:
        # A reader in a folder is saved with the starter, since the folder may not last.
        source = load(name, placement) if Path(name).expanduser().is_dir() else OnHub(name, load, placement)
        return Stage(source, read, dict(prior["weights"]), prior["band"], prior["second_band"])

    first, read = untrained(folder, placement, asked.glossary), _languages_on_card(folder)
    is_english = read == [languages.ENGLISH]
    prior = json.loads(PRIOR.read_bytes())[ENGLISH if is_english else MULTILINGUAL]
    set_prior(first, prior)
    first.settings.starter, first.settings.languages = True, read
    stages = [stage(name, each["languages"], each) for name, each in prior["readers"].items()]
    if asked.reader:
        stages = [stage(asked.reader, [], prior["readers"][ENGLISH_READER])]
    return Cascade(first, stages, first.decision, has_prior=True)
