"""CatGCN's inputs: each user's categories, and the links between users who share an item."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import entry_rows
from fairadj_jax.data.users import FRIENDS, Behaviour
from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.tables.table import listing

MAX_PAIRS = 100 * 10**6


def draw_fields(behaviour: Behaviour, count: int, rng: np.random.Generator) -> np.ndarray:
    """[users, count] of each user's distinct categories. A user with too few has each once, then repeats.

    A user with none gets the position after the last value.
    """
    held = behaviour.values_of_users(num_attributes=1)
    shuffled = held.indices[np.lexsort((rng.random(held.nnz), entry_rows(held)))]
    lengths, slots = np.diff(held.indptr)[:, None], np.arange(count)
    repeats = rng.integers(np.maximum(lengths, 1), size=(behaviour.num_users, count))
    positions = held.indptr[:-1, None] + np.where(slots < lengths, slots, repeats)
    return np.where(lengths > 0, shuffled.take(positions, mode="clip"), len(behaviour.values)).astype(
        np.int32
    )


def user_links(behaviour: Behaviour, links: Sequence[str] | None, max_item_users: int) -> sparse.csr_array:
    """Ã as booleans: self-loops, users who share an item, and friends if `links` has `edges`."""
    known = [*behaviour.relations, FRIENDS]
    links = [name for name in known if name not in behaviour.field_relations] if links is None else links
    for name in set(links).difference(known):
        raise InputError(f"catgcn.links: the relations are {listing(known, 30)}, not {name!r}.")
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
