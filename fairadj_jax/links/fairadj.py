"""FairAdj (Li, Wang, Zhao, Hong and Liu, ICLR 2021): a VGAE that learns its edge weights for fairness."""

import dataclasses
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from ml_collections import FrozenConfigDict

from fairadj_jax.alternate import FairnessLoss, State
from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError, notice
from fairadj_jax.links.adjacency import Adjacency
from fairadj_jax.links.autoencoder import Autoencoder, fit_autoencoder
from fairadj_jax.links.fitted import EdgeWeights, Fitted
from fairadj_jax.losses import logit_gap_on_all_pairs, logit_gap_on_edges
from fairadj_jax.models.vgae import VGAE, sample_latent
from fairadj_jax.ops.simplex import project_rows, project_simplex
from fairadj_jax.training.loop import Schedule
from fairadj_jax.training.trial import Trial

MAX_DENSE_NODES = 6000
# A step of unset size changes the weights by at most this share of their norm.
_LONGEST_STEP = 0.02
_LITTLE_MOVED = 0.02


class FairAdj(Autoencoder):
    """`contrast` is None for the loss on all pairs, and `step_size` None to set it at each step."""

    groups: Array
    contrast: Array | None
    step_size: float | None
    num_groups: int = struct.field(pytree_node=False)

    def logit_gap(self, latent: Array) -> Array:
        if self.contrast is None:
            return logit_gap_on_all_pairs(latent, self.groups, self.num_groups)
        return logit_gap_on_edges(self.support, self.contrast, latent)

    def fairness_loss(self, params: Any) -> FairnessLoss:
        embedded = self.model.apply(params, self.features, method=VGAE.embed)

        def loss(weights: Array, key: Array) -> Array:
            posterior = self.model.apply(
                params, partial(self.aggregate, weights), embedded, method=VGAE.encode
            )
            return self.logit_gap(sample_latent(key, *posterior)) ** 2

        return loss

    def descend(self, weights: Array, loss: Array, gradient: Array) -> Array:
        return project_rows(self.support, self.stepped(weights, loss, gradient))

    def stepped(self, weights: Array, loss: Array, gradient: Array) -> Array:
        step_size = adaptive_step_size(weights, loss, gradient) if self.step_size is None else self.step_size
        return weights - step_size * gradient

    def monitor(self, state: State) -> dict[str, Array]:
        loss, latent = self.monitored(state)
        return {"utility_loss": loss, "fairness_loss": self.logit_gap(latent) ** 2}


class DenseFairAdj(FairAdj):
    """The authors' released behaviour: Ã is N×N, and projecting a whole row can fill its zeros."""

    def aggregate(self, weights: Array, signal: Array) -> Array:
        return weights @ signal

    def descend(self, weights: Array, loss: Array, gradient: Array) -> Array:
        stepped = self.stepped(weights, loss, jnp.where(weights > 0, gradient, 0))
        return jax.lax.map(project_simplex, stepped, batch_size=16)


def adaptive_step_size(weights: Array, loss: Array, gradient: Array) -> Array:
    """The step that would close half of the gap if that were linear in the weights, within a trust region."""
    length = jnp.linalg.norm(gradient)
    step_size = jnp.minimum(loss / length, _LONGEST_STEP * jnp.linalg.norm(weights)) / length
    return jnp.where(length > 0, step_size, 0)


def fit(graph: Graph, config: FrozenConfigDict, trial: Trial) -> Fitted:
    dense = config.fair.support == "all"
    if dense and graph.num_nodes > MAX_DENSE_NODES:
        raise InputError(
            f"fair.support=all holds an N×N matrix, so it takes at most {MAX_DENSE_NODES:,} nodes; this "
            f"graph has {graph.num_nodes:,}. Use fair.support=edges."
        )
    adjacency = Adjacency(graph, trial.mesh)
    on_edges = config.fair.pairs == "edges"
    if on_edges and config.fair.steps:
        adjacency.require_both_kinds("fair.pairs=edges", "Use fair.pairs=all.")
    objective = (DenseFairAdj if dense else FairAdj).of(
        graph,
        adjacency,
        config,
        groups=jnp.asarray(graph.groups),
        contrast=adjacency.contrast() if on_edges else None,
        step_size=config.fair.step_size,
        num_groups=len(graph.group_names),
    )
    initial = jnp.asarray(adjacency.matrix.toarray()) if dense else adjacency.initial_weights()
    schedule = Schedule(config.rounds, config.utility.steps, config.fair.steps)
    fitted, weights = fit_autoencoder(objective, initial, schedule, trial)

    learned = (
        _dense_entries(np.asarray(weights), np.asarray(initial)) if dense else adjacency.exported(weights)
    )
    facts = {"weight_moved": learned.moved(), "entries_added": len(learned.rows) - adjacency.matrix.nnz}
    losses = fitted.history["fairness_loss"]
    if config.fair.steps and learned.moved() < _LITTLE_MOVED and losses[-1] > losses.max() / 4:
        notice(
            f"The fairness phase changed next to nothing: under {_LITTLE_MOVED:.0%} of the weight moved and "
            "most of the gap is left, so this is VGAE in disguise. Raise fair.step_size or change fair.pairs."
        )
    return dataclasses.replace(fitted, adjacency=learned, facts={**fitted.facts, **facts})


def _dense_entries(weights: np.ndarray, initial: np.ndarray) -> EdgeWeights:
    rows, cols = (axis.astype(np.int32) for axis in np.nonzero((weights > 0) | (initial > 0)))
    return EdgeWeights(rows, cols, weights[rows, cols], initial[rows, cols])
