"""VGAE (Kipf and Welling, 2016): FairAdj's loop with no fairness phase."""

import dataclasses

from ml_collections import FrozenConfigDict

from fairadj_jax.data.records import Graph
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.methods.shared import AUTOENCODER_SETTINGS
from fairadj_jax.links.scorers.fitted import Fitted
from fairadj_jax.training.trial import Trial


def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Fitted:
    from fairadj_jax.links.objectives.adjacency import Adjacency
    from fairadj_jax.links.objectives.autoencoder import Autoencoder, fit_autoencoder, utility_only

    adjacency = Adjacency(graph, trial.mesh)
    objective = Autoencoder.of(graph, adjacency, config)
    fitted, weights = fit_autoencoder(objective, adjacency.initial_weights(), utility_only(config), trial)
    return dataclasses.replace(fitted, adjacency=adjacency.exported(weights))


METHOD = LinkMethod(name="vgae", fit=fit, settings=AUTOENCODER_SETTINGS, trains_in_jax=True)
