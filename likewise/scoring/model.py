"""Scores pairs of texts with one model, on any backend."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from ..data.pairs import TextPair
from ..errors import LikewiseError
from ..inputs.joint_reading import reader_for
from ..inputs.ragged import Texts
from ..inputs.tokens import TokenPair, Tokens
from ..kinds.kind_registry import saved_form
from ..rules.certainty import with_known_answers
from ..rules.glossary import Glossary
from .batching import RunHead, blocks, compare, encode_texts, run_pairs
from .decision import Decision, Goal
from .preparing import Prepared
from .protocol import Backend, Embeddings, Scores
from .scorer import Convert, Scorer
from .tokenizer import TextTokenizer

# Of the texts whose tokens are held at once.
_HELD_CHARACTERS = 2**23


class ModelScorer(Scorer):
    """One model. It is a `Judge` and an `Encoder`.

    Attributes:
        is_cached_copy: whether it stands in for a model that torch runs, and so is not fixed as an export is.
    """

    is_cached_copy = False

    def __init__(self, backend: Backend, tokenizer: TextTokenizer) -> None:
        self.backend, self.tokenizer, self.settings = backend, tokenizer, backend.settings
        self.reader, self.layout, self.trainable = reader_for(self.settings), backend.layout, backend.trainable
        self.kind = "cross-encoder" if self.settings.is_cross else "bi-encoder"
        self.symmetric, self.reuses_states = self.settings.symmetric, not self.settings.is_cross
        self.glossary = Glossary(**self.settings.glossary or {})
        self.width, self.token_limit = self.settings.hidden_size * len(self.settings.pooling), self.reader.limit

    @property
    def models(self) -> "list[ModelScorer]":
        return [self]

    @property
    def is_starter(self) -> bool:
        return self.settings.starter

    @property
    def decision(self) -> Decision:
        kinds = {head.name: head.kind for head in self.settings.outputs}
        return Decision(kinds, self.settings.implies, self.settings.thresholds, Goal(**self.settings.goal or {}))

    @decision.setter
    def decision(self, decision: Decision) -> None:
        self.settings.kinds, self.settings.goal = saved_form(decision.kinds), asdict(decision.goal)
        self.settings.thresholds, self.settings.fingerprint = decision.thresholds, self.fingerprint()

    def converted(self, convert: Convert) -> "ModelScorer":
        return convert(self)

    def fingerprint(self, as_saved: bool = False) -> str:
        return (as_saved and self.settings.fingerprint) or self.backend.fingerprint()

    def save(self, folder: Path) -> None:
        self.settings.tokenizer_fingerprint = self.settings.tokenizer_fingerprint or self.tokenizer.fingerprint()
        self.backend.save(folder)
        self.tokenizer.save(folder)

    def _encoded(self, texts: Sequence[str]) -> tuple[Texts, np.ndarray]:
        tokens = self.tokenizer(texts)
        is_cut = np.array([len(ids) > self.token_limit for ids in tokens], dtype=bool)
        return encode_texts(self.backend, self.reader, tokens, np.float16), is_cut

    def states_of(self, texts: Sequence[str]) -> tuple[Texts, int]:
        """The tokens' states in half precision, and how many of the texts were too long to be read whole."""
        states, is_cut = self._encoded(texts)
        return states, int(is_cut.sum())

    def embed(self, texts: Sequence[str]) -> Embeddings:
        states, is_cut = self._encoded(texts)
        return Embeddings(states.windows, np.diff(states.window_offsets), is_cut)

    def prepare(self, pairs: Sequence[TextPair], tokens: Sequence[TokenPair] | None = None) -> Prepared:
        """`tokens` are the texts' own, if they are at hand."""
        if tokens is None:
            distinct = list({text: None for pair in pairs for text in pair})
            of_text = dict(zip(distinct, self.tokenizer(distinct), strict=True))
            tokens = [(of_text[first], of_text[second]) for first, second in pairs]
        texts = [(self.tokenizer.unescaped(first), self.tokenizer.unescaped(second)) for first, second in pairs]
        return Prepared.of(self.reader, self.backend.detail_reader, texts, tokens)

    def run(self, head: RunHead, prepared: Prepared) -> np.ndarray:
        """What `head` makes of each pair, once it is encoded."""
        return run_pairs(self.backend, self.reader, head, prepared)

    def finished(self, logits: np.ndarray, prepared: Prepared) -> Scores:
        """The head's logits, overruled where the answer is certain."""
        if np.isnan(logits).any():
            raise LikewiseError(
                "The model's scores are NaN: its training diverged. Train with a lower --learning-rate."
            )
        return Scores(with_known_answers(self.settings.outputs, logits, prepared.known), prepared.truncated)

    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores:
        if not pairs:
            return Scores(np.empty((0, len(self.settings.id2label))), np.empty(0, dtype=bool))
        names, usual = self.settings.details, self.settings.usual_details
        fixed = {at: usual[at] if usual else 0 for at, name in enumerate(names) if name in ignoring}
        parts = (replace(self.prepare(pairs[block]), fixed=fixed) for block in blocks(pairs, _HELD_CHARACTERS))
        scores = [self.finished(self.run(self.backend.run_head, part), part) for part in parts]
        return Scores(*map(np.concatenate, zip(*scores, strict=True)))

    def _whole_tokens(self, states: Texts, rows: np.ndarray, texts: Sequence[str]) -> list[Tokens]:
        """The states have only the tokens that were read."""
        distinct, firsts, places = np.unique(rows, return_index=True, return_inverse=True)
        kept = zip(firsts.tolist(), states.tokens(distinct), strict=True)
        whole = [ids if len(ids) < self.token_limit else self.tokenizer([texts[at]])[0] for at, ids in kept]
        return [whole[place] for place in places.tolist()]

    def score_from_states(self, states: Texts, rows: np.ndarray, pairs: Sequence[TextPair]) -> Scores:
        firsts, seconds = (
            self._whole_tokens(states, *side) for side in zip(rows.T, zip(*pairs, strict=True), strict=True)
        )
        prepared, head = self.prepare(pairs, list(zip(firsts, seconds, strict=True))), self.backend.run_head
        # Without the text that they share, two texts have other states than the kept ones.
        is_whole = np.array([len(read[0]) == len(first) for read, first in zip(prepared.tokens, firsts, strict=True)])
        logits = np.empty((len(pairs), len(self.settings.id2label)), dtype=np.float32)
        if len(whole := np.flatnonzero(is_whole)):
            logits[whole] = compare(self.backend, head, states, rows[whole], prepared.select(whole).details)
        if len(shortened := np.flatnonzero(~is_whole)):
            logits[shortened] = self.run(head, prepared.select(shortened))
        return self.finished(logits, prepared)
