"""Each node's best new links, a block of nodes at a time."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, special

from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError, notice
from fairadj_jax.links.scorer import Scorer
from fairadj_jax.lists.candidates import Wanted
from fairadj_jax.lists.floors import Shares, parse_shares, rerank

_SOURCES_AT_ONCE = 2048


def top_links(
    graph: Graph,
    scorer: Scorer,
    k: int,
    sources: np.ndarray | None = None,
    blocked: np.ndarray | None = None,
    min_share: Shares | None = None,
) -> Iterator[dict[str, np.ndarray]]:
    """Blocks of the columns source, rank, target and score. Equal scores go in the order of the nodes.

    Args:
        sources: positions of the nodes to recommend for; None is all of them.
        blocked: [P, 2] positions of pairs never to offer, in either direction.
        min_share: the least share of each list that a group gets.
    """
    if k < 1:
        raise InputError(f"k is the length of each list, and must be at least 1, not {k}.")
    floors = parse_shares(0 if min_share is None else min_share, graph.group_names)
    sources = np.arange(graph.num_nodes) if sources is None else np.array(list(dict.fromkeys(sources)), int)
    pools = graph.groups + 1 if floors.any() else np.zeros_like(graph.groups)
    wanted = Wanted(k, pools, _forbidden(graph, blocked))
    short = unmet = 0
    for start in range(0, max(len(sources), 1), _SOURCES_AT_ONCE):
        block = sources[start : start + _SOURCES_AT_ONCE]
        found = scorer.best_targets(block, wanted)
        kept = rerank(found.sources, graph.groups[found.targets], floors, k)
        short += len(block) - int((kept.ranks == k).sum())
        unmet += kept.unmet
        yield {
            "source": graph.node_ids[found.sources[kept.rows]],
            "rank": kept.ranks,
            "target": graph.node_ids[found.targets[kept.rows]],
            "score": special.expit(found.logits[kept.rows]),
        }
    if short:
        notice(f"{short:,} node(s) have fewer than {k:,} others left to link to, and get a shorter list.")
    if unmet:
        notice(f"{unmet:,} list(s) miss a floor, since a group has too few nodes left to offer.")


def _forbidden(graph: Graph, blocked: np.ndarray | None) -> sparse.csr_array:
    pairs = graph.edges if blocked is None else np.concatenate([graph.edges, blocked])
    one_way = sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), (graph.num_nodes,) * 2)
    return one_way + one_way.T
