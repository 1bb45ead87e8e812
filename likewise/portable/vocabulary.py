"""Tells one tokenizer from another, whichever library version wrote its file."""

import hashlib
import json
from typing import Any

_SAMPLE = "Storm Cuts POWER to 40,000 homes; café's 天气 ok?"


def pieces_of(tokenizer: Any) -> list[str]:
    """The tokens of a `tokenizers.Tokenizer`, by id."""
    return [tokenizer.id_to_token(number) or "" for number in range(tokenizer.get_vocab_size())]


def tokenizer_fingerprint(tokenizer: Any) -> str:
    """A hash of its vocabulary, and of what it makes of one text."""
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return hashlib.sha256(json.dumps([pieces_of(tokenizer), tokenizer.encode(_SAMPLE).ids]).encode()).hexdigest()
