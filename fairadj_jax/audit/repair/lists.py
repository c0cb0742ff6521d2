"""Repair any recommender's lists: cut its candidates to k, with a floor on each group's share."""

import numpy as np

from fairadj_jax.audit.inputs import DEFAULT_READING, NodeSource, ReadOptions, Record, Sensitive
from fairadj_jax.audit.repair.result import Repaired, revised_frame
from fairadj_jax.audit.served import Served, read_links, read_served
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io.tables import TableSource
from fairadj_jax.lists.floors import Shares, parse_shares, rerank
from fairadj_jax.metrics.lists import occurrence, recall_credit
from fairadj_jax.metrics.ranking import ratio


def rerank_lists(
    lists: TableSource,
    nodes: NodeSource,
    sensitive: Sensitive = None,
    *,
    k: int,
    min_share: Shares,
    links: "TableSource | None" = None,
    directed: bool = False,
    reading: ReadOptions = DEFAULT_READING,
) -> Repaired:
    """Keep the best k of each user's candidates among which every group has its share.

    Args:
        lists: A table like that of `audit_lists`, with more than k candidates for each user.
        min_share: One fraction for every group, or one for each group named.
        links: The true links, to report the recall lost. They hold both ways unless `directed`.

    Returns:
        The new lists. `before` describes the plain top k, and `counts["lists_unmet"]` is the number of lists
        whose candidates do not allow the floor.
    """
    if k < 1:
        raise InputError(f"{option('k')} must be at least 1.")
    record = Record()
    served = read_served(lists, nodes, sensitive, reading, record)
    population, (sources, targets) = served.population, served.entries.T
    floors, groups = parse_shares(min_share, population.group_names), population.groups[targets]
    kept, ranks, unmet = rerank(sources, groups, floors, k)
    positions = occurrence(sources)
    plain, num_lists = np.flatnonzero(positions < k), int(np.sum(positions == 0))
    if unmet:
        notice(
            f"{unmet:,} of {num_lists:,} lists miss the floor, for want of candidates. Give each user more."
        )

    true_links = None if links is None else read_links(links, population, directed, reading, record)
    credit = None if true_links is None else recall_credit(served.entries, true_links, len(population.groups))
    before, after = (_figures(served, rows, positions, k, credit) for rows in (plain, kept))
    revised = {"rank": ranks} if served.scores is None else {"rank": ranks, "score": served.scores[kept]}
    counts = {
        "lists": num_lists,
        "lists_changed": len(np.unique(sources[kept][positions[kept] >= k])),
        "lists_unmet": unmet,
    }
    return Repaired(
        revised_frame(lists, served.table, served.columns, served.rows[kept], revised), before, after, counts
    )


def _figures(
    served: Served, rows: np.ndarray, positions: np.ndarray, k: int, credit: np.ndarray | None
) -> dict[str, float]:
    figures = {"top_k_kept": float(np.mean(positions[rows] < k))}
    if served.scores is not None:
        figures["mean_score"] = float(np.mean(served.scores[rows]))
    if credit is not None:
        figures["recall"] = float(ratio(np.nansum(credit[rows]), np.isfinite(credit[positions == 0]).sum()))
    groups = served.population.groups[served.entries[rows, 1]]
    names = served.population.group_names
    return figures | {f"share:{name}": float(np.mean(groups == group)) for group, name in enumerate(names)}
