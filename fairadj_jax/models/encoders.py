"""Other encoders for the VGAE. Each reads Ã through `aggregate`, so FairAdj's fairness phase can steer it."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from fairadj_jax.models.vgae import VGAE, Aggregate, gcn_layer

_LEAKY_SLOPE = 0.2
# Logits are squashed to within this, so that the softmax needs no maximum over each row.
_LARGEST_ATTENTION_LOGIT = 8.0


class SAGE(VGAE):
    """GraphSAGE (Hamilton, Ying and Leskovec, 2017): each layer is H·W_own + Ã·H·W_neighbours."""

    def setup(self) -> None:
        glorot = nn.initializers.glorot_uniform()
        self.input_kernel = self.param("input_kernel", glorot, (self.inputs, 2 * self.hidden))
        self.own_kernel = self.param("own_kernel", glorot, (self.hidden, 2 * self.latent))
        self.neighbour_kernel = self.param("neighbour_kernel", glorot, (self.hidden, 2 * self.latent))

    def encode(self, aggregate: Aggregate, embedded: Array) -> tuple[Array, Array]:
        own, sent = jnp.split(embedded, 2, axis=1)
        hidden = nn.relu(own + aggregate(sent))
        return self.as_posterior(
            hidden @ self.own_kernel + gcn_layer(aggregate, hidden, self.neighbour_kernel)
        )


class GAT(VGAE):
    """Graph attention (Veličković et al., 2018) with one head. Ã is the prior that attention multiplies."""

    def setup(self) -> None:
        super().setup()
        glorot = nn.initializers.glorot_uniform()
        self.first_attention = self.param("first_attention", glorot, (self.hidden, 2))
        self.second_attention = self.param("second_attention", glorot, (2 * self.latent, 2))

    def encode(self, aggregate: Aggregate, embedded: Array) -> tuple[Array, Array]:
        hidden = nn.elu(aggregate(embedded, embedded @ self.first_attention))
        sent = hidden @ jnp.hstack([self.mean_kernel, self.log_std_kernel])
        return self.as_posterior(aggregate(sent, sent @ self.second_attention))


ENCODERS = {"gcn": VGAE, "sage": SAGE, "gat": GAT}


def attention_factors(logits: Array) -> Array:
    """What multiplies an entry of Ã before its row is normalised again."""
    squashed = jnp.tanh(nn.leaky_relu(logits, _LEAKY_SLOPE) / _LARGEST_ATTENTION_LOGIT)
    return jnp.exp(_LARGEST_ATTENTION_LOGIT * squashed)
