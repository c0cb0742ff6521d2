"""How much work each node may take. Budgets shrink smoothly as a graph grows, so its cost stays linear."""

from typing import NamedTuple, Self

import numpy as np

from fairadj_jax.data.records import Graph

# The side of the largest dense matrix, which takes 100 MB and a second to invert; and the most dense scores.
DENSE_UP_TO, _DENSE_SCORES = 5000, 2e8


class SizeBudget(NamedTuple):
    """What one node gets.

    Attributes:
        candidates: the targets that are scored for it.
        neighbours: the nearest neighbours that it chooses by its links.
        lookalikes: those that it chooses by its profile.
        walks: the paths of two steps that are followed from it, on average.
        factors: the singular vectors of the links.
        topics: the singular vectors of the profiles.
        dense: whether EASE's dense matrix is affordable.
    """

    candidates: int
    neighbours: int
    lookalikes: int
    walks: int
    factors: int
    topics: int
    dense: bool

    @classmethod
    def of(cls, graph: Graph, num_nodes: int | None = None) -> Self:
        """This graph's; or with `num_nodes`, that of a graph of so many nodes and the same mean degree."""
        nodes = num_nodes or graph.num_nodes
        growth, degree = nodes / graph.num_nodes, max(2 * graph.num_edges / graph.num_nodes, 1)
        sources, targets = growth * len(graph.sources), growth * np.count_nonzero(graph.offered)
        affordable = 2e8 / (nodes * max(degree, 20))
        dense = targets <= DENSE_UP_TO or (sources <= DENSE_UP_TO and sources * targets <= _DENSE_SCORES)
        if graph.num_users is None:  # Paths say much of what neighbours and factors would.
            neighbours = np.clip(affordable - 20, 0, min(np.sqrt(nodes) / 2, 40))
            lookalikes, most_factors = np.clip(min(affordable, 16_000 / np.sqrt(nodes)), 10, 100), 256
        else:
            neighbours = lookalikes = max(min(affordable, np.sqrt(nodes) / 2, 128), 20)
            most_factors = np.clip(2 * np.sqrt(nodes), 256, 512)
            if dense:  # EASE says nearly all that neighbours would, so they stay only while they are cheap.
                neighbours = np.clip(affordable / 4 - 40, 0, neighbours)
        return cls(
            candidates=int(np.clip(5e5 * max(degree, 20) / sources, 40, 200)),
            neighbours=int(neighbours),
            lookalikes=int(lookalikes),
            walks=int(max(4e8 / nodes, 30 * degree, 600)),
            factors=int(np.clip(3.6e7 / nodes, 32, most_factors)),
            topics=int(np.clip(2e7 / nodes, 32, 64)),
            dense=bool(dense),
        )
