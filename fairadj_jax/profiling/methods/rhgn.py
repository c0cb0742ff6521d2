"""RHGN (Yan et al., 2021): attention within each relation between users and items."""

from functools import partial

import numpy as np
from ml_collections import FrozenConfigDict

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.users import FRIENDS, Behaviour
from fairadj_jax.errors import InputError
from fairadj_jax.profiling.method import ProfilingMethod
from fairadj_jax.profiling.methods.shared import network_defaults, network_settings

SETTINGS = network_settings("rhgn", hidden=32, dropout=0.2, steps=100, learning_rate=0.01) | {
    "rhgn.inputs": Setting(int, 200, "Width of the node and attribute vectors.", at_least=1, at_most=4096),
    "rhgn.layers": Setting(int, 2, "Layers of attention.", at_least=1, at_most=16),
    "rhgn.heads": Setting(int, 4, "Attention heads; they divide `model.hidden`.", at_least=1, at_most=64),
    "rhgn.weight_decay": Setting(float, 0.01, "AdamW's decay.", at_least=0, at_most=1000),
    "rhgn.clip": Setting(float, 2.0, "The largest norm of a gradient.", above=0, at_most=10**6),
}
_OWN_SPLIT = {"data.test_fraction": 0.125, "data.validation_fraction": 0.125}
_defaults = partial(network_defaults, _OWN_SPLIT | {"utility.keep": "last", "utility.batch_size": 512})


def prepare(behaviour: Behaviour, num_classes: int, config: FrozenConfigDict) -> object:
    import jax
    import optax

    from fairadj_jax.models.rhgn import ITEM, RHGN, USER, Relation, TypedGraph
    from fairadj_jax.ops.graph import Layout
    from fairadj_jax.profiling.network import Network

    own = config.rhgn
    if config.model.hidden % own.heads:
        raise InputError(f"rhgn.heads={own.heads} must divide model.hidden={config.model.hidden}.")
    directed = [(name, ITEM, USER, matrix) for name, matrix in behaviour.relations.items()]
    directed += [(name, USER, ITEM, matrix.T.tocsr()) for name, matrix in behaviour.relations.items()]
    if behaviour.friends.nnz:
        directed.append((FRIENDS, USER, USER, behaviour.friends))  # It is its own reverse.
    relations, weights, matrices = [], {}, {}
    for name, source, target, matrix in directed:
        layout, degrees = Layout(matrix), np.diff(matrix.indptr)
        relations.append(Relation(layout.support, name, source, target, bool(degrees.max() > 1)))
        if relations[-1].is_adjustable:
            weights[name] = layout.spread(1 / np.repeat(degrees, degrees).astype(np.float32))
            matrices[name] = (matrix, layout)

    numbers = jax.device_put(behaviour.scaled_numbers())

    def draw_graph(rng: np.random.Generator) -> TypedGraph:
        sizes = {USER: behaviour.num_users, ITEM: len(behaviour.attributes)}
        vectors = {kind: _glorot_table(rng, size, own.inputs) for kind, size in sizes.items() if size}
        vectors, attributes, given = jax.device_put((vectors, behaviour.attributes, behaviour.vectors))
        return TypedGraph(vectors, attributes, given, tuple(relations), numbers)

    def one_cycle(steps: int) -> np.ndarray:
        # The schedule divides by each phase's length, which a run of under four steps would make 0.
        schedule = optax.cosine_onecycle_schedule(max(steps, 4), config.utility.learning_rate)
        return np.asarray(jax.jit(jax.vmap(schedule))(np.arange(steps)))

    sizes = (len(behaviour.values), num_classes, config.model.hidden)
    model = RHGN(*sizes, config.model.dropout, own.layers, own.heads)
    return Network(
        model, draw_graph, weights, matrices, one_cycle, weight_decay=own.weight_decay, clip=own.clip
    )


def _glorot_table(rng: np.random.Generator, rows: int, width: int) -> np.ndarray:
    return (2 * rng.random((rows, width), np.float32) - 1) * (6 / (rows + width)) ** 0.5


METHOD = ProfilingMethod(name="rhgn", prepare=prepare, settings=SETTINGS, defaults=_defaults)
