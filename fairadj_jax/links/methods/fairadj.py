"""FairAdj (Li, Wang, Zhao, Hong and Liu, ICLR 2021): a VGAE that learns its edge weights for fairness."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np
from ml_collections import FrozenConfigDict

from fairadj_jax.config.schema import Values
from fairadj_jax.config.setting import Setting
from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError, notice
from fairadj_jax.links.method import LinkMethod
from fairadj_jax.links.methods.shared import AUTOENCODER_SETTINGS, FAIR_STEPS
from fairadj_jax.links.scorers.fitted import EdgeWeights, Fitted
from fairadj_jax.training.schedule import Schedule
from fairadj_jax.training.trial import Trial

MAX_DENSE_NODES = 6000
_LITTLE_MOVED = 0.02


def _has_fairness_phase(values: Values) -> bool:
    return values["fair.steps"] > 0


def _tuned(support: str) -> Setting:
    def is_used(values: Values) -> bool:
        chosen = values["fair.support"], values["fair.step_size"]
        return _has_fairness_phase(values) and chosen == (support, values[f"fair.tuned.{support}"])

    help = f"The preset's step size for `fair.support={support}`."
    return Setting(float, None, help, above=0, shapes_results=False, read_if=is_used)


SETTINGS = {
    **AUTOENCODER_SETTINGS,
    **FAIR_STEPS,
    "fair.step_size": Setting(
        float,
        None,
        "FairAdj's η_Ã. Unset: the preset's tuned one, else set at each step.",
        at_least=0,
        read_if=_has_fairness_phase,
    ),
    "fair.tuned.edges": _tuned("edges"),
    "fair.tuned.all": _tuned("all"),
    "fair.pairs": Setting(
        str,
        "all",
        "The pairs in FairAdj's fairness loss.",
        choices=("all", "edges"),
        read_if=_has_fairness_phase,
    ),
    "fair.support": Setting(
        str, "edges", "`all` lets the projection add entries, as the authors' does.", choices=("edges", "all")
    ),
}


def fit(
    graph: Graph, config: FrozenConfigDict, trial: Trial, objective: Any = None, **own_fields: Any
) -> Fitted:
    """`objective` is a subclass of `FairAdj` to train in its place, with its own fields or `encoder`."""
    import jax.numpy as jnp

    from fairadj_jax.links.objectives.adjacency import Adjacency
    from fairadj_jax.links.objectives.autoencoder import fit_autoencoder
    from fairadj_jax.links.objectives.fairadj import DenseFairAdj, FairAdj

    dense = config.fair.support == "all"
    if dense and graph.num_nodes > MAX_DENSE_NODES:
        raise InputError(
            f"fair.support=all holds an N×N matrix, so it takes at most {MAX_DENSE_NODES:,} nodes; this "
            f"graph has {graph.num_nodes:,}. Use fair.support=edges."
        )
    if dense and objective and not issubclass(objective, DenseFairAdj):
        raise InputError("An objective or a decoder of your own needs fair.support=edges.")
    adjacency = Adjacency(graph, trial.mesh)
    on_edges = config.fair.pairs == "edges"
    if on_edges and config.fair.steps:
        adjacency.require_both_kinds("fair.pairs=edges", "Use fair.pairs=all.")
    bound = (objective or (DenseFairAdj if dense else FairAdj)).of(
        graph,
        adjacency,
        config,
        groups=jnp.asarray(graph.groups),
        contrast=adjacency.contrast() if on_edges else None,
        step_size=config.fair.step_size,
        num_groups=len(graph.group_names),
        **own_fields,
    )
    initial = jnp.asarray(adjacency.matrix.toarray()) if dense else adjacency.initial_weights()
    schedule = Schedule(config.rounds, config.utility.steps, config.fair.steps)
    fitted, weights = fit_autoencoder(bound, initial, schedule, trial, partial(bound.scorer, graph))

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


def _defaults(values: Values) -> Values:
    return {"fair.step_size": values[f"fair.tuned.{values['fair.support']}"]}


METHOD = LinkMethod(name="fairadj", fit=fit, settings=SETTINGS, trains_in_jax=True, defaults=_defaults)
