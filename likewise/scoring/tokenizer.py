"""A model's tokenizer, kept as its files: so it pickles, saves as it was read, and needs no transformers."""

import html
import json
import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

from ..errors import LikewiseError
from ..inputs.ragged import slices_under
from ..inputs.tokens import Tokens
from ..inputs.vocabulary import tokenizer_fingerprint
from ..storage.layouts import TOKENIZER, TOKENIZER_CONFIG, TOKENIZER_FILES

_CHARACTERS_AT_ONCE = 2**18
_RARER_ENTITY = re.compile(r"&(?!(?:amp|lt|gt);)(?:[A-Za-z]\w{1,30}|#\d{1,7}|#x[\da-fA-F]{1,6});")
# The tokenizer drops it.
_INVISIBLE = "\u200b"


class TextTokenizer:
    def __init__(self, files: dict[str, bytes]) -> None:
        settings = json.loads(files[TOKENIZER_CONFIG])
        if settings.get("tokenizer_class") == "TokenizersBackend":
            # The name that transformers 4 knows too.
            settings["tokenizer_class"] = "PreTrainedTokenizerFast"
        # Loading leaves these behind, and they tell of the machine.
        settings = {name: value for name, value in settings.items() if name not in ("is_local", "local_files_only")}
        self.files = files | {TOKENIZER_CONFIG: json.dumps(settings, indent=2).encode()}
        # RoFormer's word splitter is Python code, which its file doesn't hold.
        self.needs_transformers = settings.get("tokenizer_class", "").startswith("RoFormer")

    @classmethod
    def read(cls, folder: Path) -> "TextTokenizer":
        if not (folder / TOKENIZER).is_file():
            raise LikewiseError(f"{folder} has no {TOKENIZER}. Save the tokenizer there, with save_pretrained().")
        return cls({name: (folder / name).read_bytes() for name in TOKENIZER_FILES if (folder / name).is_file()})

    @classmethod
    def of(cls, pretrained: Any) -> "TextTokenizer":
        """From one of transformers' tokenizers."""
        with tempfile.TemporaryDirectory() as folder:
            pretrained.save_pretrained(folder)
            tokenizer = cls.read(Path(folder))
        tokenizer.pretrained = pretrained
        return tokenizer

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.files,)

    def save(self, folder: Path) -> None:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)

    @cached_property
    def pretrained(self) -> Any:
        """As transformers' tokenizer, for a Trainer."""
        from transformers import AutoTokenizer

        with tempfile.TemporaryDirectory() as folder:
            self.save(Path(folder))
            return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

    @cached_property
    def backend(self) -> Tokenizer:
        return self.new_backend()

    def new_backend(self) -> Tokenizer:
        if self.needs_transformers:
            backend = type(self)(self.files).pretrained.backend_tokenizer
        else:
            backend = Tokenizer.from_buffer(self.files[TOKENIZER])
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True
        return backend

    def fingerprint(self) -> str:
        return tokenizer_fingerprint(self.backend)

    @cached_property
    def _ignores_markup(self) -> bool:
        return b"&nbsp;|" in self.files[TOKENIZER]

    def unescaped(self, text: str) -> str:
        """With the HTML entities that the tokenizer's own steps lack, if it has such steps. No character moves."""
        if "&" not in text or not self._ignores_markup:
            return text
        return _RARER_ENTITY.sub(lambda found: html.unescape(found[0]).ljust(len(found[0]), _INVISIBLE), text)

    def __call__(self, texts: Sequence[str]) -> list[Tokens]:
        texts = [self.unescaped(text) for text in texts]
        parts = (list(texts[part]) for part in slices_under(_CHARACTERS_AT_ONCE, [len(text) + 1 for text in texts]))
        rows = (each.ids for part in parts for each in self.backend.encode_batch_fast(part, add_special_tokens=False))
        # One object for each distinct id takes a fifth of the room of one for each token.
        known: dict[int, int] = {}
        return [list(map(known.setdefault, ids, ids)) for ids in rows]
