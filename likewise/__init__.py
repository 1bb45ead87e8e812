"""Train, check and publish models that say whether two texts mean the same."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import LikewiseError

if TYPE_CHECKING:
    from .caching.cache import Cache
    from .data.loading import read_pairs
    from .exporting.exporter import export
    from .index import Index
    from .labelling.labeller import Labeller
    from .matcher import Matcher
    from .model_cards.publishing import publish
    from .training.recipe import Recipe
    from .training.trainer import PairTrainer
    from .training.workflows.adapt import adapt
    from .training.workflows.audit import audit
    from .training.workflows.calibrate import calibrate
    from .training.workflows.distill import distill
    from .training.workflows.ensemble import ensemble
    from .training.workflows.train import train

__version__ = "0.3.0"

# Loaded on first use, because torch and transformers take seconds to import.
_HOMES = {
    "Cache": "caching.cache",
    "Index": "index",
    "Labeller": "labelling.labeller",
    "Matcher": "matcher",
    "PairTrainer": "training.trainer",
    "Recipe": "training.recipe",
    "adapt": "training.workflows.adapt",
    "audit": "training.workflows.audit",
    "calibrate": "training.workflows.calibrate",
    "distill": "training.workflows.distill",
    "ensemble": "training.workflows.ensemble",
    "export": "exporting.exporter",
    "publish": "model_cards.publishing",
    "read_pairs": "data.loading",
    "train": "training.workflows.train",
}

__all__ = [
    "Cache",
    "Index",
    "Labeller",
    "LikewiseError",
    "Matcher",
    "PairTrainer",
    "Recipe",
    "adapt",
    "audit",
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
