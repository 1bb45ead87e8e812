"""A recipe: every choice of a training run, typed and validated. It is saved with the model."""

from pathlib import Path
from typing import Any, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from ..errors import LikewiseError
from ..evaluation.thresholds import Goal
from ..storage.outputs import PathLike

DEFAULT_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SHIPPED = Path(__file__).parent / "recipes"


class Recipe(BaseModel):
    """docs/training.md describes each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    backbone: str | None = DEFAULT_BACKBONE
    architecture: Literal["bi", "cross"] = "bi"
    head: Literal["evidence", "cls", "sbert", "additive"] = "evidence"
    co_attention: bool | None = None
    alignment_evidence: bool | None = None
    gated: bool = True
    symmetric: bool = True
    implies: list[str] = []
    meaning: dict[str, str] = {}

    max_length: int = Field(default=128, ge=8)
    max_tokens: int = Field(default=4096, ge=8, le=8192)
    long_texts: Literal["windows", "truncate"] = "windows"

    seed: int = Field(default=0, ge=0, lt=2**31)
    probe_pairs: int = Field(default=800, ge=0)
    probe_c: float | None = Field(default=None, gt=0)
    epochs: int = Field(default=2, ge=0)
    patience: int = Field(default=1, ge=1)
    batch_size: int = Field(default=32, ge=1)
    accumulation: int = Field(default=1, ge=1)
    optimizer: Literal["adamw", "lookahead"] = "adamw"
    learning_rate: float | None = Field(default=None, gt=0)
    bottom_rate: float = Field(default=0.15, gt=0, le=1)
    head_learning_rate: float = Field(default=4e-3, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    warmup: float = Field(default=0.1, ge=0, lt=1)
    clipping: float = Field(default=1.0, ge=0)
    freeze: Literal["nothing", "embeddings", "encoder"] = "embeddings"
    mixed_precision: bool = True
    checkpoint_steps: int = Field(default=500, ge=1)

    dropout: float | None = Field(default=0.0, ge=0, lt=1)
    head_dropout: float = Field(default=0.1, ge=0, lt=1)
    dropout_samples: int = Field(default=1, ge=1)
    focal_gamma: float = Field(default=0.0, ge=0)
    r_drop: float = Field(default=0.0, ge=0)
    fgm: float = Field(default=0.0, ge=0)
    swap: bool = False
    cross_label: bool = False
    replay_share: float = Field(default=0.2, gt=0, lt=1)

    precision: float | None = Field(default=None, gt=0, le=1)
    threshold: float | None = Field(default=None, gt=0, lt=1)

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
    def load(cls, recipe: "Recipe | PathLike" = "default", **overrides: Any) -> "Recipe":
        """A shipped recipe's name or a YAML or JSON file, overruled by any `overrides` that are not None."""
        settings = recipe.model_dump() if isinstance(recipe, Recipe) else _read(recipe)
        try:
            return cls.model_validate(
                settings | {name: value for name, value in overrides.items() if value is not None}
            )
        except ValidationError as error:
            faults = (
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ").replace("Value error, ", "")
                for fault in error.errors()
            )
            problems = "; ".join(faults).replace("Extra inputs are not permitted", "there is no such setting")
            raise LikewiseError(f"The recipe is not valid. {problems}.") from None

    @property
    def goal(self) -> Goal:
        return Goal(self.precision, self.threshold)

    def model_settings(self) -> dict[str, Any]:
        """The fields of the model's config."""
        shared = ("head", "symmetric", "max_tokens", "long_texts", "head_dropout", "dropout_samples", "focal_gamma")
        settings = {name: getattr(self, name) for name in shared} | {"window_length": self.max_length}
        for part in ("co_attention", "alignment_evidence"):
            settings[part] = self.head == "evidence" if getattr(self, part) is None else getattr(self, part)
        return settings | ({"gated": self.gated} if self.architecture == "cross" else {})

    def published(self) -> dict[str, Any]:
        """The settings without any local path: a backbone from a folder must be named again."""
        is_local = self.backbone is None or Path(self.backbone).exists()
        return self.model_dump() | ({"backbone": None} if is_local else {})


def _read(recipe: PathLike) -> dict[str, Any]:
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
