import dataclasses
import sys
from pathlib import Path

import chex
import numpy as np
import pytest
from graphs import settings
from rankers import FRIENDS, GRAPHS
from scipy import special
from sklearn.metrics import log_loss, roc_auc_score

from fairadj_jax.config.outside import imported
from fairadj_jax.data.growth import NewEdges, graph_of
from fairadj_jax.data.splits import make_split
from fairadj_jax.data.synthetic import planted_graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.methods import resource_allocation
from fairadj_jax.links.ranker import examples, family, training
from fairadj_jax.links.ranker import method as ranker
from fairadj_jax.links.ranker.scorer import Ranker, mean_logits
from fairadj_jax.training.trial import Trial

QUICK = {"method": "ranker", "ranker.folds": 2, "ranker.steps": 100, "ranker.networks": 1}


def fit(graph, trial=None, **own):
    own = {f"ranker.{key}": value for key, value in own.items()}
    return ranker.fit(graph, settings(**QUICK | own), trial or Trial())


def test_the_losses_are_the_cross_entropies_that_they_name():
    logits = np.random.default_rng(0).normal(size=5).astype(np.float32)
    expected = {
        "logistic": log_loss([1, 0, 0, 0, 0], special.expit(logits)),
        "softmax": -special.log_softmax(logits)[0],
        "pairwise": -special.log_expit(logits[0] - logits[1:]).mean(),
    }
    assert tuple(training.LOSSES) == ranker.SETTINGS["ranker.loss"].choices
    for name, loss in training.LOSSES.items():
        chex.assert_trees_all_close(float(loss(logits)), float(expected[name]), rtol=1e-5)


@pytest.mark.parametrize("names", ["logistic", "softmax", "logistic softmax"])
def test_the_sampling_of_non_links_and_the_newcomers_do_not_bias_the_logit(names):
    losses = tuple(training.LOSSES[name] for name in names.split())
    rng = np.random.default_rng(0)
    values, of_newcomers = rng.normal(size=(400_000, 1)).astype(np.float32), rng.random(400_000) < 0.05
    labels = rng.logistic(size=400_000) < values[:, 0] - 4 + 2 * of_newcomers
    rates = np.where(values[:, 0] > 0, 0.5, 0.05)
    kept = labels | (rng.random(400_000) < rates)
    newcomers = of_newcomers[kept]
    sample = examples.TrainingPairs(
        values[kept], labels[kept], np.log(rates[kept]), newcomers, 1 * newcomers, ("x",), -4
    )
    networks, _ = training.train_networks(
        sample, losses, hidden=(), count=1, steps=600, symmetric=False, seed=0, report=float
    )
    grid = np.linspace(-1, 2, 7, dtype=np.float32)
    errors = mean_logits(networks, grid[:, None]) - grid
    # A loss within each list cannot learn a constant.
    np.testing.assert_allclose(errors, 0 if "logistic" in names else errors.mean(), atol=0.3)


@pytest.mark.parametrize("name", GRAPHS)
def test_a_fold_hides_what_it_asks_for_and_by_time_shows_nothing_later(name):
    graph = GRAPHS[name]
    for fold in examples._folds(graph, 3, np.random.default_rng(0)):
        assert np.isin(graph.keys(fold.hidden), graph.keys(graph.edges)).all()
        assert not np.isin(graph.keys(fold.hidden), graph.keys(fold.graph.edges)).any()
        assert fold.newcomers.any()
        assert not fold.newcomers[fold.graph.edges].any()
        if graph.edge_times is not None:
            ordinary = fold.hidden[~fold.newcomers[fold.hidden[:, 0]]]
            times = graph.edge_times[np.isin(graph.keys(graph.edges), graph.keys(ordinary))]
            assert times.min() > fold.graph.edge_times.max()


@pytest.mark.parametrize("num_times", [2, 3, 7, 40])
def test_no_fold_divides_a_time(num_times):
    rng = np.random.default_rng(num_times)
    graph = dataclasses.replace(FRIENDS, edge_times=1.0 * rng.integers(num_times, size=FRIENDS.num_edges))
    for fold in examples._folds(graph, 5, rng):
        stays = ~fold.newcomers[graph.edges].any(axis=1)
        kept, hidden = (
            np.isin(graph.keys(graph.edges), graph.keys(own)) for own in (fold.graph.edges, fold.hidden)
        )
        parts = [set(graph.edge_times[stays & part]) for part in (kept, hidden, ~kept & ~hidden)]
        assert max(parts[0]) < min(parts[1]) <= max(parts[1]) < min(parts[2], default=np.inf)


def test_no_row_after_the_cut_changes_the_model():
    rng = np.random.default_rng(0)
    pairs = np.concatenate([FRIENDS.edges, rng.permutation(FRIENDS.edges)[:200]])
    times, weights = rng.integers(20, size=len(pairs)), rng.integers(1, 9, len(pairs))

    def model(later_weights, later_ends):
        later = times >= 16
        ends = np.where(later[:, None], later_ends, pairs)
        listed = NewEdges(ends, 1.0 * np.where(later, later_weights, weights), 1.0 * times)
        graph = graph_of("timed", FRIENDS.population, listed)
        return fit(graph.before(16), folds=1, steps=50).to_arrays()

    first, second = model(weights, pairs), model(50, rng.permutation(pairs))
    for name in first.keys() - {"graph/history"}:  # Which edges have one depends on later rows.
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def test_links_of_one_time_alone_are_hidden_as_if_they_had_none():
    timed = dataclasses.replace(FRIENDS, edge_times=np.ones(FRIENDS.num_edges))
    first, second = (next(examples._folds(graph, 1, np.random.default_rng(0))) for graph in (timed, FRIENDS))
    np.testing.assert_array_equal(first.hidden, second.hidden)


@pytest.mark.slow
@pytest.mark.parametrize("nodes", [None, 10**6])
def test_it_beats_resource_allocation_and_depends_on_the_seed_and_the_links_alone(nodes):
    split, progress = make_split(planted_graph(300, 2000, num_communities=6), 0.2, 0, 0), []
    logits = fit(split.train, Trial(report=progress.append), budget_nodes=nodes).logits(split.pairs)
    heuristic = resource_allocation.ResourceAllocation.for_graph(split.train).logits(split.pairs)
    assert roc_auc_score(split.labels, logits) > roc_auc_score(split.labels, heuristic) + 0.03
    assert np.mean((logits > 0) == split.labels) > 0.75
    assert progress == sorted(progress)
    assert progress[-1] == 1
    regrouped = split.train.with_groups(split.train.groups[::-1])
    np.testing.assert_array_equal(fit(regrouped, budget_nodes=nodes).logits(split.pairs), logits)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["follows", "shop"])
def test_it_learns_on_the_other_kinds_of_graph(name):
    split = make_split(GRAPHS[name], 0.2, 0, 0)
    assert roc_auc_score(split.labels, fit(split.train).logits(split.pairs)) > 0.65


@pytest.mark.slow
def test_one_link_is_enough_and_none_is_refused():
    bare = GRAPHS["bare"]
    assert np.isfinite(fit(bare.keep_edges(np.arange(bare.num_edges) == 99)).logits(bare.edges)).all()
    with pytest.raises(InputError, match="both links and unlinked pairs"):
        fit(FRIENDS.keep_edges(np.zeros(FRIENDS.num_edges, bool)))


@pytest.mark.parametrize(
    ("own", "cause"),
    [
        ({"hidden": "48,wide"}, "ranker.hidden"),
        ({"hidden": "4096," * 6, "networks": 100}, "weights. Lower"),
        ({"hidden": "1," * 999}, "up to 16 widths"),
        ({"features": "direction"}, "applies to this graph"),
    ],
)
def test_settings_that_give_no_network_are_refused(own, cause):
    with pytest.raises(InputError, match=cause):
        fit(FRIENDS, **own)


@pytest.mark.slow
def test_an_outside_feature_is_learned_from_and_a_saved_model_imports_it_only_when_allowed(monkeypatch):
    name = f"{Path(__file__).parents[3] / 'examples' / 'adamic_adar_feature.py'}:adamic_adar"
    split = make_split(planted_graph(300, 2000, num_communities=6), 0.2, 0, 0)
    fitted = fit(split.train, features=("degrees", name))
    logits, alone = fitted.logits(split.pairs), fit(split.train, features="degrees").logits(split.pairs)
    assert fitted.feature_names[-1] == "adamic_adar: index"
    assert roc_auc_score(split.labels, logits) > roc_auc_score(split.labels, alone) + 0.02

    monkeypatch.setattr(family, "trained_with", set())
    with pytest.raises(InputError, match="imports nothing"):
        Ranker.from_arrays(fitted.to_arrays()).logits(split.pairs)
    monkeypatch.setenv("FAIRADJ_RANKER_FEATURES", name)
    np.testing.assert_array_equal(Ranker.from_arrays(fitted.to_arrays()).logits(split.pairs), logits)


FEATURE = "def gap(graph):\n    return lambda first, second: {{'gap': abs(first - second) ** {}}}\n"


def test_a_changed_outside_feature_neither_resumes_a_run_nor_feeds_its_weights(fairadj, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "own_gap", raising=False)
    own = QUICK | {"ranker.features": "degrees,own_gap:gap", "ranker.folds": 1, "lists.k": 0}
    train = ["train", "--config=demo", "--workdir=run", *(f"--config.{k}={v}" for k, v in own.items())]
    Path("own_gap.py").write_text(FEATURE.format(1))
    assert fairadj(*train).status == 0

    Path("own_gap.py").write_text(FEATURE.format(0.5))
    resumed, served = fairadj(*train), fairadj("recommend", "--run=run", "--out=top.csv")
    assert (resumed.status, "method_hash" in resumed.err) == (2, True)
    assert (served.status, "has changed since" in served.err) == (2, True)
    assert not Path("top.csv").exists()
    assert imported("own_gap:gap")[0](None)(4, 0) == {"gap": 2}

    Path("own_gap.py").write_text(FEATURE.format(1))
    assert fairadj("recommend", "--run=run", "--out=top.csv").status == 0
