"""Random numbers that belong to undirected edges."""

import jax
import jax.numpy as jnp
from jax import Array

from fairadj_jax.ops.graph import Support


def edge_uniform(support: Support, key: Array) -> Array:
    """[C, S] numbers in [0, 1), the same for an entry and its mirror image.

    Each is a hash of its two ends and the key, so it depends on neither the layout nor the mesh.
    """
    rows, cols = support.chunks.rows[:, None].astype(jnp.uint32), support.chunks.cols.astype(jnp.uint32)
    first, second = jax.random.bits(key, (2,), jnp.uint32)
    bits = _mix(_mix(jnp.minimum(rows, cols) ^ first) + (jnp.maximum(rows, cols) ^ second))
    return (bits >> 8).astype(jnp.float32) / 2**24


def is_self_loop(support: Support) -> Array:
    return support.chunks.filled & (support.chunks.rows[:, None] == support.chunks.cols)


def _mix(bits: Array) -> Array:
    """A bijection in which each bit affects all the others, with MurmurHash3's constants."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
