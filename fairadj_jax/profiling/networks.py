"""Each network with its inputs on the device, its first aggregation weights and its optimiser."""

import dataclasses
from collections.abc import Callable, Mapping

import jax
import numpy as np
import optax
from jax import Array
from ml_collections import FrozenConfigDict
from scipy import sparse

from fairadj_jax.data.adjacency import entry_rows
from fairadj_jax.data.users import FRIENDS, Behaviour
from fairadj_jax.errors import InputError
from fairadj_jax.models.catgcn import LINKS, CatGCN, FieldGraph
from fairadj_jax.models.rhgn import ITEM, RHGN, USER, Relation, TypedGraph
from fairadj_jax.ops.graph import Layout
from fairadj_jax.profiling.coclick import draw_fields, user_links


@dataclasses.dataclass(frozen=True, eq=False)
class Network:
    """What all the splits of a data set share.

    Attributes:
        draw_graph: the model's inputs, whose random parts follow the generator.
        weights: the aggregation weights that debiasing may move. Each row sums to 1.
        matrices: for each of those, the matrix that they lie on and its layout.
        rates: the learning rate at each of so many steps.
        l2: a penalty within the gradient, where `weight_decay` is AdamW's, outside it.
    """

    model: CatGCN | RHGN
    draw_graph: Callable[[np.random.Generator], FieldGraph | TypedGraph]
    weights: dict[str, Array]
    matrices: Mapping[str, tuple[sparse.csr_array, Layout]]
    rates: Callable[[int], np.ndarray]
    l2: float = 0.0
    weight_decay: float = 0.0
    clip: float = np.inf

    @property
    def aggregates(self) -> bool:
        """Whether any user's logits depend on how two or more neighbours are weighed."""
        has_choice = any(np.diff(matrix.indptr).max() > 1 for matrix, _ in self.matrices.values())
        return has_choice and getattr(self.model, "hops", 1) > 0


def catgcn(behaviour: Behaviour, num_classes: int, config: FrozenConfigDict) -> Network:
    own = config.catgcn
    links = user_links(behaviour, own.links, own.max_item_users)
    layout, degrees = Layout(links), np.diff(links.indptr)
    scale = (degrees - 1 + own.self_loop).astype(np.float32) ** -0.5
    weights = scale[links.indices]
    weights[links.indices == entry_rows(links)] *= own.self_loop
    sums = np.add.reduceat(weights, links.indptr[:-1])
    weights /= np.repeat(sums, degrees)

    def draw_graph(rng: np.random.Generator) -> FieldGraph:
        fields, row_mass = jax.device_put((draw_fields(behaviour, own.fields, rng), scale * sums))
        return FieldGraph(fields, layout.support, row_mass)

    sizes = (len(behaviour.values) + 1, num_classes, config.model.hidden)
    return Network(
        CatGCN(*sizes, config.model.dropout, own.probe, own.balance, own.hops),
        draw_graph,
        {LINKS: layout.spread(weights)},
        {LINKS: (links, layout)},
        lambda steps: np.full(steps, config.utility.learning_rate),
        l2=own.l2,
    )


def rhgn(behaviour: Behaviour, num_classes: int, config: FrozenConfigDict) -> Network:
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

    def draw_graph(rng: np.random.Generator) -> TypedGraph:
        sizes = {USER: behaviour.num_users, ITEM: len(behaviour.attributes)}
        vectors = {kind: _glorot_table(rng, size, own.inputs) for kind, size in sizes.items()}
        vectors, attributes, given = jax.device_put((vectors, behaviour.attributes, behaviour.vectors))
        return TypedGraph(vectors, attributes, given, tuple(relations))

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


NETWORKS = {"catgcn": catgcn, "rhgn": rhgn}
