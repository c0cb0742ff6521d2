"""The sparse products, tuned for XLA. They are never differentiated: products.py has their rules."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from fairadj_jax.ops.graph import Chunks, Support
from fairadj_jax.ops.shards import map_over_shards, sum_over_shards


def take(array: Array, indices: Array) -> Array:
    """array[indices], without the bounds checks that would stop the loop around it from vectorising."""
    return array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def mirrored(support: Support, values: Array) -> Array:
    """The same entries' values, in the slots of the transpose."""
    return values.ravel().at[support.mirror].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def dots_on_entries(support: Support, left: Array, right: Array) -> Array:
    return map_over_shards(support.mesh, _dots, support.chunks, (left, right))


def times_matrix(support: Support, weights: Array, signal: Array) -> Array:
    kernel = partial(_gather_into_rows, support.shape[0])
    return sum_over_shards(support.mesh, kernel, _entries(support, weights), signal)


def times_transpose(support: Support, weights: Array, signal: Array) -> Array:
    """Aᵀ·signal: a second gather, with the weights permuted, wherever the transpose is laid out."""
    if support.transposed is None:
        kernel = partial(_scatter_into_cols, support.shape[1])
        return sum_over_shards(support.mesh, kernel, _entries(support, weights), signal)
    return _gather_into_rows(support.shape[1], (support.transposed, mirrored(support, weights)), signal)


def _entries(support: Support, weights: Array) -> tuple[Chunks, Array]:
    """Weights are 0 in the padding, but their tangents and cotangents need not be."""
    return support.chunks, jnp.where(support.chunks.filled, weights, 0)


def _fenced(kernel: Callable[..., Array]) -> Callable[..., Array]:
    """Keep XLA's CPU compiler from fusing the work around a kernel into it.

    It would compute a node's vector anew for each edge that gathers it, and it drops optimisation
    barriers before it fuses. It cannot fuse through a branch, though, nor tell that this one is always taken.
    """

    def in_a_branch(chunks: Chunks, *arrays: Array) -> Array:
        result = jax.eval_shape(kernel, chunks, *arrays)
        return jax.lax.cond(chunks.rows[0] >= 0, kernel, lambda *_: jnp.zeros_like(result), chunks, *arrays)

    return partial(jax.lax.platform_dependent, cpu=in_a_branch, default=kernel)


def _gather_into_rows(num_rows: int, matrix: tuple[Chunks, Array], signal: Array) -> Array:
    return _fenced(partial(_sum_chunks, num_rows))(*matrix, signal)


def _sum_chunks(num_rows: int, chunks: Chunks, weights: Array, signal: Array) -> Array:
    # Unrolled, because XLA's CPU reduction would first write all [C, S, D] products to memory.
    sums = sum(
        weights[:, slot, None] * take(signal, chunks.cols[:, slot]) for slot in range(weights.shape[1])
    )
    rows = jnp.zeros((num_rows, signal.shape[1]), signal.dtype).at[chunks.rows]
    return rows.add(sums, indices_are_sorted=True, mode="promise_in_bounds", wrap_negative_indices=False)


def _scatter_into_cols(num_cols: int, matrix: tuple[Chunks, Array], signal: Array) -> Array:
    chunks, weights = matrix
    sent = take(signal, chunks.rows)
    total = jnp.zeros((num_cols, signal.shape[1]), signal.dtype)
    for slot in range(weights.shape[1]):
        total = total.at[chunks.cols[:, slot]].add(weights[:, slot, None] * sent, mode="promise_in_bounds")
    return total


def _dots(chunks: Chunks, sides: tuple[Array, Array]) -> Array:
    return _fenced(_dot_chunks)(chunks, *sides)


def _dot_chunks(chunks: Chunks, left: Array, right: Array) -> Array:
    products = take(left, chunks.rows)[:, None, :] * take(right, chunks.cols)
    # A plain sum would go to a CPU library that needs the products in memory; this one fuses.
    dots = jax.lax.reduce(products, jnp.zeros((), products.dtype), lambda a, b: a - (-b), (2,))
    return jnp.where(chunks.filled, dots, 0)
