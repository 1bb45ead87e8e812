import json
import socket

import pytest
import torch
from safetensors.torch import load_file

import likewise
from likewise import LikewiseError, Matcher, PairTrainer
from likewise.training.callbacks import EarlyStopping, last_checkpoint
from tests.tiny import DEV, ROOT, TRAIN, read_rows, run_python

RECIPE = {
    "optimizer": "lookahead",
    "epochs": 3,
    "patience": 3,
    "checkpoint_steps": 4,
    "dropout": 0.1,
    "accumulation": 2,
}


class Killed(BaseException):
    pass


@pytest.fixture(scope="module")
def run(backbone):
    return lambda output, **flags: likewise.train(TRAIN, output, dev=DEV, backbone=backbone, **RECIPE | flags)


@pytest.fixture(scope="module")
def unbroken(run, tmp_path_factory):
    return run(tmp_path_factory.mktemp("unbroken") / "model").scorer.fingerprint()


def fail_at(monkeypatch, owner, name, call, fault):
    original, calls = getattr(owner, name), iter(range(1, 10**6))
    monkeypatch.setattr(
        owner, name, lambda *a, **k: fault(original, *a, **k) if next(calls) == call else original(*a, **k)
    )


def kill(*_, **__):
    raise Killed


@pytest.mark.parametrize(
    ("owner", "name", "call"),
    [
        (PairTrainer, "training_step", 3),
        (PairTrainer, "training_step", 27),
        (PairTrainer, "training_step", 45),
        (PairTrainer, "_save_rng_state", 5),
        (EarlyStopping, "save", 4),
        (Matcher, "write", 1),
    ],
    ids=[
        "before any checkpoint",
        "after an epoch",
        "within an epoch",
        "within a save",
        "at the end of a save",
        "at the very end",
    ],
)
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(
    run, unbroken, tmp_path, monkeypatch, owner, name, call
):
    fail_at(monkeypatch, owner, name, call, kill)
    with pytest.raises(Killed):
        run(tmp_path / "model")
    assert not (tmp_path / "model").exists()
    assert run(tmp_path / "model", resume=True).scorer.fingerprint() == unbroken
    assert run(tmp_path / "model", resume=True).scorer.fingerprint() == unbroken
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_resuming_after_a_real_kill(run, backbone, unbroken, tmp_path):
    code = f"""import os, signal, likewise
step = likewise.PairTrainer.training_step
def step_or_die(self, *arguments):
    return os.kill(os.getpid(), signal.SIGKILL) if self.state.global_step == 18 else step(self, *arguments)
likewise.PairTrainer.training_step = step_or_die
likewise.train({str(TRAIN)!r}, {str(tmp_path / "model")!r}, dev={str(DEV)!r}, backbone={str(backbone)!r}, **{RECIPE})"""
    assert run_python("-c", code, check=False).returncode == -9
    with pytest.raises(LikewiseError, match="--resume"):
        run(tmp_path / "model")
    with pytest.raises(LikewiseError, match="differs in seed"):
        run(tmp_path / "model", resume=True, seed=1)
    assert run(tmp_path / "model", resume=True).scorer.fingerprint() == unbroken


def test_a_nan_loss_stops_the_run_and_keeps_the_last_good_checkpoint(run, tmp_path, monkeypatch):
    fail_at(monkeypatch, PairTrainer, "compute_loss", 13, lambda original, *a, **k: original(*a, **k) * float("nan"))
    with pytest.raises(LikewiseError, match="NaN or infinite at step 7"):
        run(tmp_path / "model")
    checkpoint = last_checkpoint(tmp_path / "model.checkpoints")
    assert checkpoint.name == "checkpoint-4"
    assert all(weight.isfinite().all() for weight in load_file(checkpoint / "model.safetensors").values())


def test_two_processes_give_one_processs_gradients_and_one_whole_output(backbone, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    one, two = (
        run_python(*start, "-m", "tests.worker", backbone, tmp_path / name, cwd=ROOT)
        for name, start in (("one", []), ("two", launcher))
    )
    alone, together = (torch.load(tmp_path / name / "gradients.pt") for name in ("one", "two"))
    assert len(alone) == 4
    torch.testing.assert_close(together, alone, atol=1e-5, rtol=1e-3)
    assert one.stdout.count("Saved") == two.stdout.count("Saved") == 1
    assert json.loads((tmp_path / "two/scored-by-1.json").read_text()) == [50] * 4 + [3]
    first, second = (read_rows(tmp_path / name / "scored.csv") for name in ("one", "two"))
    assert [row["text_a"] for row in second] == [row["text_a"] for row in read_rows(TRAIN)]
    assert [float(row["event_probability"]) for row in second] == pytest.approx(
        [float(row["event_probability"]) for row in first], abs=1e-3
    )
