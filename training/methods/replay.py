"""Replay: pairs of a second set are mixed into training. A small set is repeated."""

from typing import TYPE_CHECKING

from pydantic import Field

from ...errors import LikewiseError
from .method import Context, Method

if TYPE_CHECKING:
    from ...data.pairs import Pairs


class Replay(Method):
    replay_share: float = Field(default=0.2, gt=0, lt=1, description="The share of the mix that comes from --replay.")

    def change_pairs(self, pairs: Pairs, context: Context) -> Pairs:
        import numpy as np

        if context.replay is None:
            return pairs
        if not context.replay:
            raise LikewiseError("Every --replay pair also stands in dev. Give other pairs to replay.")
        count = round(len(pairs) * self.replay_share / (1 - self.replay_share))
        order = np.random.default_rng(context.seed).permutation(len(context.replay))
        return pairs + context.replay.select(np.resize(order, count))
