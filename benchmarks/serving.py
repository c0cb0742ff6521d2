"""How long one person's list takes from a stored model, beside implicit's ALS.

    python -m benchmarks.serving

A tenth of the links is held out. Their sources make the requests, and each then makes their link. Our calls
go from the id to the data frame. The models are trained briefly, which does not change what they cost to
serve, and are kept under --workdir.
"""

import argparse
import functools
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import fairadj_jax
from benchmarks import graph_data
from benchmarks.measure import median_seconds, timed
from fairadj_jax.data.splits import make_split
from fairadj_jax.data.synthetic import planted_graph

CALLS = 300
GRAPHS = {
    "generated": lambda: planted_graph(100_000, 1_000_000, hub_degree=10_000),
    "journey": graph_data.journey,
}
BRIEFLY = {"ranker.folds": 1, "ranker.steps": 200, "data.test_fraction": 0, "lists.k": 0}


def ours(graph: fairadj_jax.Graph, path: Path) -> Callable[[], Any]:
    """What loads the model, and gives the two functions that serve and observe."""
    if not (path / "metrics.json").exists():
        fairadj_jax.fit(graph, "ranker", BRIEFLY, workdir=path)

    def load() -> Any:
        model = fairadj_jax.load_model(path)
        service, ids = model.serve(), model.graph.node_ids
        return lambda source: service.recommend(ids[source], 10), lambda link: service.observe(
            [(*ids[link],)]
        )

    return load


def als(graph: fairadj_jax.Graph, path: Path) -> Callable[[], Any]:
    """With 128 factors. It works the source's vector out again at each request, and so sees their links."""
    from implicit.cpu.als import AlternatingLeastSquares

    arcs, first = graph.arcs(graph.edges), graph.num_users or 0
    links = sparse.csr_matrix((np.ones(len(arcs), np.float32), (arcs[:, 0], arcs[:, 1] - first)))
    if not (path := path.with_suffix(".npz")).exists():
        model = AlternatingLeastSquares(128, iterations=1)
        model.fit(links, show_progress=False)
        model.save(path)

    def load() -> Any:
        model, later = AlternatingLeastSquares.load(path), dict[int, Any]()

        def observe(link: np.ndarray) -> None:
            added = sparse.csr_matrix(([1], ([0], [link[1] - first])), (1, links.shape[1]), np.float32)
            later[link[0]] = row(link[0]) + added

        def row(source: int) -> Any:
            return later[source] if source in later else links[source]

        return lambda source: model.recommend(source, row(source), 10, recalculate_user=True), observe

    return load


def figures(load: Callable[[], Any], links: np.ndarray) -> list[float]:
    first = median_seconds(lambda: load()[0](links[0, 0]), 5)
    recommend, observe = load()

    def after(link: np.ndarray) -> None:
        observe(link)
        recommend(link[0])

    plain = [timed(functools.partial(recommend, source))[0] for source in links[:, 0]]
    linked = [timed(functools.partial(after, link))[0] for link in links]
    return [first, *1000 * np.percentile(plain, [50, 99]), 1000 * np.median(linked)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=[*GRAPHS])
    parser.add_argument("--workdir", type=Path, default=Path("runs/benchmarks"))
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    print("| Graph | Method | Load and first list, s | A list, ms | 99% within, ms | A link and a list, ms |")
    print("|---|---|--:|--:|--:|--:|")
    for name in arguments.graphs:
        split = make_split(GRAPHS[name](), 0.1, 0, 0)
        links = np.random.default_rng(0).permutation(split.pairs[split.labels])[:CALLS]
        for method, stored in (("Ranker", ours), ("ALS", als)):
            load = stored(split.train, arguments.workdir / f"serving-{name}-{method.lower()}")
            # implicit asks its users to give BLAS one thread.
            with threadpool_limits(1 if stored is als else None, "blas"):
                found = figures(load, links)
            print(f"| {name} | {method} | {found[0]:.2f} |", *(f"{ms:.1f} |" for ms in found[1:]), flush=True)


if __name__ == "__main__":
    main()
