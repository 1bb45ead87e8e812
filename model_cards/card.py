"""Writes a model's folder with its card. Every number on the card comes from the metrics.json beside it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml
from huggingface_hub import EvalResult, ModelCard, ModelCardData

from ..evaluation.caveats import goal_caveat, overlap_caveats
from ..evaluation.metrics import figures_of, interval
from ..flat_code import write_flat
from ..formats import CARD, PLOT
from ..inputs import joint_reading
from ..kinds.kind_registry import kind_modules
from ..matcher import Matcher, card_in
from ..rules import certainty
from ..storage.layouts import EXPORT, READING_CODE, RECIPE
from ..storage.metrics import Metrics, write_metrics
from ..storage.outputs import FolderOutput
from ..terminal import is_main_process
from .edits import with_edits
from .limitations import limitations
from .markdown import code, text
from .plot import plot_panels
from .showcase import showcase

# Stands where the model's name would, until `publish` knows the repository.
MODEL_PLACEHOLDER = "path/to/this-model"
_HELPERS: dict[str, Any] = {helper.__name__: helper for helper in (code, figures_of, goal_caveat, interval, text)}


def _metadata(matcher: Matcher, metrics: Metrics) -> ModelCardData:
    results = [
        EvalResult(
            task_type="text-classification",
            dataset_type=f"dev-{metrics['dev_data']['fingerprint']}",
            dataset_name="Dev pairs, cross-fitted" + ", sharing texts with training" * _shares_texts(metrics),
            dataset_split="validation",
            metric_type=name,
            metric_name=f"{name} ({text(head)})",
            metric_value=figure["value"],
        )
        for head, figures in metrics.get("dev", {}).get("heads", {}).items()
        for name, figure in figures_of(figures).items()
    ]
    return ModelCardData(
        library_name="transformers" if matcher.scorer.trainable else "likewise",
        pipeline_tag="text-classification",
        tags=["likewise", "sentence-similarity", "paraphrase-identification", matcher.scorer.kind],
        base_model=metrics.get("recipe", {}).get("backbone"),
        model_name=MODEL_PLACEHOLDER,
        eval_results=results or None,
    )


def _shares_texts(metrics: Metrics) -> bool:
    return bool(metrics["dev"].get("seen", {}).get("shared_texts"))


def _generated(matcher: Matcher, metrics: Metrics, shown: dict[str, Any] | None) -> str:
    return ModelCard.from_template(
        _metadata(matcher, metrics),
        template_str=Path(__file__).with_name("template.md.jinja").read_text(encoding="utf-8"),
        name=MODEL_PLACEHOLDER,
        scorer=matcher.scorer,
        metrics=metrics,
        is_export=matcher.scorer.layout is EXPORT and bool(matcher.scorer.models),
        first=matcher.scorer.without_reader(),
        showcase=shown,
        recipe=metrics.get("recipe", {}),
        limitations=list(limitations(metrics, matcher.scorer.decision.kinds)) if metrics else [],
        caveats=list(overlap_caveats(metrics["dev"])) if metrics else [],
        **_HELPERS,
    ).content


def _write_reading_code(folder: Path) -> None:
    folder.mkdir()
    (folder / "__init__.py").touch()
    write_flat([certainty, joint_reading, *kind_modules()], folder)


def write_folder(matcher: Matcher, folder: Path, earlier_card: str | None, private: bool = True) -> None:
    """Fill an empty folder with the model, its metrics, its recipe and its card.

    The card keeps the user's changes to `earlier_card`, which it replaces, and to the model's own.
    """
    matcher.write(folder, private)
    if matcher.scorer.layout is EXPORT and matcher.scorer.models:
        _write_reading_code(folder / READING_CODE)
    metrics: Metrics = (matcher.thresholds and matcher.metrics) or {}
    shown = None if private else showcase(matcher)
    if shown and metrics:
        write_metrics(folder, metrics | {"showcase": shown})
    if recipe := metrics.get("recipe"):
        (folder / RECIPE).write_text(yaml.safe_dump(recipe, sort_keys=False, allow_unicode=True), encoding="utf-8")
    if metrics.get("plots"):
        plot_panels(metrics["plots"], folder / PLOT)
    earlier: Sequence[str | None] = earlier_card, matcher.card
    card = with_edits(_generated(matcher, metrics, shown), [each for each in earlier if each])
    (folder / CARD).write_text(card, encoding="utf-8", errors="surrogateescape")


def save_with_card(matcher: Matcher, output: FolderOutput) -> None:
    """Of several processes, one writes."""
    if is_main_process():
        with output.staged() as folder:
            write_folder(matcher, folder, card_in(output.path))
    matcher.source, matcher.card = output.path, card_in(output.path)
