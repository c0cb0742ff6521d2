"""From the pairs that a user lists to the edges of a graph."""

import numpy as np

from fairadj_jax.data.records import pair_keys, pairs_from_keys
from fairadj_jax.errors import InputError, notice


def merge_edges(
    pairs: np.ndarray,
    num_nodes: int,
    weights: np.ndarray | None,
    times: np.ndarray | None,
    name: str,
    directed: bool = False,
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None]:
    """`Graph.edges`, with each edge's largest weight and earliest time. What is dropped is counted."""
    kept = pairs[:, 0] != pairs[:, 1]
    if not kept.all():
        notice(f"{name}: dropped {(~kept).sum():,} self-loop(s).")
    if weights is not None and (weightless := kept & (weights == 0)).any():
        notice(f"{name}: dropped {weightless.sum():,} edge(s) of weight 0.")
        kept &= ~weightless
    if not kept.any():
        raise InputError(f"{name} has no edge between two different nodes.")
    # The lowest bit is the direction, so that one sort finds both repeats and reversed pairs.
    arcs = (2 * pair_keys(pairs, num_nodes, directed) + (pairs[:, 0] > pairs[:, 1]))[kept]
    order = None if weights is None and times is None else np.argsort(arcs)
    arcs.sort()
    num_arcs = 1 + np.count_nonzero(arcs[1:] != arcs[:-1])
    keys = np.right_shift(arcs, 1, out=arcs)
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    if num_arcs < len(keys):
        notice(f"{name}: merged {len(keys) - num_arcs:,} repeated edge(s).")
    if mutual := num_arcs - len(starts):
        notice(
            f"{name}: {mutual:,} edge(s) are listed in both directions and {len(starts) - mutual:,} are "
            "one-way. Each becomes one undirected edge."
        )
    if weights is not None:
        listed = weights[kept][order]
        weights = np.maximum.reduceat(listed, starts)
        if differing := np.count_nonzero(weights != np.minimum.reduceat(listed, starts)):
            notice(f"{name}: {differing:,} edge(s) are listed with several weights, and keep the largest.")
    if times is not None:
        times = np.minimum.reduceat(times[kept][order], starts)
    return pairs_from_keys(keys[starts], num_nodes), weights, times
