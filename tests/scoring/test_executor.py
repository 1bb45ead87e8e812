import os
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from likewise import Matcher
from likewise.scoring import executor
from likewise.scoring.executor import Executor
from likewise.tables.writing import write_table
from tests.scoring.calls import die_once, process_id
from tests.tiny import HEADLINES, PAIRS

TEXTS = [f"{text}{end}" for end in ("", " today", ", police say") for text in HEADLINES]
MANY_PAIRS = [*PAIRS, *pairwise(TEXTS)]


@pytest.fixture(scope="module")
def export(trained, in_int8):
    return in_int8(trained("bi"))


@pytest.fixture
def workers(monkeypatch):
    """Calling it makes even little work start two workers."""

    def turn_on():
        monkeypatch.setattr(executor, "thread_count", lambda: 2)
        monkeypatch.setattr(executor, "CHARACTERS_FOR_A_WORKER", 100)

    return turn_on


def _scores_with_a_death(shared, tmp_path):
    mark, sizes = tmp_path / f"{os.getpid()}.died", [100] * len(MANY_PAIRS)
    parts = shared._map(die_once, sizes, lambda piece: (mark, MANY_PAIRS[piece]))
    assert mark.exists()
    return np.concatenate(parts)


def test_worker_processes_give_one_processs_results(export, workers):
    alone = Matcher.from_pretrained(export)
    expected, clusters, vectors = alone.predict(MANY_PAIRS), alone.dedupe(TEXTS), alone.scorer.embed(TEXTS)
    workers()
    shared = Executor(alone.scorer)
    assert os.getpid() not in shared._map(process_id, [100] * 200, lambda piece: ())
    found = shared.predict(MANY_PAIRS, alone.scorer.decision)
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=1e-5)
    assert found.heads == expected.heads and (found.answers["event"] == expected.answers["event"]).all()
    np.testing.assert_array_equal(shared.embed(TEXTS).vectors, vectors.vectors)
    np.testing.assert_array_equal(alone.dedupe(TEXTS), clusters)


def test_when_a_worker_dies_this_process_goes_on(export, workers, tmp_path):
    workers()
    scorer = Matcher.from_pretrained(export).scorer
    np.testing.assert_allclose(
        _scores_with_a_death(Executor(scorer), tmp_path), scorer.score(MANY_PAIRS).logits, atol=1e-4
    )


def test_a_script_without_a_main_guard_runs_once_and_ends_quietly(export, tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import likewise, likewise.scoring.executor as executor\n"
        "executor.CHARACTERS_FOR_A_WORKER = 100\n"
        "pairs = [(f'The order {at} is late', 'Where is my parcel') for at in range(500)]\n"
        f"matcher = likewise.Matcher.from_pretrained({str(export)!r})\n"
        "print(len(matcher.predict(pairs).matches), matcher.executor._local.count)\n"
    )
    two_cores = os.environ | {"OMP_NUM_THREADS": "2"}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=two_cores)
    assert (done.stdout, done.stderr) == ("500 2\n", "")


def test_a_ray_cluster_of_two_nodes_gives_one_processs_results_though_a_worker_dies(
    export, cli, ray_on_loopback, tmp_path
):
    import ray
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 80_000_000, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        for name, texts in {"all": TEXTS, "left": TEXTS[:150], "right": TEXTS[150:]}.items():
            write_table(tmp_path / f"{name}.csv", ["text"], [[text] for text in texts])
        for job in (
            ["dedupe", export, tmp_path / "all.csv"],
            ["link", export, tmp_path / "left.csv", tmp_path / "right.csv"],
        ):
            alone, shared = cli(*job), cli(*job, "--ray", cluster.address)
            assert shared.code == 0, shared.err
            assert [row.split(",")[:2] for row in shared.out.splitlines()] == [
                row.split(",")[:2] for row in alone.out.splitlines()
            ]
        matcher = Matcher.from_pretrained(export)
        np.testing.assert_array_equal(matcher.dedupe(TEXTS, ray=cluster.address), matcher.dedupe(TEXTS))
        assert len(ray.nodes()) == 2
        found = _scores_with_a_death(Executor(matcher.scorer, cluster.address), tmp_path)
        np.testing.assert_allclose(found, matcher.scorer.score(MANY_PAIRS).logits, atol=1e-4)
    finally:
        ray.shutdown()
        cluster.shutdown()
