import dataclasses

import numpy as np
import pytest
from rankers import FRIENDS, GRAPHS, TIGHT, untrained
from scipy import sparse

from fairadj_jax.data.adjacency import forbidden_matrix
from fairadj_jax.errors import InputError
from fairadj_jax.links.ranker import features
from fairadj_jax.links.ranker.guessing import fit_guesser
from fairadj_jax.links.ranker.scorer import Ranker
from fairadj_jax.links.scorers.base import best_targets
from fairadj_jax.lists.candidates import NEVER_OFFERED, Selection

PAIRS = np.random.default_rng(0).integers(120, size=(300, 2))


def selection_of(graph, k=4):
    """Two broad pools, a pool of two nodes, and some nodes that are never offered."""
    pools = np.where(graph.offered, np.arange(graph.num_nodes) % 3 - 1, NEVER_OFFERED)
    pools[-2:] = 5
    return Selection(k, pools, forbidden_matrix(graph), seed=0)


@pytest.mark.parametrize("budget", [{}, TIGHT])
@pytest.mark.parametrize("name", GRAPHS)
def test_every_pool_is_filled_with_allowed_targets_at_the_logits_of_their_pairs(name, budget):
    graph = GRAPHS[name]
    ranker, selection = untrained(graph, depth=5, **budget), selection_of(graph)
    sources = np.random.default_rng(0).permutation(graph.sources)
    found = best_targets(ranker, sources, selection)
    allowed = ~selection.forbidden.toarray() & ~np.eye(graph.num_nodes, dtype=bool)
    assert allowed[found.sources, found.targets].all()
    assert NEVER_OFFERED not in selection.pools[found.targets]
    for pool in (0, 1, 5):
        counts = np.bincount(found.sources[selection.pools[found.targets] == pool], minlength=len(sources))
        np.testing.assert_array_equal(
            counts, np.minimum(allowed[graph.sources] @ (1 * (selection.pools == pool)), 4)
        )
    np.testing.assert_array_equal(sources[found.lists], found.sources)
    np.testing.assert_allclose(ranker.logits(found.pairs), found.logits, atol=2e-3)


@pytest.mark.parametrize("sources", [[0], [0, 1]])
def test_a_user_with_no_link_gets_the_items_that_are_popular_now_as_candidates(sources):
    shop = GRAPHS["shop"].keep_edges(GRAPHS["shop"].edges[:, 0] > 1)
    counts = np.bincount(shop.edges[:, 1], minlength=shop.num_nodes)
    rising = np.flatnonzero(counts == 3)[0]
    assert np.sum(counts > 3) > 20
    ranker = untrained(dataclasses.replace(shop, edge_times=1.0 * (shop.edges[:, 1] == rising)), depth=1)
    found = ranker.contenders(np.array(sources), Selection.plain(shop, 2))
    assert found.sources[found.targets == rising].tolist() == sources


def test_with_every_node_a_candidate_the_lists_are_those_of_all_logits():
    ranker, selection, nodes = untrained(FRIENDS, depth=120), selection_of(FRIENDS), FRIENDS.sources
    logits = ranker.logits(np.indices((120, 120)).reshape(2, -1).T).reshape(120, 120)
    np.testing.assert_allclose(logits, logits.T, atol=1e-4)
    np.testing.assert_allclose(
        best_targets(ranker, nodes, selection).logits, selection.best_of(nodes, logits).logits, atol=2e-3
    )


@pytest.mark.parametrize("budget", [{}, TIGHT])
def test_a_list_does_not_depend_on_the_other_sources_or_the_blocks(budget, monkeypatch):
    ranker, selection = untrained(FRIENDS, **budget), selection_of(FRIENDS)
    together = best_targets(ranker, FRIENDS.sources, selection)
    for source in (0, 7, 50):
        alone = best_targets(ranker, np.array([source]), selection)
        np.testing.assert_array_equal(alone.targets, together.targets[together.sources == source])
    monkeypatch.setattr(features, "_MOST_SOURCES_AT_ONCE", 32)
    np.testing.assert_array_equal(best_targets(ranker, FRIENDS.sources, selection).pairs, together.pairs)


@pytest.mark.parametrize("name", ["friends", "shop"])
def test_the_top_ten_do_not_depend_on_the_length_asked_for(name):
    graph, ranker = GRAPHS[name], untrained(GRAPHS[name], depth=20)

    def tops(k, length):
        wanted = Selection(k, np.where(graph.offered, 0, NEVER_OFFERED), forbidden_matrix(graph), seed=0)
        return best_targets(ranker, graph.sources, wanted).targets.reshape(len(graph.sources), k)[:, :length]

    np.testing.assert_array_equal(tops(45, 10), tops(10, 10))
    np.testing.assert_array_equal(tops(10, 3), tops(3, 3))


def test_features_are_found_by_their_names_and_a_missing_one_is_named():
    ranker = untrained(FRIENDS)
    reordered = dataclasses.replace(ranker.recipe, families=ranker.recipe.families[::-1])
    np.testing.assert_array_equal(
        dataclasses.replace(ranker, recipe=reordered).logits(PAIRS), ranker.logits(PAIRS)
    )
    arrays = ranker.to_arrays()
    with pytest.raises(InputError, match="feature 'degree>'"):
        Ranker.from_arrays(arrays | {"recipe/families": arrays["recipe/families"][1:]}).logits(PAIRS)
    with pytest.raises(InputError, match="'later' of a newer"):
        Ranker.from_arrays(arrays | {"recipe/families": np.array(["later"])})


def test_nothing_asked_and_nothing_offered_give_nothing():
    for budget in ({}, TIGHT):
        ranker = untrained(FRIENDS, **budget)
        nothing = dataclasses.replace(selection_of(FRIENDS), pools=np.full(120, NEVER_OFFERED))
        assert len(best_targets(ranker, FRIENDS.sources, nothing).targets) == 0
        assert len(best_targets(ranker, FRIENDS.sources[:0], selection_of(FRIENDS)).targets) == 0
        assert ranker.logits(PAIRS[:0]).shape == (0,)


def test_two_users_are_no_pair():
    with pytest.raises(InputError, match="a user and an item"):
        untrained(GRAPHS["shop"]).logits(np.array([[0, 1]]))


@pytest.mark.parametrize("name", GRAPHS)
def test_a_saved_ranker_scores_the_same(name, tmp_path):
    ranker, pairs = untrained(GRAPHS[name]), GRAPHS[name].edges[:50]
    np.savez(tmp_path / "model.npz", **ranker.to_arrays())
    with np.load(tmp_path / "model.npz") as arrays:
        np.testing.assert_array_equal(Ranker.from_arrays(arrays).logits(pairs), ranker.logits(pairs))


def test_another_graph_is_scored_as_if_the_ranker_had_been_made_for_it():
    grown = dataclasses.replace(
        FRIENDS.keep_edges(np.arange(FRIENDS.num_edges) % 5 > 0),
        population=FRIENDS.population.take(np.arange(122) % 120),
        features=sparse.vstack([FRIENDS.features, FRIENDS.features[:2]], format="csr"),
    )
    ranker, pairs = untrained(FRIENDS), np.vstack([PAIRS, [[120, 3], [121, 120]]])
    made_for_it = dataclasses.replace(
        untrained(grown, **ranker.recipe.budget._asdict()), networks=ranker.networks
    )
    np.testing.assert_array_equal(ranker.for_graph(grown).logits(pairs), made_for_it.logits(pairs))
    assert not np.allclose(ranker.logits(PAIRS), made_for_it.logits(PAIRS))


def test_groups_are_guessed_even_for_unlabelled_nodes_and_are_neither_stored_nor_read():
    ranker = untrained(FRIENDS)
    labelled = FRIENDS.with_groups(np.where(np.arange(120) < 80, FRIENDS.groups, -1))
    ranker = dataclasses.replace(ranker, guesser=fit_guesser(labelled, ranker.profiles, 0))
    guesses = ranker.group_chances()
    assert np.mean((guesses.argmax(axis=1) == FRIENDS.groups)[80:]) > 0.8

    arrays = ranker.to_arrays()
    assert (arrays["graph/groups"] == -1).all()
    regrouped = Ranker.from_arrays(arrays).for_graph(FRIENDS.with_groups(FRIENDS.groups[::-1]))
    np.testing.assert_array_equal(regrouped.group_chances(), guesses)
    np.testing.assert_array_equal(regrouped.logits(PAIRS), ranker.logits(PAIRS))
