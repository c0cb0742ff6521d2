"""Whether the limits that a run fitted still hold in the lists that it serves."""

import numpy as np

from fairadj_jax.errors import notice
from fairadj_jax.links.listing import Lister, ListRule
from fairadj_jax.metrics.lists import list_metrics

# A limit is on all lists together, and a few of them may show any gap.
_FEWEST_LISTS = 100
_NOTABLE_GROWTH = 1.2


def notice_exceeded_limits(lister: Lister, num_lists: int, entries: np.ndarray) -> None:
    """Measure, on the [R, 2] entries served, the limits that need no true links."""
    graph, limits = lister.graph, lister.rule.limits
    if limits.keys() <= {"hit_gap"} or not len(entries) or num_lists < min(_FEWEST_LISTS, len(graph.sources)):
        return
    offered = graph.offered if lister.offered is None else lister.offered
    item_groups = graph.target_groups if graph.kind == "user_item" else None
    gaps = list_metrics(entries, entries[:0], graph.groups, lister.k, offered, target_groups=item_groups)
    for key, limit in limits.items():
        if gaps.get(key, np.nan) > limit:
            notice(
                f"The limit {key}={limit:g} does not hold in these {num_lists:,} lists, which have "
                f"{gaps[key]:.3f}. It was fitted for everyone's top {lister.rule.k} among all nodes, on the "
                "graph of that day. Train again, or repair longer lists."
            )


def notice_doubtful_hit_gap(rule: ListRule, is_as_fitted: bool, growth: float) -> None:
    """`hit_gap` needs true links, so serving can only tell that its conditions have changed."""
    if "hit_gap" in rule.limits and not (is_as_fitted and growth < _NOTABLE_GROWTH):
        fitted_for = f"the top {rule.k} among all nodes"
        fitted_for = (
            f"a graph that has since gained {growth - 1:.0%} more links" if is_as_fitted else fitted_for
        )
        notice(
            f"The limit hit_gap={rule.limits['hit_gap']:g} was fitted for {fitted_for}, and may no longer "
            "hold. An audit of these lists against later links will tell."
        )
