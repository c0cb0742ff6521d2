"""The evaluator of top-k lists, in runs and audits. Rows are sorted by list and then by rank."""

from collections.abc import Sequence

import numpy as np

from fairadj_jax.metrics.gaps import (
    MIN_CELL,
    NamedGroups,
    group_sizes,
    is_measurable,
)
from fairadj_jax.metrics.list_totals import ListTotals
from fairadj_jax.metrics.ranking import attention, occurrence

__all__ = ["attention", "list_metrics", "measurable_groups", "occurrence", "set_aside"]


def list_metrics(
    entries: np.ndarray,
    links: np.ndarray,
    groups: np.ndarray,
    k: int,
    candidates: np.ndarray | None = None,
    *,
    target_groups: np.ndarray | None = None,
    directed: bool = False,
    min_cell: int = MIN_CELL,
) -> dict[str, float]:
    """The metrics of [R, 2] entries (source, target) against the [L, 2] directed links of their sources.

    Args:
        candidates: [N] mask of the nodes that could be recommended; all by default.
        target_groups: [N] the items' own groups. There are then no intra and inter pairs.
        directed: Adds the gap between those who receive the links.
    """

    def numbered(codes: np.ndarray) -> NamedGroups:
        return NamedGroups(codes, [str(group) for group in range(codes.max(initial=-1) + 1)])

    offered = np.ones(len(groups), bool) if candidates is None else candidates
    items = None if target_groups is None else numbered(target_groups)
    return ListTotals(entries, links, numbered(groups), k, offered, items, directed, min_cell).values()


def measurable_groups(
    groups: np.ndarray, members: np.ndarray | None = None, min_cell: int = MIN_CELL
) -> np.ndarray:
    """[G] which groups have enough of the [N] mask `members` to count in a gap or a limit."""
    return is_measurable(group_sizes(groups, members), min_cell)


def set_aside(groups: np.ndarray, group_names: Sequence[str], members: np.ndarray | None = None) -> list[str]:
    """The names of the groups that have some of the `members`, and too few to measure."""
    sizes = group_sizes(groups, members)
    return [group_names[group] for group in np.flatnonzero((sizes > 0) & ~is_measurable(sizes)).tolist()]
