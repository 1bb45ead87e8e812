"""Tells one tokenizer from another, whichever library version wrote its file."""

import hashlib
import json
import re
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


def _byte_alphabet() -> dict[str, int]:
    """The letters by which a byte-level vocabulary writes bytes."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    return {chr(byte): byte for byte in visible} | {chr(256 + at): byte for at, byte in enumerate(hidden)}


def spelt_pieces(tokenizer: Any, size: int) -> list[bytes]:
    """For each of `size` ids, the UTF-8 that it adds to a text, with a space where it starts a word."""
    pieces, continuing = pieces_of(tokenizer), getattr(tokenizer.model, "continuing_subword_prefix", None)
    if continuing:
        spelt = [
            (piece.removeprefix(continuing) if piece.startswith(continuing) else f" {piece}").encode()
            for piece in pieces
        ]
    elif sum(piece.startswith("Ġ") for piece in pieces) > sum(piece.startswith("▁") for piece in pieces):
        alphabet = _byte_alphabet()
        spelt = [bytes(alphabet.get(letter, 32) for letter in piece) for piece in pieces]
    else:
        is_byte = re.compile("<0x[0-9A-F]{2}>").fullmatch
        spelt = [
            bytes([int(piece[3:5], 16)]) if is_byte(piece) else piece.replace("▁", " ").encode() for piece in pieces
        ]
    for number, token in tokenizer.get_added_tokens_decoder().items():
        spelt[number] = " \ufffd ".encode() if token.special else f" {token.content} ".encode()
    # A table may be padded, or lack the last special tokens, as Gemma 3's lacks that of an image.
    return (spelt + [b""] * size)[:size]
