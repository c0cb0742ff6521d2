import collections

import numpy as np
import pytest
from scipy import stats

from fairadj_jax.metrics import ranks

RNG = np.random.default_rng(0)
MIX = np.array([0.62, 0.27, 0.11])


def divergence(kinds):
    counts = np.bincount(kinds, minlength=3)
    return stats.entropy(counts, MIX)


def test_ranks_are_scipys_with_ties_at_their_mean():
    positives, negatives = RNG.integers(8, size=30).astype(float), RNG.integers(8, size=50).astype(float)
    expected = [stats.rankdata(-np.append(score, negatives))[0] for score in positives]
    np.testing.assert_array_equal(ranks.ranks_among_shared(positives, negatives), expected)
    padded = np.tile(np.append(negatives, -np.inf), (30, 1))
    np.testing.assert_array_equal(ranks.ranks_among_own(positives, padded), expected)


def test_metrics_by_kind_of_link():
    intra = np.array([True, True, False, False])
    found = ranks.rank_metrics(np.array([1, 10.5, 100, 101]), intra, np.zeros(4, bool))
    assert found["mrr"] == pytest.approx((1 + 1 / 10.5 + 1 / 100 + 1 / 101) / 4)
    assert (found["hits_at_10"], found["hits_at_100"], found["hits_at_10_intra"]) == (0.25, 0.75, 0.5)
    assert np.isnan(found["mrr_inter"])


def test_pair_ndkl_follows_its_definition():
    kinds = RNG.integers(3, size=40)
    weights = 1 / np.log2(np.arange(2, 42))
    expected = np.average([divergence(kinds[:rank]) for rank in range(1, 41)], weights=weights)
    assert ranks.pair_ndkl(kinds, MIX[kinds]) == pytest.approx(expected)


def test_the_merge_is_the_greedy_one_even_after_a_kind_runs_out():
    kinds = RNG.integers(3, size=60)
    queues, taken = {kind: collections.deque(np.flatnonzero(kinds == kind)) for kind in range(3)}, []
    while len(taken) < len(kinds):
        best = min(
            (kind for kind in queues if queues[kind]), key=lambda kind: divergence([*kinds[taken], kind])
        )
        taken.append(queues[best].popleft())
    assert ranks.merged_order(kinds, MIX[kinds]).tolist() == taken


def test_pairs_of_groups_are_unordered_and_one_without_links_stays_finite():
    groups, pairs = np.array([0, 1, -1, 1]), np.array([[0, 1], [1, 0], [0, 2], [1, 3]])
    kinds = ranks.group_pairs(groups, pairs)
    assert len(set(kinds)) == 3
    assert ranks.link_mix(kinds, kinds[:3]).tolist() == [2 / 3, 2 / 3, 1 / 3, 1 / 6]
