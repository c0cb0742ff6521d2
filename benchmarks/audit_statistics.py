"""Do the audit's intervals cover the truth, and does it stay quiet when the groups are random?

    python -m benchmarks.audit_statistics [--trials 300] [--nba FOLDER]

FOLDER holds nba.csv and nba_relationship.txt, from FairGNN (Dai and Wang).
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

import fairadj_jax
from fairadj_jax import Audit, Statistics, audit_scores
from fairadj_jax.data.records import pair_keys, pairs_from_keys, simple_edges
from fairadj_jax.data.synthetic import planted_graph
from fairadj_jax.io.tables import TableSource

NODES, EDGES, HUB_DEGREE, MINORITY = 600, 1500, 200, 0.3
# A pair's latent score adds up an effect of each end, its own noise, its label's lift and the bias.
NODE_SPREAD, PAIR_SPREAD, LIFT = 0.6, 0.5, 0.6
SPREAD = np.sqrt(2 * NODE_SPREAD**2 + PAIR_SPREAD**2)


def simulated_audit(seed: int, bias: float, statistics: Statistics) -> Audit:
    """A new graph with hubs, about as many non-edges, and scores that favour intra pairs by `bias`."""
    rng = np.random.default_rng(seed)
    edges = planted_graph(NODES, EDGES, num_communities=2, hub_degree=HUB_DEGREE, seed=seed).edges
    drawn = pair_keys(simple_edges(rng.integers(NODES, size=(EDGES, 2)), NODES), NODES)
    pairs = np.vstack([edges, pairs_from_keys(np.setdiff1d(drawn, pair_keys(edges, NODES)), NODES)])
    labels, groups = np.arange(len(pairs)) < EDGES, (rng.random(NODES) < MINORITY).astype(int)
    latent = rng.normal(0, NODE_SPREAD, NODES)[pairs].sum(axis=1) + rng.normal(0, PAIR_SPREAD, len(pairs))
    latent += np.where(labels, LIFT, -LIFT) + bias * (groups[pairs[:, 0]] == groups[pairs[:, 1]])
    scored = {"source": pairs[:, 0], "target": pairs[:, 1], "label": labels, "score": stats.norm.cdf(latent)}
    return audit_scores(scored, {"id": np.arange(NODES), "group": groups}, "group", statistics=statistics)


def true_gaps(bias: float) -> dict[str, float]:
    """The gaps of that process, from the normal distribution."""

    def excess(cut: np.ndarray | float, spread: float) -> np.ndarray:
        """Intra minus inter pairs' share above the cut, among false links and among true ones."""
        centres = np.subtract.outer([-LIFT, LIFT], cut)
        return stats.norm.cdf((centres + bias) / spread) - stats.norm.cdf(centres / spread)

    means, rates = excess(0.0, np.hypot(1, SPREAD)), excess(0.0, SPREAD)
    curves = excess(np.linspace(-5, 5, 2001), SPREAD)
    gaps = {"dp_gap": means.mean(), "true_gap": means[1], "false_gap": means[0]}
    gaps |= {"fnr_gap": curves[1].max(), "tnr_gap": curves[0].max(), "rank_dp_gap": curves.mean(axis=0).max()}
    # The two groups differ only in how many of their pairs are intra.
    for partition, scale in (("mixed", 1), ("group", 1 - 2 * MINORITY), ("subgroup", 1)):
        gaps |= {f"{partition}_dp_gap": scale * rates.mean(), f"{partition}_eo_gap": scale * rates.max()}
    return gaps


def coverage(bias: float, trials: int, statistics: Statistics) -> dict[str, tuple[float, float]]:
    """For each gap, the share of trials whose interval holds the truth, and the share whose excludes zero."""
    outcomes = defaultdict(list)
    for seed in range(trials):
        metrics = simulated_audit(seed, bias, statistics).metrics
        for key, truth in true_gaps(bias).items():
            outcomes[key].append((metrics[key].low <= truth <= metrics[key].high, metrics[key].low > 0))
    return {key: tuple(np.mean(found, axis=0)) for key, found in outcomes.items()}


def shuffled_audits(
    scored: TableSource, ids: np.ndarray, groups: np.ndarray, trials: int, draws: int
) -> Iterator[Audit]:
    for seed in range(trials):
        nodes = {"id": ids, "group": np.random.default_rng([1, seed]).permutation(groups)}
        yield audit_scores(scored, nodes, "group", statistics=Statistics(draws=draws, seed=seed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=300)
    parser.add_argument("--nba", type=Path)
    options = parser.parse_args()
    for bias in (0.0, 0.4):
        print(f"bias {bias}: true gap, covered, zero excluded")
        for key, (covered, found) in coverage(bias, options.trials, Statistics()).items():
            print(f"  {key:<16} {true_gaps(bias)[key]:.3f} {covered:7.1%} {found:7.1%}", flush=True)
    if options.nba:
        graph = fairadj_jax.read_graph(
            options.nba / "nba_relationship.txt", options.nba / "nba.csv", "country"
        )
        scored = fairadj_jax.fit(graph, method="vgae").test_scores()
        audits = list(shuffled_audits(scored, graph.node_ids, graph.groups, options.trials, Statistics.draws))
        alarms = np.mean([any(figure.beyond_chance for figure in audit.metrics.values()) for audit in audits])
        unusual = np.mean(
            [any(figure.p_value <= 0.05 for figure in audit.metrics.values()) for audit in audits]
        )
        print(f"NBA, groups shuffled: any gap beyond chance {alarms:.1%}; by the p-value alone {unusual:.1%}")


if __name__ == "__main__":
    main()
