import dataclasses

import numpy as np
import pytest
from rankers import FRIENDS, GRAPHS, TIGHT, describe_all, recipe_for
from scipy import sparse
from sklearn.metrics.pairwise import cosine_similarity

from fairadj_jax.data.adjacency import adjacency_matrix
from fairadj_jax.data.growth import NewEdges, graph_of
from fairadj_jax.data.synthetic import planted_graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.ranker import profiles
from fairadj_jax.links.ranker.budget import SizeBudget
from fairadj_jax.links.ranker.features import FAMILIES, Recipe, chosen_families
from fairadj_jax.links.ranker.regression import penalty_for
from fairadj_jax.links.scorers import matrices

LINKS = adjacency_matrix(FRIENDS).toarray()
DEGREES = LINKS.sum(axis=1)
INVERSE = np.divide(1, DEGREES, out=np.zeros(120), where=DEGREES > 0)


def close(actual, expected):
    np.testing.assert_allclose(actual, np.broadcast_to(expected, actual.shape), atol=2e-3, rtol=1e-3)


def normalised(matrix):
    rows, columns = (np.maximum(matrix.sum(axis=axis), 1e-30) ** -0.5 for axis in (1, 0))
    return rows[:, None] * matrix * columns


def ease(matrix, penalty):
    inverse = np.linalg.inv(matrix.T @ matrix + penalty * np.eye(matrix.shape[1]))
    return matrix @ (np.eye(len(inverse)) - inverse / inverse.diagonal())


def test_paths_are_those_of_the_dense_matrices():
    found, scale = describe_all(FRIENDS, recipe_for(FRIENDS)), DEGREES.mean()
    common, plain = LINKS @ LINKS, normalised(LINKS)
    by_closeness = normalised(plain * (1 + common))
    close(found["common"], np.log1p(common))
    close(found["overlap<"], common * INVERSE)
    close(found["allocation"], np.log1p(scale * LINKS * INVERSE @ LINKS))
    close(found["plain 2"], np.log1p(10 * scale * plain @ plain))
    close(found["close 2"], np.log1p(10 * scale * by_closeness @ by_closeness))
    close(found["clustering<"], (common * LINKS).sum(axis=1) / np.maximum(DEGREES * (DEGREES - 1), 1))


def test_no_path_of_a_large_graph_goes_through_a_hub():
    found = describe_all(FRIENDS, recipe_for(FRIENDS, walks=(np.sum(DEGREES**2) - 1) / 120))
    assert DEGREES.argmax() == 0
    close(found["common"], np.log1p(LINKS[:, 1:] @ LINKS[1:]))


@pytest.mark.parametrize("name", ["friends", "shop"])
def test_with_every_neighbour_the_votes_are_those_of_the_dense_matrices(name):
    graph = GRAPHS[name]
    found, links = describe_all(graph, recipe_for(graph, neighbours=120)), adjacency_matrix(graph).toarray()
    others, roots = 1 - np.eye(120), np.maximum(links.sum(axis=1), 1) ** -0.5
    shared, balanced = links @ links * others, normalised(links) @ normalised(links) * others
    cosines = cosine_similarity(links) * others
    for vote, weights in {"plain": shared, "walk": balanced * roots, "cosine": cosines**3}.items():
        votes = np.arcsinh(weights @ links / weights[shared > 0].mean())
        close(found[f"{vote} votes>"], votes[graph.sources])
        close(found[f"{vote} votes<"], votes.T[graph.sources])
    shares = shared / (links.sum(axis=1) + 5)
    for vote, weights in {"voter's share": shares, "own share": shares.T}.items():
        close(found[f"{vote} votes>"], np.cbrt(weights**3 @ links)[graph.sources])
        close(found[f"{vote} votes<"], np.cbrt(weights**3 @ links).T[graph.sources])


def test_lone_nodes_leave_the_features_of_the_others_as_they_were():
    """Training hides all the links of some nodes, and the network must see there what it sees in serving."""
    graph = planted_graph(1500, 15000)
    thinner = graph.keep_edges(~(graph.edges >= 1470).any(axis=1))
    recipe = recipe_for(graph, factors=32, dense=False)
    sources, at, targets = np.arange(200), *np.indices((200, 200)).reshape(2, -1)
    served, trained = (
        features.describe(sources, features.rows(sources), at, targets)
        for features in (recipe.features(each, recipe.profiles(each)) for each in (graph, thinner))
    )
    for name in (name for name in served if "factors" in name):
        assert 0.5 < np.abs(trained[name]).mean() / np.abs(served[name]).mean() < 2, name


def test_entries_are_zeroed_at_the_places_given_and_not_at_those_that_share_their_bucket():
    rng = np.random.default_rng(0)
    matrix, places = (sparse.random_array((4, 30_000), density=0.2, rng=rng, format="csr") for _ in "ab")
    found = matrices.zeroed(matrix, places > 0).toarray()
    np.testing.assert_allclose(found, matrix.toarray() * (places.toarray() == 0), rtol=1e-6)


def test_nearest_neighbours_are_symmetric_and_few_even_where_everyone_chooses_one_node():
    points = np.random.default_rng(0).random(60)
    likeness = np.exp(-abs(points[:, None] - points)).astype(np.float32)

    def nearest():
        return matrices.nearest_neighbours(lambda nodes: sparse.csr_array(likeness[nodes]), np.ones(60), 3)

    chosen = (likeness >= np.sort(likeness)[:, [-4]]) & ~np.eye(60, dtype=bool)
    close(nearest().toarray(), likeness * (chosen | chosen.T))
    likeness[0] = likeness[:, 0] = 2
    assert (nearest() != nearest().T).nnz == 0
    assert np.diff(nearest().indptr)[0] == 12


def test_budgets_shrink_without_a_jump_and_users_and_items_keep_their_votes():
    sizes = np.geomspace(7e4, 1e8, 300).astype(int)
    budgets = np.array([SizeBudget.of(FRIENDS, size)[:-1] for size in sizes])
    assert (np.diff(budgets, axis=0) <= 0).all()
    assert (budgets[1:] >= 0.88 * budgets[:-1] - 2).all()
    assert SizeBudget.of(GRAPHS["shop"], 10**9).neighbours == 20


def test_on_a_large_graph_the_favourite_of_a_sources_community_is_a_candidate():
    graph, sources = planted_graph(4000, 8000), np.arange(200)
    communities = np.random.default_rng(0).permutation(4000) % 32 // 2  # The generator's first draw.
    degrees = graph.num_links()
    favourites = np.array([np.argmax(degrees * (communities == own)) for own in communities[sources]])

    def found(*families):
        recipe = Recipe.of(graph, families, SizeBudget.of(graph, 10**6))
        features = recipe.features(graph, recipe.profiles(graph))
        barred = sparse.csr_array((len(sources), 4000), dtype=bool)
        priorities = features.priorities(sources, features.rows(sources), barred, graph.offered).toarray()
        own = priorities[sources, favourites]
        return np.mean((own > 0) & ((priorities > own[:, None]).sum(axis=1) < 40))

    assert found("paths", "lookalikes", "traits") > 0.7 > found("paths", "lookalikes")


def test_families_are_chosen_dropped_and_added_by_name():
    assert chosen_families(()) == tuple(FAMILIES)
    assert chosen_families(("factors", "paths")) == ("paths", "factors")
    assert chosen_families(("-ease", "m:f")) == (*(name for name in FAMILIES if name != "ease"), "m:f")
    with pytest.raises(InputError, match="Did you mean neighbours"):
        chosen_families(("-neighbors",))


def test_ease_is_the_ridge_regression_both_ways():
    found, looped = describe_all(FRIENDS, recipe_for(FRIENDS)), LINKS + np.eye(120)
    scores = ease(looped, penalty_for(sparse.csr_array(looped)))
    close(found["ease>"], np.arcsinh(30 * scores))
    close(found["ease<"], np.arcsinh(30 * scores.T))


def test_cosines_are_those_of_the_smoothed_profiles():
    recipe = recipe_for(FRIENDS, lookalikes=120)
    found, vectors = describe_all(FRIENDS, recipe), recipe.profiles(FRIENDS).vectors.toarray()
    smoothing = normalised(LINKS + np.eye(120))
    close(found["cosine"], cosine_similarity(vectors))
    close(found["topics after 2"], cosine_similarity(smoothing @ smoothing @ vectors))
    close(found["topics around both"], cosine_similarity(LINKS @ vectors))
    lookalikes = recipe.profiles(FRIENDS).lookalikes.toarray()
    close(lookalikes, cosine_similarity(vectors).clip(0) * (lookalikes > 0))
    assert (lookalikes > 0)[(cosine_similarity(vectors) > 0.5) & ~np.eye(120, dtype=bool)].all()
    close(found["resemblance around>"], np.arcsinh(300 * LINKS @ lookalikes**4))
    close(found["good cosine<"], np.sort(lookalikes)[:, -8])
    close(found["topics"], found["cosine"])
    traits = FRIENDS.features.toarray()[:, ~recipe.measurements] > 0
    close(found["rare traits"], np.arcsinh(10 * traits / traits.sum(axis=0) @ traits.T))


@pytest.mark.parametrize("budget", [{}, TIGHT])
def test_swapping_the_ends_swaps_the_twins_and_nothing_else(budget):
    found = describe_all(GRAPHS["timed"], recipe_for(GRAPHS["timed"], **budget))
    assert {"weighted", "recent"} < found.keys()
    for name, values in found.items():
        close(values.T, found[name.translate(str.maketrans("<>", "><"))])


def test_the_units_of_weights_and_times_are_immaterial():
    graph = GRAPHS["timed"]
    other = dataclasses.replace(
        graph, edge_weights=1e6 * graph.edge_weights, edge_times=1e9 + graph.edge_times
    )
    found, again = (describe_all(each, recipe_for(each)) for each in (graph, other))
    for name, values in found.items():
        close(again[name], values)


def test_directed_paths_keep_their_directions():
    graph = GRAPHS["follows"]
    found, arcs = describe_all(graph, recipe_for(graph)), adjacency_matrix(graph).toarray()
    scale = 10 * np.maximum(arcs, arcs.T).sum(axis=1).mean()
    close(found["reverse"], arcs.T)
    close(found["out in"], np.log1p(scale * normalised(arcs) @ normalised(arcs).T))
    close(found["received<"], np.log1p(arcs.sum(axis=0)))


def test_a_users_history_scores_the_items_as_ease_does():
    graph = GRAPHS["shop"]
    history = adjacency_matrix(graph).toarray()[:50, 50:]
    found = describe_all(graph, recipe_for(graph))
    close(found["history"][:, 50:], np.arcsinh(20 * ease(history, 4 * history.sum() / 50 + 2)))
    close(found["smooth history"][:, 50:], np.arcsinh(20 * ease(history, 20 * history.sum() / 50 + 2)))


def test_enough_factors_rebuild_the_interactions():
    graph = GRAPHS["shop"]
    history = adjacency_matrix(graph).toarray()[:50, 50:]
    rebuilt = np.sinh(describe_all(graph, recipe_for(graph))["all factors"][:, 50:]) / 20
    assert np.corrcoef(rebuilt.ravel(), history.ravel())[0, 1] > 0.85


def test_a_field_is_compared_by_match_and_by_the_neighbours_who_have_it():
    towns = np.arange(120) % 4  # Town 0 is a gap.
    names = ("town=a", "town=b", "town=c")
    graph = dataclasses.replace(FRIENDS, features=sparse.csr_array(np.eye(4)[towns, 1:]), feature_names=names)
    found, same = describe_all(graph, recipe_for(graph)), (towns[:, None] == towns) & (towns > 0)
    close(found["field 0 match"], same * np.log(4))
    close(found["field 0 share>"], np.sqrt(LINKS @ same / (DEGREES[:, None] + 2)))


def test_the_field_that_tells_of_links_is_kept_among_many_that_do_not():
    values = np.column_stack([np.random.default_rng(0).normal(size=(120, 30)), 1e9 + FRIENDS.groups])
    graph = dataclasses.replace(FRIENDS, features=sparse.csr_array(values), feature_names=())
    assert profiles.choose_fields(graph)[-1] == 0
    assert profiles.find_measurements(graph).all()


@pytest.mark.parametrize("width", [9, 200])
def test_the_strongest_entries_are_those_of_a_dense_sort(width):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(30, width)).astype(np.float32) * (rng.random((30, width)) < rng.random((30, 1)))
    values[3], values[-1] = 0, 1 + np.arange(width)
    expected = np.where((values >= np.sort(values)[:, [-3]]) & (values > 0), values, 0)
    np.testing.assert_array_equal(matrices.strongest(sparse.csr_array(values), 3).toarray(), expected)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_few_pairs_are_described_as_in_whole_rows(name):
    graph, recipe = GRAPHS[name], recipe_for(GRAPHS[name], neighbours=5)
    features, sources = recipe.features(graph, recipe.profiles(graph)), graph.sources[:20]
    at, targets = np.arange(20), np.random.default_rng(0).choice(np.flatnonzero(graph.offered), 20)
    found = features.describe(sources, features.rows(sources, targets=targets), at, targets)
    for key, values in describe_all(graph, recipe).items():
        np.testing.assert_allclose(found[key], values[sources, targets], atol=2e-4, err_msg=key)


def test_the_leading_directions_span_a_matrix_of_low_rank():
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(40, 3)) @ rng.normal(size=(3, 30))).astype(np.float32)
    basis = matrices.leading_directions(sparse.csr_array(matrix), 5)
    close(matrix @ basis @ basis.T, matrix)


@pytest.mark.parametrize("long_row", [0, 10**6])
@pytest.mark.parametrize("name", GRAPHS)
def test_one_source_alone_is_described_as_in_a_block_and_later_links_count_at_once(
    name, long_row, monkeypatch
):
    monkeypatch.setattr(matrices, "_LONG_ROW", long_row)
    graph, recipe = GRAPHS[name], recipe_for(GRAPHS[name])
    targets, source = np.flatnonzero(graph.offered), np.array([graph.edges[-1, 0]])
    expected = {key: values[source[0], targets] for key, values in describe_all(graph, recipe).items()}

    def alone(features, later=None):
        return features.describe(source, features.rows(source, later), 0 * targets, targets, later)

    for key, values in alone(recipe.features(graph, recipe.profiles(graph))).items():
        np.testing.assert_allclose(values, expected[key], atol=2e-4, err_msg=key)

    stale = recipe.features(graph.keep_edges(np.arange(graph.num_edges) < graph.num_edges - 1), None)
    (later := stale.later_links()).add(
        *graph.edges[-1], {"degree": ~stale.links[*graph.edges[-1]].astype(bool)}
    )
    found, others = alone(stale, later), ~np.isin(targets, graph.edges[-1])
    for key in {"degree>", "degree<", "common", "reverse", "sent>", "received<"} & found.keys():
        np.testing.assert_allclose(found[key][others], expected[key][others], atol=1e-5, err_msg=key)


def test_a_node_has_the_age_and_the_pace_of_its_links_and_a_later_link_counts_at_once():
    graph = GRAPHS["timed"]
    recipe, own = recipe_for(graph, ("trending",)), (graph.edges[:, :, None] == np.arange(120)).any(axis=1)
    ages = (graph.edge_times[:, None] < graph.edge_times).mean(axis=1)
    found, paces = describe_all(graph, recipe), np.exp(-ages / 0.1) @ own
    close(found["age<"], np.log1p(100 * (ages[:, None] * own).max(axis=0)))
    close(found["pace<"], np.log1p(paces))

    features, source = recipe.features(graph, None), np.array([7])
    (later := features.later_links()).add(7, 8, {"pace": 1})
    now = features.describe(source, features.rows(source, later), np.zeros(120, int), np.arange(120), later)
    close(now["pace<"], np.log1p(paces * np.exp(-10 / graph.num_edges) + np.isin(np.arange(120), [7, 8])))


def test_later_listings_count_as_repeats_at_once():
    rng, shop = np.random.default_rng(0), GRAPHS["shop"]
    pairs = np.concatenate([rng.choice(shop.edges, 3000), [[0, 60], [0, 61], [0, 60]]])
    nodes, targets = np.array([0]), np.flatnonzero(shop.offered)

    def described(count):
        listed = NewEdges(pairs[:count], times=np.arange(count, dtype=float))
        graph = graph_of("shop", shop.population, listed, repeats=True)
        features = dataclasses.replace(recipe_for(graph), families=("repeats",)).features(graph, None)
        later = features.later_links()
        for pair in pairs[count:]:
            later.add(*pair, {})
        return features.describe(nodes, features.rows(nodes, later), 0 * targets, targets, later)

    live, whole = described(3000), described(3003)
    for key in ("count, half-life inf", "count, half-life 0.03", "lateness", "span", "due"):
        np.testing.assert_allclose(live[key], whole[key], atol=0.02, err_msg=key)
