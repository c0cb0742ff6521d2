import dataclasses

import numpy as np
import pytest
from graphs import settings
from rankers import FRIENDS, GRAPHS
from sklearn.metrics import roc_auc_score

from fairadj_jax.data.splits import make_split
from fairadj_jax.data.synthetic import planted_graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.methods import ranker, resource_allocation
from fairadj_jax.links.ranker import examples, features, training
from fairadj_jax.training.trial import Trial

QUICK = {"method": "ranker", "ranker.folds": 2, "ranker.steps": 100, "ranker.networks": 1}


def fit(graph, trial=None):
    return ranker.fit(graph, settings(**QUICK), trial or Trial())


def test_the_sampling_of_non_links_and_the_newcomers_do_not_bias_the_logit():
    rng = np.random.default_rng(0)
    values, of_newcomers = rng.normal(size=(400_000, 1)).astype(np.float32), rng.random(400_000) < 0.05
    labels = rng.logistic(size=400_000) < values[:, 0] - 4 + 2 * of_newcomers
    rates = np.where(values[:, 0] > 0, 0.5, 0.05)
    kept = labels | (rng.random(400_000) < rates)
    sample = examples.Examples(
        values[kept], labels[kept], np.log(rates[kept]), of_newcomers[kept], ("x",), -4
    )
    networks, _ = training.train_networks(sample, count=1, steps=300, symmetric=False, seed=0, report=float)
    grid = np.linspace(-1, 2, 7, dtype=np.float32)
    np.testing.assert_allclose(networks(grid[:, None]), grid, atol=0.2)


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


@pytest.mark.slow
@pytest.mark.parametrize("small", [True, False])
def test_it_beats_resource_allocation_and_depends_on_the_seed_and_the_links_alone(small, monkeypatch):
    monkeypatch.setattr(features, "SMALL_UP_TO", 1000 * small)
    split, progress = make_split(planted_graph(300, 2000, num_communities=6), 0.2, 0, 0), []
    logits = fit(split.train, Trial(report=progress.append)).logits(split.pairs)
    heuristic = resource_allocation.ResourceAllocation.for_graph(split.train).logits(split.pairs)
    assert roc_auc_score(split.labels, logits) > roc_auc_score(split.labels, heuristic) + 0.03
    assert np.mean((logits > 0) == split.labels) > 0.75
    assert progress == sorted(progress)
    assert progress[-1] == 1
    regrouped = dataclasses.replace(split.train, groups=split.train.groups[::-1])
    np.testing.assert_array_equal(fit(regrouped).logits(split.pairs), logits)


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
