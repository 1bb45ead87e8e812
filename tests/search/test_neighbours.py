"""Which vectors are found near each other, and which of those pairs are judged."""

import numpy as np
import pytest

from likewise.search import sifting, vectors


def in_groups(count, seed):
    generator = np.random.default_rng(seed)
    centres = generator.normal(size=(count // 5, 32))
    return centres.repeat(5, axis=0) + 0.3 * generator.normal(size=(count, 32))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("stored", [vectors.in_int8, lambda found: 3 * found.astype(np.float16)])
@pytest.mark.parametrize("asking", [3, 90, 3000])
def test_many_vectors_give_the_neighbours_that_comparing_all_does(seed, stored, asking, monkeypatch):
    known = stored(in_groups(3000, seed))
    every = vectors.unit(known[:asking]) @ vectors.unit(known).T
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 100)
    monkeypatch.setattr(vectors, "_QUERIES_AT_ONCE", 1100)
    places, cosines = vectors.nearest(known, known[:asking], 5)
    np.testing.assert_allclose(cosines, np.take_along_axis(every, places, axis=1), atol=2e-3)
    assert (np.sort(places) == np.sort(every.argsort()[:, -5:])).all(1).mean() > 0.99


def test_equal_and_empty_vectors_have_neighbours_too(monkeypatch):
    monkeypatch.setattr(vectors, "EXACT_UP_TO", 10)
    known = np.repeat(np.array([[0, 0], [9, 0], [0, 9]], dtype=np.int8), 40, axis=0)
    places, cosines = vectors.nearest(known, known, 4)
    assert (places[40:] // 40 == np.arange(40, 120)[:, None] // 40).all()
    assert all(len(set(row)) == 4 for row in places.tolist())
    np.testing.assert_allclose(cosines, np.repeat([0, 1, 1], 160).reshape(120, 4), atol=1e-6)


def sifted(cosines, matches):
    """For texts with ten neighbours each: the matches that are found, those there are, and the pairs judged."""
    askers = np.arange(len(cosines)).repeat(10)
    pairs = np.column_stack([askers, len(cosines) + np.arange(cosines.size)]).astype(np.int32)
    true, judged = set(map(tuple, pairs[matches.ravel()].tolist())), []

    def judge(edges, tick):
        judged.extend(map(tuple, edges.tolist()))
        return np.array([edge in true for edge in map(tuple, edges.tolist())], dtype=bool)

    returned = sifting.judged_edges(pairs, cosines.ravel().astype(np.float32), judge, is_quick=False)
    assert sorted(judged) == sorted(map(tuple, returned.tolist())) and len(set(judged)) == len(judged)
    return len(true.intersection(judged)), len(true), len(judged)


def falling(count, highest):
    return highest - np.sort(np.random.default_rng(0).uniform(0, 0.1, (count, 10)))


def test_a_text_stops_at_a_loose_neighbour_that_fails_where_going_on_finds_nothing():
    cosines = falling(20_000, 0.78)
    matches = (np.arange(20_000) % 10 == 0)[:, None] & (np.arange(10) < 2)
    cosines[::20] += 0.2
    found, true, judged = sifted(cosines, matches)
    assert found == true and judged < 0.4 * cosines.size


def test_loose_matches_behind_failures_are_found_where_they_are_common():
    cosines, matches = falling(5000, 0.6), np.random.default_rng(1).random((5000, 10)) < 0.05
    found, true, _ = sifted(cosines, matches)
    assert found > 0.99 * true


def test_a_close_match_behind_nine_near_misses_is_found_however_rare():
    cosines, matches = falling(5000, 0.5), np.zeros((5000, 10), dtype=bool)
    cosines[7] += 0.45
    matches[7, 9] = True
    assert sifted(cosines, matches)[:2] == (1, 1)


def test_the_pairs_judged_for_each_text_stay_bounded_however_dense_the_loose_matches(monkeypatch):
    monkeypatch.setattr(sifting, "_LEAST_RETRIED", 100)
    cosines = falling(10_000, 0.7)
    matches = np.random.default_rng(1).random(cosines.shape) < 0.05
    cosines[:1000] += 0.3
    matches[:1000] = True
    cosines[1000:2500, 0], matches[1000:2500, 0] = 0.95, True
    matches[2500:] &= np.random.default_rng(2).random((7500, 10)) < 0.5
    found, true, judged = sifted(cosines, matches)
    assert 11_500 < found < true and judged < 11_500 + 2000 + 1.6 * len(cosines)
