"""The peers that need an environment of their own. Run there as `python -m benchmarks.other_tools JOB`.

Each job reads JSON on stdin, and prints JSON as its last line.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .known_tables import Linked
from .timing import fastest


def dedupe_library(folder: str, answers: int) -> dict[str, float]:
    """Its own active learning, with answers from the true links, and one-to-one links at its best threshold."""
    import dedupe

    products, start = Linked.read(Path(folder)), time.perf_counter()
    left, right = (
        {
            f"{side}{row['id']}": {
                name: (float(cell) or None if name == "price" else cell) if cell else None for name, cell in row.items()
            }
            for row in rows
        }
        for side, rows in (("a", products.left), ("b", products.right))
    )
    _, name, other, price = products.left[0]
    corpus, others = ([record[each] for record in (left | right).values() if record[each]] for each in (name, other))
    fields = [dedupe.variables.String(name), dedupe.variables.Text(name, corpus=corpus)]
    fields += [
        dedupe.variables.Text(other, corpus=others, has_missing=True),
        dedupe.variables.Price(price, has_missing=True),
    ]
    linker = dedupe.RecordLink(fields, num_cores=0)
    linker.prepare_training(left, right)
    for _ in range(answers):
        pair = linker.uncertain_pairs().pop()
        is_link = (pair[0]["id"], pair[1]["id"]) in products.links
        linker.mark_pairs({"match": [pair] * is_link, "distinct": [pair] * (not is_link)})
    linker.train()
    links = [((first[1:], second[1:]), score) for (first, second), score in linker.join(left, right, threshold=0)]
    best = max(products.f1({link for link, score in links if score >= cut}) for cut in np.linspace(0, 0.9, 19))
    return {"f1": best, "seconds": time.perf_counter() - start}


def cleanlab_ranking(cosines: list[float], labels: list[int]) -> list[int]:
    """The rows, most suspect first, from out-of-fold probabilities of a logistic model on the cosine."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_val_predict

    said = cross_val_predict(LogisticRegression(C=100), np.array(cosines)[:, None], labels, method="predict_proba")
    return get_label_quality_scores(np.array(labels), said).argsort().tolist()


def _runtimes(model_class: Any, backbone: str, folder: Path) -> dict[str, Any]:
    import torch
    from sentence_transformers import export_dynamic_quantized_onnx_model

    model_class(backbone).save(str(folder))
    onnx, level = (
        model_class(str(folder), backend="onnx"),
        "avx512_vnni" if torch.cpu.get_capabilities().get("avx512_vnni") else "avx2",
    )
    export_dynamic_quantized_onnx_model(onnx, level, str(folder), file_suffix="int8")
    return {
        "torch": model_class(str(folder)),
        "ONNX int8": model_class(str(folder), backend="onnx", model_kwargs={"file_name": "onnx/model_int8.onnx"}),
        "OpenVINO": model_class(str(folder), backend="openvino"),
    }


def sentence_transformers(backbone: str, pairs: list[list[str]]) -> dict[str, float]:
    """Seconds for the pairs on each runtime. Speed doesn't depend on the weights."""
    from sentence_transformers import CrossEncoder, SentenceTransformer

    with TemporaryDirectory() as name:
        cross, bi = (
            _runtimes(kind, backbone, Path(name) / kind.__name__) for kind in (CrossEncoder, SentenceTransformer)
        )
        runs = {f"cross-encoder, {runtime}": partial(model.predict, pairs) for runtime, model in cross.items()}
        sides = [text for pair in pairs for text in pair]
        runs |= {f"bi-encoder, {runtime}": partial(model.encode, sides) for runtime, model in bi.items()}
        return fastest(dict(runs))


def reader(name: str, pairs: list[list[str]]) -> dict[str, float]:
    """Seconds for a pretrained cross-encoder to read the pairs in both orders, on each runtime."""
    from sentence_transformers import CrossEncoder

    with TemporaryDirectory() as folder:
        both = [*pairs, *(pair[::-1] for pair in pairs)]
        runtimes = _runtimes(CrossEncoder, name, Path(folder))
        return fastest({runtime: partial(model.predict, both) for runtime, model in runtimes.items()})


def _cosine_peer(
    dedupe: Callable[[list[str], float], Any], clusters: Callable[[Any, list[str]], list[Any]], job: dict[str, Any]
) -> dict[str, Any]:
    """At the threshold that gives the dev pairs their best F1: its seconds, and the test pairs that share a cluster."""

    def together(texts: list[str], threshold: float) -> np.ndarray:
        found = clusters(dedupe(list(dict.fromkeys(texts)), threshold), texts)
        return np.array([first == second for first, second in zip(found[::2], found[1::2], strict=True)])

    def f1(threshold: float) -> float:
        said = together(job["dev"], threshold)
        return 2 * (said @ np.array(job["labels"])) / (said.sum() + sum(job["labels"]))

    threshold = max(np.arange(0.6, 0.96, 0.025).tolist(), key=f1)
    seconds = fastest({"run": partial(dedupe, job["texts"], threshold)})["run"]
    return {"seconds": seconds, "threshold": threshold, "together": together(job["test"], threshold).tolist()}


def semhash(backbone: str, **job: Any) -> dict[str, Any]:
    """With a static model that model2vec distils from the same backbone."""
    from model2vec.distill import distill
    from semhash import SemHash

    model = distill(backbone)

    def clusters(result: Any, texts: list[str]) -> list[str]:
        kept = {each.record: each.duplicates[0][0] for each in result.filtered if each.duplicates}
        return [kept.get(text, text) for text in texts]

    return _cosine_peer(lambda texts, at: SemHash.from_records(texts, model=model).self_deduplicate(at), clusters, job)


def paraphrase_mining(backbone: str, texts: list[str], **_: Any) -> dict[str, float]:
    from sentence_transformers import SentenceTransformer, util

    with TemporaryDirectory() as name:
        model = _runtimes(SentenceTransformer, backbone, Path(name))["ONNX int8"]
        return fastest({"seconds": partial(util.paraphrase_mining, model, texts)}, 1)


def run_elsewhere(python: str, job: str, **arguments: Any) -> Any:
    command = [python, "-m", "benchmarks.other_tools", job]
    done = subprocess.run(command, input=json.dumps(arguments), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.load(sys.stdin))))
