"""Writes a model's folder with its card. Every number on the card comes from the metrics.json beside it."""

from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..evaluation.metrics import HEAD_METRICS
from ..matcher import Matcher
from ..scoring.backends.pytorch import TorchScorer
from ..storage.outputs import PathLike, new_folder
from ..terminal import is_main_process
from .limitations import limitations
from .markdown import interval, text
from .plot import plot_curves

# Stands where the model's name would, until `publish` knows the repository.
MODEL_PLACEHOLDER = "path/to/this-model"


def _metadata(matcher: Matcher, metrics: dict[str, Any]) -> ModelCardData:
    results = [
        EvalResult(
            task_type="text-classification",
            dataset_type=f"dev-{metrics['dev_data']['fingerprint']}",
            dataset_name="Dev pairs, cross-fitted",
            dataset_split="validation",
            metric_type=name,
            metric_name=f"{name} ({text(head)})",
            metric_value=figures[name]["value"],
        )
        for head, figures in metrics.get("dev", {}).get("heads", {}).items()
        for name in HEAD_METRICS
    ]
    return ModelCardData(
        library_name="transformers" if isinstance(matcher.scorer, TorchScorer) else "likewise",
        pipeline_tag="text-classification",
        tags=["likewise", "sentence-similarity", "paraphrase-identification", matcher.scorer.kind],
        base_model=metrics.get("recipe", {}).get("backbone"),
        model_name=MODEL_PLACEHOLDER,
        eval_results=results or None,
    )


def write_folder(matcher: Matcher, folder: Path) -> None:
    """Fill an empty folder with the model, its metrics, its recipe and its card."""
    matcher.write(folder)
    metrics = (matcher.thresholds and matcher.metrics) or {}
    recipe = metrics.get("recipe", {})
    if recipe:
        (folder / "recipe.yaml").write_text(
            yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True), encoding="utf-8"
        )
    if metrics:
        plot_curves(metrics["curves"], folder / "curves.png")
    ModelCard.from_template(
        _metadata(matcher, metrics),
        template_str=Path(__file__).with_name("template.md.jinja").read_text(encoding="utf-8"),
        name=MODEL_PLACEHOLDER,
        scorer=matcher.scorer,
        loads_alone=isinstance(matcher.scorer, TorchScorer),
        metrics=metrics,
        recipe=recipe,
        metric_names=HEAD_METRICS,
        limitations=list(limitations(metrics)) if metrics else [],
        text=text,
        interval=interval,
    ).save(folder / "README.md")


def save_with_card(matcher: Matcher, output: PathLike, overwrite: bool = False) -> None:
    """Of several processes, one writes."""
    if is_main_process():
        with new_folder(output, overwrite) as folder:
            write_folder(matcher, folder)
