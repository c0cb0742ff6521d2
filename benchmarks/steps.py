"""A preset's VGAE, ready to take timed steps."""

from typing import Any

import jax

from benchmarks.measure import median_seconds
from fairadj_jax import alternate
from fairadj_jax.config import load_config, resolve
from fairadj_jax.data.records import Graph
from fairadj_jax.links.objectives.adjacency import Adjacency
from fairadj_jax.links.objectives.autoencoder import Autoencoder


def vgae_on(graph: Graph, loss: str) -> tuple[Autoencoder, alternate.State]:
    adjacency = Adjacency(graph)
    objective = Autoencoder.of(
        graph, adjacency, resolve(load_config("custom", {"method": "vgae", "utility.loss": loss}))
    )
    return objective, alternate.initial_state(objective, adjacency.initial_weights(), 0)


def seconds_per_step(objective: Any, state: alternate.State, steps: int = 10, repeats: int = 5) -> float:
    return (
        median_seconds(
            lambda: jax.block_until_ready(alternate.utility_phase(objective, state, steps)), repeats
        )
        / steps
    )
