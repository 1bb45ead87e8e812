from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from likewise.search.linkage import AverageLinkage, numbered


def clusters(count, margin, **limits):
    def judge(pairs):
        return np.array([margin(*pair) for pair in pairs.tolist()], dtype=float)

    edges = np.array([pair for pair in combinations(range(count), 2) if margin(*pair) >= 0], dtype=int).reshape(-1, 2)
    linkage = AverageLinkage(count, judge, 16, **limits)
    linkage.link(edges, judge(edges))
    return numbered(linkage.owner).tolist()


def test_a_chain_does_not_join_unlike_texts():
    margins = {(0, 1): 3, (1, 2): 2, (2, 3): 1}
    assert clusters(4, lambda *pair: margins.get(pair, -9)) == [0, 0, 1, 1]


def test_one_bad_pair_does_not_chain_two_clusters():
    assert clusters(10, lambda a, b: 6 if a // 5 == b // 5 else 5 if (a, b) == (4, 5) else -6) == [0] * 5 + [1] * 5


def test_a_large_cluster_survives_a_tenth_of_its_pairs_failing():
    fails = np.random.default_rng(0).random((60, 60)) < 0.1
    assert set(clusters(60, lambda a, b: -2 if fails[a, b] else 5)) == {0}


@given(st.lists(st.integers(-1, 2), min_size=2, max_size=12))
def test_different_codes_and_pairs_kept_apart_never_share_a_cluster(codes):
    found = clusters(len(codes), lambda a, b: 5, apart=[(0, 1)], codes=np.array(codes)[:, None])
    assert found[0] != found[1]
    assert all(found[a] != found[b] for a, b in combinations(range(len(codes)), 2) if 0 <= codes[a] != codes[b] >= 0)
