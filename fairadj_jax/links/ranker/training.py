"""Fits the networks by logistic loss, corrected for how the non-links were sampled."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from fairadj_jax.links.ranker.examples import Examples
from fairadj_jax.links.ranker.networks import Layer, Networks
from fairadj_jax.models.pair_network import PairNetwork

_NETWORK = PairNetwork(widths=(48, 32))
_ADAM = optax.scale_by_adam()
_RATE = 0.008
# Weights decay less, the more links there are to learn from.
_DECAY_TIMES_LINKS, _MOST_DECAY = 8000, 4.0
_BATCH, _LINKS_PER_BATCH, _STEPS_AT_ONCE = 1024, 160, 50
_VISITS_PER_LINK, _FEWEST_STEPS, _MOST_STEPS = 24, 200, 2000
_SAMPLE_TO_STANDARDISE = 50_000


class Batch(NamedTuple):
    """One step's examples and settings. `shifts` turn a pair's logit into its logit in this sample."""

    features: Any
    labels: Any
    shifts: Any
    of_newcomers: Any
    rate: Any
    decay: Any


class Standard(NamedTuple):
    """[D] each feature's mean, the reciprocal of its spread, and the position of its twin."""

    centre: Any
    scale: Any
    mirror: Any


def steps_needed(examples: Examples) -> int:
    steps = _VISITS_PER_LINK * np.count_nonzero(examples.labels) // _LINKS_PER_BATCH
    return int(np.clip(steps, _FEWEST_STEPS, _MOST_STEPS))


def train_networks(
    examples: Examples, *, count: int, steps: int, symmetric: bool, seed: int, report: Callable[[float], None]
) -> tuple[Networks, dict[str, np.ndarray]]:
    """`count` networks on raw features, and their mean loss curve. A logit of 0 is a random pair's odds."""
    mirror = _mirror(examples.names) if symmetric else np.arange(len(examples.names))
    standard = _standardisation(examples.features, mirror)
    kinds = np.flatnonzero(examples.labels), np.flatnonzero(~examples.labels)
    sizes = _LINKS_PER_BATCH, _BATCH - _LINKS_PER_BATCH
    oversampling = math.log(sizes[0] / len(kinds[0]) * len(kinds[1]) / sizes[1])
    shifts = (examples.log_odds + oversampling - examples.log_rates).astype(np.float32)
    # The networks start from about 0, so they learn the logit less the constant that suits that sample.
    constant = math.log(sizes[0] / sizes[1]) - float(np.median(shifts))
    features = np.ascontiguousarray(examples.features)

    stretches = math.ceil(steps / _STEPS_AT_ONCE)
    rates = _RATE * np.cos(np.linspace(0, np.pi / 2, stretches * _STEPS_AT_ONCE, dtype=np.float32)) ** 2
    losses, members = np.zeros((count, stretches)), []
    for member, rng in enumerate(np.random.default_rng([seed, 1]).spawn(count)):
        state = _start(int(rng.integers(2**31)), features[:1])
        for stretch, own_rates in enumerate(np.split(rates, stretches)):
            drawn = np.hstack(
                [rng.choice(kind, (_STEPS_AT_ONCE, size)) for kind, size in zip(kinds, sizes, strict=True)]
            )
            batches = Batch(
                features.take(drawn, axis=0),
                examples.labels[drawn],
                shifts[drawn] + constant,
                examples.of_newcomers[drawn],
                own_rates,
                np.full_like(own_rates, min(_DECAY_TIMES_LINKS / len(kinds[0]), _MOST_DECAY)),
            )
            state, losses[member, stretch] = _descend(state, batches, standard)
            report((member * stretches + stretch + 1) / losses.size)
        layers = _on_raw_features(jax.device_get(state[0]), standard, constant)
        members.append(layers)
        if symmetric:
            members.append([Layer(layers[0].kernel[mirror], layers[0].bias), *layers[1:]])
    history = {
        "step": _STEPS_AT_ONCE * np.arange(1, stretches + 1),
        "phase": np.full(stretches, "utility"),
        "utility": losses.mean(axis=0),
    }
    return Networks.of(members), history


@jax.jit
def _start(seed: int, features: Array) -> tuple[Any, Any]:
    parameters = _NETWORK.init(jax.random.key(seed), features, 0.0)
    return parameters, _ADAM.init(parameters)


@jax.jit
def _descend(state: tuple[Any, Any], batches: Batch, standard: Standard) -> tuple[tuple[Any, Any], Array]:
    """AdamW over a stack of batches: the new parameters and moments, and the mean loss."""

    def loss(parameters: Any, batch: Batch) -> Array:
        logits = _NETWORK.apply(parameters, batch.features, batch.of_newcomers) + batch.shifts
        return optax.sigmoid_binary_cross_entropy(logits, batch.labels).mean()

    def step(state: tuple[Any, Any], batch: Batch) -> tuple[tuple[Any, Any], Array]:
        parameters, moments = state
        # Every other example is shown with its ends swapped.
        swapped = jnp.arange(_BATCH)[:, None] % 2 == 1
        features = jnp.where(swapped, batch.features[:, standard.mirror], batch.features)
        batch = batch._replace(features=(features - standard.centre[None]) * standard.scale[None])
        value, gradient = jax.value_and_grad(loss)(parameters, batch)
        moves, moments = _ADAM.update(gradient, moments)
        parameters = jax.tree.map(
            lambda old, move: old - batch.rate * (move + batch.decay * old), parameters, moves
        )
        return (parameters, moments), value

    state, values = jax.lax.scan(step, state, batches)
    return state, values.mean()


def _standardisation(features: np.ndarray, mirror: np.ndarray) -> Standard:
    """A feature that never varied gets a scale of 0: nothing was learned about its other values."""
    sample = features[:: 1 + len(features) // _SAMPLE_TO_STANDARDISE].astype(np.float64)
    sample = np.concatenate([sample, sample[:, mirror]])
    centre, spread = sample.mean(axis=0), sample.std(axis=0)
    scale = np.where(spread > 1e-5, 1 / np.maximum(spread, 0.02), 0)
    return Standard(centre.astype(np.float32), scale.astype(np.float32), mirror)


def _mirror(names: tuple[str, ...]) -> np.ndarray:
    """The position of each feature's twin, or its own."""
    places = {name: place for place, name in enumerate(names)}
    return np.array([places.get(name.translate(str.maketrans("<>", "><")), places[name]) for name in names])


def _on_raw_features(parameters: Any, standard: Standard, constant: float) -> list[Layer]:
    first, *middle, last = (
        Layer(**parameters["params"][f"Dense_{i}"]) for i in range(len(_NETWORK.widths) + 1)
    )
    kernel = standard.scale[:, None] * first.kernel
    return [
        Layer(kernel, first.bias - standard.centre @ kernel),
        *middle,
        Layer(last.kernel, last.bias + constant),
    ]
