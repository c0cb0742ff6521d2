"""EASE (Steck, 2019): predict each item from a user's other items, by ridge regression in closed form.

With P = (XᵀX + λI)⁻¹, a user's row x scores x − xP / diag(P). Woodbury's identity gives the same through
(XXᵀ + λI)⁻¹, so the one dense matrix is as wide as the smaller side: the users or the items.
"""

import dataclasses
import functools
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import blas

_CELLS_AT_ONCE = 2**22


@dataclasses.dataclass(frozen=True, eq=False)
class ItemWeights:
    """The [I, I] weights, in factors.

    Attributes:
        inverse: P; or, when `users` is given, (XXᵀ + λI)⁻¹.
        diagonal: [I] diag(P); or λ·diag(P).
        users: X, [U, I], when there are fewer users than items.
    """

    inverse: np.ndarray
    diagonal: np.ndarray
    users: sparse.csr_array | None = None

    def scores(self, rows: Any) -> np.ndarray:
        """Any users' sparse [B, I] interactions -> their [B, I] float32 scores."""
        return Estimates.of(self, rows).whole()

    @functools.cached_property
    def items(self) -> sparse.csr_array:
        assert self.users is not None
        return self.users.T.tocsr()


@dataclasses.dataclass(frozen=True, eq=False)
class Estimates:
    """Some users' [B, I] scores but for the last step, which indexing takes for the items asked for alone.

    Attributes:
        interactions: [B, I].
        solved: those, or the counts that they share with each user, times the weights' inverse.
    """

    weights: ItemWeights
    interactions: np.ndarray
    solved: np.ndarray

    @classmethod
    def of(cls, weights: ItemWeights, rows: Any) -> Self:
        dense, inverse = rows.toarray().astype(np.float32, copy=False), weights.inverse
        if weights.users is None:
            return cls(weights, dense, rows @ inverse)
        shared = (rows @ weights.items).toarray().astype(np.float32, copy=False)
        # For one row the time goes to reading the matrix, and this reads only half of it.
        solved = blas.ssymv(1, inverse.T, shared[0])[None] if len(shared) == 1 else shared @ inverse
        return cls(weights, dense, solved)

    def __add__(self, other: Self) -> Self:
        return type(self)(self.weights, self.interactions + other.interactions, self.solved + other.solved)

    def __getitem__(self, places: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return self.whole(places[1])[places[0], np.arange(len(places[0]))]

    def whole(self, items: np.ndarray | None = None) -> np.ndarray:
        """The scores of every item, or of these."""
        chosen = slice(None) if items is None else items
        own, diagonal = self.interactions[:, chosen], self.weights.diagonal[chosen]
        if self.weights.users is None:
            return own - self.solved[:, chosen] / diagonal
        buyers = self.weights.items if items is None else self.weights.items[items]
        return own - (own - (buyers @ self.solved.T).T) / diagonal


def item_weights(interactions: sparse.csr_array, penalty: float) -> ItemWeights:
    """From X, [U, I], in 4·min(U, I)² bytes."""
    users = interactions.astype(np.float32)
    items = users.T.tocsr()
    if items.shape[0] <= users.shape[0]:
        inverse = _ridge_inverse(items, users, penalty)
        return ItemWeights(inverse, inverse.diagonal().copy())
    inverse = _ridge_inverse(users, items, penalty)
    blocks = (items[part] for part in _row_blocks(*items.shape))
    leverages = np.concatenate([block.multiply(block @ inverse).sum(axis=1) for block in blocks])
    return ItemWeights(inverse, 1 - leverages, users)


def _ridge_inverse(rows: sparse.csr_array, transposed: sparse.csr_array, penalty: float) -> np.ndarray:
    """(RRᵀ + λI)⁻¹, built in blocks and inverted in place."""
    size = rows.shape[0]
    gram = np.empty((size, size), np.float32)
    for part in _row_blocks(size, size):
        gram[part] = (rows[part] @ transposed).toarray()
    gram[np.diag_indices(size)] += penalty
    # The matrix is symmetric, and its transpose has the layout that LAPACK works in.
    return np.ascontiguousarray(linalg.inv(gram.T, overwrite_a=True, check_finite=False).T)


def _row_blocks(num_rows: int, width: int) -> list[slice]:
    step = max(1, _CELLS_AT_ONCE // width)
    return [slice(start, start + step) for start in range(0, num_rows, step)]
