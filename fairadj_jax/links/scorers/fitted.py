"""The scorer of the methods that learn embeddings, count common neighbours, or do both."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse, special

from fairadj_jax.lists.candidates import Candidates, Selection
from fairadj_jax.threads import in_parallel

_PAIRS_AT_ONCE = 65_536
_LOGITS_AT_ONCE = 2**22
_SCREENED_FROM = 10_000


@dataclasses.dataclass(frozen=True, eq=False)
class EdgeWeights:
    """A row-stochastic adjacency as a list of its entries. An autoencoder's has self-loops.

    Attributes:
        rows: [M] the node that receives each message.
        cols: [M] the node that sends it.
        weights: [M] as learned.
        initial_weights: [M] before learning.
    """

    rows: np.ndarray
    cols: np.ndarray
    weights: np.ndarray
    initial_weights: np.ndarray

    def moved(self) -> float:
        """The share of all weight that is no longer where it began."""
        return float(np.abs(self.weights - self.initial_weights).sum() / (2 * self.initial_weights.sum()))


@dataclasses.dataclass(frozen=True, eq=False)
class Fitted:
    """logit(u, v) = Σ scale·z_u·z_v + bias + overlap_weight·log(1 + n_u·n_v).

    Attributes:
        embeddings: z, [N, D]. D may be 0.
        scale: [D], or None for the plain dot product.
        bias: added to every logit.
        neighbourhoods: n, sparse [N, N], for methods that count common neighbours.
        overlap_weight: how much they count.
        adjacency: the edge weights, for methods that learn them.
        parameters: the network's arrays, by name.
        history: the training curves by name, all of one length.
        facts: what the method chose or measured, for the run's record.
    """

    embeddings: np.ndarray
    scale: np.ndarray | None = None
    bias: float = 0.0
    neighbourhoods: sparse.csr_array | None = None
    overlap_weight: float = 1.0
    adjacency: EdgeWeights | None = None
    parameters: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    history: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    facts: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def scores(self, pairs: np.ndarray) -> np.ndarray:
        """[P] float64 scores between 0 and 1.

        Args:
            pairs: [P, 2] node positions.
        """
        return special.expit(self.logits(pairs))

    def logits(self, pairs: np.ndarray) -> np.ndarray:
        """[P] float64 logits.

        Args:
            pairs: [P, 2] node positions.
        """

        def dots(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
            return np.einsum("pd,pd->p", self._scaled(sources), self.embeddings[targets])

        logits = _in_blocks(dots, pairs) + self.bias
        if self.neighbourhoods is not None:
            logits += self.overlap_weight * log_overlaps(self.neighbourhoods, pairs)
        return logits

    def logits_from(self, sources: np.ndarray) -> np.ndarray:
        """[B] node positions -> their [B, N] logits with every node."""
        return self._rows(sources, self._columns) + self.bias

    def best_targets(self, sources: np.ndarray, wanted: Selection) -> Candidates:
        """Single precision is twice as fast, so on a large graph it picks twice as many, to score exactly."""
        num_nodes, width = self.embeddings.shape
        is_large = width and num_nodes >= _SCREENED_FROM
        # A subclass scores in its own way, of which the embeddings' products say nothing.
        screens = is_large and self.embeddings.dtype == np.float32 and type(self) is Fitted

        def best(block: np.ndarray) -> Candidates:
            if not screens:
                return wanted.best_of(block, self.logits_from(block))
            rough = wanted.doubled.best_of(block, self._rows(block, self.embeddings.T))
            return wanted.best_among(rough._replace(logits=self.logits(rough.pairs)))

        blocks = np.array_split(sources, 1 + len(sources) * num_nodes // _LOGITS_AT_ONCE)
        return Candidates.joined(in_parallel(best, blocks))

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"embeddings": self.embeddings, "bias": np.asarray(self.bias)}
        if self.scale is not None:
            arrays["scale"] = self.scale
        if self.neighbourhoods is not None:
            arrays["overlap_weight"] = np.asarray(self.overlap_weight)
            for part in ("data", "indices", "indptr"):
                arrays[f"neighbourhoods/{part}"] = getattr(self.neighbourhoods, part)
        if self.adjacency is not None:
            arrays |= vars(self.adjacency)
        return arrays | {f"parameters/{name}": value for name, value in self.parameters.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Fitted:
        def section(prefix: str) -> dict[str, np.ndarray]:
            return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}

        embeddings = arrays["embeddings"]
        neighbourhoods = adjacency = None
        if parts := section("neighbourhoods/"):
            csr = (parts["data"], parts["indices"], parts["indptr"])
            neighbourhoods = sparse.csr_array(csr, shape=(len(embeddings),) * 2)
        if "weights" in arrays:
            adjacency = EdgeWeights(*(arrays[field.name] for field in dataclasses.fields(EdgeWeights)))
        return cls(
            embeddings,
            scale=arrays.get("scale"),
            bias=float(arrays["bias"]),
            neighbourhoods=neighbourhoods,
            overlap_weight=float(arrays.get("overlap_weight", 1.0)),
            adjacency=adjacency,
            parameters=section("parameters/"),
        )

    def _rows(self, sources: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """[B, N] logits without the bias, in the precision of the [D, N] embeddings given."""
        rows = self._scaled(sources).astype(columns.dtype) @ columns
        if self.neighbourhoods is not None:
            overlap = (self.neighbourhoods[sources] @ self._neighbours_of).tocoo()
            rows[overlap.coords] += self.overlap_weight * np.log1p(overlap.data)
        return rows

    @functools.cached_property
    def _columns(self) -> np.ndarray:
        return np.ascontiguousarray(self.embeddings.T, np.float64)

    @functools.cached_property
    def _neighbours_of(self) -> sparse.csr_array:
        assert self.neighbourhoods is not None
        return self.neighbourhoods.T.tocsr()

    def _scaled(self, nodes: np.ndarray) -> np.ndarray:
        embeddings = self.embeddings[nodes].astype(np.float64)
        return embeddings if self.scale is None else embeddings * self.scale


def log_overlaps(neighbourhoods: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    """log(1 + n_u·n_v): [P, 2] -> [P]."""
    return np.log1p(_in_blocks(lambda u, v: (neighbourhoods[u] * neighbourhoods[v]).sum(axis=1), pairs))


def _in_blocks(of_ends: Callable[[np.ndarray, np.ndarray], np.ndarray], pairs: np.ndarray) -> np.ndarray:
    values = np.empty(len(pairs))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        values[start : start + _PAIRS_AT_ONCE] = of_ends(*pairs[start : start + _PAIRS_AT_ONCE].T)
    return values
