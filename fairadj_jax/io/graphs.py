"""The user's own graph, from an edge list and a node table."""

import dataclasses
from collections.abc import Sequence
from pathlib import PurePath

import numpy as np
import pyarrow.compute as pc

from fairadj_jax.config.reading import ReadOptions
from fairadj_jax.data.edges import merge_edges
from fairadj_jax.data.records import UNKNOWN_GROUP, Graph
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io.features import NodeFeatures, read_features
from fairadj_jax.io.groups import Groups, read_groups
from fairadj_jax.io.nodes import Nodes, Pairs, read_edge_table, read_node_table, read_pairs
from fairadj_jax.io.tables import TableSource
from fairadj_jax.io.tables.table import is_unnamed, listing


def read_graph(
    edge_source: TableSource, node_source: TableSource, sensitive: Sequence[str] | None, reading: ReadOptions
) -> tuple[Graph, Nodes]:
    if node_source is None:
        raise InputError(f"The groups come from a node table. Name it with {option('nodes')}.")
    node_table = read_node_table(node_source, sensitive, reading.node_id)
    joined = read_pairs(read_edge_table(edge_source, reading), node_table, reading)
    nodes, edge_table = joined.nodes, joined.table
    groups = read_groups(nodes.table, sensitive, reading)
    weights, times = _weights_and_times(joined, reading)
    edges, weights, times = merge_edges(joined.pairs, len(nodes.ids), weights, times, edge_table.name)
    features = _features(nodes, groups, reading)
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


def _weights_and_times(joined: Pairs, reading: ReadOptions) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Only a column that the user names: a rating is never guessed to be a weight."""
    table = joined.table
    weight, time = (table.find(getattr(reading, key), (), option(key)) for key in ("weight", "timestamp"))
    if taken := [column for column in joined.end_columns if column in (weight, time)]:
        raise InputError(f"{table.name}: column {taken[0]!r} holds ends of edges, not weights or times.")
    used = (*joined.end_columns, weight, time)
    if unused := [column for column in table.columns if column not in used and not is_unnamed(column)]:
        notice(
            f"{table.name}: each row is an edge between columns {listing(joined.end_columns)}. Not used: "
            f"{listing(unused)}. Name weights and times with {option('weight')} and {option('timestamp')}."
        )
    weights = None if weight is None else table.numbers(weight)
    if weight is not None and weights is not None:
        table.refuse(weight, weights < 0, f"is negative: rescale it, or leave out {option('weight')}")
    return weights, None if time is None else table.times(time)


def _features(nodes: Nodes, groups: Groups, reading: ReadOptions) -> NodeFeatures:
    # A declared code for an unknown group must give the features that an empty cell gives.
    unknown, cells = groups.codes == UNKNOWN_GROUP, nodes.table.cells
    blanked = {column: pc.if_else(unknown, "", cells[column]) for column in groups.columns}
    reading = dataclasses.replace(reading, categorical=[*reading.categorical, *groups.coded_columns])
    table = dataclasses.replace(nodes.table, cells={**cells, **blanked})
    features = read_features(table, reading, nodes.id_column)
    if reading.features is None and set(features.origins) <= set(groups.columns):
        # The group alone would give all its members the same input.
        notice(f"{nodes.table.name}: no features besides the group, so a vector is learned for each node.")
        features = NodeFeatures(None, (), (), features.readings)
    for column in groups.columns:
        use = f"as a feature, {features.readings[column]}" if column in features.origins else "not a feature"
        features.readings[column] = f"group; {use}"
    return features
