"""Scores pairs on a Ray cluster. It needs `pip install "ray[data]"`, and likewise on every node.

    python examples/ray_job.py my-matcher pairs.parquet scored --workers 4

The input is a Parquet file or folder with the columns text_a and text_b. Ray joins the cluster that RAY_ADDRESS names,
or else starts one on this machine. On several machines, the input and the output must be on storage that all can reach.
"""

import argparse

import ray

from likewise import Matcher


class Scoring:
    """Each worker makes one, and keeps its model for all of its batches."""

    def __init__(self, matcher):
        self.matcher = matcher

    def __call__(self, batch):
        # A missing text is an empty one, which matches no other.
        result = self.matcher.predict(zip(batch["text_a"].fillna(""), batch["text_b"].fillna(""), strict=True))
        return batch.assign(**result.table, truncated=result.truncated)


parser = argparse.ArgumentParser(description=__doc__)
for name in ("model", "pairs", "output"):
    parser.add_argument(name)
parser.add_argument("--workers", type=int, default=2, help="each takes one core")
args = parser.parse_args()

# The model travels to the workers with the job, so only this machine needs its folder.
ray.data.read_parquet(args.pairs).map_batches(
    Scoring,
    fn_constructor_args=[Matcher.from_pretrained(args.model, device="cpu")],
    compute=ray.data.ActorPoolStrategy(min_size=1, max_size=args.workers),
    batch_size=2048,
    batch_format="pandas",
    num_cpus=1,
).write_parquet(args.output, mode=ray.data.SaveMode.ERROR)
