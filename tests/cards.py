"""Checks that hold for the card of any kind of model."""

import json
import re
import sys
from unittest.mock import patch

from huggingface_hub import ModelCard

from likewise import Matcher


def run_snippets(markdown, names=None):
    """Run the Python blocks in order, and return the names that they leave."""
    names = {} if names is None else names
    for snippet in re.findall(r"```python\n(.*?)```", markdown, re.DOTALL):
        with patch.object(sys, "path", [*sys.path]):
            exec(snippet, names)
    return names


def numbers_in(value):
    if isinstance(value, dict):
        return [number for key, item in value.items() if key != "curves" for number in numbers_in(item)]
    if isinstance(value, list):
        return [number for item in value for number in numbers_in(item)]
    return [value] if isinstance(value, int | float) else []


def assert_card_matches_metrics(folder):
    card, metrics = ModelCard.load(folder / "README.md"), json.loads((folder / "metrics.json").read_text())
    heads = metrics["dev"]["heads"]
    results = {result.metric_name: result.metric_value for result in card.data.eval_results}
    for head, figures in heads.items():
        figures = {name: figure for name, figure in figures.items() if isinstance(figure, dict)}
        cells = " | ".join("{value:.3f} ({low:.3f} to {high:.3f})".format(**figure) for figure in figures.values())
        assert f"| {head} | {cells} |" in card.text
        assert all(results[f"{name} ({head})"] == figure["value"] for name, figure in figures.items())
    forms = ("{:,}", "{:.0f}", "{:.2f}", "{:.3f}", "{:.4f}")
    known = {form.format(number) for number in numbers_in(metrics) for form in forms}
    prose = re.sub(r"```.*?```|`[^`]*`|## Versions.*|95%", "", card.text, flags=re.DOTALL)
    assert set(re.findall(r"(?<![\w.#-])-?\d(?:[\d,]*\d)?(?:\.\d+)?(?:e-\d+)?(?![\w;])", prose)) <= known
    assert Matcher.from_pretrained(folder).thresholds == metrics["thresholds"]
