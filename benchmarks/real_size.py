"""The tables of docs/ranker.md that set the ranker beside simple peers, on graphs of real size.

    python -m benchmarks.real_size gowalla --methods ranker rp3beta --limits 0.8 0.5
    python -m benchmarks.real_size thinned berkeley13_full pubmed
    python -m benchmarks.real_size cora unc28 --methods ranker large_budgets --splits 10
    python -m benchmarks.real_size scaling

Every figure is kept under --workdir, so the same command goes on where it stopped.
"""

import argparse
import functools
import logging
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from benchmarks.generated import user_item_graph
from benchmarks.graph_kinds import kept, print_means
from benchmarks.lists import GRAPHS
from benchmarks.measure import in_new_process, peak_gigabytes, timed
from fairadj_jax.config import load_config, resolve
from fairadj_jax.data.adjacency import symmetric_adjacency
from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import Split, hold_out_validation
from fairadj_jax.links.evaluation.limits import requirements
from fairadj_jax.links.methods import METHODS
from fairadj_jax.links.ranker.scorer import Ranker
from fairadj_jax.links.scorers.base import Scorer
from fairadj_jax.links.scorers.matrices import normalised, reciprocal, scaled
from fairadj_jax.links.serving.listing import Lister, ListRule
from fairadj_jax.links.task import LinkTask
from fairadj_jax.lists.solver import fit_offsets
from fairadj_jax.metrics.lists import measure_lists
from fairadj_jax.training.trial import Trial, split_seed

SHOWN = ("ndcg", "recall", "hit_gap", "exposure_gap", "reach", "beyond_5000")
PRESETS = {**GRAPHS, "thinned": ("gowalla", {}), "pubmed": ("pubmed", {"data.features": "none"})}
VARIANTS = {
    "large_budgets": {"method": "ranker", "ranker.budget_nodes": 100_000},
    "co_occurrences": {"method": "rp3beta", "rp3beta.alpha": 0, "rp3beta.beta": 0},
}


class DenseRows(Scorer):
    """A peer that scores all targets of a few sources at once."""

    def __init__(self, rows: Callable[[np.ndarray], np.ndarray]) -> None:
        self.rows = rows

    def blocks(self, sources: np.ndarray) -> list[np.ndarray]:
        return np.array_split(sources, 1 + len(sources) // 128)


def gf_cf(graph: Graph, seed: int) -> DenseRows:
    """Shen et al. (2021), with their settings for Gowalla: 256 singular vectors, at a weight of 0.3."""
    links = symmetric_adjacency(graph)[: graph.num_users].astype(np.float32)
    balanced, roots = normalised(links), np.sqrt(links.sum(axis=0))
    back = balanced.T.tocsr()
    vectors = randomized_svd(balanced, 256, n_oversamples=128, n_iter=5, random_state=seed)[2]

    def scores(users: np.ndarray) -> np.ndarray:
        low_pass = scaled(links[users], columns=reciprocal(roots)) @ vectors.T @ vectors * roots
        return (links[users] @ back @ balanced).toarray() + 0.3 * low_pass

    return DenseRows(scores)


def pagerank(graph: Graph, seed: int) -> DenseRows:
    """Personalised PageRank, to walks of 12 steps, with its damping chosen on validation links."""

    def with_damping(graph: Graph, damping: float) -> DenseRows:
        links = symmetric_adjacency(graph)
        onward = scaled(links, columns=damping * reciprocal(links.sum(axis=0)))

        def scores(sources: np.ndarray) -> np.ndarray:
            visits = start = sparse.eye_array(graph.num_nodes, format="csc", dtype="f")[:, sources].toarray()
            for _ in range(12):
                visits = start + onward @ visits
            return np.ascontiguousarray(visits.T)

        return DenseRows(scores)

    validation = hold_out_validation(graph, 0.1, seed)

    def ndcg(damping: float) -> float:
        return measured(with_damping(validation.train, damping), validation, 10, 1500)[""]["ndcg"]

    return with_damping(graph, max((0.1, 0.5, 0.85), key=ndcg))


PEERS = {"gf_cf": gf_cf, "pagerank": pagerank}


def measured(
    scorer: Scorer, split: Split, k: int, most_sources: int | None, limits: tuple[float, ...] = ()
) -> dict[str, dict[str, float]]:
    """The metrics of the free lists, and of those within each limit on exposure_gap."""
    graph = split.train
    sources = np.sort(np.random.default_rng(0).permutation(graph.sources)[:most_sources])
    links = graph.arcs(split.pairs[split.labels])
    links = links[np.isin(links[:, 0], sources)]
    commonest = np.argsort(-np.bincount(graph.arcs(graph.edges)[:, 1]), kind="stable")[:5000]

    def lister(limit: float | None) -> Lister:
        own = {"exposure_gap": limit} if limit else {}
        return Lister(scorer, graph, ListRule(k, seed=0, limits=own, measures_everyone=True), k)

    def metrics(pairs: np.ndarray) -> dict[str, float]:
        found = measure_lists(pairs, links, graph.population, k, sources)
        return found | {"beyond_5000": 1 - np.isin(pairs[:, 1], commonest).mean()}

    results = {"": metrics(lister(None).top(sources).pairs)}
    shortlists = lister(limits[0]).shortlists(sources) if limits else None
    for limit in limits:
        required = requirements(graph, lister(limit).rule, k, (), confidence=0.9)
        listing = fit_offsets(required, shortlists, lister(limit).kinds)
        results[f", exposure_gap={limit}"] = metrics(listing.entries)
    return results


def fitted(method: str, graph: Graph, seed: int) -> Scorer:
    if method in PEERS:
        return PEERS[method](graph, seed)
    config = resolve(load_config("recommender", VARIANTS.get(method, {"method": method})))
    return METHODS[config.method].fit(graph, config, Trial(seed))


def kept_ranker(name: str, index: int, graph: Graph, workdir: Path) -> Ranker:
    """The ranker of a graph's split, which the fair graph's benchmark has as its teacher."""
    path = workdir / f"{name}-ranker-{index}.npz"
    if not path.exists():
        workdir.mkdir(parents=True, exist_ok=True)
        np.savez(path, **fitted("ranker", graph, split_seed(0, index)).to_arrays())
    return Ranker.from_arrays(dict(np.load(path)))


def measure(name: str, method: str, index: int, arguments: argparse.Namespace) -> dict:
    config = resolve(load_config(*PRESETS.get(name, (name, {}))))
    split = LinkTask.load(config).split(config, index)
    if name == "thinned":
        third = np.random.default_rng(index).random(split.train.num_edges) < 1 / 3
        split = Split(split.train.keep_edges(third), split.pairs, split.labels)
    if method == "ranker":
        scorer: Scorer = kept_ranker(name, index, split.train, arguments.workdir)
    else:
        scorer = fitted(method, split.train, split_seed(0, index))
    return measured(scorer, split, config.lists.k, arguments.sources, tuple(arguments.limits))


def train_and_list(num_users: int) -> tuple[float, float]:
    graph = user_item_graph(num_users, num_users // 2, 20 * num_users, num_tastes=20)
    seconds, _ = timed(lambda: Lister(fitted("ranker", graph, 0), graph, ListRule(), 10).top(graph.sources))
    return seconds, peak_gigabytes()


def scaling(num_users: int) -> None:
    """On generated data, with 20 interactions for each user and half as many items as users."""
    for size in (num_users, 10 * num_users):
        seconds, peak = in_new_process(train_and_list, size)
        print(f"scaling, {size:,} users: {seconds:.0f} s, {peak:.1f} GB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("graphs", nargs="+", help="presets, thinned or scaling")
    parser.add_argument("--methods", nargs="+")
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--sources", type=int, help="measure a sample of so many lists")
    parser.add_argument("--limits", nargs="+", type=float, default=[])
    parser.add_argument("--users", type=int, default=10_000, help="the smaller size of scaling")
    parser.add_argument("--workdir", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name in arguments.graphs:
        if name == "scaling":
            scaling(arguments.users)
            continue
        peers = (
            ("co_occurrences", "rp3beta", "gf_cf")
            if name in ("gowalla", "thinned")
            else ("resource_allocation", "pagerank")
        )
        rows = []
        for method in arguments.methods or (*peers, "ranker"):
            for index in range(arguments.splits):
                key = "-".join(map(str, (name, method, index, arguments.sources or "all", *arguments.limits)))
                results = kept(
                    arguments.workdir / f"{key}.json",
                    functools.partial(measure, name, method, index, arguments),
                )
                rows += [
                    {"method": method + label, **{key: got.get(key) for key in SHOWN}}
                    for label, got in results.items()
                ]
        print_means(f"{name}: {arguments.splits} split(s)", rows)


if __name__ == "__main__":
    main()
