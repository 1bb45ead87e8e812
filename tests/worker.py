"""Run by test_scale.py, alone and under torchrun: trains and predicts by the command line, and records the work."""

import json
import os
import sys
from pathlib import Path

import torch

from likewise import Matcher, PairTrainer
from likewise.cli import app, predicting
from tests.tiny import DEV, TRAIN, read_rows, write_rows

backbone, folder, rank = sys.argv[1], Path(sys.argv[2]), os.environ.get("RANK", "0")
folder.mkdir(exist_ok=True)
# 57 rows leave a last step that two processes can't share evenly, and the blanks make their label counts differ.
rows = [
    [a, b, topic if at % 3 else "", "" if at % 3 == 1 else event]
    for at, (a, b, topic, event) in enumerate(map(dict.values, read_rows(TRAIN)[:57]))
]
pairs = write_rows(folder / f"pairs-{rank}.csv", [list(read_rows(TRAIN)[0]), *rows])
recipe = folder / f"recipe-{rank}.json"
recipe.write_text(
    json.dumps(
        {"epochs": 1, "batch_size": 16, "accumulation": 2, "dropout": 0, "head_dropout": 0, "mixed_precision": False}
    )
)

gradients, clip = [], PairTrainer._clip_grad_norm


def record(trainer, model):
    gradients.append([weight.grad.clone() for weight in model.parameters() if weight.requires_grad])
    return clip(trainer, model)


PairTrainer._clip_grad_norm = record
train = ["train", pairs, "--dev", DEV, "--backbone", backbone, "--recipe", recipe, "-o", folder / "model"]
app(list(map(str, train)), standalone_mode=False)

sizes, predict = [], Matcher.predict
Matcher.predict = lambda self, pairs, **options: (
    sizes.extend([len(pairs)] * bool(pairs)) or predict(self, pairs, **options)
)
predicting._CHUNK_ROWS = 100
app(list(map(str, ["predict", folder / "model", TRAIN, "-o", folder / "scored.csv"])), standalone_mode=False)
(folder / f"scored-by-{rank}.json").write_text(json.dumps(sizes))
if rank == "0":
    torch.save(gradients, folder / "gradients.pt")
