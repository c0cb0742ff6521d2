"""Dropout that spends one random byte on a unit. On the CPU, random bits are most of dropout's cost."""

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

_LEVELS = 256


class Dropout(nn.Module):
    """The rate is rounded to a multiple of 1/256. The scale follows it, so the mean is unchanged."""

    rate: float

    def __call__(self, values: Array) -> Array:
        dropped = min(round(self.rate * _LEVELS), _LEVELS - 1)
        if dropped == 0:
            return values
        rows, width = values.shape
        words = jax.random.bits(self.make_rng("dropout"), (rows, -(-width // 4)), jnp.uint32)
        draws = jax.lax.bitcast_convert_type(words, jnp.uint8).reshape(rows, -1)[:, :width]
        return jnp.where(draws >= dropped, values * (_LEVELS / (_LEVELS - dropped)), 0)
