"""FairAdj+'s one loss, and how both phases descend it.

The loss is cross-entropy on a batch of hidden edges and non-edges, plus a penalty on the distance between
intra and inter scores. The network descends it with Adam, and the edge weights by mirror descent.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import struct
from jax import Array
from ml_collections import FrozenConfigDict

from fairadj_jax import alternate
from fairadj_jax.alternate import FairnessLoss, State
from fairadj_jax.data.records import Graph
from fairadj_jax.links.objectives.adjacency import Adjacency
from fairadj_jax.links.objectives.autoencoder import named_arrays
from fairadj_jax.links.objectives.examples import Examples, edges_and_non_edges
from fairadj_jax.links.scorers.fitted import Fitted
from fairadj_jax.links.scorers.overlap import weighted_neighbourhoods
from fairadj_jax.losses import distribution_gap
from fairadj_jax.models.skip_gcn import SkipGCN
from fairadj_jax.ops.draws import uniform
from fairadj_jax.ops.features import SCALINGS, Features
from fairadj_jax.ops.graph import Support
from fairadj_jax.ops.propagate import normalise_rows, propagate, row_sums, take
from fairadj_jax.training.loop import train
from fairadj_jax.training.schedule import Schedule
from fairadj_jax.training.trial import Trial

# A batch draws this share of the edges, until it is large enough to measure a gap and to reach each node.
_BATCH_SHARE = 0.6
_AMPLE_BATCH = 8192
# The typical change of an edge's log weight in one fairness step, and the largest.
_WEIGHT_STEP, _LARGEST_WEIGHT_STEP = 0.05, 0.15


class FairAdjPlus(struct.PyTreeNode):
    """`edge_ids` gives each entry's position in `edges`; a self-loop's is one past the end."""

    support: Support
    edge_ids: Array
    features: Features | None
    edges: Examples
    non_edges: Examples
    learning_rate: float
    total_steps: int
    penalty: float
    margin: float
    dropout: float
    model: SkipGCN = struct.field(pytree_node=False)
    batch: int = struct.field(pytree_node=False)
    parity: bool = struct.field(pytree_node=False)

    def init_params(self, key: Array) -> Any:
        return self.model.init(key, self.features, method=SkipGCN.embed)

    def optimizer(self) -> optax.GradientTransformation:
        # optax's own cosine schedule cannot take a traced length.
        return optax.adam(
            lambda step: self.learning_rate * (1 + jnp.cos(jnp.pi * step / self.total_steps)) / 2
        )

    def apply(self, params: Any, method: Callable[..., Any], *arguments: Any) -> Any:
        return self.model.apply(params, *arguments, method=method)

    def encode(self, params: Any, embedded: Array, weights: Array, visible: Array) -> Array:
        """Embeddings from the visible entries. With uniform weights, Â is the symmetric normalisation."""
        visible = visible.astype(weights.dtype)
        stochastic = normalise_rows(self.support, weights * visible)
        root_degrees = jnp.sqrt(row_sums(self.support, visible))[:, None]

        def aggregate(signal: Array) -> Array:
            return root_degrees * propagate(self.support, stochastic, signal / root_degrees)

        return self.apply(params, SkipGCN.encode, aggregate, embedded)

    def embed_with_dropout(self, params: Any, key: Array) -> Array:
        def drop(values: Array, shape: tuple[int, ...]) -> Array:
            return values * (uniform(key, shape) >= self.dropout) / (1 - self.dropout)

        embed = partial(self.apply, params, SkipGCN.embed)
        if self.features is None:
            return drop(embed(None), (self.model.inputs, 1))
        return embed(self.features.replace(values=drop(self.features.values, self.features.values.shape)))

    def served_embeddings(self, params: Any, weights: Array) -> Array:
        """With every edge and feature, as the trained model scores."""
        embedded = self.apply(params, SkipGCN.embed, self.features)
        return self.encode(params, embedded, weights, self.support.chunks.filled)

    def logits(self, params: Any, latent: Array, pairs: Examples) -> Array:
        ends = take(latent, pairs.sources), take(latent, pairs.targets)
        return self.apply(params, SkipGCN.decode, *ends, pairs.overlaps)

    def losses(self, params: Any, weights: Array, key: Array) -> tuple[Array, Array]:
        """Cross-entropy and the penalty, on a batch. Its edges pass no messages, just as new links cannot."""
        edges_key, non_edges_key, dropout_key = jax.random.split(key, 3)
        drawn = jax.random.randint(edges_key, (self.batch,), 0, len(self.edges))
        edges = self.edges.at(drawn)
        non_edges = self.non_edges.at(
            jax.random.randint(non_edges_key, (self.batch,), 0, len(self.non_edges))
        )
        shown = jnp.ones(len(self.edges) + 1, bool).at[drawn].set(False)
        visible = take(shown, self.edge_ids) & self.support.chunks.filled

        latent = self.encode(params, self.embed_with_dropout(params, dropout_key), weights, visible)
        both, labels = edges.followed_by(non_edges), jnp.arange(2 * self.batch) < self.batch
        logits = self.logits(params, latent, both)
        cross_entropy = jnp.mean(optax.sigmoid_binary_cross_entropy(logits, labels))

        # A non-edge has nothing to hide, so its gap can be taken on the very scores that will be served.
        served = self.logits(params, self.served_embeddings(params, weights), non_edges)
        false_gap = distribution_gap(served, non_edges.intra, non_edges.inter)
        if self.parity:
            # Favouring intra non-edges is the part of the disparity that costs least accuracy to give up.
            overall_gap = distribution_gap(logits, both.intra, both.inter)
            return cross_entropy, self.penalty * overall_gap + jnp.minimum(self.penalty, 1) * false_gap
        true_gap = distribution_gap(logits[: self.batch], edges.intra, edges.inter, self.margin)
        return cross_entropy, self.penalty * (true_gap + false_gap)

    def loss(self, params: Any, weights: Array, key: Array) -> Array:
        return jnp.add(*self.losses(params, weights, key))

    def utility_loss(self, params: Any, state: State) -> Array:
        return self.loss(params, state.weights, state.step_key)

    def fairness_loss(self, params: Any) -> FairnessLoss:
        return partial(self.loss, params)

    def descend(self, weights: Array, loss: Array, gradient: Array) -> Array:
        """A multiplicative step, scaled by the gradient's own size so that it suits any graph."""
        slopes = weights * gradient
        typical = jnp.sqrt(jnp.sum(slopes**2) / jnp.sum(self.support.chunks.filled))
        step = _WEIGHT_STEP * slopes / jnp.where(typical > 0, typical, 1)
        step = jnp.clip(step, -_LARGEST_WEIGHT_STEP, _LARGEST_WEIGHT_STEP)
        return normalise_rows(self.support, weights * jnp.exp(-step))

    def monitor(self, state: State) -> dict[str, Array]:
        """The fairness curve is the gap itself, whatever the penalty: at 0 it must not look closed."""
        cross_entropy, gap = self.replace(penalty=1.0, margin=0.0).losses(
            state.params, state.weights, state.key
        )
        return {"utility_loss": cross_entropy, "fairness_loss": gap}


def trainer(graph: Graph, trial: Trial, config: FrozenConfigDict) -> Callable[[float, Trial], Fitted]:
    """Prepare the graph once, for training at any number of penalties."""
    adjacency = Adjacency(graph, trial.mesh)
    neighbourhoods = weighted_neighbourhoods(graph) if config.plus.common_neighbours else None
    features = None if graph.features is None else SCALINGS[config.model.scaling](graph.features)
    parity = config.plus.criterion == "parity"
    objective = FairAdjPlus(
        adjacency.layout.support,
        adjacency.edge_ids(),
        features,
        *edges_and_non_edges(graph, neighbourhoods, trial.seed),
        learning_rate=config.utility.learning_rate,
        total_steps=config.rounds * config.utility.steps,
        penalty=0.0,
        margin=config.plus.margin,
        dropout=config.plus.dropout,
        model=SkipGCN(
            graph.num_nodes if features is None else features.width, config.model.hidden, config.model.latent
        ),
        batch=max(1, min(int(_BATCH_SHARE * graph.num_edges), max(_AMPLE_BATCH, graph.num_nodes))),
        parity=parity,
    )
    schedule = Schedule(config.rounds, config.utility.steps, config.fair.steps, "plus.penalty", 25)

    def scorer_at(state: State) -> Fitted:
        signs, bias, overlap_weight = objective.apply(state.params, SkipGCN.decoder)
        embeddings = np.asarray(_embeddings(objective, state))
        return Fitted(embeddings, signs, float(bias), neighbourhoods, float(overlap_weight))

    def train_at(penalty: float, trial: Trial) -> Fitted:
        if penalty and not parity:
            adjacency.require_both_kinds("plus.criterion=error_rates", "Use plus.criterion=parity.")
        penalised, weights = objective.replace(penalty=penalty), adjacency.initial_weights()
        state, history = train(
            penalised, weights, schedule, trial, lambda state: scorer_at(state).logits, _embeddings
        )
        learned = adjacency.exported(state.weights)
        return dataclasses.replace(
            scorer_at(state),
            adjacency=learned,
            parameters=named_arrays(state.params),
            history=history,
            facts={"weight_moved": learned.moved(), "penalty": penalty},
        )

    return train_at


@jax.jit
def _embeddings(objective: FairAdjPlus, state: State) -> Array:
    with alternate.full_precision():
        return objective.served_embeddings(state.params, state.weights)
