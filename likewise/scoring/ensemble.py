"""Several models that answer as one. They may differ in architecture, backbone and tokenizer."""

import hashlib
import json
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from ..arrays import logit, sigmoid
from ..data.pairs import TextPair
from ..formats import CONFIG, ENSEMBLE, FORMAT_VERSION
from ..storage.layouts import EXPORT, EXPORTS, MEMBER, MODELS
from .decision import Decision, length_groups
from .model import ModelScorer
from .protocol import Scores
from .scorer import Convert, Scorer

RULES = ("mean", "vote")


class EnsembleScorer(Scorer):
    """Its probability is the members' mean or, with `voters`, the share of members that say yes by those decisions."""

    kind = "ensemble"

    def __init__(self, members: Sequence[Scorer], decision: Decision, voters: list[Decision] | None = None) -> None:
        self.members, self.decision, self.voters = members, decision, voters
        self.symmetric = all(member.symmetric for member in members)
        self.layout = EXPORTS if all(member.layout in (EXPORT, EXPORTS) for member in members) else MODELS
        self.token_limit = min(member.token_limit for member in members)

    @property
    def models(self) -> list[ModelScorer]:
        return [model for member in self.members for model in member.models]

    def combine(self, scores: Sequence[Scores], pairs: Sequence[TextPair]) -> Scores:
        """The ensemble's scores, from each member's."""
        each = zip(self.members, scores, strict=True)
        opinions = [sigmoid(given.logits)[:, member.decision.columns_for(self.decision)] for member, given in each]
        if self.voters:
            groups = length_groups(pairs)
            opinions = [voter.votes(opinion, groups) for voter, opinion in zip(self.voters, opinions, strict=True)]
        return Scores(logit(np.mean(opinions, axis=0)), np.any([given.truncated for given in scores], axis=0))

    def score(self, pairs: Sequence[TextPair], ignoring: Collection[str] = ()) -> Scores:
        return self.combine([member.score(pairs, ignoring) for member in self.members], pairs)

    def converted(self, convert: Convert) -> "EnsembleScorer":
        return EnsembleScorer([member.converted(convert) for member in self.members], self.decision, self.voters)

    def fingerprint(self, as_saved: bool = False) -> str:
        rules = [
            {"heads": each.heads, "implies": each.implies, "thresholds": each.thresholds} for each in self.voters or ()
        ]
        parts = [rules or None, *(member.fingerprint(as_saved) for member in self.members)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def size(self) -> int:
        return sum(member.size() for member in self.members)

    def save(self, folder: Path) -> None:
        for number, member in enumerate(self.members):
            (folder / MEMBER.format(number)).mkdir()
            member.save(folder / MEMBER.format(number))
        config = {
            "model_type": ENSEMBLE,
            "format_version": FORMAT_VERSION,
            "members": len(self.members),
            "fingerprint": self.fingerprint(as_saved=True),
            "decision": self.decision.saved(),
            "voters": [voter.saved() for voter in self.voters] if self.voters else None,
        }
        (folder / CONFIG).write_text(json.dumps(config, indent=2), encoding="utf-8")
