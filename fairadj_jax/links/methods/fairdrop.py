"""FairDrop (Spinelli, Scardapane, Hussain and Uncini, 2021): a VGAE that drops intra edges more often."""

from ml_collections import FrozenConfigDict

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.records import Graph
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.methods.shared import AUTOENCODER_SETTINGS
from fairadj_jax.links.scorers.fitted import Fitted
from fairadj_jax.training.trial import Trial

SETTINGS = AUTOENCODER_SETTINGS | {
    "fairdrop.delta": Setting(
        float, 0.16, "Inter edges stay with chance ½ + δ, intra ones with ½ − δ.", at_least=0, at_most=0.5
    ),
}


def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Fitted:
    from fairadj_jax.links.objectives.adjacency import Adjacency
    from fairadj_jax.links.objectives.autoencoder import fit_autoencoder, utility_only
    from fairadj_jax.links.objectives.fairdrop import FairDrop, keep_chances

    adjacency = Adjacency(graph, trial.mesh)
    chances = adjacency.layout.spread(keep_chances(adjacency, config.fairdrop.delta))
    objective = FairDrop.of(graph, adjacency, config, keep_chances=chances)
    return fit_autoencoder(objective, adjacency.initial_weights(), utility_only(config), trial)[0]


METHOD = LinkMethod(name="fairdrop", fit=fit, settings=SETTINGS, trains_in_jax=True)
