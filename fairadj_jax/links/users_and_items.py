"""What `inspect` and `split` show of a graph of users and items: each side on its own."""

import dataclasses
from typing import Any

import numpy as np

from fairadj_jax.data.records import UNKNOWN_GROUP, Graph


def describe_sides(graph: Graph) -> dict[str, Any]:
    """The counts, as plain values. A group's share of the links is what a limit on exposure works against."""
    grouped = dataclasses.replace(
        graph, item_groups=graph.target_groups, item_group_names=graph.target_group_names
    )
    users, items = sides_of(grouped).values()
    is_linked = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes) > 0
    links = _group_sizes(graph.target_groups[graph.edges[:, 1]], items.group_names)
    return {
        "name": graph.name,
        "nodes": graph.num_nodes,
        "users": users.num_nodes,
        "items": items.num_nodes,
        "edges": graph.num_edges,
        "groups": len(users.group_names),
        "item_groups": len(items.group_names),
        "features": len(graph.feature_names),
        "isolated_users": int(np.sum(~is_linked[~graph.offered])),
        "isolated_items": int(np.sum(~is_linked[graph.offered])),
        "unknown_group_users": int(np.sum(users.groups == UNKNOWN_GROUP)),
        "unknown_group_items": int(np.sum(items.groups == UNKNOWN_GROUP)),
        "group_sizes": _group_sizes(users.groups, users.group_names),
        "item_group_sizes": _group_sizes(items.groups, items.group_names),
        "share_of_links": {name: count / graph.num_edges for name, count in links.items()},
        "columns": dict(graph.column_readings),
    }


def sides_of(graph: Graph) -> dict[str, Graph]:
    """The users and the items, each as a graph without edges. So there is no head or tail."""

    def side(nodes: np.ndarray, groups: np.ndarray, names: tuple[str, ...]) -> Graph:
        bare = Graph(graph.name, graph.node_ids[nodes], graph.edges[:0], groups[nodes], names)
        features = None if graph.features is None else graph.features[nodes]
        return dataclasses.replace(bare, features=features, feature_names=graph.feature_names)

    item_groups = graph.groups if graph.item_groups is None else graph.item_groups
    return {
        "user": side(~graph.offered, graph.groups, graph.group_names),
        "item": side(graph.offered, item_groups, graph.item_group_names),
    }


def _group_sizes(groups: np.ndarray, names: tuple[str, ...]) -> dict[str, int]:
    return dict(zip(names, np.bincount(groups + 1, minlength=len(names) + 1)[1:].tolist(), strict=True))
