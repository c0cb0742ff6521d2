"""Σᵢⱼ softplus(zᵢ·zⱼ) over all ordered pairs, exactly or by sampling, without an N×N array.

Its gradient is 2·sigmoid(ZZᵀ)·Z = (tanh(ZZᵀ/2) + 1)·Z, which needs no logarithm and nothing from the
value. So `jax.grad` under jit never computes the value.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.sharding import Mesh

from fairadj_jax.ops.draws import integers
from fairadj_jax.ops.propagate import take
from fairadj_jax.ops.shards import map_over_shards, num_shards, replicate, sum_over_shards

LARGEST_TILE = 512
BLOCK_ROWS = 256
ANCHORS = 64
_BLOCKS_AT_ONCE = 32

Pair = tuple[Array, Array]

matmul = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)
_at = partial(jax.lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def all_pairs_loss(embeddings: Array, mesh: Mesh | None = None) -> Array:
    """The exact sum: [N, D] -> []. ZZᵀ is symmetric, so only its upper tiles are visited."""
    tiles, is_node = _tiles(embeddings), _tiles(jnp.ones_like(embeddings[:, :1]))

    def add_tile(total: Array, row: Array, col: Array, weight: Array, arrays: Pair) -> Array:
        tiles, is_node = arrays
        losses = jax.nn.softplus(matmul(tiles[row], tiles[col].T)) * is_node[row] * is_node[col].T
        return total + 2 * weight * jnp.sum(losses)

    return _over_upper_tiles(mesh, add_tile, jnp.zeros((), tiles.dtype), (tiles, is_node))


def sampled_pairs_loss(embeddings: Array, key: Array, mesh: Mesh | None = None) -> Array:
    """An unbiased estimate of `all_pairs_loss` and of its gradient, at a cost linear in N.

    Each block of rows meets its own few random nodes. That is a small matrix product, so it covers
    many more pairs than gathering independent ones could in the same time.
    """
    anchors = integers(key, (_num_blocks(embeddings, None), ANCHORS), len(embeddings))
    # The same draws on any mesh; the blocks that it adds are empty.
    anchors = jnp.pad(anchors, ((0, _num_blocks(embeddings, mesh) - len(anchors)), (0, 0)))
    return _anchored_loss(embeddings, anchors, mesh)


def _all_pairs_gradient(embeddings: Array, mesh: Mesh | None) -> Array:
    def add_tile(totals: Pair, row: Array, col: Array, weight: Array, arrays: Pair) -> Pair:
        tiles, halves = arrays
        centred = jnp.tanh(matmul(_at(tiles, row), _at(halves, col)))
        # The columns' pulls stay transposed: a product with a transposed tile takes twice as long.
        return (
            _added_at(totals[0], row, weight * matmul(centred, _at(tiles, col))),
            _added_at(totals[1], col, weight * matmul(_at(halves, row), centred)),
        )

    tiles = _tiles(embeddings)
    arrays = tiles, tiles.mT / 2
    on_rows, on_cols = _over_upper_tiles(mesh, add_tile, jax.tree.map(jnp.zeros_like, arrays), arrays)
    pulls = (on_rows + 2 * on_cols.mT).reshape(-1, embeddings.shape[1])[: len(embeddings)]
    return pulls + jnp.sum(embeddings, axis=0, keepdims=True)


def _added_at(tiles: Array, index: Array, tile: Array) -> Array:
    added = _at(tiles, index) + tile
    return jax.lax.dynamic_update_index_in_dim(tiles, added, index, 0, allow_negative_indices=False)


def _tiles(embeddings: Array) -> Array:
    """[N, D] -> [T, rows, D], padded with zeros."""
    chex.assert_rank(embeddings, 2)
    count = -(-len(embeddings) // LARGEST_TILE)
    rows = 32 * -(-len(embeddings) // (32 * count))
    return jnp.pad(embeddings, ((0, count * rows - len(embeddings)), (0, 0))).reshape(count, rows, -1)


def _over_upper_tiles(mesh: Mesh | None, add_tile: Callable[..., Any], zeros: Any, arrays: Pair) -> Any:
    """Fold `add_tile(total, row, col, weight, arrays)` over row ≤ col. The diagonal has half the weight."""
    rows, cols = np.triu_indices(len(arrays[0]))
    weights = np.where(rows == cols, 0.5, 1).astype(arrays[0].dtype)
    visits = tuple(np.pad(column, (0, -len(rows) % num_shards(mesh))) for column in (rows, cols, weights))

    def on_share(share: tuple[Array, ...], whole: tuple[Any, Pair]) -> Any:
        start, arrays = whole
        return jax.lax.scan(lambda total, visit: (add_tile(total, *visit, arrays), None), start, share)[0]

    return sum_over_shards(mesh, on_share, visits, (zeros, arrays))


@partial(jax.custom_jvp, nondiff_argnums=(2,))
def _anchored_loss(embeddings: Array, anchors: Array, mesh: Mesh | None) -> Array:
    def mean_softplus(block: Array, others: Array) -> Array:
        return jnp.mean(jax.nn.softplus(matmul(block, others.T)), axis=1, keepdims=True)

    return jnp.sum(_for_each_block(mesh, mean_softplus, embeddings, anchors)) * len(embeddings)


def _anchored_gradient(embeddings: Array, anchors: Array, mesh: Mesh | None) -> Array:
    """Of (tanh + 1)·Z, only the tanh term is sampled: the other is a plain sum, and is noisier."""

    def mean_pull(block: Array, others: Array) -> Array:
        return matmul(jnp.tanh(matmul(block, others.T / 2)), others / len(others))

    pulls = len(embeddings) * _for_each_block(mesh, mean_pull, embeddings, anchors)
    return pulls + jnp.sum(embeddings, axis=0, keepdims=True)


def _for_each_block(
    mesh: Mesh | None, kernel: Callable[[Array, Array], Array], embeddings: Array, anchors: Array
) -> Array:
    """Apply `kernel`, [B, D], [K, D] -> [B, ·], to each block of nodes and its anchors: [N, D] -> [N, ·]."""
    chex.assert_rank(embeddings, 2)
    padded = jnp.pad(embeddings, ((0, len(anchors) * BLOCK_ROWS - len(embeddings)), (0, 0)))
    blocks = padded.reshape(len(anchors), BLOCK_ROWS, -1)

    def on_share(share: tuple[Array, Array], everyone: Array) -> Array:
        return jax.lax.map(
            lambda item: kernel(item[0], take(everyone, item[1])), share, batch_size=_BLOCKS_AT_ONCE
        )

    results = replicate(mesh, map_over_shards(mesh, on_share, (blocks, anchors), embeddings))
    return results.reshape(len(padded), -1)[: len(embeddings)]


def _num_blocks(embeddings: Array, mesh: Mesh | None) -> int:
    return -(-len(embeddings) // (BLOCK_ROWS * num_shards(mesh))) * num_shards(mesh)


@all_pairs_loss.defjvp
def _all_pairs_jvp(mesh: Mesh | None, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    return all_pairs_loss(*primals, mesh), jnp.sum(_all_pairs_gradient(*primals, mesh) * tangents[0])


@_anchored_loss.defjvp
def _anchored_jvp(mesh: Mesh | None, primals: tuple[Array, Array], tangents: tuple) -> tuple[Array, Array]:
    return _anchored_loss(*primals, mesh), jnp.sum(_anchored_gradient(*primals, mesh) * tangents[0])
