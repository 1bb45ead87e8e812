"""Swapping: each pair also trains in the other order."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from .method import Context, Method

if TYPE_CHECKING:
    from ...data.pairs import Pairs


class Swapping(Method):
    swap: bool = Field(default=False, description="Also train on (b, a).")

    def change_pairs(self, pairs: Pairs, context: Context) -> Pairs:
        return pairs + replace(pairs, texts=[(second, first) for first, second in pairs.texts]) if self.swap else pairs
