"""Products with a sparse matrix. Each is the other's gradient, so no pass holds a vector per edge."""

from functools import partial

import chex
import jax
import jax.numpy as jnp
from jax import Array

from fairadj_jax.ops.graph import Chunks, Support
from fairadj_jax.ops.shards import map_over_shards, sum_over_shards


@jax.custom_vjp
def propagate(support: Support, weights: Array, signal: Array) -> Array:
    """A·signal, where A has `weights` on `support`: [C, S], [cols, D] -> [rows, D]."""
    chex.assert_equal_shape([weights, support.chunks.cols])
    chex.assert_shape(signal, (support.shape[1], None))
    kernel = partial(_gather_into_rows, support.shape[0])
    return sum_over_shards(support.mesh, kernel, (support.chunks, weights), signal)


@jax.custom_vjp
def entry_dots(support: Support, left: Array, right: Array) -> Array:
    """left·rightᵀ on the support alone: [rows, D], [cols, D] -> [C, S]."""
    chex.assert_shape(left, (support.shape[0], right.shape[1]))
    chex.assert_shape(right, (support.shape[1], None))
    return map_over_shards(support.mesh, _dots, support.chunks, (left, right))


@jax.custom_vjp
def edge_logits(support: Support, embeddings: Array) -> Array:
    """`entry_dots` of embeddings with themselves on a symmetric support, at half the gradient's cost."""
    return entry_dots(support, embeddings, embeddings)


def row_sums(support: Support, values: Array) -> Array:
    """[C, S] -> [rows]."""
    ones = jnp.ones((support.shape[1], 1), values.dtype)
    return propagate(support, values, ones)[:, 0]


def at_rows(support: Support, values: Array) -> Array:
    """Each chunk's row's value, to broadcast against [C, S]: [rows] -> [C, 1]."""
    return take(values, support.chunks.rows)[:, None]


def normalise_rows(support: Support, weights: Array) -> Array:
    """Scale each row to sum 1. An empty row stays empty."""
    sums = row_sums(support, weights)
    return weights / at_rows(support, jnp.where(sums > 0, sums, 1))


def take(array: Array, indices: Array) -> Array:
    """array[indices], without the bounds checks that would stop the loop around it from vectorising."""
    return array.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _propagate_transposed(support: Support, weights: Array, signal: Array) -> Array:
    """Aᵀ·signal: a second gather, with the weights permuted, wherever the transpose is laid out."""
    if support.transposed is None:
        kernel = partial(_scatter_into_cols, support.shape[1])
        return sum_over_shards(support.mesh, kernel, (support.chunks, weights), signal)
    return _gather_into_rows(support.shape[1], (support.transposed, _mirrored(support, weights)), signal)


def _mirrored(support: Support, weights: Array) -> Array:
    mirrored = weights.ravel().at[support.mirror].get(mode="fill", fill_value=0, wrap_negative_indices=False)
    return jax.lax.optimization_barrier(mirrored)


def _gather_into_rows(num_rows: int, matrix: tuple[Chunks, Array], signal: Array) -> Array:
    chunks, weights = matrix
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
    products = take(sides[0], chunks.rows)[:, None, :] * take(sides[1], chunks.cols)
    # A plain sum would go to a CPU library that needs the products in memory; this one fuses.
    dots = jax.lax.reduce(products, jnp.zeros((), products.dtype), lambda a, b: a - (-b), (2,))
    return jnp.where(chunks.filled, dots, 0)


def _propagate_backward(inputs: tuple[Support, Array, Array], gradient: Array) -> tuple[None, Array, Array]:
    support, weights, signal = inputs
    return None, entry_dots(support, gradient, signal), _propagate_transposed(support, weights, gradient)


def _entry_dots_backward(inputs: tuple[Support, Array, Array], gradient: Array) -> tuple[None, Array, Array]:
    support, left, right = inputs
    gradient = jnp.where(support.chunks.filled, gradient, 0)
    return None, propagate(support, gradient, right), _propagate_transposed(support, gradient, left)


def _edge_logits_backward(inputs: tuple[Support, Array], gradient: Array) -> tuple[None, Array]:
    support, embeddings = inputs
    if support.transposed is None:
        _, by_row, by_col = _entry_dots_backward((support, embeddings, embeddings), gradient)
        return None, by_row + by_col
    gradient = jax.lax.optimization_barrier(jnp.where(support.chunks.filled, gradient, 0))
    both_ways = jax.lax.optimization_barrier(gradient + _mirrored(support, gradient))
    return None, propagate(support, both_ways, embeddings)


propagate.defvjp(lambda *inputs: (propagate(*inputs), inputs), _propagate_backward)
entry_dots.defvjp(lambda *inputs: (entry_dots(*inputs), inputs), _entry_dots_backward)
edge_logits.defvjp(lambda *inputs: (edge_logits(*inputs), inputs), _edge_logits_backward)
