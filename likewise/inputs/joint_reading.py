"""How the cross-encoder joins two texts of any length."""

from collections.abc import Sequence

from .ragged import Texts
from .reading import EncoderRow, Reader, RunEncoder, Window
from .settings import Settings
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

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.closing = list(settings.suffix_ids if settings.gated else settings.separator_ids)
        self.reopening = [*(settings.prefix_ids if settings.gated else ()), *settings.prompt_ids]
        self.pair_room = self.room - len(self.closing) - len(self.reopening)

    def kept(self, first: int, second: int) -> tuple[int, int]:
        if self.settings.long_texts == "truncate":
            return share(self.pair_room, first, second)
        return super().kept(first, second)

    def read_pairs(self, run: RunEncoder, pairs: Sequence[TokenPair]) -> Texts:
        ordered = ((min(pair), max(pair)) if self.settings.symmetric else pair for pair in pairs)
        return self.read_joined(run, [self.cut(pair) for pair in ordered])

    def read_joined(self, run: RunEncoder, pairs: Sequence[TokenPair]) -> Texts:
        rows: list[EncoderRow] = []
        windows = [side for first, second in pairs for side in self._join(first, second, rows)]
        return self.gather(run, rows, [side for pair in pairs for side in pair], windows)

    def _join(self, first: Tokens, second: Tokens, rows: list[EncoderRow]) -> list[list[Window]]:
        """Append the pair's rows to `rows`, and return the windows of its two sides."""
        sizes = share(self.pair_room, len(first), len(second))
        left, right = split_evenly(first, max(1, sizes[0])), split_evenly(second, max(1, sizes[1]))
        for_left = list(enumerate(_partners(left, right)))
        for_right = [(i, j) for j, i in enumerate(_partners(right, left))]
        places = {}
        for i, j in dict.fromkeys(for_left + for_right):
            first_half = [*self.opening, *left[i], *self.closing]
            second_half = [*self.reopening, *right[j], *self.settings.suffix_ids]
            row, middle = len(rows), len(first_half)
            pools = [(0, 1), (0, 1)] if self.settings.head == "cls" else [(0, middle), (middle, len(second_half))]
            places[i, j] = (
                Window(row, len(self.opening), len(left[i]), *pools[0]),
                Window(row, middle + len(self.reopening), len(right[j]), *pools[1]),
            )
            rows.append(EncoderRow(first_half + second_half, middle))
        return [[places[key][0] for key in for_left], [places[key][1] for key in for_right]]


def reader_for(settings: Settings) -> Reader:
    return JointReader(settings) if settings.is_cross else Reader(settings)
