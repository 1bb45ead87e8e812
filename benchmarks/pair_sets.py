"""Seeded samples of public sets of labelled pairs, on which the starter is fitted and measured."""

from pathlib import Path

import numpy as np

from likewise import read_pairs
from likewise.data.pairs import Pairs

ENGLISH_SETS = {
    "Quora": "qqp/test.csv",
    "MRPC": "mrpc/msr_paraphrase_train.txt",
    "Twitter": "pairs/twitter.tsv",
    "PARADE": "pairs/parade.tsv",
    "PAWS": "paws/test.tsv",
    "SugarCrepe++": "pairs/sugarcrepe.tsv",
    "SemAntoNeg": "pairs/semantoneg.tsv",
    "Breaking NLI": "pairs/breaking-nli.tsv",
}
OTHER_SETS = {
    "PAWS-X, German": "pairs/de-pawsx.tsv",
    "PAWS-X, Spanish": "pairs/es-pawsx.tsv",
    "PAWS-X, Chinese": "pairs/zh-pawsx.tsv",
    "Korean questions": "pairs/ko-questions.tsv",
    "Arabic questions": "pairs/ar-questions.tsv",
    "Turku, Finnish": "pairs/fi-turku.tsv",
    "STS, Russian": "pairs/ru-stsb.tsv",
    "LCQMC": "lcqmc/pairs.txt",
}
# Their terms, or those of a part, allow only research or non-commercial use, so no weight that ships comes from them.
TESTS_ONLY = ("Quora", "MRPC", "LCQMC", "STS, Russian")
NEAR_MISSES = ("PAWS", "SugarCrepe++", "SemAntoNeg", "Breaking NLI")
_ENGLISH_PAIRS, _OTHER_PAIRS = 600, 300


def family(name: str) -> str:
    """Translations of one set are left out together."""
    return "PAWS" if name.startswith("PAWS") else name


def sample_of(data: Path, name: str) -> Pairs:
    pairs = read_pairs(data / (ENGLISH_SETS | OTHER_SETS)[name])
    count = _ENGLISH_PAIRS if name in ENGLISH_SETS else _OTHER_PAIRS
    return pairs.select(np.random.default_rng(0).permutation(len(pairs))[:count])
