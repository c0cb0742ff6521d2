"""A graph's edges as a SciPy matrix."""

import numpy as np
from scipy import sparse

from fairadj_jax.data.records import Graph


def adjacency_matrix(graph: Graph) -> sparse.csr_array:
    """The [N, N] edge weights in float64, with sorted rows. Symmetric, unless the graph is directed."""
    listed = _listed_edges(graph)
    return listed if graph.directed else listed + listed.T


def symmetric_adjacency(graph: Graph) -> sparse.csr_array:
    """`adjacency_matrix` with the direction ignored. A mutual link has the larger of its two weights."""
    listed = _listed_edges(graph)
    return listed.maximum(listed.T)


def interaction_matrix(graph: Graph) -> sparse.csr_array:
    """The [U, I] edge weights of a user-item graph. Column i is node U + i."""
    return _listed_edges(graph)[: graph.num_users, graph.num_users :]


def recent_links(graph: Graph, half_life: float) -> sparse.csr_array:
    """[N, N] each source's links to each target. One counts half for each `half_life` of its `Graph.ages`."""
    arcs = graph.arcs(graph.listings()[0])
    weights = np.resize(0.5 ** (graph.ages() / half_life), len(arcs))
    return sparse.csr_array((weights, tuple(arcs.T)), (graph.num_nodes,) * 2)


def forbidden_matrix(graph: Graph, blocked: np.ndarray | None = None) -> sparse.csr_array:
    """[N, N] true where the row's node has that link for good. [P, 2] blocked pairs count both ways."""
    pairs = graph.arcs(graph.edges[:0] if graph.repeats else graph.edges)
    if blocked is not None:
        pairs = np.concatenate([pairs, blocked, blocked[:, ::-1]])
    return sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), (graph.num_nodes,) * 2)


def entry_rows(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each stored entry, as `matrix.indices` is its column."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))


def _listed_edges(graph: Graph) -> sparse.csr_array:
    weights = np.ones(graph.num_edges) if graph.edge_weights is None else graph.edge_weights
    return sparse.csr_array((weights, tuple(graph.edges.T)), (graph.num_nodes,) * 2, dtype=np.float64)
