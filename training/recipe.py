"""A recipe: every choice of a training run, typed and validated. It is saved with the model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ConfigDict, Field, ValidationError, field_validator, model_validator

from ..errors import LikewiseError
from ..storage.outputs import PathLike
from .methods import Methods

if TYPE_CHECKING:
    from ..scoring.decision import Goal

DEFAULT_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SHIPPED = Path(__file__).parent / "recipes"


# The settings that fix a model's shape, which training it further can't change.
SHAPE = (
    "backbone",
    "prompt",
    "architecture",
    "head",
    "co_attention",
    "alignment_evidence",
    "conflicts",
    "gated",
    "symmetric",
)


def _setting(default: Any, description: str, **limits: Any) -> Any:
    return Field(default=default, description=description, **limits)


class Recipe(Methods):
    """Every choice of a training run. Each field is also a flag of `train`, and docs/training.md says more of it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    backbone: str | None = _setting(
        DEFAULT_BACKBONE, "A Hugging Face text encoder: a Hub id or a folder. By default, one for the texts' language."
    )
    prompt: str | None = _setting(None, "What the encoder reads before each text, in place of the backbone's own.")
    architecture: Literal["bi", "cross"] = _setting("bi", "bi or cross.")
    cascade: bool = _setting(False, "Also train a pretrained cross-encoder, which reads the likely pairs.")
    head: Literal["evidence", "cls", "sbert", "additive"] = _setting("evidence", "evidence, cls, sbert or additive.")
    co_attention: bool | None = _setting(None, "By default on for the evidence head.")
    alignment_evidence: bool | None = _setting(None, "By default on for the evidence head.")
    conflicts: bool = _setting(True, "Evidence from numbers, denials, names and order, for the evidence head.")
    gated: bool = _setting(True, "The cross-encoder's gated join.")
    symmetric: bool = _setting(True, "Whether the texts' order is ignored.")
    implies: list[str] = _setting([], "B:A, where yes for head B means yes for head A.")
    meaning: dict[str, str] = _setting({}, "HEAD=WORDS: what a match means, for the card.")

    max_length: int = _setting(128, "Tokens that the encoder sees at once; longer texts take several windows.", ge=8)
    max_tokens: int = _setting(4096, "Tokens that are read of each text.", ge=8, le=8192)
    long_texts: Literal["windows", "truncate"] = _setting("windows", "windows or truncate.")

    seed: int = _setting(0, "Seeds the split, the order and the weights.", ge=0, lt=2**31)
    probe_pairs: int = _setting(800, "Pairs that the probe is fitted on.", ge=0)
    probe_c: float | None = _setting(None, "The inverse of the probe's penalty. By default cross-validated.", gt=0)
    epochs: int = _setting(2, "The most passes over the data.", ge=0)
    patience: int = _setting(1, "Epochs without a gain before stopping.", ge=1)
    batch_size: int = _setting(32, "Pairs in a step, over all processes.", ge=1)
    accumulation: int = _setting(1, "Parts that a step is computed in.", ge=1)
    optimizer: Literal["adamw", "lookahead"] = _setting("adamw", "adamw or lookahead.")
    learning_rate: float | None = _setting(None, "The encoder's top layer's rate. By default from its width.", gt=0)
    bottom_rate: float = _setting(0.15, "The lowest layer's share of that rate.", gt=0, le=1)
    head_learning_rate: float = _setting(4e-3, "The head's rate.", gt=0)
    weight_decay: float = _setting(0.01, "Not on biases and norms.", ge=0)
    warmup: float = _setting(0.1, "The share of steps that the rate rises for.", ge=0, lt=1)
    clipping: float = _setting(1.0, "Of the gradient's norm.", ge=0)
    freeze: Literal["nothing", "embeddings", "encoder"] = _setting("embeddings", "embeddings, encoder or nothing.")
    mixed_precision: bool = _setting(True, "On a GPU, and on a CPU with AVX-512 bf16.")
    checkpoint_steps: int = _setting(500, "Steps between checkpoints.", ge=1)

    dropout: float | None = _setting(0.0, "The encoder's, while training; null keeps the backbone's.", ge=0, lt=1)
    head_dropout: float = _setting(0.1, "The head's.", ge=0, lt=1)
    dropout_samples: int = _setting(1, "Multi-sample dropout: masks before the head, averaged.", ge=1)
    focal_gamma: float = _setting(0.0, "Focal loss.", ge=0)

    precision: float | None = _setting(None, "Choose thresholds for this precision, not for the best F1.", gt=0, le=1)
    threshold: float | None = _setting(None, "Fix the thresholds.", gt=0, lt=1)

    @field_validator("dropout", mode="before")
    @classmethod
    def _null_as_typed(cls, value: Any) -> Any:
        return None if value == "null" else value

    @field_validator("backbone", mode="before")
    @classmethod
    def _path_as_text(cls, value: Any) -> Any:
        return str(value) if isinstance(value, Path) else value

    @field_validator("implies", mode="before")
    @classmethod
    def _one_rule_as_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.head == "cls" and self.architecture != "cross":
            raise ValueError("the cls head reads both texts at once, so it needs architecture: cross")
        if self.epochs == 0 and not (self.head == "evidence" and self.probe_pairs):
            raise ValueError("with epochs: 0 only the probe learns, so it needs head: evidence and probe_pairs")
        if self.precision and self.threshold:
            raise ValueError("give precision or threshold, not both")
        return self

    @classmethod
    def load(cls, recipe: Recipe | PathLike = "default", **overrides: Any) -> Recipe:
        """A shipped recipe's name or a YAML or JSON file, overruled by any `overrides` that are not None."""
        settings = recipe.model_dump() if isinstance(recipe, Recipe) else _read(recipe)
        try:
            return cls.model_validate(_overruled(settings, given_settings(overrides)))
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ").replace("Value error, ", "")
                for fault in error.errors()
            )
            problems = "; ".join(faults).replace("Extra inputs are not permitted", "there is no such setting")
            raise LikewiseError(f"The recipe is not valid. {problems}.") from None

    @property
    def goal(self) -> Goal:
        from ..scoring.decision import Goal

        return Goal(self.precision, self.threshold)

    def model_settings(self) -> dict[str, Any]:
        """The fields of the model's config."""
        shared = ("head", "symmetric", "max_tokens", "long_texts", "head_dropout", "dropout_samples", "focal_gamma")
        settings = {name: getattr(self, name) for name in shared} | {
            "window_length": self.max_length,
            "conflicts": self.conflicts,
        }
        for part in ("co_attention", "alignment_evidence"):
            settings[part] = self.head == "evidence" if getattr(self, part) is None else getattr(self, part)
        settings["opening_evidence"] = settings["alignment_evidence"] and self.long_texts == "windows"
        return settings | ({"gated": self.gated} if self.architecture == "cross" else {})

    def published(self) -> dict[str, Any]:
        """The settings without any local path: a backbone from a folder must be named again."""
        is_local = self.backbone is None or Path(self.backbone).exists()
        return self.model_dump() | ({"backbone": None} if is_local else {})


def given_settings(overrides: dict[str, Any]) -> dict[str, Any]:
    """Those that are not None, with `directional` as the setting that it stands for."""
    given = {name: value for name, value in overrides.items() if value is not None}
    if given.pop("directional", False):
        given["symmetric"] = False
    return given


def _overruled(settings: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """A flag also overrules those of a file's settings that can't stand beside it."""
    if given.get("architecture") == "bi" and settings.get("head") == "cls":
        # The Sohu system's bi-encoder.
        settings = settings | {"head": "sbert", "co_attention": True}
    if "precision" in given or "threshold" in given:
        settings = settings | {"precision": None, "threshold": None}
    return settings | given


def _read(recipe: PathLike) -> dict[str, Any]:
    import yaml

    shipped = {file.stem: file for file in _SHIPPED.glob("*.yaml")}
    file = shipped.get(str(recipe), Path(recipe))
    if not file.is_file():
        raise LikewiseError(f"There is no recipe {recipe}. Give a YAML file, or one of {', '.join(sorted(shipped))}.")
    try:
        settings = yaml.safe_load(file.read_bytes()) or {}
    except yaml.YAMLError as error:
        raise LikewiseError(f"{recipe} is not valid YAML: {' '.join(str(error).split())}.") from None
    if not isinstance(settings, dict):
        raise LikewiseError(f"{recipe} must hold settings, one to a line, such as 'epochs: 2'.")
    return settings
