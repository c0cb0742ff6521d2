"""Node features that stay sparse, though they are centred."""

import jax
import numpy as np
from flax import struct
from jax import Array
from scipy import sparse

from fairadj_jax.ops.graph import Layout, Support
from fairadj_jax.ops.pairwise import matmul
from fairadj_jax.ops.propagate import propagate

# From here on a dense product is faster than a sparse one.
_DENSE_FROM = 0.15


class Features(struct.PyTreeNode):
    """The matrix X − 1·offsetᵀ. X is `values` on `support`, or `values` itself if there is no support."""

    support: Support | None
    values: Array
    offset: Array

    @property
    def width(self) -> int:
        return len(self.offset)

    def __matmul__(self, weights: Array) -> Array:
        """[F, H] -> [N, H]."""
        if self.support is None:
            product = matmul(self.values, weights)
        else:
            product = propagate(self.support, self.values, weights)
        return product - matmul(self.offset[None, :], weights)


def standardised(matrix: sparse.csr_array) -> Features:
    """Each column at mean 0 and deviation 1. A constant column becomes 0."""
    scaled = _scale_columns(matrix)
    return _on_device(scaled, scaled.mean(axis=0))


def centred(matrix: sparse.csr_array) -> Features:
    """Each column at mean 0, on the scale that it has."""
    return _on_device(matrix, matrix.mean(axis=0))


def unit_rows(matrix: sparse.csr_array) -> Features:
    """Each node's features at length 1, after the columns that are not 0/1 are put on one scale."""
    is_other = (matrix.data != 0) & (matrix.data != 1)
    numeric = np.bincount(matrix.indices[is_other], minlength=matrix.shape[1]) > 0
    measured = _scale_columns(matrix @ sparse.diags_array(numeric.astype(float)))
    # At most 1 for a typical non-zero entry, as in the 0/1 columns: a rare column must not dominate.
    measured = measured @ sparse.diags_array(np.sqrt(_entries_per_column(measured) / matrix.shape[0]))
    mixed = matrix @ sparse.diags_array((~numeric).astype(float)) + measured
    lengths = np.sqrt(mixed.power(2).sum(axis=1))
    unit = sparse.diags_array(1 / np.where(lengths > 0, lengths, 1)) @ mixed
    return _on_device(sparse.csr_array(unit), np.zeros(matrix.shape[1]))


def unscaled(matrix: sparse.csr_array) -> Features:
    return _on_device(matrix, np.zeros(matrix.shape[1]))


SCALINGS = {"standard": standardised, "unit": unit_rows, "none": unscaled}


def _scale_columns(matrix: sparse.csr_array) -> sparse.csr_array:
    """Columns at deviation 1. Those that are mostly non-zero are centred too, here and in float64.

    What is left of any mean is then at most 1, so float32 loses nothing to a column of timestamps.
    """
    columns = sparse.csc_array(matrix, dtype=np.float64, copy=True)
    columns.eliminate_zeros()
    largest = abs(columns).max(axis=0).toarray().ravel()
    columns.data /= np.repeat(largest, np.diff(columns.indptr))
    is_full = np.diff(columns.indptr) > matrix.shape[0] / 2
    if is_full.any():
        full = columns[:, is_full].toarray()
        parts = sparse.hstack([columns[:, ~is_full], sparse.csc_array(full - full.mean(axis=0))], "csc")
        columns = parts[:, np.argsort(np.argsort(is_full, kind="stable"))]
    deviation = np.sqrt(np.maximum(columns.power(2).mean(axis=0) - columns.mean(axis=0) ** 2, 0))
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
    return sparse.csr_array(columns @ sparse.diags_array(scale))


def _entries_per_column(matrix: sparse.csr_array) -> np.ndarray:
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def _on_device(matrix: sparse.csr_array, offset: np.ndarray) -> Features:
    matrix = matrix.astype(np.float32)
    shift = jax.device_put(offset.astype(np.float32))
    if matrix.nnz >= _DENSE_FROM * matrix.shape[0] * matrix.shape[1]:
        return Features(None, jax.device_put(matrix.toarray()), shift)
    matrix.sort_indices()
    layout = Layout(matrix)
    return Features(layout.support, layout.spread(matrix.data), shift)
