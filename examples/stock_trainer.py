"""Fine-tunes a published model with transformers' own Trainer. This file doesn't need likewise.

python examples/stock_trainer.py me/my-matcher examples/train.csv --output runs/tuned
likewise calibrate runs/tuned --dev examples/dev.csv --overwrite

The file has the columns text_a and text_b, and label_NAME for each head.
"""

import argparse
import csv
from pathlib import Path

from datasets import Dataset
from transformers import AutoModel, AutoTokenizer, Trainer, TrainingArguments

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model")
parser.add_argument("pairs", type=Path)
parser.add_argument("--output", required=True)
args = parser.parse_args()

model = AutoModel.from_pretrained(args.model, trust_remote_code=True)
tokenizer = AutoTokenizer.from_pretrained(args.model, trust_remote_code=True)


def encode(row: dict[str, str]) -> dict[str, object]:
    labels = [float(row[f"label_{head}"] or -100) for head in model.config.heads]  # -100 is a blank
    return {**tokenizer(row["text_a"], row["text_b"], truncation=True), "labels": labels}


with args.pairs.open(encoding="utf-8", newline="") as file:
    pairs = Dataset.from_list([encode(row) for row in csv.DictReader(file)])

settings = TrainingArguments(args.output, num_train_epochs=1, per_device_train_batch_size=32, save_strategy="no")
trainer = Trainer(model, settings, train_dataset=pairs, processing_class=tokenizer)
trainer.train()
trainer.save_model()
