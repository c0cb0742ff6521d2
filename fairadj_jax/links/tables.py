"""A graph and its splits as columns, in the user's own ids."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import Split
from fairadj_jax.links.users_and_items import sides_of
from fairadj_jax.lists.candidates import Candidates
from fairadj_jax.metrics.lists import occurrence


def node_tables(graph: Graph) -> dict[str, Mapping[str, Any]]:
    if graph.kind == "user_item":
        return {
            f"{role}s" if name == "nodes" else f"{role}_{name}": columns
            for role, side in sides_of(graph).items()
            for name, columns in node_tables(side).items()
        }
    # An unknown group is -1, which picks the empty name at the end.
    nodes = {"id": graph.node_ids, "group": np.array([*graph.group_names, ""])[graph.groups]}
    if graph.features is None:
        return {"nodes": nodes}
    entries = graph.features.tocoo()
    ids, names = graph.node_ids.astype(object), np.array(graph.feature_names, object)
    features = {"id": ids[entries.row], "feature": names[entries.col], "value": entries.data}
    return {"nodes": nodes, "features": features}


def edge_columns(graph: Graph) -> dict[str, Any]:
    sources, targets = graph.node_ids[graph.edges.T]
    columns = {"source": sources, "target": targets, "weight": graph.edge_weights, "time": graph.edge_times}
    return {name: values for name, values in columns.items() if values is not None}


def pair_columns(split: Split) -> dict[str, Any]:
    sources, targets = split.train.node_ids[split.pairs.T]
    return {"source": sources, "target": targets, "label": split.labels.astype(int)}


def list_columns(graph: Graph, entries: Candidates) -> dict[str, np.ndarray]:
    """Lists as people get them, in their own ids."""
    return {
        "source": graph.node_ids[entries.sources],
        "rank": occurrence(entries.lists) + 1,
        "target": graph.node_ids[entries.targets],
        "score": special.expit(entries.logits),
    }
