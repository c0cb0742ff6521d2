"""The user's own graph, from an edge list and a node table."""

import dataclasses
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fairadj_jax.data.edges import merge_edges
from fairadj_jax.data.records import UNKNOWN_GROUP, Graph
from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.features import Features, read_features
from fairadj_jax.io.groups import Groups, read_groups
from fairadj_jax.io.nodes import PAIR_NAMES, Nodes, Pairs, read_node_table, read_pairs
from fairadj_jax.io.tables import Table, read_table
from fairadj_jax.io.tables.table import is_unnamed, listing


def read_graph(data: Mapping[str, Any], prefix: str = "--config.data.") -> Graph:
    """The graph that the `data` section describes. Its `edges` and `nodes` are paths or data frames."""
    return read_graph_and_nodes(data, prefix)[0]


def read_graph_and_nodes(data: Mapping[str, Any], prefix: str) -> tuple[Graph, Nodes]:
    if data.get("nodes") is None:
        raise InputError(f"The groups come from a node table. Name it with {prefix}nodes.")
    node_table = read_node_table(data["nodes"], data.get("sensitive"), data.get("node_id"))
    named = [data[key] for key in ("source", "target", "weight", "timestamp") if data.get(key)]
    joined = read_pairs(
        read_table(data["edges"], expect=[*PAIR_NAMES, *named], name="the edge list"),
        node_table,
        source=data.get("source"),
        target=data.get("target"),
        node_id=data.get("node_id"),
        drop_unknown_nodes=bool(data.get("drop_unknown_nodes")),
        prefix=prefix,
    )
    nodes, edge_table = joined.nodes, joined.table
    groups = read_groups(
        nodes.table,
        data.get("sensitive"),
        bins=data.get("bins") or (),
        unknown_groups=data.get("unknown_groups") or (),
        prefix=prefix,
    )
    weights, times = _weights_and_times(joined, data, prefix)
    edges, weights, times = merge_edges(joined.pairs, len(nodes.ids), weights, times, edge_table.name)
    features = _features(nodes, groups, data, prefix)
    hashes = {"edges": edge_table.sha256, "nodes": node_table.sha256}
    graph = Graph(
        name=PurePath(edge_table.name).name.partition(".")[0] if edge_table.sha256 else "custom",
        node_ids=nodes.ids,
        edges=edges,
        groups=groups.codes,
        group_names=groups.names,
        features=features.matrix,
        feature_names=features.names,
        sensitive_features=tuple(i for i, origin in enumerate(features.origins) if origin in groups.columns),
        edge_weights=weights,
        edge_times=times,
        input_hashes={role: digest for role, digest in hashes.items() if digest},
        column_readings=features.readings,
    )
    return graph, nodes


def _weights_and_times(
    joined: Pairs, data: Mapping[str, Any], prefix: str
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Only a column that the user names: a rating is never guessed to be a weight."""
    table = joined.table
    weight, time = (table.find(data.get(key), (), prefix + key) for key in ("weight", "timestamp"))
    for column in {weight, time}.intersection(joined.end_columns):
        raise InputError(f"{table.name}: column {column!r} holds ends of edges, not weights or times.")
    used = (*joined.end_columns, weight, time)
    if unused := [column for column in table.columns if column not in used and not is_unnamed(column)]:
        notice(
            f"{table.name}: each row is an edge between columns {listing(joined.end_columns)}. Not used: "
            f"{listing(unused)}. Weights and times are named with {prefix}weight and {prefix}timestamp."
        )
    weights = None if weight is None else table.numbers(weight)
    if weight is not None and weights is not None:
        table.refuse(weight, weights < 0, f"is a negative weight: rescale it, or leave out {prefix}weight")
    return weights, None if time is None else table.times(time)


def _features(nodes: Nodes, groups: Groups, data: Mapping[str, Any], prefix: str) -> Features:
    chosen = data.get("features")
    features = read_features(
        _with_unknown_groups_blank(nodes.table, groups),
        chosen,
        exclude=data.get("exclude") or (),
        categorical=[*(data.get("categorical") or ()), *groups.coded_columns],
        reserved={} if nodes.id_column is None else {nodes.id_column: "node id"},
        prefix=prefix,
    )
    if chosen is None and set(features.origins) <= set(groups.columns):
        # The group alone would give all its members the same input.
        notice(f"{nodes.table.name}: no features besides the group, so a vector is learned for each node.")
        features = Features(None, (), (), features.readings)
    roles = {
        column: f"group; as a feature, {features.readings[column]}"
        if column in features.origins
        else "group; not a feature"
        for column in groups.columns
    }
    return dataclasses.replace(features, readings=features.readings | roles)


def _with_unknown_groups_blank(table: Table, groups: Groups) -> Table:
    """A declared code for an unknown group must give the features that an empty cell gives."""
    unknown = groups.codes == UNKNOWN_GROUP
    blanked = {column: pc.if_else(unknown, "", table.cells[column]) for column in groups.columns}
    return dataclasses.replace(table, cells={**table.cells, **blanked})
