"""The float32 matrix work that the pair features share."""

from typing import TypeAlias

import numpy as np
from scipy import sparse

from fairadj_jax.threads import in_parallel

Rows: TypeAlias = np.ndarray | sparse.csr_array

_POWER_STEPS = 3
_STRIP = 96


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    """The same entries with other values. The indices are shared, and not copied."""
    return sparse.csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def scaled(
    matrix: sparse.csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None
) -> sparse.csr_array:
    """diag(rows) · matrix · diag(columns)."""
    values = matrix.data
    if rows is not None:
        values = values * np.repeat(rows.astype(np.float32), np.diff(matrix.indptr))
    if columns is not None:
        values = values * columns.astype(np.float32)[matrix.indices]
    return with_values(matrix, values)


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1 / values, and 0 where they are not positive."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values > 1e-12)


def normalised(matrix: sparse.csr_array) -> sparse.csr_array:
    """Each entry over the geometric mean of its row's and its column's sums."""
    return scaled(matrix, np.sqrt(reciprocal(matrix.sum(axis=1))), np.sqrt(reciprocal(matrix.sum(axis=0))))


def pattern(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """True at these places."""
    return sparse.csr_array(
        (np.ones(len(rows), bool), (rows.astype(np.int32), columns.astype(np.int32))), shape
    )


def entries(matrix: Rows, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """`matrix[rows, columns]`, which SciPy returns as a sparse array when it is empty."""
    return matrix[rows, columns] if len(rows) else np.zeros(0, matrix.dtype)


def row_dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("pd,pd->p", first, second)


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    return vectors * reciprocal(np.sqrt(row_dots(vectors, vectors)))[:, None]


def leading_directions(matrix: sparse.csr_array, rank: int) -> np.ndarray:
    """An orthonormal [C, ≤ rank] basis near the leading right singular vectors, by subspace iteration."""
    if matrix.shape[1] <= rank:
        return np.eye(matrix.shape[1], dtype=np.float32)
    basis = np.random.default_rng(0).standard_normal((matrix.shape[1], rank), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        basis = matrix.T @ (matrix @ basis)
        squares, rotation = np.linalg.eigh(basis.T @ basis)
        kept = squares > 1e-6 * squares[-1]
        basis = basis @ (rotation[:, kept] / np.sqrt(squares[kept]))
    return basis


def largest_in_segments(segments: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """A mask of each segment's `count` largest values, which are positive, and of any that tie with them."""
    # Positive floats sort as their bits do, and NumPy sorts integers far faster than it ranks anything.
    keys = (segments.astype(np.int64) << 32) - values.astype(np.float32).view(np.int32)
    sizes = np.bincount(segments)
    last_kept = np.cumsum(sizes) - sizes + np.minimum(sizes, count) - 1
    return keys <= np.sort(keys)[last_kept][segments]


def strongest(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Each row's `count` largest positive entries. Of equal ones, the first stay."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    kept = np.flatnonzero(matrix.data > 0)
    kept = kept[largest_in_segments(rows[kept], matrix.data[kept], count)]
    kept = kept[np.lexsort((-matrix.data[kept], rows[kept]))]
    kept = kept[np.arange(len(kept)) - np.searchsorted(rows[kept], rows[kept]) < count]
    return sparse.csr_array(
        (matrix.data[kept], (rows[kept].astype(np.int32), matrix.indices[kept])), matrix.shape
    )


def runs_within(costs: np.ndarray, budget: float) -> list[np.ndarray]:
    """The positions of `costs` in runs that cost about `budget` each, or hold one dearer position."""
    numbers = (np.cumsum(costs, dtype=np.float64) - costs) // budget
    return np.split(np.arange(len(costs)), np.flatnonzero(np.diff(numbers)) + 1) if len(costs) else []


def times_dense(matrix: sparse.csr_array, dense: np.ndarray) -> np.ndarray:
    """`matrix @ dense`, in strips of columns that stay in the processor's cache."""
    strips = [dense[:, start : start + _STRIP] for start in range(0, dense.shape[1], _STRIP)]
    return np.hstack(in_parallel(matrix.__matmul__, strips))
