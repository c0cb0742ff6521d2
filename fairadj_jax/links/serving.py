"""Each node's best new links, a block of nodes at a time. No JAX, so that serving starts at once."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse, special

from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError, notice
from fairadj_jax.links.fitted import Fitted
from fairadj_jax.lists.floors import Shares, parse_shares, places_needed, rerank
from fairadj_jax.runs.folder import RunFolder, read_arrays

_SCORES_AT_ONCE = 2**22


def open_run(folder: RunFolder, split: int) -> tuple[Graph, Fitted]:
    """The graph, without its features, and the model of one split."""
    if folder.settings()["task"] != "links":
        raise InputError(f"{folder.path} holds a profiling run, which predicts labels and not links.")
    folder.split_metrics(split)  # Refuses a split that is not finished.
    arrays = read_arrays(folder.path / "graph.npz")
    group_names = tuple(arrays["group_names"].tolist())
    graph = Graph(folder.path.name, arrays["node_ids"], arrays["edges"], arrays["groups"], group_names)
    return graph, Fitted.from_arrays(read_arrays(folder.split_path(split) / "model.npz"))


def top_links(
    graph: Graph,
    fitted: Fitted,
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
    forbidden = _forbidden(graph, blocked)
    block_size = max(1, _SCORES_AT_ONCE // graph.num_nodes)
    short = unmet = 0
    for start in range(0, max(len(sources), 1), block_size):
        block = sources[start : start + block_size]
        logits = fitted.logits_from(block)
        logits[forbidden[block].nonzero()] = -np.inf
        logits[np.arange(len(block)), block] = -np.inf
        lists, targets = _candidates(logits, k, graph.groups, floors)
        kept = rerank(lists, graph.groups[targets], floors, k)
        lists, targets = lists[kept.rows], targets[kept.rows]
        short += len(block) - int((kept.ranks == k).sum())
        unmet += kept.unmet
        yield {
            "source": graph.node_ids[block[lists]],
            "rank": kept.ranks,
            "target": graph.node_ids[targets],
            "score": special.expit(logits[lists, targets]),
        }
    if short:
        notice(f"{short:,} node(s) have fewer than {k:,} others left to link to, and get a shorter list.")
    if unmet:
        notice(f"{unmet:,} list(s) miss a floor, since a group has too few nodes left to offer.")


def _forbidden(graph: Graph, blocked: np.ndarray | None) -> sparse.csr_array:
    pairs = graph.edges if blocked is None else np.concatenate([graph.edges, blocked])
    one_way = sparse.csr_array((np.ones(len(pairs), bool), tuple(pairs.T)), (graph.num_nodes,) * 2)
    return one_way + one_way.T


def _candidates(
    logits: np.ndarray, k: int, groups: np.ndarray, floors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns, best first in each row, of all that a list of k with these floors could hold."""
    wanted = _best(logits, k)
    for group, places in enumerate(places_needed(floors, k)):
        members = np.flatnonzero(groups == group)
        if places and members.size:
            wanted[:, members] |= _best(logits[:, members], places)
    rows, columns = np.divmod(np.flatnonzero(wanted), logits.shape[1])
    order = np.lexsort((-logits[rows, columns], rows))
    return rows[order], columns[order]


def _best(logits: np.ndarray, k: int) -> np.ndarray:
    """A mask of the k largest in each row that are not forbidden."""
    k = min(k, logits.shape[1])
    cut = np.maximum(np.partition(logits, -k, axis=1)[:, [-k]], np.finfo(logits.dtype).min)
    best = logits >= cut
    for row in np.flatnonzero(np.count_nonzero(best, axis=1) > k):
        tied = np.flatnonzero(logits[row] == cut[row])
        best[row, tied[k - np.count_nonzero(best[row]) :]] = False
    return best
