"""Several models that answer as one. They may differ in architecture, backbone and tokenizer."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from ..data.pairs import TextPair
from ..modeling.configuration import FORMAT_VERSION
from .decision import Decision, length_groups
from .model import ModelScorer, Scorer, Scores

ENSEMBLE_TYPE = "likewise-ensemble"
RULES = ("mean", "vote")


class EnsembleScorer(Scorer):
    """Its probability is the members' mean or, with `voters`, the share of members that say yes by those decisions."""

    kind = "ensemble"

    def __init__(self, members: list[Scorer], decision: Decision, voters: list[Decision] | None = None) -> None:
        self.members, self.decision, self.voters = members, decision, voters
        self.symmetric = all(member.symmetric for member in members)

    @property
    def embedder(self) -> ModelScorer:
        return min((member.embedder for member in self.members), key=lambda embedder: embedder.is_cross)

    def score(self, pairs: Sequence[TextPair]) -> Scores:
        scores = [member.score(pairs) for member in self.members]
        opinions = [
            expit(own.logits.astype(float))[:, member.columns_for(self.decision.heads)]
            for member, own in zip(self.members, scores, strict=True)
        ]
        if self.voters:
            groups = length_groups(pairs)
            opinions = [voter(opinion, groups) for voter, opinion in zip(self.voters, opinions, strict=True)]
        return Scores(logit(np.mean(opinions, axis=0, dtype=float)), np.any([own.truncated for own in scores], axis=0))

    def _voters(self) -> list[dict[str, object]] | None:
        return [asdict(voter) for voter in self.voters] if self.voters else None

    def fingerprint(self) -> str:
        parts = [self._voters(), *(member.fingerprint() for member in self.members)]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

    def size(self) -> int:
        return sum(member.size() for member in self.members)

    def save(self, folder: Path) -> None:
        config = {"model_type": ENSEMBLE_TYPE, "format_version": FORMAT_VERSION, "members": len(self.members)}
        config |= {"decision": asdict(self.decision), "voters": self._voters()}
        (folder / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")
        for number, member in enumerate(self.members):
            (folder / f"member-{number}").mkdir()
            member.save(folder / f"member-{number}")
