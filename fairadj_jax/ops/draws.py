"""Random numbers made by hashing a key with a position."""

import math

import jax
import jax.numpy as jnp
from jax import Array

from fairadj_jax.ops.graph import Support


def uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """Numbers in [0, 1), several times as fast on a CPU as `jax.random.uniform`. Good enough for noise."""
    return _fraction(_hash(key, _positions(shape), jnp.uint32(0)))


def integers(key: Array, shape: tuple[int, ...], stop: int) -> Array:
    """Whole numbers from 0 to `stop` − 1. `jax.random.randint` takes half a second to compile."""
    return (_hash(key, _positions(shape), jnp.uint32(0)) % stop).astype(jnp.int32)


def normal(key: Array, shape: tuple[int, ...]) -> Array:
    """Standard normal numbers, from the midpoints of `uniform`'s 2²⁴ values."""
    return math.sqrt(2) * jax.lax.erf_inv(2 * uniform(key, shape) - (1 - 2**-24))


def edge_uniform(support: Support, key: Array) -> Array:
    """[C, S] numbers in [0, 1), the same for an entry and its mirror image, on any layout or mesh."""
    rows, cols = support.chunks.rows[:, None].astype(jnp.uint32), support.chunks.cols.astype(jnp.uint32)
    return _fraction(_hash(key, jnp.minimum(rows, cols), jnp.maximum(rows, cols)))


def _positions(shape: tuple[int, ...]) -> Array:
    return jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)


def _hash(key: Array, first: Array, second: Array) -> Array:
    salts = jax.random.bits(key, (2,), jnp.uint32)
    return _mix(_mix(first ^ salts[0]) + (second ^ salts[1]))


def _fraction(bits: Array) -> Array:
    return (bits >> 8).astype(jnp.float32) / 2**24


def _mix(bits: Array) -> Array:
    """A bijection in which each bit affects all the others, with MurmurHash3's constants."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
