"""A graph's edges as a SciPy matrix."""

import numpy as np
from scipy import sparse

from fairadj_jax.data.records import Graph


def adjacency_matrix(graph: Graph) -> sparse.csr_array:
    """The symmetric [N, N] edge weights in float64, with sorted rows and no self-loops."""
    weights = np.ones(graph.num_edges) if graph.edge_weights is None else graph.edge_weights
    upper = sparse.csr_array((weights, tuple(graph.edges.T)), (graph.num_nodes,) * 2, dtype=np.float64)
    return upper + upper.T


def entry_rows(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each stored entry, as `matrix.indices` is its column."""
    return np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
