"""The graph of users that a network aggregates over: those who share an item, and friends."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from fairadj_jax.config.setting import Setting
from fairadj_jax.data.users import FRIENDS, Behaviour
from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.tables.table import listing

MAX_PAIRS = 100 * 10**6


def link_settings(method: str) -> dict[str, Setting]:
    return {
        f"{method}.links": Setting(
            tuple, None, "Relations whose shared items link users, and `edges`; else all but profile fields."
        ),
        f"{method}.max_item_users": Setting(
            int, 2000, "An item with more users links none of them.", at_least=2, at_most=10**6
        ),
    }


def user_links(
    behaviour: Behaviour, links: Sequence[str] | None, max_item_users: int, method: str
) -> sparse.csr_array:
    """Ã as booleans: self-loops, users who share an item, and friends if `links` has `edges`."""
    known = [*behaviour.relations, FRIENDS]
    links = [name for name in known if name not in behaviour.field_relations] if links is None else links
    if unknown := sorted(set(links).difference(known)):
        raise InputError(f"{method}.links: the relations are {listing(known, 30)}, not {unknown[0]!r}.")
    clicks = behaviour.items_of(name for name in links if name != FRIENDS)
    sizes = clicks.sum(axis=0).astype(np.int64)
    linking = sizes <= max_item_users
    if not linking.all():
        notice(
            f"{(~linking).sum():,} item(s) have more than {method}.max_item_users={max_item_users:,} users, "
            "and link none of them. They still give their users a category."
        )
    if (num_pairs := np.sum(sizes * (sizes - 1) // 2, where=linking)) > MAX_PAIRS:
        raise InputError(
            f"The co-click graph could have {num_pairs:,} pairs, and the limit is {MAX_PAIRS:,}. Lower "
            f"{method}.max_item_users: the most popular item that links has {sizes[linking].max():,} users."
        )
    # A private item for each user gives the self-loops within the one large product.
    clicks = sparse.hstack([clicks[:, linking], sparse.eye_array(behaviour.num_users, dtype=bool)], "csr")
    # Transposing a symmetric matrix sorts its rows, and is faster than a sort.
    shared = (clicks @ clicks.T).T.tocsr()
    return shared + behaviour.friends if FRIENDS in links and behaviour.friends.nnz else shared
