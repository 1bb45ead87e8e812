"""What each kind of saved folder holds. Any other entry in such a folder is the user's."""

import json
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..formats import BI_ENCODER, CARD, CLASSIFIER_KEY, CONFIG, CROSS_ENCODER, ENSEMBLE, METRICS, PLOT, STALE

RECIPE = "recipe.yaml"
# Private. The underscore also keeps it out of what transformers' own Trainer uploads.
SEEN = "_seen.npz"
WEIGHTS = "model.safetensors"
TOKENIZER, TOKENIZER_CONFIG = "tokenizer.json", "tokenizer_config.json"
TOKENIZER_FILES = (TOKENIZER, TOKENIZER_CONFIG, "special_tokens_map.json", "added_tokens.json", "vocab.txt")
ENCODER_GRAPH, HEAD_GRAPH = "encoder.onnx", "head.onnx"
TABLES = "word_tables.gz"
# An export's copy of the code that reads a pair, for those who run its graphs themselves.
READING_CODE = "pair_reading"
MEMBER = "member-{}"
# A cascade is its first stage's folder, with these beside it.
CASCADE, READER = "cascade.json", "reader-{}"
MODULES = "modules.json"
SENTENCE_FILES = (MODULES, "sentence_bert_config.json", "config_sentence_transformers.json", "[0-9]_[DNP]*")
LEARNT = "learnt.json"
RUN = "run.json"
ADAPTATION = "adaptation.json"
ADAPTER_CONFIG = "adapter_config.json"
INDEX_ABOUT, INDEX_DATABASE, INDEX_MODEL = "index.json", "rows.sqlite", "model"
# Format 1 had these in place of the database.
INDEX_ROWS, INDEX_VECTORS = "texts.json", "vectors.usearch"
INDEX_ARRAYS = {
    "ids": "ids.npy",
    "states": "states.npy",
    "token_offsets": "token_offsets.npy",
    "windows": "windows.npy",
    "window_offsets": "window_offsets.npy",
}

_DESCRIPTION = (CONFIG, LEARNT, METRICS, RECIPE, SEEN, CARD, PLOT, *(name + STALE for name in (METRICS, CARD, PLOT)))


@dataclass(frozen=True)
class Layout:
    """`entries` are names or patterns. A model's code files are found from its config, by `code_files`."""

    name: str
    entries: tuple[str, ...]

    def holds(self, entry: str) -> bool:
        return any(fnmatchcase(entry, pattern) for pattern in self.entries)


_MEMBERS = tuple(MEMBER.format("[0-9]" * digits) for digits in (1, 2, 3))
_SINGLE = (*_DESCRIPTION, *TOKENIZER_FILES, CASCADE, READER.format("[0-9]"), READER.format("[0-9][0-9]"))
MODEL = Layout("a model", (*_SINGLE, WEIGHTS))
EXPORT = Layout("an export", (*_SINGLE, ENCODER_GRAPH, HEAD_GRAPH, TABLES, READING_CODE))
MODELS = Layout("an ensemble", (*_DESCRIPTION, *_MEMBERS))
EXPORTS = Layout("an ensemble of exports", MODELS.entries)
BACKBONE = Layout("an adapted backbone", (CONFIG, ADAPTATION, SEEN, *TOKENIZER_FILES, *SENTENCE_FILES, WEIGHTS))
CHECKPOINTS = Layout("a run's checkpoints", (RUN, "checkpoint-[0-9]*", "run-[0-9]*", *_MEMBERS, ".member-*.partial"))
INDEX = Layout(
    "an index",
    (
        INDEX_ABOUT,
        INDEX_MODEL,
        INDEX_DATABASE,
        f"{INDEX_DATABASE}-journal",
        INDEX_ROWS,
        INDEX_VECTORS,
        *INDEX_ARRAYS.values(),
    ),
)


def _object_in(file: Path) -> dict[str, Any]:
    try:
        saved = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return saved if isinstance(saved, dict) else {}


def layout_of_config(config: dict[str, Any]) -> Layout | None:
    if config.get("model_type") in (BI_ENCODER, CROSS_ENCODER) or CLASSIFIER_KEY in config:
        return EXPORT if config.get("runtime") else MODEL
    return MODELS if config.get("model_type") == ENSEMBLE else None


def layout_of(folder: Path) -> Layout | None:
    """None unless likewise wrote the folder. The files' content decides, because their names are common."""
    about = set(_object_in(folder / INDEX_ABOUT))
    if {"format_version", "model"} <= about and about & {"identity", "texts"}:
        return INDEX
    if {"loss_before", "loss_after"} <= set(_object_in(folder / ADAPTATION)):
        return BACKBONE
    layout = layout_of_config(_object_in(folder / CONFIG))
    if layout is MODELS:
        members = [layout_of(member) for member in folder.glob(MEMBER.format("*"))]
        return EXPORTS if members and set(members) <= {EXPORT, EXPORTS} else MODELS
    return layout


def code_files(folder: Path) -> set[str]:
    """The files that the model's Auto classes load, directly or through each other."""
    waiting = [f"{target.partition('.')[0]}.py" for target in _object_in(folder / CONFIG).get("auto_map", {}).values()]
    found = set()
    while waiting:
        if (name := waiting.pop()) not in found and (folder / name).is_file():
            found.add(name)
            waiting += [
                f"{stem}.py" for stem in re.findall(r"(?m)^from \.(\w+) import", (folder / name).read_text("utf-8"))
            ]
    return found


def own_entries(folder: Path) -> set[str]:
    """The names in a folder that likewise wrote."""
    layout = layout_of(folder)
    if layout is None:
        return set()
    return {entry.name for entry in folder.iterdir() if layout.holds(entry.name)} | code_files(folder)
