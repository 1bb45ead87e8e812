"""The peers that need an environment of their own. Run there as `python -m benchmarks.other_tools JOB`.

Each job reads JSON on stdin, and prints JSON as its last line.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from .products import Products


def dedupe_library(folder: str, answers: int) -> dict[str, float]:
    """Its own active learning, with answers from the true links, and one-to-one links at its default threshold."""
    import dedupe

    products, start = Products.read(Path(folder)), time.perf_counter()
    left, right = (
        {f"{side}{row['id']}": {name: (float(cell) or None if name == "price" else cell) if cell else None for name, cell in row.items()} for row in rows}
        for side, rows in (("a", products.left), ("b", products.right))
    )
    _, name, other, price = products.left[0]
    corpus = [record[name] for record in (left | right).values()]
    fields = [dedupe.variables.String(name), dedupe.variables.Text(name, corpus=corpus)]
    fields += [dedupe.variables.Text(other, has_missing=True), dedupe.variables.Price(price, has_missing=True)]
    linker = dedupe.RecordLink(fields, num_cores=0)
    linker.prepare_training(left, right)
    for _ in range(answers):
        pair = linker.uncertain_pairs().pop()
        is_link = (pair[0]["id"], pair[1]["id"]) in products.links
        linker.mark_pairs({"match": [pair] * is_link, "distinct": [pair] * (not is_link)})
    linker.train()
    found = {(first[1:], second[1:]) for (first, second), _ in linker.join(left, right)}
    return {"f1": products.f1(found), "seconds": time.perf_counter() - start}


def cleanlab_ranking(cosines: list[float], labels: list[int]) -> list[int]:
    """The rows, most suspect first, from out-of-fold probabilities of a logistic model on the cosine."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    said = cross_val_predict(LogisticRegression(C=100), np.array(cosines)[:, None], labels, method="predict_proba")
    return get_label_quality_scores(np.array(labels), said).argsort().tolist()


def run_elsewhere(python: str, job: str, **arguments: Any) -> Any:
    command = [python, "-m", "benchmarks.other_tools", job]
    done = subprocess.run(command, input=json.dumps(arguments), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.load(sys.stdin))))
