"""Which language a text is in."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

ENGLISH = "en"
# Names and codes look a little like every language, so another one must be this many times likelier than English.
_LEAST_ODDS = 30
# Up to this share of a file in one language can still be mistaken for others.
_MISTAKEN_SHARE = 0.02
_TEXTS_SAMPLED = 2000
_CHARACTERS_READ = 300
_NO_LANGUAGE = "zxx"
_LETTER = re.compile(r"[^\W\d_]")
# The identifier takes some short texts in standard Chinese for Wu or Cantonese.
_CHINESE = ("zh", "wuu", "yue")
_NON_LATIN_LETTER = re.compile(r"[^\W\d_\x00-\u02ff\u1e00-\u1eff\uff00-\uff5e]")


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def language_of(text: str) -> str:
    """Its ISO 639 code. A text that is too short to tell counts as English."""
    chances = dict(_identifier().rank(text[:_CHARACTERS_READ]))
    chances.pop(_NO_LANGUAGE, None)
    likeliest = max(chances, key=chances.__getitem__)
    return likeliest if chances[likeliest] > _LEAST_ODDS * chances[ENGLISH] else ENGLISH


def _is_in_another_script(text: str) -> bool:
    return not text.isascii() and 2 * len(_NON_LATIN_LETTER.findall(text)) > len(_LETTER.findall(text))


def are_english(texts: Iterable[str]) -> bool:
    """Every text's script is looked at, and the language of a random sample. No texts are not English."""
    sample, generator = list[str](), random.Random(0)
    starts: Iterator[str] = (text[:_CHARACTERS_READ] for text in texts if text)
    for count, text in enumerate(starts):
        if _is_in_another_script(text):
            return False
        if count < _TEXTS_SAMPLED:
            sample.append(text)
        elif (place := generator.randrange(count + 1)) < _TEXTS_SAMPLED:
            sample[place] = text
    foreign = sum(language_of(text) != ENGLISH for text in sample)
    # Short texts may each be too short to tell, where together they are not.
    return bool(sample) and foreign <= _MISTAKEN_SHARE * len(sample) and language_of(" ".join(sample)) == ENGLISH


def are_chinese(texts: Sequence[str]) -> bool:
    """By a random sample. No texts are not Chinese."""
    sample = random.Random(0).sample(texts, min(len(texts), _TEXTS_SAMPLED))
    foreign = sum(language_of(text) not in _CHINESE for text in sample)
    return bool(sample) and foreign <= _MISTAKEN_SHARE * len(sample)
