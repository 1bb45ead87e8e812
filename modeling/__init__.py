"""The models. Importing this package registers them with transformers' Auto classes.

A model's files are copied into its checkpoint, with all that they import of likewise. So they need only torch, NumPy
and transformers, and keep to what transformers 4.57 also has.
"""

from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from .base import PairModel
from .bi_encoder import BiEncoderForSequenceClassification
from .configuration import BiEncoderConfig, CrossEncoderConfig, PairConfig
from .cross_encoder import CrossEncoderForSequenceClassification

ARCHITECTURES: dict[str, type[PairModel]] = {
    "bi": BiEncoderForSequenceClassification,
    "cross": CrossEncoderForSequenceClassification,
}

for _model in ARCHITECTURES.values():
    AutoConfig.register(_model.config_class.model_type, _model.config_class, exist_ok=True)
    AutoModel.register(_model.config_class, _model, exist_ok=True)
    AutoModelForSequenceClassification.register(_model.config_class, _model, exist_ok=True)

__all__ = [
    "ARCHITECTURES",
    "BiEncoderConfig",
    "BiEncoderForSequenceClassification",
    "CrossEncoderConfig",
    "CrossEncoderForSequenceClassification",
    "PairConfig",
    "PairModel",
]
