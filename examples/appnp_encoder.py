"""A new encoder under FairAdj's fairness phase: predict, then propagate (Gasteiger et al., ICLR 2019).

fairadj sweep --config=demo --config.method=examples/appnp_encoder.py:fit --grid=own.hops=2,4
"""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from fairadj_jax import Graph
from fairadj_jax.models.vgae import Aggregate
from fairadj_jax.research import VGAE, Fitted, fit_fairadj


class APPNP(VGAE):
    """Each node's own prediction, smoothed by a few steps of personalised PageRank over Ã."""

    hops: int = 4
    restart: float = 0.15

    def encode(self, aggregate: Aggregate, embedded: Array) -> tuple[Array, Array]:
        own = nn.relu(embedded) @ jnp.hstack([self.mean_kernel, self.log_std_kernel])
        smoothed = own
        for _ in range(self.hops):
            smoothed = self.restart * own + (1 - self.restart) * aggregate(smoothed)
        return self.as_posterior(smoothed)


def fit(graph: Graph, seed: int, hops: int = 4, restart: float = 0.15, fair_steps: int = 20) -> Fitted:
    encoder = partial(APPNP, hops=hops, restart=restart)
    return fit_fairadj(graph, seed, {"fair.steps": fair_steps}, encoder=encoder)
