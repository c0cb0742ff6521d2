"""Adversarial VGAE: the encoder learns to hide each node's group from a discriminator."""

import math

from ml_collections import FrozenConfigDict

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.records import Graph
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.methods.shared import AUTOENCODER_SETTINGS
from fairadj_jax.links.scorers.fitted import Fitted
from fairadj_jax.training.trial import Trial

SETTINGS = AUTOENCODER_SETTINGS | {
    "adversarial.weight": Setting(float, 1.0, "The discriminator's weight λ.", at_least=0),
    "adversarial.learning_rate": Setting(
        float, None, "The discriminator's rate. Unset: the encoder's.", above=0
    ),
}


def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Fitted:
    import jax.numpy as jnp

    from fairadj_jax.links.objectives.adjacency import Adjacency
    from fairadj_jax.links.objectives.adversarial import Adversarial
    from fairadj_jax.links.objectives.autoencoder import fit_autoencoder, utility_only
    from fairadj_jax.models.adversary import Adversary

    adjacency = Adjacency(graph, trial.mesh)
    objective = Adversarial.of(
        graph,
        adjacency,
        config,
        groups=jnp.asarray(graph.groups),
        weight=config.adversarial.weight,
        adversary_rate=config.adversarial.learning_rate or config.utility.learning_rate,
        adversary=Adversary(len(graph.group_names)),
    )
    # Ã never changes here, and the paper's encoder fools its discriminator with noise, which a cap would bar.
    objective = objective.replace(model=objective.model.clone(largest_log_std=math.inf))
    return fit_autoencoder(objective, adjacency.initial_weights(), utility_only(config), trial)[0]


METHOD = LinkMethod(
    name="adversarial",
    fit=fit,
    settings=SETTINGS,
    trains_in_jax=True,
    defaults=lambda _: {"utility.learning_rate": 0.001},
)
