"""Scores pairs of texts with one model. Subclasses supply the runtime."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from ..data.pairs import TextPair
from ..errors import LikewiseError
from ..modeling import CrossEncoderConfig, PairConfig
from ..modeling.joint_reading import JointReader
from ..modeling.ragged import Side, Texts, compare, flatten, offsets_of
from ..modeling.reading import Reader, Row
from ..modeling.tokens import TokenPair, Tokens, known_answer, with_known_answers
from ..tables.names import are_one_head
from .decision import Decision

# Tokens whose states are held at once, and tokens that go through the encoder between two copies into that store.
_HELD_TOKENS, _SLICE_TOKENS = 400_000, 32_768


class Scores(NamedTuple):
    logits: np.ndarray
    truncated: np.ndarray


class Scorer(ABC):
    """What a `Matcher` needs of a model, an export or an ensemble."""

    kind: str
    decision: Decision
    symmetric: bool

    @abstractmethod
    def score(self, pairs: Sequence[TextPair]) -> Scores:
        """Calibrated logits for clean texts."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A hash of the weights."""

    @abstractmethod
    def size(self) -> int:
        """The weights' bytes."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...

    def score_both_orders(self, pairs: Sequence[TextPair]) -> Scores:
        """Logits of (2, pairs, heads): as given, and with the texts swapped."""
        logits, truncated = self.score([*pairs, *((second, first) for first, second in pairs)])
        return Scores(logits.reshape(2, len(pairs), -1), truncated[: len(pairs)])

    def columns_for(self, heads: list[str]) -> list[int]:
        """Where this model answers another's heads. A lone "is_duplicate" or the like stands for a lone head."""
        own = self.decision.heads
        if are_one_head(own, heads):
            return [0]
        if not set(heads) <= set(own):
            raise LikewiseError(f"One model has the heads {own}, and another {heads}. Use models with the same heads.")
        return [own.index(head) for head in heads]

    @property
    @abstractmethod
    def embedder(self) -> "ModelScorer":
        """The model whose vectors find candidates in a collection."""


def _slices(sizes: Sequence[int], budget: int) -> Iterator[slice]:
    start, total = 0, 0
    for at, size in enumerate(sizes):
        if total and total + size > budget:
            yield slice(start, at)
            start, total = at, 0
        total += size
    if start < len(sizes):
        yield slice(start, len(sizes))


class ModelScorer(Scorer):
    def __init__(self, config: PairConfig, tokenizer: PreTrainedTokenizerBase) -> None:
        self.config, self.tokenizer, self.symmetric = config, tokenizer, config.symmetric
        self.is_cross = config.model_type == CrossEncoderConfig.model_type
        self.kind = "cross-encoder" if self.is_cross else "bi-encoder"
        self.reader = JointReader(config) if self.is_cross else Reader(config)

    @abstractmethod
    def run_encoder(self, rows: list[Row]) -> Tensor: ...

    @abstractmethod
    def run_head(self, first: Side, second: Side) -> Tensor: ...

    @property
    def decision(self) -> Decision:
        return Decision(self.config.heads, self.config.implies, self.config.thresholds)

    @decision.setter
    def decision(self, decision: Decision) -> None:
        self.config.thresholds, self.config.fingerprint = decision.thresholds, self.fingerprint()

    @property
    def embedder(self) -> "ModelScorer":
        return self

    def tokenize(self, texts: Sequence[str]) -> list[Tokens]:
        backend = self.tokenizer.backend_tokenizer
        # An ordinary call of the tokenizer leaves its padding and truncation switched on.
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True
        parts = (list(texts[part]) for part in _slices([len(text) + 1 for text in texts], 2**18))
        return [each.ids for part in parts for each in backend.encode_batch_fast(part, add_special_tokens=False)]

    @torch.no_grad()
    def encode(self, texts: Sequence[Tokens], dtype: torch.dtype = torch.float32) -> Texts:
        """Each text alone, with its states on the CPU. Texts that come sorted by length need least padding."""
        texts = [text[: self.reader.limit] for text in texts]
        offsets = offsets_of([len(text) for text in texts])
        states = torch.empty(int(offsets[-1]), self.config.hidden_size, dtype=dtype)
        windows, counts = [states[:0]], [np.zeros(0, dtype=int)]
        for part in _slices([len(text) + 2 for text in texts], _SLICE_TOKENS):
            encoded = self.reader.read_texts(self.run_encoder, texts[part])
            states[offsets[part.start] : offsets[part.stop]] = encoded.states
            windows.append(encoded.windows.to(states))
            counts.append(np.diff(encoded.window_offsets))
        ids = torch.from_numpy(flatten(texts).astype(np.int32))
        return Texts(ids, states, offsets, torch.cat(windows), offsets_of(np.concatenate(counts)))

    @torch.no_grad()
    def compare(self, left: Texts, left_rows: np.ndarray, right: Texts, right_rows: np.ndarray) -> Tensor:
        return compare(self.run_head, left, left_rows, right, right_rows).float().cpu()

    def settle(self, logits: Tensor, pairs: Sequence[TextPair], tokens: Sequence[TokenPair]) -> np.ndarray:
        """Apply the certain answers. The texts tell what ids can't: whether two unknown tokens are the same one."""
        if logits.isnan().any():
            raise LikewiseError(
                "The model's scores are NaN: its training diverged. Train with a lower --learning-rate."
            )
        answers = []
        for (first, second), (first_ids, second_ids) in zip(pairs, tokens, strict=True):
            answer = 1 if first == second else known_answer(self.config, first_ids, second_ids)
            if answer == 1 and self.config.unk_token_id in first_ids:
                answer = 1 if first.casefold().split() == second.casefold().split() else -1
            answers.append(answer)
        return with_known_answers(logits, answers).numpy()

    def score(self, pairs: Sequence[TextPair]) -> Scores:
        distinct = list({text: None for pair in pairs for text in pair})
        tokens = dict(zip(distinct, self.tokenize(distinct), strict=True))
        token_pairs = [(tokens[first], tokens[second]) for first, second in pairs]
        lengths = [(len(first), len(second)) for first, second in token_pairs]
        logits = self._score_joined(token_pairs) if self.is_cross else self._score_apart(pairs, tokens)
        truncated = np.array([self.reader.kept(*pair) != pair for pair in lengths], dtype=bool)
        return Scores(self.settle(logits, pairs, token_pairs), truncated)

    @torch.no_grad()
    def _score_joined(self, pairs: Sequence[TokenPair]) -> Tensor:
        keys = [tuple(map(tuple, sorted(pair) if self.symmetric else pair)) for pair in pairs]
        distinct = sorted(set(keys), key=lambda key: (len(key[0]) + len(key[1]), key))
        logits = []
        for part in _slices([len(first) + len(second) + 3 for first, second in distinct], _SLICE_TOKENS):
            texts = self.reader.read_pairs(self.run_encoder, [(list(a), list(b)) for a, b in distinct[part]])
            firsts = np.arange(0, 2 * (part.stop - part.start), 2)
            logits.append(self.compare(texts, firsts, texts, firsts + 1))
        places = {key: at for at, key in enumerate(distinct)}
        return torch.cat(logits)[[places[key] for key in keys]]

    def _score_apart(self, pairs: Sequence[TextPair], tokens: dict[str, Tokens]) -> Tensor:
        logits, block, held, size = [], [], set[str](), 0
        for at, pair in enumerate(pairs, 1):
            block.append(pair)
            size += sum(len(tokens[text]) + 1 for text in set(pair) - held)
            held.update(pair)
            if size >= _HELD_TOKENS or at == len(pairs):
                ordered = sorted(held, key=lambda text: (len(tokens[text]), text))
                places = {text: place for place, text in enumerate(ordered)}
                rows = np.array([(places[first], places[second]) for first, second in block])
                # In one order, a swapped pair gets not just a close answer but the same one.
                rows = np.sort(rows) if self.symmetric else rows
                rows, inverse = np.unique(rows, axis=0, return_inverse=True)
                texts = self.encode([tokens[text] for text in ordered])
                logits.append(self.compare(texts, rows[:, 0], texts, rows[:, 1])[inverse])
                block, held, size = [], set(), 0
        return torch.cat(logits)
