"""Cross-labelling: where B implies A, yes for B fills a blank A with yes, and no for A fills a blank B with no."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from ...terminal import note
from .method import Context, Method

if TYPE_CHECKING:
    from ...data.pairs import Pairs


class CrossLabelling(Method):
    cross_label: bool = Field(default=False, description="Fill the blank labels that follow from --implies.")

    def change_pairs(self, pairs: Pairs, context: Context) -> Pairs:
        import numpy as np

        if not self.cross_label:
            return pairs
        if not context.implies:
            note("Cross-labelling has nothing to follow. To use it, pass --implies B:A.")
        labels = pairs.labels.copy()
        for rule in [*context.implies] * len(context.implies):
            narrow, broad = (labels[:, pairs.heads.index(head)] for head in rule)
            broad[np.isnan(broad) & (narrow == 1)] = 1
            narrow[np.isnan(narrow) & (broad == 0)] = 0
        return replace(pairs, labels=labels)
