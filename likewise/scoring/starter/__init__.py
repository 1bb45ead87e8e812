"""The starter: a plain sentence encoder as a matcher, with the evidence from what differs and a built-in prior."""

from collections.abc import Iterable

from ...data import languages
from ..model import ModelScorer

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
UNCALIBRATED = (
    "This is the starter: its probabilities come from a built-in prior, and are not calibrated on your labels."
)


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
