"""The loss on lists as a pure function of the edge weights, and Algorithm 1's projected step on it."""

from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
import optax
from jax import Array

from fairadj_jax.ops.graph import Support
from fairadj_jax.ops.kernels import take
from fairadj_jax.ops.products import product_without
from fairadj_jax.ops.propagate import at_rows, propagate, row_sums
from fairadj_jax.ops.simplex import project_rows

# A candidate's logit is this times the logarithm of its score.
_SHARPNESS = 3.0
# Of a source's mean score. Without it, a candidate whose paths all weigh 0 would have no finite loss.
_SCORE_FLOOR = 0.01
# Of the long walks' score, the part that the low-rank form leaves as it was.
_UNEXPLAINED = 0.3
_PULL_TO_PLAIN = 0.05
ADAM = optax.scale_by_adam(b2=0.99, eps=1e-12)


class LongWalks(NamedTuple):
    """PageRank's walks of three steps or more, with all but their first and last step held fixed.

    Attributes:
        scores: [N, K] what they gave each candidate at the `weights` [C, S] of the round's start.
        left, right: [N, R] factors of the fixed middle steps.
    """

    scores: Any
    weights: Any
    left: Any
    right: Any


class Examples(NamedTuple):
    """K candidates for each of the N sources, and the P paths of two steps that lead to them.

    Attributes:
        targets: [N, K] the candidates.
        labels: [N, K] how much the teacher wants each one listed.
        scales: [N, K] what the recommender multiplies each score by; 0 in the padding.
        first, second: [P] each path's two links, as positions in the flattened weights.
        places: [P] its candidate's position in the flattened `targets`, ascending. Padding is past the end.
    """

    targets: Any
    labels: Any
    scales: Any
    first: Any
    second: Any
    places: Any
    long_walks: LongWalks | None


class State(NamedTuple):
    weights: Any
    opt_state: Any


def two_steps(weights: Array, examples: Examples) -> Array:
    """(W·W) at the candidates alone: [C, S] -> [N, K]."""
    chex.assert_equal_shape([examples.first, examples.second, examples.places])
    paths = take(weights.ravel(), examples.first) * take(weights.ravel(), examples.second)
    sums = jax.ops.segment_sum(paths, examples.places, examples.targets.size, indices_are_sorted=True)
    return sums.reshape(examples.targets.shape)


def long_walks(support: Support, weights: Array, walks: LongWalks, targets: Array) -> Array:
    """[N, K] W·left·rightᵀ·W at the candidates, kept positive."""
    sources, ends = (
        propagate(support, weights, walks.left),
        product_without("right", support, weights, walks.right),
    )
    dots = jax.lax.reduce(sources[:, None] * take(ends, targets), jnp.zeros(()), jax.lax.add, (2,))
    return jnp.maximum(dots, 0) + _UNEXPLAINED * walks.scores + 1e-12


def cross_entropy(scores: Array, labels: Array, is_candidate: Array) -> Array:
    """One source's softmax loss: [K], [K], [K] -> []."""
    chex.assert_equal_shape([scores, labels, is_candidate])
    floor = _SCORE_FLOOR * jax.lax.stop_gradient(scores.mean()) + 1e-12
    logits = jnp.where(is_candidate, _SHARPNESS * jnp.log(scores + floor), -1e9)
    return -jnp.sum(jnp.where(is_candidate, labels * jax.nn.log_softmax(logits), 0))


def list_loss(weights: Array, support: Support, examples: Examples) -> Array:
    """How far the recommender's scores on these [C, S] weights are from the teacher's lists."""
    scores = two_steps(weights, examples)
    if (walks := examples.long_walks) is not None:
        now, before = (
            long_walks(support, each, walks, examples.targets) for each in (weights, walks.weights)
        )
        scores += walks.scores * now / before
    return jax.vmap(cross_entropy)(scores * examples.scales, examples.labels, examples.scales > 0).mean()


def projected_step(
    support: Support, plain: Array, examples: Examples, rate: float, state: State
) -> tuple[State, Array]:
    """A step of Adam, then each row's projection onto the simplex: the new state, and the loss before."""
    moved, loss = _adam_step(support, plain, examples, rate, state)
    return moved._replace(weights=project_rows(support, moved.weights)), loss


@jax.jit
def _adam_step(
    support: Support, plain: Array, examples: Examples, rate: float, state: State
) -> tuple[State, Array]:
    """A weight moves in units of its plain one, so that one rate suits a hub's links and a newcomer's."""
    loss, gradient = jax.value_and_grad(list_loss)(state.weights, support, examples)
    is_link = plain > 0
    gradient *= plain
    gradient += 2 * _PULL_TO_PLAIN * (state.weights / jnp.where(is_link, plain, 1) - 1) / is_link.sum()
    # Adam rescales each entry, after which the projection could no longer take out what a row has in common.
    gradient -= plain * at_rows(
        support, row_sums(support, gradient * state.weights / jnp.where(is_link, plain, 1))
    )
    update, opt_state = ADAM.update(jnp.where(is_link, gradient, 0), state.opt_state)
    return State(state.weights - rate * plain * update, opt_state), loss
