"""Trains the scoring networks with optax, on logits that are corrected for how the pairs were sampled."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from fairadj_jax.links.ranker.examples import TrainingPairs
from fairadj_jax.threads import in_parallel

_RATE = optax.cosine_decay_schedule(0.008, decay_steps=1)
# Weights decay less, the more links there are to learn from and the more steps they decay in.
_DECAY_TIMES_LINKS, _MOST_DECAY = 8000, 4.0
_LINKS_PER_BATCH, _NON_LINKS_PER_LINK, _STEPS_AT_ONCE = 160, 6, 50
_VISITS_PER_LINK, _FEWEST_STEPS, _USUAL_STEPS, _MOST_STEPS = 24, 200, 2000, 6000
_LINKS_PER_STEP = 12
_SAMPLE_TO_STANDARDISE = 50_000
# Adam moves a parameter by about its rate at each step, and the lift has far to go.
_FIRST_LIFT, _LIFT_GAIN = 3.0, 5.0


class PairNetwork(nn.Module):
    """[P, D] features -> [P] logits, through ReLU layers of these widths.

    A node whose links are all hidden has many more to find than a node that merely has none. One learned
    constant, for training alone, takes up that difference, so that both teach the same order of targets.
    """

    widths: tuple[int, ...]

    @nn.compact
    def __call__(self, features: Array, of_newcomers: Array) -> Array:
        for width in self.widths:
            features = nn.relu(nn.Dense(width, precision="highest")(features))
        lift = self.param("lift", nn.initializers.zeros, ())
        return nn.Dense(1, precision="highest")(features)[:, 0] + of_newcomers * (
            _FIRST_LIFT + _LIFT_GAIN * lift
        )


def logistic(logits: Array) -> Array:
    """The mean cross-entropy of calling each pair a link or not. Each loss takes a link's logit first."""
    chex.assert_rank(logits, 1)
    return optax.sigmoid_binary_cross_entropy(logits, jnp.arange(len(logits)) == 0).mean()


def softmax(logits: Array) -> Array:
    """The cross-entropy of picking the link out of the pairs."""
    chex.assert_rank(logits, 1)
    return -jax.nn.log_softmax(logits)[0]


def pairwise(logits: Array) -> Array:
    """The mean cross-entropy of putting the link above each non-link, as BPR does (Rendle et al., 2009)."""
    chex.assert_rank(logits, 1)
    return jax.nn.softplus(logits[1:] - logits[0]).mean()


Loss: TypeAlias = Callable[[Array], Array]
LOSSES = {"logistic": logistic, "softmax": softmax, "pairwise": pairwise}


class RankingBatch(NamedTuple):
    """One step's [losses, L, 1 + M] pairs, each row's link first. `shifts` correct a logit for the sample."""

    features: Any
    shifts: Any
    of_newcomers: Any


class Standardisation(NamedTuple):
    """[D] each feature's mean, the reciprocal of its spread, and the position of its twin."""

    centre: Any
    scale: Any
    mirror: Any


def steps_needed(pairs: TrainingPairs, num_folds: int) -> int:
    """The folds of one graph say much the same, so only a graph with many links in each earns the most."""
    links = int(pairs.labels.sum())
    most = np.clip(links // num_folds // _LINKS_PER_STEP, _USUAL_STEPS, _MOST_STEPS)
    return int(
        np.clip(_VISITS_PER_LINK * min(links, pairs.evidence) // _LINKS_PER_BATCH, _FEWEST_STEPS, most)
    )


def train_networks(
    pairs: TrainingPairs,
    losses: tuple[Loss, ...],
    *,
    hidden: tuple[int, ...],
    count: int,
    steps: int,
    symmetric: bool,
    seed: int,
    report: Callable[[float], None],
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """`count` networks on raw features, and their mean loss curve. A logit of 0 is a random pair's odds.

    Each of the `losses` gets an equal part of every batch.
    """
    network = PairNetwork(hidden)
    mirror = _mirror(pairs.names) if symmetric else np.arange(len(pairs.names))
    standard = _standardisation(pairs.features, mirror)
    num_links = int(pairs.labels.sum())
    oversampling = math.log((len(pairs.labels) - num_links) / num_links / _NON_LINKS_PER_LINK)
    shifts = (pairs.log_odds + oversampling - pairs.log_rates).astype(np.float32)
    # The networks start from about 0, so they learn the logit less the constant that suits that sample.
    constant = -math.log(_NON_LINKS_PER_LINK) - float(np.median(shifts))
    draws = [_sampler(pairs, _LINKS_PER_BATCH // len(losses), loss is not logistic) for loss in losses]
    evidence = min(num_links, pairs.evidence) * max(steps / _USUAL_STEPS, 1)
    decay = min(_DECAY_TIMES_LINKS / evidence, _MOST_DECAY)

    stretches = math.ceil(steps / _STEPS_AT_ONCE)
    rngs = np.random.default_rng([seed, 1]).spawn(count)
    states = [jax.device_put(_start(network, rng, pairs.features[:1])) for rng in rngs]
    buffers: list[Any] = [None] * count  # Fresh memory for each batch would cost as much as its steps.
    device = jax.default_device.value  # Other threads do not inherit it.

    def advance(member: int) -> float:
        drawn = np.stack([draw(rngs[member]) for draw in draws], axis=1)
        features = buffers[member] = pairs.features.take(drawn, axis=0, out=buffers[member], mode="clip")
        batches = RankingBatch(features, shifts[drawn] + constant, pairs.of_newcomers[drawn])
        with jax.default_device(device):
            states[member], value = _descend(
                network, losses, states[member], batches, standard, stretches * _STEPS_AT_ONCE, decay
            )
        return float(value)

    curves = np.zeros((count, stretches))
    for stretch in range(stretches):
        # One network's products are too small to keep two cores busy. The first call compiles for all.
        curves[:, stretch] = in_parallel(advance, range(count)) if stretch else [*map(advance, range(count))]
        report((stretch + 1) / stretches)
    members = []
    for parameters, _ in states:
        members.append(layers := _on_raw_features(jax.device_get(parameters), standard, constant))
        if symmetric:
            members.append(layers | {"kernel_0": layers["kernel_0"][mirror]})
    history = {
        "step": _STEPS_AT_ONCE * np.arange(1, stretches + 1),
        "phase": np.full(stretches, "utility"),
        "utility": curves.mean(axis=0),
    }
    return jax.tree.map(lambda *same: np.stack(same), *members), history


def _optimizer(steps: Any, decay: Any) -> optax.GradientTransformation:
    """Both numbers may be traced, so that other splits need no other compilation."""
    return optax.adamw(lambda step: _RATE(step / steps), weight_decay=decay)


def _start(network: PairNetwork, rng: np.random.Generator, features: np.ndarray) -> tuple[Any, Any]:
    """LeCun's normal kernels, and 0 for all else. JAX would take most of a second to compile the draw."""

    def drawn(leaf: jax.ShapeDtypeStruct) -> np.ndarray:
        values = rng.normal(0, leaf.shape[0] ** -0.5, leaf.shape) if leaf.ndim == 2 else np.zeros(leaf.shape)
        return values.astype(leaf.dtype)

    shapes = jax.eval_shape(lambda: network.init(jax.random.key(0), features, 0.0))
    moments = jax.eval_shape(_optimizer(1, 0).init, shapes)
    return jax.tree.map(drawn, shapes), jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), moments)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _descend(
    network: PairNetwork,
    losses: tuple[Loss, ...],
    state: tuple[Any, Any],
    batches: RankingBatch,
    standard: Standardisation,
    steps: int,
    decay: float,
) -> tuple[tuple[Any, Any], Array]:
    """A step for each of a stack of batches: the new parameters and optimizer state, and the mean loss."""
    optimizer = _optimizer(steps, decay)

    def mean_loss(parameters: Any, batch: RankingBatch) -> Array:
        features = batch.features.reshape(batch.shifts.size, -1)
        # Every other pair is shown with its ends swapped.
        features = jnp.where(
            jnp.arange(len(features))[:, None] % 2 == 1, features[:, standard.mirror], features
        )
        features = (features - standard.centre[None]) * standard.scale[None]
        logits: Any = network.apply(parameters, features, batch.of_newcomers.ravel())
        parts = zip(losses, logits.reshape(batch.shifts.shape) + batch.shifts, strict=True)
        return jnp.stack([jax.vmap(loss)(part) for loss, part in parts]).mean()

    def step(state: tuple[Any, Any], batch: RankingBatch) -> tuple[tuple[Any, Any], Array]:
        parameters, optimizer_state = state
        value, gradient = jax.value_and_grad(mean_loss)(parameters, batch)
        updates, optimizer_state = optimizer.update(gradient, optimizer_state, parameters)
        return (optax.apply_updates(parameters, updates), optimizer_state), value

    state, values = jax.lax.scan(step, state, batches)
    return state, values.mean()


def _sampler(
    pairs: TrainingPairs, count: int, within_source: bool
) -> Callable[[np.random.Generator], np.ndarray]:
    """Draws [S, count, 1 + M] positions: a link, then non-links. A source with none borrows everyone's."""
    links, others = np.flatnonzero(pairs.labels), np.flatnonzero(~pairs.labels)
    lists = pairs.lists if within_source else np.zeros_like(pairs.lists)
    others = others[np.argsort(lists[others], kind="stable")]
    first, last = (np.searchsorted(lists[others], lists[links], side) for side in ("left", "right"))
    first, last = np.where(first < last, first, 0), np.where(first < last, last, len(others))
    # Every source's list counts the same, so the links of the busiest are drawn less often.
    totals = np.cumsum(np.bincount(lists[links])[lists[links]] ** -0.5)

    def draw(rng: np.random.Generator) -> np.ndarray:
        drawn = np.searchsorted(totals, rng.uniform(0, totals[-1], (_STEPS_AT_ONCE, count, 1)))
        against = rng.integers(first[drawn], last[drawn], (*drawn.shape[:2], _NON_LINKS_PER_LINK))
        return np.concatenate([links[drawn], others[against]], axis=2)

    return draw


def _standardisation(features: np.ndarray, mirror: np.ndarray) -> Standardisation:
    """A feature that never varied gets a scale of 0: nothing was learned about its other values."""
    sample = features[:: 1 + len(features) // _SAMPLE_TO_STANDARDISE].astype(np.float64)
    sample = np.concatenate([sample, sample[:, mirror]])
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    scale = np.where(spread > 1e-5, 1 / np.maximum(spread, 0.02), 0)
    return Standardisation(centre.astype(np.float32), scale.astype(np.float32), mirror)


def _mirror(names: tuple[str, ...]) -> np.ndarray:
    """The position of each feature's twin, or its own."""
    places = {name: place for place, name in enumerate(names)}
    return np.array([places.get(name.translate(str.maketrans("<>", "><")), places[name]) for name in names])


def _on_raw_features(parameters: Any, standard: Standardisation, constant: float) -> dict[str, np.ndarray]:
    learned, last = parameters["params"], len(parameters["params"].keys() - {"lift"}) - 1
    layers = {f"{part}_{i}": value for i in range(last + 1) for part, value in learned[f"Dense_{i}"].items()}
    layers["kernel_0"] = standard.scale[:, None] * layers["kernel_0"]
    layers["bias_0"] = layers["bias_0"] - standard.centre @ layers["kernel_0"]
    return layers | {f"bias_{last}": layers[f"bias_{last}"] + constant}
