"""`make gpu-check`: trains, resumes and predicts on a GPU, with no network. Without a GPU it fails.

The encoder is a random one of MiniLM's size. `--device cpu` tries the script itself, and proves nothing of GPUs.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

os.environ["HF_HUB_OFFLINE"] = "1"

import numpy as np
import torch

import likewise
from likewise.training.callbacks import Checkpoints
from tests.tiny import DEV, HEADLINES, PAIRS, TRAIN, save_backbone, save_classifier

MINILM = {"hidden_size": 384, "num_hidden_layers": 6, "num_attention_heads": 12, "intermediate_size": 1536}
# The most that a probability may differ from fp32 on the CPU, in the mean over the pairs.
TOLERANCES = {"float32": 1e-3, "float16": 0.01, "bfloat16": 0.03}


def expect(is_right: bool, finding: str) -> None:
    print("ok    " if is_right else "FAILED", finding, flush=True)
    if not is_right:
        sys.exit(1)


def train_with_a_break(folder: Path, **settings: Any) -> likewise.Matcher:
    """Is interrupted after its first checkpoint, and resumed."""
    saved = Checkpoints.on_save

    def then_stop(*arguments: Any, **keywords: Any) -> None:
        saved(*arguments, **keywords)
        raise KeyboardInterrupt

    try:
        with patch.object(Checkpoints, "on_save", then_stop):
            likewise.train(TRAIN, folder, **settings)
    except KeyboardInterrupt:
        return likewise.train(TRAIN, folder, resume=True, **settings)
    raise RuntimeError("The run wrote no checkpoint.")


def check(name: str, settings: dict[str, Any], device: str, scratch: Path, timed: int) -> None:
    folder = scratch / name
    training: dict[str, Any] = settings | {"dev": DEV, "epochs": 1, "checkpoint_steps": 5}
    whole = likewise.train(TRAIN, folder, **training)
    model = whole.scorer.models[0].trainable
    assert model and whole.metrics
    where, arithmetic = model.device.type, whole.metrics["training"]["arithmetic"]
    expect(where == torch.device(device).type, f"{name}: trained on {where}, in {arithmetic}")
    resumed = train_with_a_break(scratch / f"{name}-resumed", **training)
    gap = np.abs(resumed.predict(PAIRS).probabilities - whole.predict(PAIRS).probabilities).mean()
    expect(gap < 0.03, f"{name}: a resumed run differs from an unbroken one by {gap:.4f}")
    exact = likewise.Matcher.from_pretrained(folder, device="cpu").predict(PAIRS).probabilities
    many = [(f"{HEADLINES[at % 162]} {at}", f"{HEADLINES[at % 161]} {at}") for at in range(timed)]
    for dtype, tolerance in TOLERANCES.items():
        matcher = likewise.Matcher.from_pretrained(folder, device=device, dtype=dtype)
        gap, start = np.abs(matcher.predict(PAIRS).probabilities - exact).mean(), time.perf_counter()
        matcher.predict(many)
        rate = len(many) / (time.perf_counter() - start)
        expect(gap < tolerance, f"{name}, {dtype}: {gap:.4f} from fp32 on the CPU; {rate:,.0f} pairs a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    if device != "cpu" and not torch.cuda.is_available():
        sys.exit(f"There is no CUDA GPU that torch {torch.__version__} can use, so nothing was checked.")
    with tempfile.TemporaryDirectory() as folder:
        scratch, sizes = Path(folder), {} if device == "cpu" else MINILM
        shared = {"backbone": save_backbone(scratch / "backbone", **sizes)}
        kinds: dict[str, dict[str, Any]] = {
            "bi": {},
            "cross": {"architecture": "cross"},
            "cascade": {"recipe": "best", "reader": save_classifier(scratch / "reader", **sizes)},
        }
        for name, settings in kinds.items():
            check(name, shared | settings, device, scratch, timed=100 if device == "cpu" else 10_000)


if __name__ == "__main__":
    main()
