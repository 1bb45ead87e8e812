"""Opens the backbone that a run asks for, or says why it can't be used."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from transformers import PreTrainedTokenizerBase

from ..errors import LikewiseError, first_line
from ..terminal import quiet_libraries
from .recipe import DEFAULT_BACKBONE

_MOST_UNKNOWN, _TEXTS_CHECKED, _CHARACTERS_CHECKED = 0.2, 2000, 2000


@contextmanager
def opening_backbone(name: str | None) -> Iterator[str]:
    if name is None:
        raise LikewiseError("This recipe was run on a backbone from a local folder. Name it again with --backbone.")
    try:
        with quiet_libraries():
            yield name
    except (LikewiseError, MemoryError):
        raise
    except Exception as error:
        advice = "Check the network, and that --backbone names a text encoder on the Hub or in a folder."
        if "model.safetensors" in str(error):
            advice = "If it has only a pytorch_model.bin, which is a pickle, and you trust it, pass --allow-pickle."
        raise LikewiseError(f"Can't load the backbone {name}: {first_line(error)}. {advice}") from error


def require_readable(tokenizer: PreTrainedTokenizerBase, texts: Sequence[str], name: str) -> None:
    """Refuse a vocabulary that turns much of the training text into unknown tokens."""
    sample = [text[:_CHARACTERS_CHECKED] for text in texts[:: max(1, len(texts) // _TEXTS_CHECKED)]]
    encoded = tokenizer(sample, add_special_tokens=False, verbose=False)["input_ids"]
    unknown = sum(ids.count(tokenizer.unk_token_id) / len(ids) if ids else 1 for ids in encoded) / len(encoded)
    if unknown > _MOST_UNKNOWN:
        better = "a backbone made for their script" if name == DEFAULT_BACKBONE else f"--backbone {DEFAULT_BACKBONE}"
        raise LikewiseError(
            f"The vocabulary of {name} can't read these texts: {unknown:.0%} of their tokens are unknown to it. "
            f"Use {better}."
        )
