"""Answers reweigh the judge's evidence, starting from its own weights, so that a few can only nudge them."""

import numpy as np

from ..scoring.logistic import most_probable_weights
from .judge import FORBIDDEN, Evidence
from .learnt import Learnt

# How far a weight is expected to move: that of a share, which starts at 1; of a standardised measure, and the bias.
_SHARE_DEVIATION = 0.3
_MEASURE_DEVIATION = 0.5
_BIAS_DEVIATION = 1.0
_LEAST_SPREAD = 0.1
_LEAST_LIKELY_LOGIT = -3.0


class Refit:
    """A linear model over the candidates' `evidence`: its shares, then its measures, and then a bias."""

    def __init__(self, evidence: Evidence, learnt: Learnt | None) -> None:
        is_likely = sum(evidence.shares.values()) > _LEAST_LIKELY_LOGIT
        known = {name: values[is_likely & ~np.isnan(values)] for name, values in evidence.measures.items()}
        self.scales = {
            name: [float(each.mean()), max(float(each.std()), _LEAST_SPREAD)]
            for name, each in known.items()
            if len(each)
        }
        self.scales |= {name: each for name, each in (learnt.scales if learnt else {}).items() if name in known}
        self.inputs = self._inputs(evidence)
        self.names = [*evidence.shares, *(f"measure: {name}" for name in self.scales), "(bias)"]
        earlier = learnt.weights if learnt else {}
        self.prior = np.array([earlier.get(name, float(name in evidence.shares)) for name in self.names])
        shares = [1e-6 if name == FORBIDDEN else _SHARE_DEVIATION for name in evidence.shares]
        self.deviations = np.r_[shares, np.full(len(self.scales), _MEASURE_DEVIATION), _BIAS_DEVIATION]

    def _inputs(self, evidence: Evidence) -> np.ndarray:
        measures = (
            np.nan_to_num((evidence.measures[name] - mean) / spread) for name, (mean, spread) in self.scales.items()
        )
        return np.column_stack([*evidence.shares.values(), *measures, np.ones(len(evidence.cuts))])

    def fitted(self, places: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return most_probable_weights(self.inputs[places], labels, self.prior, self.deviations)

    def logits(self, weights: np.ndarray, evidence: Evidence | None = None) -> np.ndarray:
        """Of the candidates, unless other `evidence` is given."""
        return (self.inputs if evidence is None else self._inputs(evidence)) @ weights
