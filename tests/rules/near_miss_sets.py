"""The model-written near misses and their controls."""

import re
from pathlib import Path

import numpy as np

from likewise.data.pairs import Pairs

_SLOT = re.compile(r"\{([^|]*)\|([^}]*)\}")


def read_set(name: str) -> Pairs:
    """The "dev" or "test" pairs. A pair's origin is its kind."""
    texts, labels, kinds, heading = [], [], [], ""
    for line in (Path(__file__).with_name("near_miss_pairs") / f"{name}.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            heading = line
        elif not line.startswith("#"):
            texts.append((_SLOT.sub(r"\1", line), _SLOT.sub(r"\2", line)))
            labels.append([float(heading.startswith("[yes]"))])
            kinds.append(heading.partition(" ")[2])
    return Pairs(texts, ["match"], np.array(labels), kinds)


def is_chinese(pairs: Pairs) -> np.ndarray:
    return np.array([not kind.isascii() for kind in pairs.origins])
