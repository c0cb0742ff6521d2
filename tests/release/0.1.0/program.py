"""A program written against release 0.1.0. It runs in a copy of this folder, and is never edited."""

# ruff: noqa: I001
import dataclasses
import json
from pathlib import Path

import flax.linen as nn
import jax.numpy as jnp
import networkx as nx
import numpy as np
import pandas as pd
from scipy import sparse

import fairadj_jax as fj
from fairadj_jax import alternate, theory
from fairadj_jax.config import default_config, load_config, resolve
from fairadj_jax.data.synthetic import planted_graph
from fairadj_jax.links import method_named
from fairadj_jax.links.adjacency import Adjacency
from fairadj_jax.links.autoencoder import fit_autoencoder
from fairadj_jax.links.fairadj import FairAdj
from fairadj_jax.links.fitted import Fitted
from fairadj_jax.models.vgae import VGAE
from fairadj_jax.training import Schedule, train
from fairadj_jax.trial import Trial

SMALL = {"model.hidden": 4, "model.latent": 2, "rounds": 1, "utility.steps": 10, "fair.steps": 2}
SMALL |= {"data.test_fraction": 0.25}


def read():
    return fj.read_graph("friendships.csv", "people.csv", sensitive="gender")


def graphs_from_anywhere():
    graph = read()
    rows, cols = graph.edges.T
    matrix = sparse.coo_array((np.ones(len(rows)), (rows, cols)), (graph.num_nodes,) * 2)
    network = nx.Graph(matrix)
    nx.set_node_attributes(network, dict(enumerate(graph.groups.tolist())), "gender")
    for other in (
        fj.read_graph(pd.read_csv("friendships.csv"), pd.read_csv("people.csv"), "gender", exclude=["town"]),
        fj.from_scipy(matrix + matrix.T, graph.groups, features=graph.features, node_ids=graph.node_ids),
        fj.from_edge_index(graph.edges.T, graph.groups, features=graph.features.toarray()),
        fj.from_networkx(network, "gender"),
    ):
        assert isinstance(other, fj.Graph)
        assert other.edges.tolist() == graph.edges.tolist()
        assert other.groups.tolist() == graph.groups.tolist()
    assert fj.load_dataset("demo").num_edges == 8000
    assert planted_graph(200, 600, num_communities=2, seed=1).num_edges == 600
    try:
        fj.read_graph("friendships.csv", "people.csv", sensitive="shoe_size")
    except fj.InputError as error:
        assert "shoe_size" in str(error)
    else:
        raise AssertionError("a missing column was accepted")


def fit_serve_and_save():
    model = fj.fit(read(), "fairadj", SMALL)
    held_out = model.test_scores()
    pairs = held_out[["source", "target"]]
    assert list(held_out) == ["source", "target", "label", "score"]
    np.testing.assert_allclose(model.score(pairs), held_out["score"])
    assert model.evaluate(pairs, held_out["label"])["auc"] == model.metrics["auc"]
    assert model.embeddings.shape == (48, 2)

    top = model.recommend(k=4, sources=["p00", "p01"], block=[("p00", "p02")], min_share=0.5)
    assert list(top) == ["source", "rank", "target", "score"]
    assert top["rank"].tolist() == [1, 2, 3, 4] * 2
    np.testing.assert_allclose(model.edge_table().groupby("target")["weight"].sum(), 1, rtol=1e-5)
    edge_index, edge_weight = model.edge_index()
    assert edge_index.shape == (2, len(edge_weight))

    model.save("saved")
    np.testing.assert_array_equal(fj.load_model("saved", split=0).score(pairs), model.score(pairs))
    assert json.loads(Path("saved/metrics.json").read_text())["mean"]["dp_gap"] == model.metrics["dp_gap"]


def a_method_of_ones_own():
    def spectral(graph, seed):
        adjacency = np.zeros((graph.num_nodes, graph.num_nodes))
        adjacency[tuple(graph.edges.T)] = 1
        values, vectors = np.linalg.eigh(adjacency + adjacency.T)
        return vectors[:, -2:] * np.sqrt(values[-2:])

    model = fj.fit(read(), spectral, {"num_splits": 2, "data.test_fraction": 0.25}, workdir="spectral")
    assert model.method == "spectral"
    assert model.metrics["auc"] > 0.6
    assert fj.load_model("spectral", 1).embeddings.shape == (48, 2)


def audit_and_repair():
    (run,) = Path("runs").glob("custom-*/baseline_vgae")
    model, quick = fj.load_model(run), fj.Statistics(min_cell=1, draws=100, seed=1)
    scores = model.test_scores()
    renamed, reading = scores.rename(columns={"score": "p"}), fj.ReadOptions(score="p")
    audit = fj.audit_scores(renamed, "people.csv", "gender", reading=reading, statistics=quick)
    gap = audit.metrics["fnr_gap"]
    assert isinstance(audit, fj.Audit)
    assert gap.low <= gap.value <= gap.high
    assert np.isclose(gap.value, model.metrics["fnr_gap"])
    assert len(audit.to_frame()) == len(audit.metrics)
    assert not audit.to_frame("pairs").empty
    gate = audit.gate({"fnr_gap": 0.001})
    assert not gate
    assert gate.outcome in ("fail", "inconclusive")
    audit.write_html("audit.html", gate)
    assert "fnr_gap" in Path("audit.html").read_text("utf-8")

    assert "exposure_gap" in fj.audit_lists(model.recommend(k=5), model.graph, statistics=quick).metrics
    guesses = pd.DataFrame({"label": [0, 1] * 20, "prediction": [0, 1, 1, 1] * 10, "age": list("aabb") * 10})
    assert fj.audit_predictions(guesses, "age", statistics=quick).metrics["sp_gap"].value == 0.5

    score_map = fj.fit_score_map(scores, run, degree=0.5)
    table, before, after, _counts = score_map.apply(scores, run)
    assert len(table) == len(scores)
    assert after["rank_dp_gap"] < before["rank_dp_gap"]
    score_map.save("again.json")
    moved = fj.ScoreMap.load("again.json").transform([0.5, 0.5], is_intra=[True, False])
    np.testing.assert_array_equal(moved, score_map.transform([0.5, 0.5], is_intra=[True, False]))
    assert len(fj.rerank_lists(model.recommend(k=12), run, k=4, min_share=0.5).table) == 4 * 48


def theory_and_configs():
    adjacency = np.array([[1, 0, 1, 0], [0, 3, 0, 3], [1, 0, 1, 0], [0, 3, 0, 3]])
    features = np.array([[1.0], [1.0], [0.0], [0.0]])
    bounds = theory.aggregation_bounds(adjacency, features, groups=np.array([0, 0, 1, 1]))
    assert bounds.lower == bounds.gap_after == 0

    config = default_config()
    config.method, config.model.latent, config.plus.penalty, config.walk.count = "adamic_adar", 32, 2.0, 3
    fitted = method_named("adamic_adar")(read(), resolve(config), Trial(seed=1))
    assert isinstance(fitted, Fitted)
    assert fitted.logits_from(np.array([0]))[0, 1] == fitted.logits(np.array([[0, 1]]))[0]
    assert resolve(load_config("cora", {"fair.steps": "5"})).fair.step_size == 20


class Residual(VGAE):
    """Another encoder."""

    share: float = 0.5

    def encode(self, aggregate, embedded):
        hidden = nn.relu(aggregate(embedded) + self.share * embedded)
        return aggregate(hidden @ self.mean_kernel), jnp.minimum(aggregate(hidden @ self.log_std_kernel), 2)


class Aimed(FairAdj):
    """Another fairness loss, with a field of its own."""

    aim: float

    def logit_gap(self, latent):
        return super().logit_gap(latent) - self.aim


def subclasses():
    graph, config = read(), resolve(load_config("demo", SMALL))
    adjacency, groups = Adjacency(graph), jnp.asarray(graph.groups)
    objective = Aimed.of(
        graph, adjacency, config, groups=groups, contrast=None, step_size=None, num_groups=2, aim=5.0
    )
    objective = objective.replace(model=Residual(objective.model.inputs, 4, 2))
    schedule, start = Schedule(rounds=1, utility_steps=10, fair_steps=2), adjacency.initial_weights()
    fitted, weights = fit_autoencoder(objective, start, schedule, Trial(seed=3))
    fitted = dataclasses.replace(fitted, adjacency=adjacency.exported(weights))
    assert fitted.adjacency.moved() > 0
    assert fitted.history["fairness_loss"][-1] > 4

    state = alternate.utility_phase(objective, alternate.initial_state(objective, start, 3), 10)
    state = alternate.fairness_phase(objective, state, 2)
    np.testing.assert_allclose(state.weights, weights, atol=1e-5)
    np.testing.assert_array_equal(train(objective, start, schedule, Trial(seed=3))[0].weights, weights)
