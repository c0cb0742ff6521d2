"""What real files hold must not break training: no features, wild ones, isolated nodes, unknown groups."""

import numpy as np
import pytest
from own_files import group_of, made_up_frames

import fairadj_jax as fj

QUICK = {"rounds": 2, "utility.steps": 15, "fair.steps": 2, "lists.k": 0}


@pytest.mark.parametrize(("method", "features"), [("fairadj", "none"), ("fairadj_plus", None)])
@pytest.mark.slow
def test_a_rough_graph_trains_and_serves_every_node(method, features):
    friendships, people = made_up_frames()
    friendships = friendships[~friendships.isin(["p000", "p001"]).any(axis=1)]
    people = people.assign(
        huge=people["age"] * 1e200, constant=1, gender=people["gender"].mask(people["age"] < 33)
    )
    model = fj.fit(fj.read_graph(friendships, people, "gender", features=features), method, QUICK)
    top = model.recommend(3)
    assert len(top) == 3 * len(people)
    assert np.isfinite(top["score"]).all()
    assert model.metrics["auc"] > 0.55

    scored = model.test_scores()
    first, second = (scored[end].map(group_of(model.graph)) for end in ("source", "target"))
    known = first.notna() & second.notna()
    intra, inter = (scored["score"][known & kind] for kind in (first == second, first != second))
    assert model.metrics["dp_gap"] == pytest.approx(abs(intra.mean() - inter.mean()))


@pytest.mark.slow
def test_weights_set_the_initial_adjacency():
    friendships, people = made_up_frames()
    graph = fj.read_graph(
        friendships.assign(w=1 + np.arange(len(friendships)) % 5), people, "gender", weight="w"
    )
    table = fj.fit(graph, "fairadj", QUICK | {"data.test_fraction": 0}).edge_table()
    table = table.merge(friendships.assign(w=1 + np.arange(len(friendships)) % 5))
    per_unit = (table["initial_weight"] / table["w"]).groupby(table["target"])
    assert len(table) == len(friendships)
    np.testing.assert_allclose(per_unit.min(), per_unit.max(), rtol=1e-5)


@pytest.mark.parametrize("lacking", ["inter", "intra"])
def test_a_loss_over_edges_needs_both_kinds(lacking):
    friendships, people = made_up_frames()
    gender = people.set_index("id")["gender"]
    is_intra = friendships["source"].map(gender) == friendships["target"].map(gender)
    graph = fj.read_graph(friendships[is_intra == (lacking == "inter")], people, "gender")
    with pytest.raises(fj.InputError, match=lacking):
        fj.fit(graph, "fairadj", QUICK | {"fair.pairs": "edges"})
