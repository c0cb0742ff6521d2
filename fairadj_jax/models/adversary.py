"""A discriminator that guesses a node's group from its embedding."""

import flax.linen as nn
import jax
from jax import Array


@jax.custom_jvp
def reverse_gradient(signal: Array, weight: Array | float) -> Array:
    """The identity, whose gradient is multiplied by −weight."""
    return signal


reverse_gradient.defjvps(lambda tangent, _, signal, weight: -weight * tangent, None)


class Adversary(nn.Module):
    num_groups: int
    hidden: int = 16

    @nn.compact
    def __call__(self, latent: Array) -> Array:
        """[N, D] -> [N, groups] logits."""
        return nn.Dense(self.num_groups)(nn.relu(nn.Dense(self.hidden)(latent)))
