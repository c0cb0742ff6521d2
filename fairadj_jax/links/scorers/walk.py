"""Two plain recommenders on a row-stochastic matrix W. Neither reads anything but the weights."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse, special

from fairadj_jax.data.adjacency import adjacency_matrix, entry_rows
from fairadj_jax.data.records import Graph
from fairadj_jax.links.scorers.fitted import EdgeWeights
from fairadj_jax.lists.candidates import Candidates, Selection
from fairadj_jax.lists.validation import Validation
from fairadj_jax.threads import in_parallel

RECOMMENDERS = ("walk", "pagerank")
RESTART = 0.15
# The last step stands for all longer walks, which are 2% of them.
PAGERANK_STEPS = 24
_SCORES_AT_ONCE, _PAGERANKS_AT_ONCE = 2**21, 64
# Sparse rows that are fuller than this are quicker to rank as dense ones.
_FULL_SHARE = 0.05
_LEAST_SCORE = 1e-30


def plain_weights(graph: Graph) -> sparse.csr_array:
    """D⁻¹A: each link's share of its source's weight."""
    return row_stochastic(adjacency_matrix(graph))


def row_stochastic(matrix: sparse.csr_array, values: np.ndarray | None = None) -> sparse.csr_array:
    """The same entries, with the matrix's own values or these, scaled so that each row sums to 1."""
    values, rows = matrix.data if values is None else values.astype(np.float64), entry_rows(matrix)
    return sparse.csr_array(
        (values / np.bincount(rows, values)[rows], matrix.indices, matrix.indptr), matrix.shape
    )


@dataclasses.dataclass(frozen=True, eq=False)
class WeightedWalk:
    """`walk` scores (W·W)[s, t]. `pagerank` scores s's personalised PageRank at t, over √(t's links).

    Attributes:
        weights: [N, N] W, with an entry for each direction of each link.
        plain: D⁻¹A, with the same entries.
        validation: the lists of weights that were learned alike without some links. It is not saved.
    """

    learns_per_node: ClassVar[bool] = True

    weights: sparse.csr_array
    plain: sparse.csr_array
    recommender: str
    pagerank_steps: int = PAGERANK_STEPS
    validation: Validation | None = None
    history: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    facts: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        places, shape = (arrays["rows"], arrays["cols"]), (len(arrays["embeddings"]),) * 2
        weights, plain = (
            sparse.csr_array((arrays[name], places), shape) for name in ("weights", "initial_weights")
        )
        return cls(weights, plain, str(arrays["recommender"]))

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "embeddings": self.embeddings,
            "recommender": np.asarray(self.recommender),
            **vars(self.adjacency),
        }

    @property
    def embeddings(self) -> np.ndarray:
        return np.zeros((self.weights.shape[0], 0), np.float32)

    @property
    def adjacency(self) -> EdgeWeights:
        rows, cols = (ends.astype(np.int32) for ends in (entry_rows(self.weights), self.weights.indices))
        return EdgeWeights(rows, cols, self.weights.data, self.plain.data)

    def on_plain_graph(self) -> Self:
        return dataclasses.replace(self, weights=self.plain)

    def for_graph(self, graph: Graph) -> Self:
        """A new link gets its plain weight, and the source's older links share the rest as they did."""
        plain, known = plain_weights(graph), self.weights.copy()
        known.data += _LEAST_SCORE  # So that a weight of 0 differs from no link.
        known.resize(plain.shape)
        rows = entry_rows(plain)
        learned = known[rows, plain.indices]
        left = np.bincount(rows, plain.data * (learned > 0))[rows]
        weights = row_stochastic(plain, np.where(learned > 0, (learned - _LEAST_SCORE) * left, plain.data))
        return dataclasses.replace(self, weights=weights, plain=plain, validation=None)

    def logits(self, pairs: np.ndarray) -> np.ndarray:
        """Of the first end's walk reaching the second, so the order of the ends matters."""
        order = np.argsort(pairs[:, 0], kind="stable")
        sources, targets = pairs[order].T
        logits = np.empty(len(pairs))

        def score(block: np.ndarray) -> None:
            own = slice(*np.searchsorted(sources, [block[0], block[-1] + 1]))
            logits[order[own]] = _logits(
                self.scores(block)[np.searchsorted(block, sources[own]), targets[own]]
            )

        in_parallel(score, self.blocks(np.unique(sources)))
        return logits

    def best_targets(self, sources: np.ndarray, wanted: Selection) -> Candidates:
        if not len(sources):
            return Candidates(sources, sources, np.zeros(0))
        return Candidates.joined(
            in_parallel(lambda block: best_of_scores(block, self.scores(block), wanted), self.blocks(sources))
        )

    def blocks(self, sources: np.ndarray) -> list[np.ndarray]:
        """These sources in runs of bounded memory."""
        widest = (
            self.weights.shape[0] if self.recommender == "pagerank" else self._reach[sources].max(initial=1)
        )
        size = max(1, _SCORES_AT_ONCE // max(widest, 1))
        size = min(size, _PAGERANKS_AT_ONCE) if self.recommender == "pagerank" else size
        return [sources[start : start + size] for start in range(0, len(sources), size)]

    def scores(self, sources: np.ndarray) -> np.ndarray | sparse.csr_array:
        """[B, N]. PageRank is exact to a constant where some nodes have no link to follow."""
        first = self.weights[sources]
        second = first @ self.weights
        if self.recommender == "walk":
            return second
        total = sparse.eye_array(first.shape[1], format="csr")[sources] + (1 - RESTART) * first
        total, visits = (
            part.T.toarray(order="C").astype(np.float32) for part in (total, (1 - RESTART) ** 2 * second)
        )
        for _ in range(self.pagerank_steps - 2):
            total += visits
            visits = self._onward @ visits
        return np.ascontiguousarray((RESTART * total + visits).T) * self.discounts[None]

    @functools.cached_property
    def discounts(self) -> np.ndarray:
        """[N] what PageRank multiplies each target's score by."""
        return np.maximum(np.bincount(self.weights.indices, minlength=self.weights.shape[0]), 1) ** -0.5

    @functools.cached_property
    def _onward(self) -> sparse.csr_array:
        return ((1 - RESTART) * self.weights.T).tocsr().astype(np.float32)

    @functools.cached_property
    def _reach(self) -> np.ndarray:
        """[N] a bound on how many nodes lie two steps from each."""
        degrees = np.diff(self.weights.indptr)
        reach = np.bincount(entry_rows(self.weights), degrees[self.weights.indices], len(degrees))
        return np.minimum(reach, len(degrees)).astype(np.int64)


def best_of_scores(
    sources: np.ndarray, scores: np.ndarray | sparse.csr_array, wanted: Selection
) -> Candidates:
    """Arbitrary nodes fill a list where the walk reaches too few."""
    fillers = wanted.fillers(sources)
    if isinstance(scores, np.ndarray) or scores.nnz > _FULL_SHARE * len(sources) * scores.shape[1]:
        dense = scores.copy() if isinstance(scores, np.ndarray) else scores.toarray()
        dense[fillers.nonzero()] += _LEAST_SCORE
        found = wanted.best_of(sources, dense)
    else:
        filled = scores + fillers * _LEAST_SCORE
        found = wanted.best_among(Candidates(sources[entry_rows(filled)], filled.indices, filled.data))
    return found._replace(logits=_logits(found.logits))


def _logits(scores: np.ndarray) -> np.ndarray:
    return special.logit(np.clip(scores, _LEAST_SCORE, 1 - 1e-15))
