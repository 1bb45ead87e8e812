"""Opens the backbone that a run asks for, or says why it can't be used."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..data.languages import are_chinese
from ..data.pairs import Pairs
from ..data.training_pairs import TrainingPairs
from ..errors import LikewiseError, first_line
from ..modeling.sentence_encoder import task_head
from ..scoring.starter import default_encoder
from ..scoring.tokenizer import TextTokenizer
from ..storage.layouts import SEEN
from ..storage.reading import locate_backbone
from ..storage.staging import full_disk_reported
from ..terminal import note, quiet_libraries
from .recipe import DEFAULT_BACKBONE, Recipe

CHINESE = "google-bert/bert-base-chinese"
# It is no sentence encoder, so it starts behind. This is the least size at which benchmarks/recipes.py finds it ahead.
LEAST_CHINESE_PAIRS = 1000
_MOST_UNKNOWN, _TEXTS_CHECKED, _CHARACTERS_CHECKED = 0.2, 2000, 2000


def default_backbone(recipe: Recipe, pairs: Pairs) -> str:
    """The starter's encoder. A cascade is slow in any case, so on Chinese it takes a larger and more accurate one."""
    fewest = min(len(pairs.of_head(head)) for head in pairs.heads)
    if recipe.cascade and fewest >= LEAST_CHINESE_PAIRS and are_chinese(pairs.all_texts):
        return CHINESE
    return default_encoder(pairs.all_texts)


@contextmanager
def opening_backbone(name: str | None, allow_pickle: bool = False, may_have_head: bool = False) -> Iterator[Path]:
    """The backbone's folder. An error inside the block is reported as the backbone's."""
    if name is None:
        raise LikewiseError("This recipe was run on a backbone from a local folder. Name it again with --backbone.")
    try:
        with quiet_libraries(), full_disk_reported(Path(tempfile.gettempdir())):
            folder = locate_backbone(name, allow_pickle)
            if not may_have_head and (head := task_head(folder)):
                note(f"--backbone takes only the encoder of {name}, and leaves out its own head ({head}).")
            yield folder
    except MemoryError:
        raise
    except Exception as error:
        advice = "" if isinstance(error, LikewiseError) else " Choose another --backbone."
        if "model.safetensors" in str(error) and not allow_pickle:
            advice = " If it has only a pytorch_model.bin, which is a pickle, and you trust it, pass --allow-pickle."
        raise LikewiseError(f"Can't load the backbone {name}: {first_line(error)}.{advice}") from error


def seen_by_backbone(name: str | None) -> TrainingPairs:
    """What a backbone that likewise adapted or trained has seen of the user's texts."""
    is_ours = name is not None and (Path(name) / SEEN).is_file()
    return TrainingPairs.load(Path(str(name))) if is_ours else TrainingPairs(complete=True)


def require_readable(tokenizer: TextTokenizer, unknown_id: int | None, texts: Sequence[str], name: str) -> None:
    """Refuse a vocabulary that turns much of the training text into unknown tokens."""
    sample = [text[:_CHARACTERS_CHECKED] for text in texts[:: max(1, len(texts) // _TEXTS_CHECKED)]]
    encoded = tokenizer(sample)
    unknown = sum(
        ids.count(-1 if unknown_id is None else unknown_id) / len(ids) if ids else 1 for ids in encoded
    ) / len(encoded)
    if unknown > _MOST_UNKNOWN:
        better = "a backbone made for their script" if name == DEFAULT_BACKBONE else f"--backbone {DEFAULT_BACKBONE}"
        raise LikewiseError(
            f"The vocabulary of {name} can't read these texts: {unknown:.0%} of their tokens are unknown to it. "
            f"Use {better}."
        )
