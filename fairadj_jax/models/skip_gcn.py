"""FairAdj+'s network: two linear graph convolutions with skip connections, and a signed decoder."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairadj_jax.models.vgae import Aggregate, gcn_layer
from fairadj_jax.ops.features import Features

# Adam moves a parameter by about its rate at each step, and these two scalars have far to go.
_SCALAR_GAIN = 5.0
_SKIP_WEIGHT = 0.5


class SkipGCN(nn.Module):
    inputs: int
    hidden: int
    latent: int

    def setup(self) -> None:
        glorot = nn.initializers.glorot_uniform()
        self.input_kernel = self.param("input_kernel", glorot, (self.inputs, self.hidden))
        self.neighbour_kernel = self.param("neighbour_kernel", glorot, (self.hidden, self.latent))
        self.skip_kernel = self.param("skip_kernel", glorot, (self.hidden, self.latent))
        self.scalars = self.param("scalars", nn.initializers.zeros, (2,))

    def embed(self, features: Features | None) -> Array:
        """X·W₁. Without features, W₁ has a row for each node."""
        return self.input_kernel if features is None else features @ self.input_kernel

    def encode(self, aggregate: Aggregate, embedded: Array) -> Array:
        """H = ÂEW₂ + EW₃ and Z = ÂH + H/2: [N, H] -> [N, D]."""
        hidden = gcn_layer(aggregate, embedded, self.neighbour_kernel) + embedded @ self.skip_kernel
        return aggregate(hidden) + _SKIP_WEIGHT * hidden

    def decoder(self) -> tuple[np.ndarray, Array, Array]:
        """Each dimension's sign, the bias, and the weight of common neighbours.

        A plain dot product can only reward likeness. The negative dimensions let the model take back
        what common neighbours give to pairs from one group.
        """
        signs = np.where(np.arange(self.latent) < self.latent - self.latent // 8, 1, -1).astype(np.float32)
        return signs, _SCALAR_GAIN * self.scalars[0], 1 + _SCALAR_GAIN * self.scalars[1]

    def decode(self, sources: Array, targets: Array, overlaps: Array) -> Array:
        """[P, D], [P, D], [P] -> [P] logits."""
        signs, bias, overlap_weight = self.decoder()
        return (sources * targets) @ jnp.asarray(signs) + bias + overlap_weight * overlaps
