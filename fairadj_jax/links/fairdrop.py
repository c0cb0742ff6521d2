"""FairDrop (Spinelli, Scardapane, Hussain and Uncini, 2021): a VGAE that drops intra edges more often."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import FrozenConfigDict

from fairadj_jax.alternate import State
from fairadj_jax.data.records import Graph
from fairadj_jax.links.adjacency import Adjacency
from fairadj_jax.links.autoencoder import Autoencoder, fit_autoencoder, utility_only
from fairadj_jax.links.fitted import Fitted
from fairadj_jax.ops.draws import edge_uniform
from fairadj_jax.ops.propagate import normalise_rows
from fairadj_jax.training.trial import Trial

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


def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Fitted:
    adjacency = Adjacency(graph, trial.mesh)
    chances = adjacency.layout.spread(keep_chances(adjacency, config.fairdrop.delta))
    objective = FairDrop.of(graph, adjacency, config, keep_chances=chances)
    return fit_autoencoder(objective, adjacency.initial_weights(), utility_only(config), trial)[0]
