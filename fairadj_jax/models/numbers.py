"""How numeric fields reach the logits of a network that was made for categories."""

import flax.linen as nn
from jax import Array


class NumberLogits(nn.Module):
    """Adds to [N, C] logits a linear path from any [N, K] numbers. It starts at 0.

    Adam moves a parameter by about its rate at each step. Without the `gain`, the rest of the network
    overfits, and stops the training, before this path has learned.
    """

    num_classes: int
    gain: float

    @nn.compact
    def __call__(self, logits: Array, numbers: Array | None) -> Array:
        if numbers is None or not numbers.shape[1]:
            return logits
        kernel = self.param("kernel", nn.initializers.zeros, (numbers.shape[1], self.num_classes))
        return logits + self.gain * (numbers - numbers.mean(axis=0, keepdims=True)) @ kernel
