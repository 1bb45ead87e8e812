"""Run by .ci/check-old-loaders: `save` with this checkout, and then `load` with another transformers alone."""

import json
import sys
from pathlib import Path

import numpy as np

step, root = sys.argv[1], Path(sys.argv[2])
if step == "save":
    import likewise
    from tests.tiny import DEV, HEADLINES, PAIRS, TRAIN, save_backbone, save_rotary_backbone

    pairs, answers = [*PAIRS[:8], (" ".join(HEADLINES[:30]), "storm [SEP] river"), ("Order 104", "Order 140")], {}
    settings = {"dev": DEV, "backbone": save_backbone(root / "backbone"), "implies": "event:topic", "epochs": 1}
    for architecture in ("bi", "cross"):
        matcher = likewise.train(TRAIN, root / architecture, architecture=architecture, **settings)
        answers[architecture] = matcher.predict(pairs).probabilities.tolist()
    for family in ("qwen3", "gemma3_text", "modernbert"):
        settings["backbone"] = save_rotary_backbone(root / f"{family}-backbone", family)
        matcher = likewise.train(TRAIN, root / family, recipe="quick", **settings | {"epochs": 0})
        answers[family] = matcher.predict(pairs).probabilities.tolist()
    (root / "answers.json").write_text(json.dumps([pairs, answers]))
else:
    # This environment's `kernels` is too new for an older transformers, which does without it.
    sys.modules["likewise"] = sys.modules["kernels"] = None
    import transformers

    pairs, answers = json.loads((root / "answers.json").read_text())
    for name, expected in answers.items():
        folder = str(root / name)
        for _ in ("as published", "as saved again by this transformers"):
            model = transformers.AutoModel.from_pretrained(folder, trust_remote_code=True)
            tokenizer = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
            inputs = tokenizer(*map(list, zip(*pairs, strict=True)), padding=True, return_tensors="pt")
            np.testing.assert_allclose(model(**inputs).logits.sigmoid().detach(), expected, atol=1e-4)
            folder += f"_{transformers.__version__.replace('.', '_')}"
            model.save_pretrained(folder)
            tokenizer.save_pretrained(folder)
        classify = transformers.pipeline("text-classification", str(root / name), trust_remote_code=True, top_k=None)
        (row,) = classify([{"text": pairs[0][0], "text_pair": pairs[0][1]}])
        np.testing.assert_allclose(sorted(each["score"] for each in row), sorted(expected[0]), atol=1e-4)
    print(f"transformers {transformers.__version__}: both architectures and the rotary backbones load and agree")
