"""Euclidean projection of each row of a matrix onto the probability simplex."""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array

from fairadj_jax.ops.graph import Chunks, Support
from fairadj_jax.ops.kernels import sums_along, take
from fairadj_jax.ops.propagate import at_rows, row_sums
from fairadj_jax.ops.shards import map_over_shards

# The rows in a block, and the values of each that a step reads. An accelerator wants few, large steps.
_CPU_TILE, _OTHER_TILE = (128, 16), (1024, 256)
# `fold(step, start)` passes a total and each stretch of a row's values to `step`, and gives the last total.
Fold = Callable[[Callable[[Any, Array], Any], Any], Any]


@jax.custom_jvp
def project_simplex(values: Array) -> Array:
    """The nearest non-negative vector that sums to 1.

    The answer is max(values − τ, 0). Michelot's method finds τ by dropping the entries under each
    estimate, in a few passes. It needs no sort, which is slow in XLA on the CPU.

    Args:
        values: [K]. Padding is −inf, and becomes 0.
    """
    chex.assert_rank(values, 1)
    return _clipped(values, *_threshold(lambda step, start: step(start, values), values.dtype))


def _threshold(fold: Fold, dtype: Any) -> tuple[Array, Array, Array]:
    """A row's largest value, τ less that, and the sum of what τ leaves."""
    zero = jnp.zeros((), dtype)
    largest = fold(lambda most, values: jnp.maximum(most, jnp.max(values)), zero - jnp.inf)
    largest = jnp.where(largest == -jnp.inf, 0, largest)

    def raise_threshold(estimates: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        _, threshold, _ = estimates

        def add_kept(sums: tuple[Array, ...], values: Array) -> tuple[Array, ...]:
            shifted = values - largest
            kept = shifted > threshold
            terms = jnp.where(kept, shifted, 0), kept.astype(dtype), jnp.where(kept, shifted - threshold, 0)
            return tuple(map(jnp.add, sums, sums_along(terms, 0)))

        total, count, left = fold(add_kept, (zero,) * 3)
        return threshold, jnp.maximum((total - 1) / jnp.maximum(count, 1), threshold), left

    # No entry ends above 1, so τ is at least the largest value less 1.
    start = zero - jnp.inf, zero - 1, zero
    _, threshold, left = jax.lax.while_loop(lambda each: each[1] > each[0], raise_threshold, start)
    return largest, threshold, left


def _clipped(values: Array, largest: Array, threshold: Array, left: Array) -> Array:
    """τ's rounding error is in every entry, which adds up on a hub. So the row is scaled to sum to 1."""
    return jnp.maximum(values - largest - threshold, 0) / jnp.where(left > 0, left, 1)


@project_simplex.defjvp
def _project_simplex_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """The positive entries move with their values, less what they move in common. The others stay at 0."""
    projected = project_simplex(*primals)
    moving = jnp.where(projected > 0, tangents[0], 0)
    common = jnp.sum(moving) / jnp.maximum(jnp.sum(projected > 0), 1)
    return projected, jnp.where(projected > 0, moving - common, 0)


@jax.jit
def project_rows(support: Support, weights: Array) -> Array:
    """Project each row's entries onto the simplex. None appears outside the support.

    Rows are vmapped in blocks of similar length, so a hub does not slow the others.

    Args:
        support: where the matrix has entries.
        weights: [C, S] their values, with zeros in the padding.
    """
    chex.assert_equal_shape([weights, support.chunks.cols])
    return _project_rows(support, weights)


@jax.custom_jvp
def _project_rows(support: Support, weights: Array) -> Array:
    def project_share(share: tuple[Chunks, Array], _: None) -> Array:
        chunks, values = share
        values = jnp.where(chunks.filled, values, -jnp.inf)
        by_row = _thresholds(chunks, values, *(_CPU_TILE if jax.default_backend() == "cpu" else _OTHER_TILE))
        rows = jnp.where(chunks.count > 0, take(chunks.rows, chunks.first), support.shape[0])
        found = jnp.zeros((support.shape[0], 3), values.dtype).at[rows].set(by_row, mode="drop")
        return _clipped(values, *take(found, chunks.rows).T[..., None])

    return map_over_shards(support.mesh, project_share, (support.chunks, weights), None)


@_project_rows.defjvp
def _project_rows_jvp(primals: tuple[Support, Array], tangents: tuple[Support, Array]) -> tuple[Array, Array]:
    support, projected = primals[0], _project_rows(*primals)
    moving = jnp.where(projected > 0, tangents[1], 0)
    counts = row_sums(support, (projected > 0).astype(projected.dtype))
    common = at_rows(support, row_sums(support, moving) / jnp.maximum(counts, 1))
    return projected, jnp.where(projected > 0, moving - common, 0)


def _thresholds(chunks: Chunks, values: Array, block: int, window: int) -> Array:
    """[R, 3] each row's `_threshold`. A row is read a window at a time, so one kernel takes any length."""
    slots = jnp.pad(values.ravel(), (0, window))

    def of_row(first: Array, end: Array) -> Array:
        def fold(step: Callable[[Any, Array], Any], start: Any) -> Any:
            def read(carried: tuple[Array, Any]) -> tuple[Array, Any]:
                at, total = carried
                stretch = jax.lax.dynamic_slice_in_dim(slots, at, window, allow_negative_indices=False)
                return at + window, step(total, jnp.where(jnp.arange(window) < end - at, stretch, -jnp.inf))

            return jax.lax.while_loop(lambda carried: carried[0] < end, read, (first, start))[1]

        return jnp.stack(_threshold(fold, values.dtype))

    spare = -len(chunks.first) % block
    bounds = values.shape[1] * jnp.stack([chunks.first, chunks.first + chunks.count])
    blocks = jnp.pad(bounds, ((0, 0), (spare, 0))).reshape(2, -1, block)
    return jax.lax.map(lambda ends: jax.vmap(of_row)(*ends), tuple(blocks)).reshape(-1, 3)[spare:]
