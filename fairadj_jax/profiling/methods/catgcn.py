"""CatGCN (Chen et al., 2021): a user's categories interact, and then the logits are propagated."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from ml_collections import FrozenConfigDict
from scipy import sparse

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.adjacency import entry_rows
from fairadj_jax.data.users import FRIENDS, Behaviour
from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.tables.table import listing
from fairadj_jax.profiling.method import ProfilingMethod
from fairadj_jax.profiling.methods.shared import network_defaults, network_settings

MAX_PAIRS = 100 * 10**6

SETTINGS = network_settings("catgcn", hidden=64, dropout=0.1, steps=500, learning_rate=0.01) | {
    "catgcn.fields": Setting(int, 10, "Categories drawn for each user (F).", at_least=1, at_most=100),
    "catgcn.probe": Setting(float, 1.0, "A field's extra weight in its own mixture (ρ).", at_least=0),
    "catgcn.balance": Setting(float, 0.7, "The global branch's share (α).", at_least=0, at_most=1),
    "catgcn.hops": Setting(int, 1, "Steps of propagation (K).", at_least=0),
    "catgcn.self_loop": Setting(float, 1.0, "A user's own weight in Ã, where a link has 1.", above=0),
    "catgcn.l2": Setting(float, 1e-5, "The L2 penalty.", at_least=0),
    "catgcn.links": Setting(
        tuple, None, "Relations whose shared items link users, and `edges`; else all but profile fields."
    ),
    "catgcn.max_item_users": Setting(int, 2000, "An item with more users links none of them.", at_least=2),
}
_defaults = partial(network_defaults, {"utility.class_weights": "balanced"})


def prepare(behaviour: Behaviour, num_classes: int, config: FrozenConfigDict) -> object:
    import jax

    from fairadj_jax.models.catgcn import LINKS, CatGCN, FieldGraph
    from fairadj_jax.ops.graph import Layout
    from fairadj_jax.profiling.network import Network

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


def draw_fields(behaviour: Behaviour, count: int, rng: np.random.Generator) -> np.ndarray:
    """[users, count] of each user's distinct categories. A user with too few has each once, then repeats.

    A user with none gets the position after the last value.
    """
    held = behaviour.values_of_users(num_attributes=1)
    shuffled = held.indices[np.lexsort((rng.random(held.nnz), entry_rows(held)))]
    lengths, slots = np.diff(held.indptr)[:, None], np.arange(count)
    repeats = rng.integers(np.maximum(lengths, 1), size=(behaviour.num_users, count))
    positions = held.indptr[:-1, None] + np.where(slots < lengths, slots, repeats)
    drawn = np.where(lengths > 0, shuffled.take(positions, mode="clip"), len(behaviour.values))
    return drawn.astype(np.int32)


def user_links(behaviour: Behaviour, links: Sequence[str] | None, max_item_users: int) -> sparse.csr_array:
    """Ã as booleans: self-loops, users who share an item, and friends if `links` has `edges`."""
    known = [*behaviour.relations, FRIENDS]
    links = [name for name in known if name not in behaviour.field_relations] if links is None else links
    if unknown := sorted(set(links).difference(known)):
        raise InputError(f"catgcn.links: the relations are {listing(known, 30)}, not {unknown[0]!r}.")
    clicks = behaviour.items_of(name for name in links if name != FRIENDS)
    sizes = clicks.sum(axis=0).astype(np.int64)
    linking = sizes <= max_item_users
    if not linking.all():
        notice(
            f"{(~linking).sum():,} item(s) have more than catgcn.max_item_users={max_item_users:,} users, "
            "and link none of them. They still give their users a category."
        )
    if (num_pairs := np.sum(sizes * (sizes - 1) // 2, where=linking)) > MAX_PAIRS:
        raise InputError(
            f"The co-click graph could have {num_pairs:,} pairs, and the limit is {MAX_PAIRS:,}. Lower "
            f"catgcn.max_item_users: the most popular item that links has {sizes[linking].max():,} users."
        )
    # A private item for each user gives the self-loops within the one large product.
    clicks = sparse.hstack([clicks[:, linking], sparse.eye_array(behaviour.num_users, dtype=bool)], "csr")
    # Transposing a symmetric matrix sorts its rows, and is faster than a sort.
    shared = (clicks @ clicks.T).T.tocsr()
    return shared + behaviour.friends if FRIENDS in links and behaviour.friends.nnz else shared


METHOD = ProfilingMethod(name="catgcn", prepare=prepare, settings=SETTINGS, defaults=_defaults)
