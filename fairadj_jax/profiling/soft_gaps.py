"""The gaps of `metrics.group` with a gradient, for learning aggregation weights."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax import Array
from scipy import special

from fairadj_jax.data.users import UNKNOWN_LABEL
from fairadj_jax.metrics.group import compared_rates, confusion_by_group

# Only users near the decision boundary have a gradient, so those whose change costs least go first.
_TEMPERATURE = 0.25
_TINY = 1e-6


def rates_of(gap: str, confusion: Array) -> Array:
    """What `gap` compares across groups, as `compared_rates` has it: [G, C, C] -> [G, M]. Never NaN."""
    chex.assert_rank(confusion, 3)
    hits = jnp.diagonal(confusion, axis1=1, axis2=2)
    actual, predicted = confusion.sum(axis=2), confusion.sum(axis=1)
    total = actual.sum(axis=1, keepdims=True)
    tpr = hits / jnp.maximum(actual, _TINY)
    if gap == "oae_gap":
        return tpr.sum(axis=1, keepdims=True)
    fpr = (predicted - hits) / jnp.maximum(total - actual, _TINY)
    rates = {
        "sp_gap": predicted / jnp.maximum(total, _TINY),
        "eo_gap": tpr,
        # With no false negative the ratio is taken as if there were half of one.
        "te_gap": fpr * actual / jnp.maximum(actual - hits, 0.5),
    }[gap]
    return rates[:, 1:] if confusion.shape[1] == 2 else rates


class GapTarget(struct.PyTreeNode):
    """A gap, and how small it should be.

    Weights belong to edges, so each user's own must move, and no label may steer them. The gap's value
    comes from labelled users' hard predictions. Its gradient comes from everyone's soft ones, with
    the undebiased model's probabilities in the place of labels.

    Attributes:
        members: [N, G] one-hot groups, 0 where unknown.
        labels: [N, C] one-hot for the users that the gap is measured on, else 0.
        beliefs: [N, C] those probabilities.
        defined: [G, M] the rates that those users can measure.
    """

    members: Array
    labels: Array
    beliefs: Array
    defined: Array
    limit: Array
    gap: str = struct.field(pytree_node=False)

    def measure(self, logits: Array) -> Array:
        def rates(labels: Array, predictions: Array) -> Array:
            return rates_of(self.gap, jnp.einsum("ng,ny,np->gyp", self.members, labels, predictions))

        hard = rates(self.labels, jax.nn.one_hot(logits.argmax(axis=1), logits.shape[1]))
        soft = rates(self.beliefs, jax.nn.softmax(logits / _TEMPERATURE))
        measured = hard + (soft - jax.lax.stop_gradient(soft))
        highest = jnp.max(jnp.where(self.defined, measured, -jnp.inf), axis=0)
        lowest = jnp.min(jnp.where(self.defined, measured, jnp.inf), axis=0)
        return jnp.max(jnp.where(self.defined.any(axis=0), highest - lowest, 0))

    def excess(self, logits: Array) -> Array:
        return jax.nn.relu(self.measure(logits) - self.limit)


def gap_target(
    logits: np.ndarray, labels: np.ndarray, groups: np.ndarray, gap: str, strength: float
) -> GapTarget:
    """`labels` are -1 but for the users that the gap is measured on."""
    num_groups, num_classes = groups.max() + 1, logits.shape[1]
    known = labels != UNKNOWN_LABEL
    confusion = confusion_by_group(
        labels[known], logits[known].argmax(axis=1), groups[known], num_groups, num_classes
    )
    target = GapTarget(
        members=jax.nn.one_hot(groups, num_groups),
        labels=jax.nn.one_hot(labels, num_classes),
        beliefs=jax.device_put(special.softmax(logits, axis=1).astype(np.float32)),
        defined=jax.device_put(np.isfinite(compared_rates(confusion)[gap])),
        limit=jax.device_put(np.float32(0)),
        gap=gap,
    )
    return target.replace(limit=(1 - strength) * jax.jit(GapTarget.measure)(target, logits))
