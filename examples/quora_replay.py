"""The Quora study's last row: a cross-encoder with swapping and R-Drop, and a fifth of its pairs from PAWS.

python examples/quora_replay.py quora-train.csv paws-train.tsv --test quora-test.csv paws-test.tsv --output runs/quora
"""

import argparse

import likewise

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("quora")
parser.add_argument("paws")
parser.add_argument("--test", nargs="+", required=True)
parser.add_argument("--output", required=True)
parser.add_argument("--backbone")
parser.add_argument("--epochs", type=int)
args = parser.parse_args()

matcher = likewise.train(
    args.quora, args.output, recipe="quora", replay=args.paws, backbone=args.backbone, epochs=args.epochs
)
for file in args.test:
    report = matcher.evaluate(file, exclude=[args.quora, args.paws])
    accuracy = report["heads"][matcher.heads[0]]["accuracy"]["value"]
    print(f"{file}: accuracy {accuracy:.3f}, flip rate {report['flip_rate']['value']:.3f}")
