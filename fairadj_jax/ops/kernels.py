"""The sparse products, tuned for XLA. They are never differentiated: products.py has their rules."""

from collections.abc import Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array
from jax.experimental.xla_metadata import set_xla_metadata

from fairadj_jax.ops.graph import Chunks, Support
from fairadj_jax.ops.shards import map_over_shards, sum_over_shards


@jax.jit
def take(array: Array, indices: Array) -> Array:
    """array[indices], without the bounds checks that would stop the loop around it from vectorising."""
    return array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def mirrored(support: Support, values: Array) -> Array:
    """The same entries' values, in the slots of the transpose."""
    return _fenced(_permuted(values, support.mirror))


@jax.jit
def _permuted(values: Array, positions: Array) -> Array:
    return values.ravel().at[positions].get(mode="fill", fill_value=0, wrap_negative_indices=False)


def sums_along(terms: Sequence[Array], axis: int) -> tuple[Array, ...]:
    """Each term's sum, in one fused loop. `jnp.sum` goes to a CPU library that needs its terms in memory."""
    zeros = tuple(jnp.zeros((), term.dtype) for term in terms)
    return jax.lax.reduce(tuple(terms), zeros, lambda *pair: tuple(map(jnp.add, *pair)), (axis,))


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


def _fenced(result: Array) -> Array:
    """Keep XLA's CPU compiler from fusing other work into the jitted call that gave this result.

    It would compute a node's vector anew for each edge that gathers it, and it drops optimisation
    barriers before it fuses. It cannot fuse through a call that it may not inline, though.
    """
    return set_xla_metadata(result, inlineable="false") if jax.default_backend() == "cpu" else result


def _gather_into_rows(num_rows: int, matrix: tuple[Chunks, Array], signal: Array) -> Array:
    return _fenced(_sum_chunks(num_rows, *matrix, signal))


@partial(jax.jit, static_argnums=0)
def _sum_chunks(num_rows: int, chunks: Chunks, weights: Array, signal: Array) -> Array:
    # Unrolled, because XLA's CPU reduction would first write all [C, S, D] products to memory.
    slots = zip(jnp.unstack(weights[..., None], axis=1), jnp.unstack(chunks.cols, axis=1), strict=True)
    sums = sum(weight * take(signal, cols) for weight, cols in slots)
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
    return _fenced(_dot_chunks(chunks, *sides))


@jax.jit
def _dot_chunks(chunks: Chunks, left: Array, right: Array) -> Array:
    sent = take(left, chunks.rows)
    dots = sums_along([sent * take(right, cols) for cols in jnp.unstack(chunks.cols, axis=1)], 1)
    return jnp.where(chunks.filled, jnp.stack(dots, axis=1), 0)
