"""Opens any saved judge. Only JSON, safetensors and ONNX are read, and none of its code runs."""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from typing import Any

from ..errors import LikewiseError, first_line
from ..formats import CLASSIFIER_KEY, CONFIG, ENSEMBLE
from ..kinds.yes_no import YesNo
from ..storage.layouts import ADAPTER_CONFIG, CASCADE, MEMBER, MODULES, READER, TOKENIZER, layout_of_config
from ..storage.reading import damage_reported, locate, mismatched, read_versioned
from ..terminal import note
from .backends import DEFAULT_RUNTIME, FULL_PRECISION, Placement, backend_module
from .cascade import Cascade, OnHub, Stage
from .classifier import Classifier, is_sequence_classifier
from .decision import Decision
from .ensemble import EnsembleScorer
from .int8_copies import int8_copy, suits_int8
from .model import ModelScorer
from .scorer import Scorer
from .starter import DEFAULT_STARTING, ENGLISH_READER, MULTILINGUAL_READER, Starting
from .tokenizer import TextTokenizer

# A classifier's module, by whether it is an export.
_CLASSIFIERS = {False: ".backends.torch_classifier", True: ".backends.onnx"}


def _load_ensemble(folder: Path, saved: dict[str, Any], placement: Placement) -> Scorer:
    members = [load_scorer(folder / MEMBER.format(number), placement) for number in range(saved["members"])]
    voters = [Decision.from_saved(voter) for voter in saved["voters"] or ()]
    scorer = EnsembleScorer(members, Decision.from_saved(saved["decision"]), voters or None)
    if saved.get("fingerprint") not in (None, scorer.fingerprint(as_saved=True)):
        raise mismatched(folder, "a member")
    return scorer


def _belongs(tokenizer: TextTokenizer, saved: dict[str, Any]) -> bool:
    if saved.get("tokenizer_fingerprint"):
        return saved["tokenizer_fingerprint"] == tokenizer.fingerprint()
    # Format 1 kept only the vocabulary's size, which some backbones round up, and the special tokens.
    rows, size = saved["encoder_config"]["vocab_size"], tokenizer.backend.get_vocab_size()
    (first, second), framed = tokenizer(["a", "b"]), tokenizer.backend.encode("a", "b").ids
    expected = [*saved["prefix_ids"], *first, *saved["separator_ids"], *second, *saved["suffix_ids"]]
    return 0.95 * rows <= size <= rows and framed == expected


def _load_pretrained(folder: Path, saved: dict[str, Any], placement: Placement, starting: Starting) -> Scorer:
    """A classifier as it is, and a sentence encoder as a starter."""
    from .backends.torch_classifier import pretrained_classifier
    from .starter.building import build_starter

    is_classifier = is_sequence_classifier(folder, saved)
    try:
        if is_classifier:
            starting.refuse(folder)
            return pretrained_classifier(folder, saved, placement)
        return build_starter(folder, placement, starting, load_reader)
    except (LikewiseError, MemoryError, PermissionError):
        raise
    except Exception as error:
        role = "a cross-encoder" if is_classifier else "a sentence encoder"
        raise LikewiseError(
            f"{folder} is no likewise model, and can't serve as {role}: {first_line(error)}. "
            "Name another, such as sentence-transformers/all-MiniLM-L6-v2; `train --backbone` takes more kinds."
        ) from error


def _load_classifier(folder: Path, saved: dict[str, Any], placement: Placement) -> Scorer:
    own, runtime = saved[CLASSIFIER_KEY], import_module(_CLASSIFIERS[bool(saved.get("runtime"))], __package__)
    parts = runtime.load_classifier(folder, saved, placement), TextTokenizer.read(folder), own["token_limit"]
    scorer = Classifier(*parts, Decision.from_saved(own["decision"]), own["calibration"])
    if own["fingerprint"] != scorer.fingerprint():
        raise mismatched(folder, "the file of weights")
    return scorer


def _write_reader_in_int8(name: str, folder: Path) -> None:
    from .converting import in_int8

    in_int8(load_reader(name, FULL_PRECISION)).save(folder)


def _read_reader_in_int8(folder: Path) -> Scorer:
    with damage_reported(folder):
        return load_scorer(folder, Placement())


def load_reader(name: str, placement: Placement) -> Scorer:
    """On a CPU the default readers run in int8."""
    if name in (ENGLISH_READER, MULTILINGUAL_READER) and suits_int8(placement):
        return int8_copy(name, name, partial(_write_reader_in_int8, name), _read_reader_in_int8)
    if not find_spec("torch"):
        raise LikewiseError("The reader needs torch, which a light install lacks. To go on without it, pass --fast.")
    try:
        folder = locate(name)
    except LikewiseError as error:
        raise LikewiseError(f"The reader can't be had. {error} To go on without it, pass --fast.") from error
    with damage_reported(folder):
        reader = load_scorer(folder, placement)
    if reader.is_starter or list(reader.decision.kinds.values()) != [YesNo()]:
        raise LikewiseError(f"A reader must be a cross-encoder with one yes/no answer, and {name} is not.")
    return reader


def _with_readers(folder: Path, first: ModelScorer, placement: Placement) -> Scorer:
    saved, stages, own_readers = read_versioned(folder / CASCADE, "cascade"), [], count()
    if saved["first"] != first.fingerprint(as_saved=True):
        note(f"{folder} has been trained since its reader was weighed, so the reader is left out.")
        return first
    for stage in saved["stages"]:
        source: Scorer | OnHub = OnHub(stage["name"], load_reader, placement)
        if stage["name"] is None:
            source = load_scorer(folder / READER.format(next(own_readers)), placement)
        settings = {name: stage[name] for name in ("languages", "band", "second_band", "column")}
        stages.append(Stage(source, weights=dict(stage["weights"]), **settings))
    cascade = Cascade(first, stages, Decision.from_saved(saved["decision"]), saved["starter"])
    if saved["fingerprint"] != cascade.fingerprint(as_saved=True):
        raise mismatched(folder, "a reader")
    return cascade


def load_scorer(folder: Path, placement: Placement, starting: Starting = DEFAULT_STARTING) -> Scorer:
    """`starting` applies if the folder is a plain sentence encoder's."""
    if (folder / ADAPTER_CONFIG).is_file() and not (folder / CONFIG).is_file():
        from .backends.adapter import load_adapter

        starting.refuse(folder)
        return load_adapter(folder, lambda base: load_scorer(base, placement))
    is_bare = (folder / MODULES).is_file() and not (folder / CONFIG).is_file()
    saved = {} if is_bare else read_versioned(folder / CONFIG, "model")
    if layout_of_config(saved) is None:
        return _load_pretrained(folder, saved, placement, starting)
    starting.refuse(folder)
    if saved["model_type"] == ENSEMBLE:
        return _load_ensemble(folder, saved, placement)
    if CLASSIFIER_KEY in saved:
        return _load_classifier(folder, saved, placement)
    tokenizer = TextTokenizer.read(folder)
    if not _belongs(tokenizer, saved):
        raise mismatched(folder, TOKENIZER)
    scorer = ModelScorer(
        backend_module(saved.get("runtime", DEFAULT_RUNTIME)).load(folder, saved, placement), tokenizer
    )
    if saved["fingerprint"] and saved["fingerprint"] != scorer.fingerprint():
        raise mismatched(folder, "the file of weights")
    return _with_readers(folder, scorer, placement) if (folder / CASCADE).is_file() else scorer
