"""A new fairness loss: close each group's own gap, and the widest first, in place of their average.

fairadj sweep --config=demo --config.method=examples/worst_group_loss.py:fit --grid=own.focus=0,5
"""

import jax
import jax.numpy as jnp
from jax import Array

from fairadj_jax import Graph
from fairadj_jax.research import FairAdj, Fitted, fit_fairadj


class WorstGroup(FairAdj):
    """FairAdj squares `logit_gap` and descends it. With a `focus` of 0 the groups count alike."""

    focus: float

    def logit_gap(self, latent: Array) -> Array:
        members = jax.nn.one_hot(self.groups, self.num_groups)  # All 0 for an unknown group.
        sums, sizes = members.T @ latent, members.sum(axis=0)[:, None]
        own = sums / sizes
        others = (sums.sum(axis=0, keepdims=True) - sums) / (sizes.sum() - sizes)
        # A mean logit between two sets of nodes is the dot product of their mean embeddings.
        gaps = jnp.abs(jnp.sum(own * (own - others), axis=1))
        return gaps @ jax.nn.softmax(self.focus * jax.lax.stop_gradient(gaps))


def fit(graph: Graph, seed: int, focus: float = 5.0, fair_steps: int = 20) -> Fitted:
    return fit_fairadj(graph, seed, {"fair.steps": fair_steps}, objective=WorstGroup, focus=focus)
