"""Σᵢⱼ softplus(zᵢ·zⱼ) over all ordered pairs, exactly or by sampling, without an N×N array.

Its gradient, 2·sigmoid(ZZᵀ)·Z, needs no logarithm and nothing from the value. So `jax.grad` under
jit never computes the value.
"""

from collections.abc import Callable
from functools import partial

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.sharding import Mesh

from fairadj_jax.ops.propagate import take
from fairadj_jax.ops.shards import map_over_shards, num_shards, replicate

BLOCK_ROWS = 256
ANCHORS = 64
_SAMPLED_BLOCKS_AT_ONCE = 32

matmul = partial(jnp.matmul, precision=jax.lax.Precision.HIGHEST)


def all_pairs_loss(embeddings: Array, mesh: Mesh | None = None) -> Array:
    """The exact sum, in blocks of rows: [N, D] -> []."""
    return _pairs_loss(mesh, embeddings, None)


def sampled_pairs_loss(embeddings: Array, key: Array, mesh: Mesh | None = None) -> Array:
    """An unbiased estimate of `all_pairs_loss` and of its gradient, at a cost linear in N.

    Each block of rows meets its own few random nodes. That is a small matrix product, so it covers
    many more pairs than gathering independent ones could in the same time.
    """
    anchors = jax.random.randint(key, (_num_blocks(embeddings, None), ANCHORS), 0, len(embeddings))
    # The same draws on any mesh; the blocks that it adds are empty.
    anchors = jnp.pad(anchors, ((0, _num_blocks(embeddings, mesh) - len(anchors)), (0, 0)))
    return _pairs_loss(mesh, embeddings, anchors)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _pairs_loss(mesh: Mesh | None, embeddings: Array, anchors: Array | None) -> Array:
    return jnp.sum(_for_each_node(_mean_softplus, mesh, embeddings, anchors)) * len(embeddings)


def _pairs_loss_backward(mesh: Mesh | None, inputs: tuple[Array, Array | None], gradient: Array) -> tuple:
    embeddings, anchors = inputs
    return 2 * gradient * len(embeddings) * _for_each_node(_mean_pull, mesh, embeddings, anchors), None


_pairs_loss.defvjp(lambda mesh, *inputs: (_pairs_loss(mesh, *inputs), inputs), _pairs_loss_backward)


def _mean_softplus(block: Array, others: Array) -> Array:
    """[D, B], [K, D] -> [1, B]."""
    return jnp.mean(jax.nn.softplus(matmul(others, block)), axis=0, keepdims=True)


def _mean_pull(block: Array, others: Array) -> Array:
    """The mean of sigmoid(z·o)·o over the others: [D, B], [K, D] -> [D, B]. tanh is the cheaper form."""
    centred = matmul(others.T, jnp.tanh(matmul(others, block / 2)))
    return (centred + jnp.sum(others, axis=0)[:, None]) / (2 * len(others))


def _for_each_node(
    kernel: Callable[[Array, Array], Array], mesh: Mesh | None, embeddings: Array, anchors: Array | None
) -> Array:
    """Apply `kernel` to each block of nodes, against its anchors or else every node: [N, D] -> [N, ·]."""
    chex.assert_rank(embeddings, 2)
    num_nodes, num_blocks = len(embeddings), _num_blocks(embeddings, mesh)
    padded = jnp.pad(embeddings, ((0, num_blocks * BLOCK_ROWS - num_nodes), (0, 0)))
    blocks = padded.reshape(num_blocks, BLOCK_ROWS, -1).mT

    def on_share(share: tuple[Array, Array | None], everyone: Array) -> Array:
        def on_block(item: tuple[Array, Array | None]) -> Array:
            block, chosen = item
            return kernel(block, everyone if chosen is None else take(everyone, chosen))

        return jax.lax.map(on_block, share, batch_size=None if anchors is None else _SAMPLED_BLOCKS_AT_ONCE)

    results = replicate(mesh, map_over_shards(mesh, on_share, (blocks, anchors), embeddings))
    return results.mT.reshape(len(padded), -1)[:num_nodes]


def _num_blocks(embeddings: Array, mesh: Mesh | None) -> int:
    return -(-len(embeddings) // (BLOCK_ROWS * num_shards(mesh))) * num_shards(mesh)
