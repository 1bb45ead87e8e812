"""The starter: a plain sentence encoder as a matcher, with the evidence from what differs and a built-in prior."""

import re
from collections.abc import Sequence

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
UNCALIBRATED = (
    "This is the starter: its probabilities come from a built-in prior, and are not calibrated on your labels."
)
_TEXTS_SAMPLED = 2000
# French and its neighbours share many long words with English, and none of these.
_FOREIGN_WORD = re.compile("de|le|la|les|des|du|et|une|el|los|que|il|di|und|der|het")


def default_encoder(texts: Sequence[str] = ()) -> str:
    """The small English encoder for texts that are plainly English, and else one that knows fifty languages."""
    from ...portable.lexicon import lexicon_of, pack

    sample = " ".join(text[:500] for text in texts[:: 1 + len(texts) // _TEXTS_SAMPLED]).lower()
    words, lexicon = [word for word in sample.split() if len(word) > 2 and word.isalpha()], lexicon_of(pack([]))
    known = sum(word.isascii() and lexicon.entry(word).is_known for word in words)
    foreign = sum(letter.isalpha() and not letter.isascii() for letter in sample)
    small = sum(bool(_FOREIGN_WORD.fullmatch(word)) for word in sample.split())
    is_english = known >= 0.5 * len(words) > 0 and foreign <= 0.005 * len(sample) and small <= 0.03 * len(words)
    return ENGLISH if is_english else MULTILINGUAL
