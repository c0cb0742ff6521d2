"""Guessing groups, so that a limit can be pursued without reading them.

A softmax regression on a node's profile, its neighbours' mean profile, and theirs. Its weights belong to
features and never to nodes, and its penalty is the one that best predicts nodes that it has not seen.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from fairadj_jax.data.adjacency import symmetric_adjacency
from fairadj_jax.data.records import UNKNOWN_GROUP, Graph
from fairadj_jax.links.ranker.matrices import reciprocal, scaled
from fairadj_jax.links.ranker.profiles import Profiles

_VIEWS = 3
_PENALTIES = (10.0, 1.0, 0.1)
_ITERATIONS = 40


class Guesser(NamedTuple):
    """[3, F, G] weights and [G] biases."""

    weights: np.ndarray
    biases: np.ndarray

    def chances(self, graph: Graph, profiles: Profiles | None) -> np.ndarray:
        """[N, G] the chance that each node is of each group."""
        return special.softmax(self._logits(*_matrices(graph, profiles)), axis=1)

    def _logits(self, vectors: sparse.csr_array, averaging: sparse.csr_array) -> np.ndarray:
        logits = vectors @ self.weights[-1]
        for weights in self.weights[-2::-1]:
            logits = vectors @ weights + averaging @ logits
        return logits + self.biases


def fit_guesser(graph: Graph, profiles: Profiles | None, seed: int) -> Guesser:
    """With the graph's `target_groups` as labels."""
    vectors, averaging = _matrices(graph, profiles)
    groups, num_groups = graph.target_groups, len(graph.target_group_names)
    rng = np.random.default_rng([seed, 2])
    gains = _gains(vectors, averaging, rng)[:, None, None]

    def guesser(flat: np.ndarray) -> Guesser:
        weights = gains * flat[num_groups:].reshape(_VIEWS, vectors.shape[1], num_groups)
        return Guesser(weights.astype(np.float32), flat[:num_groups])

    def loss(flat: np.ndarray, nodes: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(guesser(flat)._logits(vectors, averaging)[nodes], axis=1)
        errors = np.zeros((len(groups), num_groups), np.float32)
        errors[nodes] = np.exp(logs)
        errors[nodes, groups[nodes]] -= 1
        slopes, weights = [errors.sum(axis=0)], flat[num_groups:]
        for gain in gains:
            slopes.append((gain * (vectors.T @ errors)).ravel())
            errors = averaging.T @ errors
        value = penalty / 2 * weights @ weights - logs[np.arange(len(nodes)), groups[nodes]].sum()
        return value, np.concatenate(slopes) + penalty * np.concatenate([np.zeros(num_groups), weights])

    def solve(nodes: np.ndarray, penalty: float) -> np.ndarray:
        from scipy import optimize  # Slow to import, and few runs get here.

        start = np.zeros(num_groups * (1 + _VIEWS * vectors.shape[1]))
        return optimize.minimize(
            loss, start, (nodes, penalty), "L-BFGS-B", True, options={"maxiter": _ITERATIONS}
        ).x

    known = rng.permutation(np.flatnonzero(groups != UNKNOWN_GROUP))
    unseen, seen = np.split(known, [len(known) // 4])
    penalty = min(_PENALTIES, key=lambda penalty: loss(solve(seen, penalty), unseen, 0.0)[0])
    return guesser(solve(known, penalty))


def _matrices(graph: Graph, profiles: Profiles | None) -> tuple[sparse.csr_array, sparse.csr_array]:
    vectors = (
        sparse.csr_array((graph.num_nodes, 0), dtype=np.float32) if profiles is None else profiles.vectors
    )
    links = symmetric_adjacency(graph)
    return vectors, scaled(links, rows=reciprocal(links.sum(axis=1)))


def _gains(vectors: sparse.csr_array, averaging: sparse.csr_array, rng: np.random.Generator) -> np.ndarray:
    """[3] factors that give each view the same spread, since means vary less than profiles do."""
    sketch, spreads = vectors @ rng.standard_normal((vectors.shape[1], 8), dtype=np.float32), []
    for _ in range(_VIEWS):
        spreads.append(np.sqrt(sketch.var(axis=0).mean()))
        sketch = averaging @ sketch
    return 1 / np.maximum(spreads, 0.01)
