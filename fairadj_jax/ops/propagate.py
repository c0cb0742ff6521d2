"""Products with a sparse matrix. Each is the other's gradient, so no pass holds a vector per edge."""

from collections.abc import Callable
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
    """`entry_dots` of embeddings with themselves, for a loss that treats (u, v) and (v, u) alike.

    Its gradient relies on that, and so costs one product in place of two.
    """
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
    mirrored = weights.ravel().at[support.mirror].get(mode="fill", fill_value=0, wrap_negative_indices=False)
    return _gather_into_rows(support.shape[1], (support.transposed, mirrored), signal)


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


def _propagate_backward(inputs: tuple[Support, Array, Array], gradient: Array) -> tuple[None, Array, Array]:
    support, weights, signal = inputs
    return None, entry_dots(support, gradient, signal), _propagate_transposed(support, weights, gradient)


def _entry_dots_backward(inputs: tuple[Support, Array, Array], gradient: Array) -> tuple[None, Array, Array]:
    support, left, right = inputs
    gradient = jnp.where(support.chunks.filled, gradient, 0)
    return None, propagate(support, gradient, right), _propagate_transposed(support, gradient, left)


def _edge_logits_backward(inputs: tuple[Support, Array], gradient: Array) -> tuple[None, Array]:
    support, embeddings = inputs
    return None, 2 * propagate(support, jnp.where(support.chunks.filled, gradient, 0), embeddings)


propagate.defvjp(lambda *inputs: (propagate(*inputs), inputs), _propagate_backward)
entry_dots.defvjp(lambda *inputs: (entry_dots(*inputs), inputs), _entry_dots_backward)
edge_logits.defvjp(lambda *inputs: (edge_logits(*inputs), inputs), _edge_logits_backward)
