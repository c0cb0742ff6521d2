"""Training a network, and debiasing it by FairAdj's alternating scheme."""

import dataclasses
import math
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from ml_collections import FrozenConfigDict

from fairadj_jax.data.adjacency import entry_rows
from fairadj_jax.data.users import UNKNOWN_LABEL, Supervision
from fairadj_jax.profiling.fitted import Classified
from fairadj_jax.profiling.networks import Network
from fairadj_jax.profiling.objective import Classification, Weights
from fairadj_jax.profiling.soft_gaps import gap_target
from fairadj_jax.training.loop import train
from fairadj_jax.training.schedule import Schedule
from fairadj_jax.training.trial import Trial

# Adam starts afresh on a trained network, and its first steps are as large as its rate.
_FINE_TUNING_RATE = 0.03

_logits = jax.jit(Classification.logits)


def fit_network(
    network: Network, supervision: Supervision, config: FrozenConfigDict, trial: Trial
) -> Classified:
    objective = _objective(network, supervision, config, trial.seed)
    start = _initial_params(network.model, jax.random.PRNGKey(trial.seed), objective.graph, network.weights)
    keeps_best = config.utility.keep == "best"
    schedule = Schedule(
        rounds=1,
        utility_steps=len(objective.rates),
        steps_between_checks=objective.batches,
        keep_lowest="validation_loss" if keeps_best else None,
        patience=config.utility.patience if keeps_best else None,
    )
    objective = objective.replace(start=start)
    state, history = train(objective, network.weights, schedule, trial)
    facts = {"epochs": len(history["step"]), "kept_epoch": int(state.step) // objective.batches}
    logits = _logits(objective, state.params, state.weights)
    return Classified(np.asarray(logits, np.float64), jax.device_get(state.params["params"]), history, facts)


def learn_weights(
    network: Network,
    fitted: Classified,
    supervision: Supervision,
    groups: np.ndarray,
    config: FrozenConfigDict,
    trial: Trial,
) -> Classified:
    """From a trained network, alternate steps on its parameters with steps on its aggregation weights."""
    fair = config.fair
    objective = _objective(network, supervision, config, trial.seed)
    objective = objective.replace(
        start=jax.device_put({"params": fitted.parameters}),
        rates=jax.device_put(np.full(1, _FINE_TUNING_RATE * config.utility.learning_rate, np.float32)),
        target=gap_target(fitted.logits, supervision.labels_of(fair.fit_on), groups, fair.gap, fair.strength),
        step_size=fair.step_size,
    )
    # Polyak's steps can overshoot a gap that is nearly closed, so the best of them is kept.
    schedule = Schedule(
        config.rounds, fair.utility_steps, fair.steps, steps_between_checks=1, keep_lowest="excess"
    )
    state, history = train(objective, network.weights, schedule, trial)

    arrays: dict[str, np.ndarray] = {}
    moved = total = 0.0
    for name, (matrix, layout) in network.matrices.items():
        before, after = layout.collect(network.weights[name]), layout.collect(state.weights[name])
        entries = {"rows": entry_rows(matrix).astype(np.int32), "cols": matrix.indices, "weights": after}
        arrays |= {f"aggregation/{name}/{part}": values for part, values in entries.items()}
        moved, total = moved + np.abs(after - before).sum() / 2, total + before.sum()
    return dataclasses.replace(
        fitted,
        logits=np.asarray(_logits(objective.replace(target=None), state.params, state.weights), np.float64),
        parameters=jax.device_get(state.params["params"]),
        debiasing=arrays,
        debiasing_history=history,
        facts={**fitted.facts, "weight_moved": float(moved / total)},
    )


@partial(jax.jit, static_argnums=0)
def _initial_params(model: Any, key: Array, graph: Any, weights: Weights) -> Any:
    return model.init(key, graph, weights)


def _objective(
    network: Network, supervision: Supervision, config: FrozenConfigDict, seed: int
) -> Classification:
    num_train = np.count_nonzero(supervision.train != UNKNOWN_LABEL)
    batches = math.ceil(num_train / (config.utility.batch_size or num_train))
    class_weights = supervision.class_weights(config.utility.class_weights)
    rates = network.rates(config.utility.steps * batches)
    return Classification(
        model=network.model,
        graph=network.draw_graph(np.random.default_rng(seed)),
        start=None,
        train=jax.device_put(supervision.train),
        validation=jax.device_put(supervision.validation),
        class_weights=jax.device_put(class_weights.astype(np.float32)),
        rates=jax.device_put(rates.astype(np.float32)),
        l2=network.l2,
        weight_decay=network.weight_decay,
        clip=network.clip,
        batches=batches,
    )
