"""The float32 matrix work that the scorers share."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import entry_rows
from fairadj_jax.lists.top_k import top_k_of_segments
from fairadj_jax.threads import in_parallel

Rows: TypeAlias = np.ndarray | sparse.csr_array

ENTRIES_AT_ONCE = 2**20
_POWER_STEPS, _BUCKETS, _FULL_SHARE = 3, 2**12, 0.1
# A node is the neighbour of at most so many times as many nodes as it chooses itself.
_MOST_CHOSEN = 4
_ROOM_FOR_FILLERS = 100
# From so many entries, a `Row` is quicker to add up as a dense one.
_LONG_ROW = 20_000


@dataclasses.dataclass(slots=True)
class Row:
    """Stands in for a sparse matrix of one row, which SciPy takes longer to set up than to work on.

    An index may recur, and its values then add up.
    """

    data: np.ndarray
    indices: np.ndarray
    width: int

    @classmethod
    def of(cls, matrix: sparse.csr_array, row: int) -> "Row":
        own = slice(*matrix.indptr[row : row + 2])
        return cls(matrix.data[own], matrix.indices[own], matrix.shape[1])

    @classmethod
    def of_dense(cls, values: np.ndarray) -> "Row":
        indices = np.flatnonzero(values != 0)
        return cls(values[indices], indices, len(values))

    def __add__(self, other: "Row") -> "Row":
        return Row(
            np.concatenate((self.data, other.data)), np.concatenate((self.indices, other.indices)), self.width
        )

    def __mul__(self, factor: float | np.ndarray) -> "Row":
        return Row(self.data * factor, self.indices, self.width)

    def __matmul__(self, matrix: Rows) -> Any:
        if isinstance(matrix, np.ndarray):
            return (self.data.astype(matrix.dtype) @ matrix[self.indices])[None]
        if np.sum(matrix.indptr[self.indices + 1] - matrix.indptr[self.indices]) > _LONG_ROW:
            return Row.of_dense(matrix[self.indices].T @ self.data.astype(matrix.dtype))
        places, lengths = entries_of_rows(matrix, self.indices)
        values = matrix.data.take(places) * self.data.repeat(lengths)
        return Row(values, matrix.indices.take(places).astype(np.intp), matrix.shape[1])

    def toarray(self) -> np.ndarray:
        return np.bincount(self.indices, self.data, self.width).astype(np.float32)[None]

    def summed(self) -> "Row":
        """With each index once. A short row's cost does not grow with the width."""
        if len(self.indices) > max(_LONG_ROW, self.width // 8):
            return Row.of_dense(np.bincount(self.indices, self.data, self.width))
        owners, places = np.empty(self.width, np.int32), np.arange(len(self.indices), dtype=np.int32)
        owners[self.indices] = places
        owners = owners[self.indices]
        kept = np.flatnonzero(owners == places)
        return Row(np.bincount(owners, self.data, len(places))[kept], self.indices[kept], self.width)


def entries_of_rows(matrix: sparse.csr_array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places of these rows' entries in `matrix.data`, and how many each row has."""
    ends = matrix.indptr[rows + 1].astype(np.int64)
    lengths = ends - matrix.indptr[rows]
    places = (ends - lengths.cumsum()).repeat(lengths)
    return places + np.arange(len(places)), lengths


def with_values(matrix: Any, values: np.ndarray) -> Any:
    """The same entries of a sparse matrix or a `Row`, with other values. The indices are not copied."""
    if isinstance(matrix, Row):
        return Row(values, matrix.indices, matrix.width)
    return sparse.csr_array((values.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def with_nonzero(matrix: Any, values: np.ndarray) -> Any:
    """`with_values`, less the entries that become 0."""
    if isinstance(matrix, Row):
        return Row(values[values != 0], matrix.indices[values != 0], matrix.width)
    matrix = with_values(matrix, values).copy()
    matrix.eliminate_zeros()
    return matrix


def scaled(matrix: Any, rows: np.ndarray | None = None, columns: np.ndarray | None = None) -> Any:
    """diag(rows) · matrix · diag(columns)."""
    values = matrix.data
    if rows is not None:
        values = values * rows.astype(np.float32).repeat(1 if len(rows) == 1 else np.diff(matrix.indptr))
    if columns is not None:
        values = values * columns[matrix.indices].astype(np.float32)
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


def is_full(rows: sparse.csr_array) -> bool:
    """Whether these sparse rows are quicker to work on as dense ones."""
    return rows.nnz > _FULL_SHARE * rows.shape[0] * rows.shape[1]


def unsorted_entries(
    rows: Rows, at: np.ndarray, columns: np.ndarray, places: sparse.csr_array | None = None
) -> np.ndarray:
    """`entries` of a product, where each look-up would scan a whole row. `places` is their `pattern`."""
    if isinstance(rows, np.ndarray):
        return rows[at, columns]
    if is_full(rows):
        return rows.toarray()[at, columns]
    shortened = rows.multiply(pattern(at, columns, rows.shape) if places is None else places)
    shortened.sum_duplicates()
    return entries(shortened, at, columns)


def zeroed(matrix: sparse.csr_array, places: sparse.csr_array) -> sparse.csr_array:
    """0 wherever `places` is true. Few entries share a bucket of columns with one, and are looked up."""
    rows, buckets = entry_rows(matrix), np.zeros((matrix.shape[0], _BUCKETS), bool)
    buckets[entry_rows(places), places.indices & (_BUCKETS - 1)] = True
    suspects = np.flatnonzero(buckets.take(rows * _BUCKETS + (matrix.indices & (_BUCKETS - 1))))
    values = matrix.data.copy()
    values[suspects[entries(places, rows[suspects], matrix.indices[suspects])]] = 0
    return with_values(matrix, values)


def common_entries(
    matrix: sparse.csr_array, first: np.ndarray, second: np.ndarray, weights: np.ndarray
) -> Any:
    """[P, K] the products of each pair of rows, summed with [C, K] weights."""
    if not len(first) or first.min() < first.max():
        return matrix[first].multiply(matrix[second]) @ weights
    places, lengths = entries_of_rows(matrix, second)
    columns = matrix.indices[places]
    products = matrix.data[places] * Row.of(matrix, first[0]).toarray()[0, columns]
    pairs = np.arange(len(second)).repeat(lengths)
    return np.column_stack([np.bincount(pairs, products * own[columns], len(second)) for own in weights.T])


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


def strongest(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Each row's `count` largest positive entries, by their real parts. Of equal ones, the first stay."""
    values, sizes = matrix.data.real, np.diff(matrix.indptr)
    kept = np.flatnonzero(values >= _bounds_of_largest(values, sizes, count).repeat(sizes))
    rows = np.repeat(np.arange(len(sizes)), np.diff(np.searchsorted(kept, matrix.indptr)))
    kept = kept[top_k_of_segments(rows, values[kept], count) & (values[kept] > 0)]
    starts = np.searchsorted(kept, matrix.indptr).astype(matrix.indptr.dtype)
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), matrix.shape)


def _bounds_of_largest(values: np.ndarray, sizes: np.ndarray, count: int) -> np.ndarray:
    """For each row a value that `count` of its entries reach: the least of the maxima of so many parts."""
    bounds, is_long = np.zeros(len(sizes), values.dtype), sizes > 8 * count
    if count and is_long.any():
        starts = np.cumsum(sizes) - sizes
        cuts = starts[is_long, None] + sizes[is_long, None] * np.arange(count + 1) // count
        maxima = np.maximum.reduceat(np.append(values, values[:1]), cuts.ravel())
        bounds[is_long] = maxima.reshape(cuts.shape)[:, :-1].min(axis=1)
    return bounds


def nearest_neighbours(
    similarities: Callable[[np.ndarray], sparse.csr_array], costs: np.ndarray, count: int
) -> sparse.csr_array:
    """The symmetric [N, N] similarities of the pairs in which one end is among the other's `count` nearest.

    `similarities` gives some nodes' rows of a symmetric matrix, which have about [N] `costs` entries.
    """

    def nearest(nodes: np.ndarray) -> sparse.csr_array:
        rows = similarities(nodes)
        rows.data[rows.indices == np.repeat(nodes, np.diff(rows.indptr))] = 0
        return strongest(rows, count)

    chosen = sparse.vstack(in_parallel(nearest, runs_within(costs + 1, ENTRIES_AT_ONCE)), format="csr")
    chosen.sort_indices()
    both, times = chosen + chosen.T, (is_chosen := chosen.astype(bool).astype(np.int8)) + is_chosen.T
    both.data /= times.data
    if np.diff(both.indptr).max() > _MOST_CHOSEN * count:
        kept = strongest(both, _MOST_CHOSEN * count).astype(bool)
        both = both.multiply(kept.multiply(kept.T))
    return both


def runs_within(costs: np.ndarray, budget: float) -> list[np.ndarray]:
    """The positions of `costs` in runs that cost about `budget` each, or hold one dearer position."""
    numbers = (np.cumsum(costs, dtype=np.float64) - costs) // budget
    return np.split(np.arange(len(costs)), np.flatnonzero(np.diff(numbers)) + 1) if len(costs) else []


def two_step_reach(links: sparse.csr_array) -> np.ndarray:
    """[N] a bound on how many nodes lie two steps from each, with room for a list's fillers."""
    degrees = np.diff(links.indptr)
    reach = np.bincount(entry_rows(links), degrees[links.indices], len(degrees))
    return np.minimum(reach, len(degrees)) + _ROOM_FOR_FILLERS
