"""The Sohu 2021 system: two heads on one encoder, continued MLM, varied backbones, and a vote.

python examples/sohu_ensemble.py --train A/train.txt B/train.txt --dev A/valid.txt B/valid.txt --output runs/sohu
"""

import argparse
from pathlib import Path

import likewise

BACKBONES = [
    "sijunhe/nezha-base-wwm",
    "junnyu/roformer_chinese_base",
    "hfl/chinese-roberta-wwm-ext",
    "hfl/chinese-macbert-base",
    "nghuyong/ernie-1.0-base-zh",
]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--train", nargs="+", required=True)
parser.add_argument("--dev", nargs="+", required=True)
parser.add_argument("--output", type=Path, required=True)
parser.add_argument("--backbones", nargs="+", default=BACKBONES)
parser.add_argument("--implies", default="B:A")
parser.add_argument("--epochs", type=int)
parser.add_argument("--allow-pickle", action="store_true")
args = parser.parse_args()

members = []
for number, backbone in enumerate(args.backbones):
    adapted, member = args.output / f"adapted-{number}", args.output / f"member-{number}"
    if not adapted.exists():
        likewise.adapt(args.train, adapted, backbone=backbone, exclude=args.dev, allow_pickle=args.allow_pickle)
    likewise.train(
        args.train,
        member,
        dev=args.dev,
        recipe="sohu",
        backbone=adapted,
        implies=args.implies,
        epochs=args.epochs,
        resume=True,
    )
    members.append(member)

system = likewise.ensemble(members, args.dev, args.output / "ensemble", rule="vote", exclude=args.train)
assert system.metrics
print("mean F1:", system.metrics["dev"]["mean_f1"])
print("gain over the best member:", system.metrics["gain"]["f1"])
