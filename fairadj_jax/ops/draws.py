"""Random numbers made by hashing a key with a position.

On a CPU they are several times as fast as `jax.random`'s, each call of which also takes long to compile.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array

from fairadj_jax.ops.graph import Support


def uniform(key: Array, shape: tuple[int, ...]) -> Array:
    """Numbers in [0, 1), good enough for noise."""
    return _fraction(_hash(jax.random.bits(key, (2,), jnp.uint32), _positions(shape), 0))


def normal(key: Array, shape: tuple[int, ...]) -> Array:
    """Standard normal numbers, from the midpoints of 2²⁴ equal shares."""
    shares = _fraction(_hash(jax.random.key_data(key), _positions(shape), 0))
    return math.sqrt(2) * jax.lax.erf_inv(2 * shares - (1 - 2**-24))


def integers(key: Array, shape: tuple[int, ...], stop: int) -> Array:
    """Whole numbers from 0 to `stop` − 1. They are unrelated to `normal`'s, so one key may serve both."""
    return (_hash(jax.random.key_data(key), _positions(shape), 2**31 - 1) % stop).astype(jnp.int32)


def edge_uniform(support: Support, key: Array) -> Array:
    """[C, S] numbers in [0, 1), the same for an entry and its mirror image, on any layout or mesh."""
    rows, cols = support.chunks.rows[:, None].astype(jnp.uint32), support.chunks.cols.astype(jnp.uint32)
    salts = jax.random.bits(key, (2,), jnp.uint32)
    return _fraction(_hash(salts, jnp.minimum(rows, cols), jnp.maximum(rows, cols)))


def _positions(shape: tuple[int, ...]) -> Array:
    return jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)


def _hash(salts: Array, first: Array, second: Array | int) -> Array:
    return _mix(_mix(first ^ salts[0]) + (second ^ salts[1]))


def _fraction(bits: Array) -> Array:
    return (bits >> 8).astype(jnp.float32) / 2**24


def _mix(bits: Array) -> Array:
    """A bijection in which each bit affects all the others, with MurmurHash3's constants."""
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return bits ^ (bits >> 16)
