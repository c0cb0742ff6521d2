"""How numeric fields reach the logits of a network that was made for categories."""

import flax.linen as nn
from jax import Array


class NumberLogits(nn.Module):
    """A linear path that starts at 0: [N, K] -> [N, C].

    Adam moves a parameter by about its rate at each step. Without the `gain`, the rest of the network
    overfits, and stops the training, before this path has learned.
    """

    num_classes: int
    gain: float

    @nn.compact
    def __call__(self, numbers: Array) -> Array:
        kernel = self.param("kernel", nn.initializers.zeros, (numbers.shape[1], self.num_classes))
        return self.gain * (numbers - numbers.mean(axis=0, keepdims=True)) @ kernel
