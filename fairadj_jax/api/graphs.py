"""A `Graph` from files, data frames, NetworkX, SciPy or an `edge_index`."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from fairadj_jax.config.reading import READING_SETTINGS, reading_in
from fairadj_jax.data.edges import merge_edges
from fairadj_jax.data.records import Graph
from fairadj_jax.datasets.graphs import load_graph
from fairadj_jax.errors import InputError
from fairadj_jax.io import graphs
from fairadj_jax.io.features import read_features
from fairadj_jax.io.groups import read_groups
from fairadj_jax.io.nodes import Nodes
from fairadj_jax.io.tables import TableSource, read_table

if TYPE_CHECKING:
    import networkx as nx

Names: TypeAlias = str | Sequence[str]
Values: TypeAlias = str | float | Sequence[str | float]

_NODE = "(node)"


def load_dataset(name: str, root: str | os.PathLike[str] | None = None) -> Graph:
    """A built-in graph, such as `demo` or `cora`. `root` is the download cache."""
    return load_graph({"name": name, "root": root})


def read_graph(
    edges: TableSource,
    nodes: TableSource,
    sensitive: Names,
    *,
    bins: Values | None = None,
    unknown_groups: Values | None = None,
    features: Names | None = None,
    exclude: Names | None = None,
    categorical: Names | None = None,
    node_id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    timestamp: str | None = None,
    drop_unknown_nodes: bool = False,
) -> Graph:
    """A graph from an edge list and a node table, each a path or a data frame.

    Each option is the config key `data.<option>`. Ids are text, unless a frame holds integers.
    """
    graph, found = _read(edges, nodes, locals())
    if isinstance(nodes, str | os.PathLike):
        return graph
    return dataclasses.replace(graph, node_ids=_ids_as_typed(nodes, found))


def _read(edges: TableSource, nodes: TableSource, options: Mapping[str, Any]) -> tuple[Graph, Nodes]:
    sensitive = READING_SETTINGS["data.sensitive"].parse("sensitive", options["sensitive"])
    return graphs.read_graph(edges, nodes, sensitive, reading_in(options))


def _ids_as_typed(table: Any, nodes: Nodes) -> np.ndarray:
    import pandas as pd

    frame = pd.DataFrame(table)
    if nodes.id_column is None:
        return np.arange(len(frame))
    named = (column for name, column in frame.items() if str(name).strip() == nodes.id_column)
    ids = next(named, frame.index).to_numpy()
    return ids[nodes.table.lines] if ids.dtype.kind in "iu" else nodes.ids


def from_networkx(
    graph: nx.Graph,
    sensitive: Names,
    *,
    bins: Values | None = None,
    unknown_groups: Values | None = None,
    features: Names | None = None,
    exclude: Names | None = None,
    categorical: Names | None = None,
    weight: str | None = None,
    timestamp: str | None = None,
) -> Graph:
    """`read_graph`, with the attributes of nodes and edges as the columns. Any hashable node is an id."""
    options = {**locals(), "node_id": _NODE}
    text = {node: str(node).strip() for node in graph}
    if len(set(text.values())) < len(text):
        raise InputError("Two nodes have the same text, as 1 and '1' do. Relabel them.")
    listed = list(graph.edges(data=True))
    edges = {end: [text[edge[side]] for edge in listed] for side, end in enumerate(("source", "target"))}
    edges |= {name: [data.get(name) for _, _, data in listed] for name in (weight, timestamp) if name}
    nodes = {_NODE: list(text.values())} | _columns_of(data for _, data in graph.nodes(data=True))
    read, found = _read(edges, nodes, options)
    ids = np.fromiter(text, object, len(text))[found.table.lines]
    is_integer = all(isinstance(node, int | np.integer) and abs(int(node)) < 2**63 for node in text)
    ids = ids.astype(np.int64) if is_integer else ids
    return dataclasses.replace(read, name=graph.name or "custom", node_ids=ids)


def _columns_of(attributes: Iterable[Mapping[Any, Any]]) -> dict[str, list[Any]]:
    """A column for each attribute, or for each element of one that is a vector."""
    rows = []
    for data in attributes:
        row: dict[str, Any] = {}
        for name, value in data.items():
            value = value.tolist() if hasattr(value, "tolist") else value
            is_vector = isinstance(value, list | tuple)
            row |= {f"{name}[{i}]": item for i, item in enumerate(value)} if is_vector else {str(name): value}
        rows.append(row)
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def from_scipy(
    adjacency: Any,
    groups: ArrayLike,
    *,
    features: Any = None,
    node_ids: ArrayLike | None = None,
    weighted: bool = False,
    unknown_groups: Values | None = None,
) -> Graph:
    """A graph from an [N, N] matrix, sparse or dense. Its values are weights only if `weighted`."""
    entries = sparse.coo_array(adjacency if sparse.issparse(adjacency) else _array(adjacency), copy=True)
    if entries.shape != (size := len(_array(groups)), size):
        raise InputError(f"adjacency must be N × N for the N = {size:,} groups, not {entries.shape}.")
    entries.sum_duplicates()
    entries.eliminate_zeros()
    if not _are_weights(entries.data):
        raise InputError("adjacency has an entry that is negative or not finite.")
    given = {"features": features, "node_ids": node_ids, "edge_weight": entries.data if weighted else None}
    return from_edge_index(np.stack(entries.coords), groups, unknown_groups=unknown_groups, **given)


def from_edge_index(
    edge_index: ArrayLike,
    groups: ArrayLike,
    *,
    features: Any = None,
    node_ids: ArrayLike | None = None,
    edge_weight: ArrayLike | None = None,
    unknown_groups: Values | None = None,
) -> Graph:
    """A graph from [2, E] node positions, as arrays or tensors. The nodes keep their order.

    Args:
        groups: [N] any values; None or NaN is an unknown group, as each of `unknown_groups` is.
        features: [N, F] an array, a sparse matrix or a data frame.
    """
    values = groups if isinstance(groups, list | tuple) or hasattr(groups, "iloc") else _array(groups)
    if np.ndim(values) != 1:
        raise InputError(f"groups must hold one value for each node, not the shape {np.shape(values)}.")
    reading = reading_in({"unknown_groups": unknown_groups})
    read = read_groups(read_table({"groups": values}, name="the graph"), "groups", reading)
    num_nodes, ends = len(read.codes), _array(edge_index)
    if ends.ndim != 2 or len(ends) != 2 or ends.dtype.kind not in "iu":
        raise InputError(f"edge_index must be [2, E] integers, not {list(ends.shape)} {ends.dtype}.")
    if (outside := (ends < 0) | (ends >= num_nodes)).any():
        raise InputError(f"edge_index names node {ends[outside][0]}, but groups has {num_nodes:,} nodes.")
    weights = None if edge_weight is None else _array(edge_weight).astype(np.float64)
    if weights is not None and not (weights.shape == ends[0].shape and _are_weights(weights)):
        raise InputError(f"edge_weight must be {ends.shape[1]:,} finite numbers, none of them negative.")
    ids = np.arange(num_nodes) if node_ids is None else _array(node_ids)
    if ids.shape != (num_nodes,) or len(set(map(str, ids))) != num_nodes:
        raise InputError(f"node_ids must be {num_nodes:,} different ids, one for each of the groups given.")
    edges, weights, _ = merge_edges(ends.T.astype(np.int32), num_nodes, weights, None, "the graph")
    matrix, names = _feature_matrix(features, num_nodes)
    return Graph("custom", ids, edges, read.codes, read.names, matrix, names, edge_weights=weights)


def _feature_matrix(features: Any, num_nodes: int) -> tuple[sparse.csr_array | None, tuple[str, ...]]:
    if features is None:
        return None, ()
    if len(np.shape(features)) != 2 or np.shape(features)[0] != num_nodes:
        raise InputError(f"features must be [{num_nodes}, F], not {list(np.shape(features))}.")
    if hasattr(features, "columns"):
        read = read_features(read_table(features.reset_index(drop=True), name="features"))
        return read.matrix, read.names
    features = features if sparse.issparse(features) else _array(features)
    matrix = sparse.csr_array(features, dtype=np.float64) if features.dtype.kind in "biuf" else None
    if matrix is None or not np.isfinite(matrix.data).all():
        raise InputError("features must be finite numbers. A data frame may hold text and gaps.")
    return matrix if matrix.shape[1] else None, tuple(map(str, range(matrix.shape[1])))


def _are_weights(values: np.ndarray) -> bool:
    return bool((np.isfinite(values) & (values >= 0)).all())


def _array(values: Any) -> np.ndarray:
    """A PyTorch tensor may be on a GPU, sparse, or tracking gradients."""
    return np.asarray(values.detach().cpu().to_dense() if hasattr(values, "detach") else values)
