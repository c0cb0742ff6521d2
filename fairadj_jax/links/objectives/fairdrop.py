"""The ELBO on a fresh sample of the edges, in which inter edges are likelier to stay."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from fairadj_jax.alternate import State
from fairadj_jax.links.objectives.adjacency import Adjacency
from fairadj_jax.links.objectives.autoencoder import Autoencoder
from fairadj_jax.ops.draws import edge_uniform
from fairadj_jax.ops.propagate import normalise_rows

STEPS_PER_DRAW = 10


class FairDrop(Autoencoder):
    keep_chances: Array

    def kept(self, state: State) -> Array:
        key = jax.random.fold_in(jax.random.split(state.key)[0], state.step // STEPS_PER_DRAW)
        return edge_uniform(self.support, key) < self.keep_chances

    def utility_loss(self, params: Any, state: State) -> Array:
        kept = self.kept(state)
        weights = normalise_rows(self.support, jnp.where(kept, state.weights, 0))
        return self.loss_and_latent(params, weights, kept, state.step_key)[0]


def keep_chances(adjacency: Adjacency, delta: float) -> np.ndarray:
    """Self-loops always stay, and an edge with an end of unknown group has an even chance."""
    kinds = [adjacency.rows == adjacency.cols, adjacency.intra, adjacency.inter]
    return np.select(kinds, [1, 0.5 - delta, 0.5 + delta], 0.5)
