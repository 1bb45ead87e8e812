import threading
from functools import partial

import numpy as np
import pytest
import torch

import likewise
from likewise.scoring.workers import Workers
from tests.tiny import HEADLINES, PAIRS

MANY = [*PAIRS, *((b, a) for a, b in PAIRS[:20]), (" ".join(HEADLINES[:30]), HEADLINES[2]), ("", "storm"), ("a", "A")]


@pytest.fixture
def three_threads():
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(1)


@pytest.mark.parametrize("is_exported", [False, True])
def test_several_workers_give_the_answers_of_one(folder, in_int8, is_exported, request, monkeypatch):
    matcher = likewise.Matcher.from_pretrained(in_int8(folder) if is_exported else folder)
    alone, backend, threads = matcher.predict(MANY).probabilities, matcher.scorer.backend, set()
    run = backend.run_encoder
    monkeypatch.setattr(backend, "run_encoder", lambda rows: threads.add(threading.get_ident()) or run(rows))
    monkeypatch.setattr("likewise.scoring.backends.pytorch.CORE_TOKENS", 64)
    request.getfixturevalue("three_threads")
    shared = matcher.predict(MANY).probabilities
    np.testing.assert_allclose(shared, alone, atol=1e-5)
    assert np.array_equal(shared[:20], shared[len(PAIRS) :][:20])
    assert threads and threading.get_ident() not in threads
    later = threading.Thread(target=lambda: threads.add(-torch.get_num_threads()))
    later.start()
    later.join()
    assert torch.get_num_threads() == -min(threads) == 3


def test_results_keep_their_order_and_an_error_reaches_the_caller():
    side, jobs = [], [partial(int, number) for number in range(50)]
    assert Workers(4).run(jobs, [partial(side.append, 1)] * 7) == list(range(50))
    assert len(side) == 7
    with pytest.raises(ValueError, match="storm"):
        Workers(4).run(jobs, [partial(int, "storm")])


def test_pairs_that_are_not_held_at_once_get_the_same_answers(matcher, monkeypatch):
    whole, sizes, prepare = matcher.predict(MANY), [], matcher.scorer.prepare
    monkeypatch.setattr("likewise.scoring.model._HELD_CHARACTERS", 1000)
    monkeypatch.setattr(matcher.scorer, "prepare", lambda pairs: sizes.append(len(pairs)) or prepare(pairs))
    in_parts = matcher.predict(MANY)
    np.testing.assert_allclose(in_parts.probabilities, whole.probabilities, atol=1e-5)
    assert np.array_equal(in_parts.truncated, whole.truncated) and max(sizes) < len(MANY) / 2
