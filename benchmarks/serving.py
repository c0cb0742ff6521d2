"""How long one person's list takes from a loaded model of a generated graph.

    python -m benchmarks.serving

The models are trained once and kept under --workdir. Each call is `model.recommend(10, sources=ID)`, from the
id to the data frame, under a limit on exposure.
"""

import argparse
import functools
import logging
from pathlib import Path

import numpy as np

import fairadj_jax
from benchmarks.measure import timed
from fairadj_jax.data.synthetic import planted_graph

CALLS = 300
CANDIDATES = 1000


def random_embeddings(graph: fairadj_jax.Graph, seed: int) -> np.ndarray:
    """They cost as much to serve as trained ones of this width."""
    return np.random.default_rng(seed).normal(0, 0.3, (graph.num_nodes, 16)).astype(np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--methods", nargs="+", default=["resource_allocation", "embeddings", "ranker"])
    parser.add_argument("--workdir", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print(
        "| Method | Load and first list, s | Median, ms | 99th percentile, ms | Among 1,000 candidates, ms |"
    )
    print("|---|---|---|---|---|")
    for method in arguments.methods:
        path = arguments.workdir / f"serving-{method}-{arguments.nodes}"
        if not (path / "metrics.json").exists():
            graph = planted_graph(
                arguments.nodes, 10 * arguments.nodes, num_communities=arguments.nodes // 500
            )
            chosen = random_embeddings if method == "embeddings" else method
            fairadj_jax.fit(graph, chosen, {"lists.limits": "exposure_gap=0.01"}, workdir=path)
        loading, model = timed(functools.partial(fairadj_jax.load_model, path))
        ids = np.random.default_rng(0).choice(model.graph.node_ids, max(CALLS, CANDIDATES)).tolist()
        first, *plain = (timed(functools.partial(model.recommend, 10, one))[0] for one in ids[:CALLS])
        among = [timed(functools.partial(model.recommend, 10, one, candidates=ids))[0] for one in ids[:30]]
        figures = (loading + first, *1000 * np.percentile(plain, [50, 99]), 1000 * np.median(among))
        print(f"| {method} | {' | '.join(f'{figure:.1f}' for figure in figures)} |", flush=True)


if __name__ == "__main__":
    main()
