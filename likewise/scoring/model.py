"""Scores pairs of texts with one model, on any backend."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.pairs import TextPair
from ..data.texts import text_key
from ..errors import LikewiseError
from ..portable.certainty import SAME, UNREAD, known_answer, with_known_answers
from ..portable.joint_reading import reader_for
from ..portable.kind_registry import saved_form
from ..portable.ragged import Texts
from ..portable.tokens import TokenPair, Tokens
from ..storage.layouts import Layout
from .batching import encode_pairs, encode_texts
from .decision import Decision, Goal
from .protocol import Backend, Scores
from .tokenizer import TextTokenizer

if TYPE_CHECKING:
    from ..modeling import PairModel


class ModelScorer:
    """A `Scorer` of one model."""

    def __init__(self, backend: Backend, tokenizer: TextTokenizer) -> None:
        self.backend, self.tokenizer, self.settings = backend, tokenizer, backend.settings
        self.reader = reader_for(self.settings)

    @property
    def kind(self) -> str:
        return "cross-encoder" if self.settings.is_cross else "bi-encoder"

    @property
    def layout(self) -> Layout:
        return self.backend.layout

    @property
    def symmetric(self) -> bool:
        return self.settings.symmetric

    @property
    def models(self) -> "list[ModelScorer]":
        return [self]

    @property
    def embedder(self) -> "ModelScorer":
        return self

    single = embedder

    @property
    def trainable(self) -> "PairModel | None":
        return self.backend.trainable

    @property
    def decision(self) -> Decision:
        kinds = {head.name: head.kind for head in self.settings.outputs}
        return Decision(kinds, self.settings.implies, self.settings.thresholds, Goal(**self.settings.goal or {}))

    @decision.setter
    def decision(self, decision: Decision) -> None:
        self.settings.kinds, self.settings.goal = saved_form(decision.kinds), asdict(decision.goal)
        self.settings.thresholds, self.settings.fingerprint = decision.thresholds, self.fingerprint()

    def converted(self, convert: "Callable[[ModelScorer], ModelScorer]") -> "ModelScorer":
        return convert(self)

    def fingerprint(self, as_saved: bool = False) -> str:
        return (as_saved and self.settings.fingerprint) or self.backend.fingerprint()

    def size(self) -> int:
        return self.backend.size()

    def save(self, folder: Path) -> None:
        self.settings.tokenizer_fingerprint = self.settings.tokenizer_fingerprint or self.tokenizer.fingerprint()
        self.backend.save(folder)
        self.tokenizer.save(folder)

    def encode(self, texts: Sequence[Tokens], dtype: Any = np.float32) -> Texts:
        return encode_texts(self.backend, self.reader, texts, dtype)

    def tokenize_pairs(self, pairs: Sequence[TextPair]) -> list[TokenPair]:
        distinct = list({text: None for pair in pairs for text in pair})
        tokens = dict(zip(distinct, self.tokenizer(distinct), strict=True))
        return [(tokens[first], tokens[second]) for first, second in pairs]

    def run(self, head: Callable[..., np.ndarray], tokens: Sequence[TokenPair]) -> np.ndarray:
        """What `head` makes of each pair, once it is encoded."""
        blocks, places = encode_pairs(self.backend, self.reader, tokens)
        return np.concatenate([block.run(head) for block in blocks])[places]

    def known_answers(self, pairs: Sequence[TextPair], tokens: Sequence[TokenPair]) -> np.ndarray:
        """The texts tell what ids can't: whether two unknown tokens are the same one."""
        answers = []
        for (first, second), (first_ids, second_ids) in zip(pairs, tokens, strict=True):
            answer = SAME if first == second else known_answer(self.reader, first_ids, second_ids)
            if answer == SAME and self.settings.unk_token_id in first_ids and text_key(first) != text_key(second):
                answer = UNREAD
            answers.append(answer)
        return np.array(answers, dtype=int)

    def truncated(self, tokens: Sequence[TokenPair]) -> np.ndarray:
        lengths = ((len(first), len(second)) for first, second in tokens)
        return np.array([self.reader.kept(*pair) != pair for pair in lengths], dtype=bool)

    def finished(self, logits: np.ndarray, pairs: Sequence[TextPair], tokens: Sequence[TokenPair]) -> Scores:
        """The head's logits, overruled where the answer is certain."""
        if np.isnan(logits).any():
            raise LikewiseError(
                "The model's scores are NaN: its training diverged. Train with a lower --learning-rate."
            )
        known = self.known_answers(pairs, tokens)
        return Scores(with_known_answers(self.settings.outputs, logits, known), self.truncated(tokens))

    def score(self, pairs: Sequence[TextPair]) -> Scores:
        if not pairs:
            return Scores(np.empty((0, len(self.settings.id2label))), np.empty(0, dtype=bool))
        tokens = self.tokenize_pairs(pairs)
        return self.finished(self.run(self.backend.run_head, tokens), pairs, tokens)
