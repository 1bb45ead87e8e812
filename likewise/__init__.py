"""Train, check and publish models that say whether two texts mean the same."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import LikewiseError

if TYPE_CHECKING:
    from .data.pairs import read_pairs
    from .inference.index import Index
    from .inference.matcher import Matcher
    from .model_cards.publishing import publish
    from .training.adaptation import adapt
    from .training.distillation import distill
    from .training.ensembling import ensemble
    from .training.exporting import export
    from .training.recalibration import calibrate
    from .training.recipe import Recipe
    from .training.run import train
    from .training.trainer import PairTrainer

__version__ = "0.1.0"

# Loaded on first use, because torch and transformers take seconds to import.
_HOMES = {
    "Index": "inference.index",
    "Matcher": "inference.matcher",
    "PairTrainer": "training.trainer",
    "Recipe": "training.recipe",
    "adapt": "training.adaptation",
    "calibrate": "training.recalibration",
    "distill": "training.distillation",
    "ensemble": "training.ensembling",
    "export": "training.exporting",
    "publish": "model_cards.publishing",
    "read_pairs": "data.pairs",
    "train": "training.run",
}

__all__ = [
    "Index",
    "LikewiseError",
    "Matcher",
    "PairTrainer",
    "Recipe",
    "adapt",
    "calibrate",
    "distill",
    "ensemble",
    "export",
    "publish",
    "read_pairs",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
