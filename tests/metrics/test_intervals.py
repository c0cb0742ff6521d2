"""Quick versions of the audit's simulations in benchmarks/, with bounds that allow for their few trials."""

import numpy as np
import pytest
from audited import QUICK

import fairadj_jax
from benchmarks import audit_lists
from benchmarks.audit_statistics import coverage, shuffled_audits
from fairadj_jax import audit_predictions, read_graph
from fairadj_jax.metrics.resampling import Tally, resampled_totals


@pytest.mark.slow
@pytest.mark.parametrize("bias", [0.0, 0.4])
def test_intervals_cover_the_true_gap_on_a_graph_with_hubs(bias):
    outcomes = coverage(bias, 25, QUICK)
    covered = [share for share, _ in outcomes.values()]
    assert np.mean(covered) >= 0.93 and min(covered) >= 0.8
    assert outcomes["dp_gap"][1] == pytest.approx(float(bias > 0), abs=0.15)


def test_intervals_of_a_classifier_cover_the_true_gap():
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        labels, groups = rng.integers(2, size=(2, 600))
        guesses = rng.random(600) < np.where(labels, 0.7 + 0.1 * groups, 0.3 - 0.1 * groups)
        found = audit_predictions({"label": labels, "prediction": guesses, "group": groups}, statistics=QUICK)
        truths = {"sp_gap": 0, "eo_gap": 0.1, "oae_gap": 0.2, "te_gap": 0, "te_gap_min": 0, "accuracy": 0.75}
        covered.append(
            [found.metrics[key].low <= true <= found.metrics[key].high for key, true in truths.items()]
        )
    assert np.mean(covered) >= 0.92 and np.mean(covered, axis=0).min() >= 0.85


@pytest.mark.slow
def test_shuffled_groups_seldom_raise_an_alarm(data_dir):
    graph = read_graph(data_dir / "nba/nba_relationship.txt", data_dir / "nba/nba.csv", "country")
    pairs, degrees = graph.edges[::5], np.bincount(graph.edges.ravel())
    # Scores that depend on the two nodes alone are the hardest case for a test on pairs.
    sources, targets = graph.node_ids[pairs.T]
    scored = {"source": sources, "target": targets, "score": degrees[pairs].prod(axis=1) / degrees.max() ** 2}
    audits = shuffled_audits(scored, graph.node_ids, graph.groups, trials=40, draws=100)
    assert sum(any(figure.p_value <= 0.05 for figure in audit.metrics.values()) for audit in audits) <= 5


@pytest.mark.slow
@pytest.mark.parametrize("name", ["uneven, 500", "60 users", "rare hits"])
def test_intervals_of_lists_cover_the_truth(name):
    world = audit_lists.WORLDS[name]
    covered = list(audit_lists.coverage(world, world.truth(60_000), 40, 100).values())
    assert np.mean(covered) >= 0.94 and min(covered) >= 0.85


def test_a_link_that_both_ends_are_shown_counts_once():
    """200 couples, of which half find each other: the error of 200 coins, not of 400."""
    ids = np.arange(400)
    lists = {"source": ids, "target": np.where(ids < 200, ids ^ 1, (ids + 7) % 400)}
    links, people = {"source": ids, "target": ids ^ 1}, {"id": ids, "group": ids // 2 % 2}
    found = fairadj_jax.audit_lists(lists, people, "group", links=links).metrics["recall"]
    assert found.high - found.value == pytest.approx(1.96 * 0.5 / np.sqrt(200), rel=0.2)


def test_rows_that_share_a_node_move_together():
    def spread(ends):
        tallies = {"rows": Tally(np.zeros(len(ends), int), (1,))}
        blocks = resampled_totals(tallies, ends, 1000, 400, np.random.default_rng(0))
        return np.concatenate([block["rows"] for block in blocks]).std()

    leaves = np.arange(1, 101)
    assert spread(np.stack([leaves, 0 * leaves], axis=1)) == pytest.approx(100, rel=0.15)
    assert spread(np.stack([leaves, 100 + leaves], axis=1)) == pytest.approx(np.sqrt(200 * 0.8), rel=0.15)
