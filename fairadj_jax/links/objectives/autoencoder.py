"""The VGAE's side of Algorithm 1, which FairAdj and its neural baselines share."""

import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct, traverse_util
from jax import Array
from ml_collections import FrozenConfigDict

from fairadj_jax import alternate
from fairadj_jax.alternate import State
from fairadj_jax.data.records import Graph
from fairadj_jax.links.objectives.adjacency import Adjacency
from fairadj_jax.links.scorers.fitted import Fitted
from fairadj_jax.losses import negative_elbo
from fairadj_jax.models.encoders import ENCODERS, attention_factors
from fairadj_jax.models.vgae import VGAE, Aggregate, sample_latent
from fairadj_jax.ops.features import SCALINGS, Features
from fairadj_jax.ops.graph import Support
from fairadj_jax.ops.propagate import entry_dots, normalise_rows, propagate
from fairadj_jax.training.loop import train
from fairadj_jax.training.schedule import Schedule
from fairadj_jax.training.trial import Trial

# Up to here `utility.loss=auto` is exact, and a split takes seconds.
EXACT_UP_TO_NODES = 5000


class Autoencoder(struct.PyTreeNode):
    """An `alternate.Objective` whose utility loss is the negative ELBO."""

    support: Support
    features: Features | None
    learning_rate: float
    model: VGAE = struct.field(pytree_node=False)
    exact: bool = struct.field(pytree_node=False)

    @classmethod
    def of(
        cls,
        graph: Graph,
        adjacency: Adjacency,
        config: FrozenConfigDict,
        encoder: Callable[[int, int, int], VGAE] | None = None,
        **own_fields: Any,
    ) -> Self:
        """`encoder` takes the widths of the inputs, hidden layer and embeddings, in place of the config's."""
        features = None if graph.features is None else SCALINGS[config.model.scaling](graph.features)
        inputs = graph.num_nodes if features is None else features.width
        loss = config.utility.loss
        return cls(
            support=adjacency.layout.support,
            features=features,
            learning_rate=config.utility.learning_rate,
            model=(encoder or ENCODERS[config.model.encoder])(
                inputs, config.model.hidden, config.model.latent
            ),
            exact=loss == "exact" or (loss == "auto" and graph.num_nodes <= EXACT_UP_TO_NODES),
            **own_fields,
        )

    def init_params(self, key: Array) -> Any:
        return self.model.init(key, self.features, method="embed")

    def optimizer(self) -> optax.GradientTransformation:
        # Too small to change a step, `eps_root` keeps a step's own derivative finite where a gradient is 0.
        return optax.adam(self.learning_rate, eps_root=1e-36)

    def aggregate(self, weights: Array, signal: Array) -> Array:
        return propagate(self.support, weights, signal)

    def attended(self, weights: Array, scores: Array) -> Array:
        """The weights after attention, for [N, 2] scores of each node as receiver and as sender."""
        logits = entry_dots(self.support, scores.at[:, 1].set(1), scores.at[:, 0].set(1))
        return normalise_rows(self.support, weights * attention_factors(logits))

    def aggregator(self, weights: Array) -> Aggregate:
        def aggregate(signal: Array, scores: Array | None = None, symmetric: bool = False) -> Array:
            steered = weights if scores is None else self.attended(weights, scores)
            if not symmetric:
                return self.aggregate(steered, signal)
            degrees = self.aggregate((weights > 0).astype(weights.dtype), jnp.ones_like(signal[:, :1]))
            return jnp.sqrt(degrees) * self.aggregate(steered, signal / jnp.sqrt(degrees))

        return aggregate

    def posterior(self, params: Any, weights: Array, key: Array | None = None) -> Any:
        """The mean and log standard deviation. With a key, an encoder that has dropout applies it."""
        rngs = None if key is None else {"dropout": jax.random.fold_in(key, 1)}
        return self.model.apply(params, self.aggregator(weights), self.features, rngs=rngs)

    def loss_and_latent(
        self, params: Any, weights: Array, positives: Array, key: Array
    ) -> tuple[Array, Array]:
        mean, log_std = self.posterior(params, weights, key)
        latent = sample_latent(key, mean, log_std)
        loss = negative_elbo(self.support, positives, mean, log_std, latent, None if self.exact else key)
        return loss, latent

    def utility_loss(self, params: Any, state: State) -> Array:
        return self.loss_and_latent(params, state.weights, self.support.chunks.filled, state.step_key)[0]

    def monitored(self, state: State) -> tuple[Array, Array]:
        """The sampled loss and its latent, with the same draws each time so that a curve is smooth."""
        sampling = self.replace(exact=False)
        return sampling.loss_and_latent(state.params, state.weights, self.support.chunks.filled, state.key)

    def monitor(self, state: State) -> dict[str, Array]:
        return {"utility_loss": self.monitored(state)[0]}

    def scorer(self, graph: Graph, params: Any, embeddings: np.ndarray) -> Fitted:
        return Fitted(embeddings)


def fit_autoencoder(
    objective: Autoencoder,
    weights: Array,
    schedule: Schedule,
    trial: Trial,
    scorer: Callable[[Any, np.ndarray], Fitted] = lambda params, embeddings: Fitted(embeddings),
) -> tuple[Fitted, Array]:
    """The trained model, which scores with the posterior's mean, and the final edge weights."""

    def scorer_at(state: State) -> Fitted:
        return scorer(state.params, np.asarray(_posterior_mean(objective, state)))

    state, history = train(
        objective, weights, schedule, trial, lambda state: scorer_at(state).logits, _posterior_mean
    )
    fitted = dataclasses.replace(
        scorer_at(state),
        parameters=named_arrays(state.params),
        history=history,
        facts={"loss": "exact" if objective.exact else "sampled"},
    )
    return fitted, state.weights


def utility_only(config: FrozenConfigDict) -> Schedule:
    return Schedule(config.rounds, config.utility.steps)


def named_arrays(variables: Any) -> dict[str, np.ndarray]:
    return jax.device_get(traverse_util.flatten_dict(variables["params"], sep="/"))


@jax.jit
def _posterior_mean(objective: Autoencoder, state: State) -> Array:
    with alternate.full_precision():
        return objective.posterior(state.params, state.weights)[0]
