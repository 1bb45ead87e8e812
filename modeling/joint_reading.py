"""How the cross-encoder joins two texts of any length."""

from collections.abc import Sequence

from .configuration import PairConfig
from .ragged import Texts
from .reading import Reader, Row, RunEncoder, Window, gather_texts
from .tokens import TokenPair, Tokens, split_evenly


def share(room: int, first: int, second: int) -> tuple[int, int]:
    """Divide `room` between two lengths: half each, and a short side gives what it doesn't use to the long one."""
    return min(first, max(room // 2, room - second)), min(second, max(room // 2, room - first))


def _partners(windows: list[Tokens], others: list[Tokens]) -> list[int]:
    """For each window, the window of the other text that shares most tokens with it."""
    if len(others) == 1:
        return [0] * len(windows)
    vocabularies = [set(other) for other in others]
    overlaps = [[len(vocabulary.intersection(window)) for vocabulary in vocabularies] for window in windows]
    return [counts.index(max(counts)) for counts in overlaps]


class JointReader(Reader):
    """Reads each window of a text beside its best partner in the other, so the work grows linearly with length."""

    def __init__(self, config: PairConfig) -> None:
        super().__init__(config)
        self.closing = list(config.suffix_ids if config.gated else config.separator_ids)
        self.opening = list(config.prefix_ids) if config.gated else []
        self.pair_room = self.room - len(self.closing) - len(self.opening)

    def kept(self, first: int, second: int) -> tuple[int, int]:
        if self.config.long_texts == "truncate":
            return share(self.pair_room, first, second)
        return super().kept(first, second)

    def read_pairs(self, run: RunEncoder, pairs: Sequence[TokenPair]) -> Texts:
        rows: list[Row] = []
        texts: list[Tokens] = []
        windows: list[list[Window]] = []
        for pair in pairs:
            first, second = sorted(pair) if self.config.symmetric else pair
            kept = self.kept(len(first), len(second))
            texts += [first[: kept[0]], second[: kept[1]]]
            windows += self._join(texts[-2], texts[-1], rows)
        return gather_texts(run, rows, texts, windows)

    def _join(self, first: Tokens, second: Tokens, rows: list[Row]) -> list[list[Window]]:
        """Append the pair's rows to `rows`, and return the windows of its two sides."""
        sizes = share(self.pair_room, len(first), len(second))
        left, right = split_evenly(first, max(1, sizes[0])), split_evenly(second, max(1, sizes[1]))
        for_left = list(enumerate(_partners(left, right)))
        for_right = [(i, j) for j, i in enumerate(_partners(right, left))]
        places = {}
        for i, j in dict.fromkeys(for_left + for_right):
            opening = [*self.config.prefix_ids, *left[i], *self.closing]
            closing = [*self.opening, *right[j], *self.config.suffix_ids]
            row, middle = len(rows), len(opening)
            pools = [(0, 1), (0, 1)] if self.config.head == "cls" else [(0, middle), (middle, len(closing))]
            places[i, j] = (
                Window(row, len(self.config.prefix_ids), len(left[i]), *pools[0]),
                Window(row, middle + len(self.opening), len(right[j]), *pools[1]),
            )
            rows.append(Row(opening + closing, middle))
        return [[places[key][0] for key in for_left], [places[key][1] for key in for_right]]
