"""The starter: a plain sentence encoder as a matcher, with the evidence from what differs and a built-in prior."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from ...data import languages
from ...errors import LikewiseError
from ...rules.glossary import Glossary
from ..int8_copies import files_of
from ..model import ModelScorer

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_READER = "cross-encoder/nli-deberta-v3-xsmall"
MULTILINGUAL_READER = "MoritzLaurer/mDeBERTa-v3-base-mnli-xnli"
UNCALIBRATED = (
    "This is the starter: its probabilities come from a built-in prior, and are not calibrated on your labels."
)


class Starting(NamedTuple):
    """What the user adds to a starter: a `reader` in place of the default ones, and a `glossary`."""

    reader: str | None = None
    glossary: Glossary | None = None

    def identity(self) -> list[Any]:
        """As JSON's values."""
        folder = Path(self.reader).expanduser() if self.reader else None
        return [
            files_of(folder) if folder and folder.is_dir() else self.reader,
            self.glossary and asdict(self.glossary),
        ]

    def refuse(self, folder: Path) -> None:
        if given := [name for name, value in self._asdict().items() if value]:
            raise LikewiseError(
                f"--{given[0]} is taken when a model is built, and {folder} is built already. "
                f"Name a sentence encoder, or leave the model or --{given[0]} out."
            )


DEFAULT_STARTING = Starting()


def default_encoder(texts: Iterable[str] = ()) -> str:
    """The small English encoder for texts that are plainly English, and else one that knows fifty languages."""
    return ENGLISH if languages.are_english(texts) else MULTILINGUAL


def language_warning(model: ModelScorer, text: str) -> str | None:
    """For a starter on an English encoder, and a text in another language."""
    if not model.settings.starter or list(model.settings.languages) != [languages.ENGLISH]:
        return None
    if (language := languages.language_of(text)) == languages.ENGLISH:
        return None
    return (
        f"This text seems not to be English (the likeliest language is {language!r}), and the model reads only "
        f"English, so it will miss matches. Name {MULTILINGUAL} as the model, and build any index again with it."
    )
