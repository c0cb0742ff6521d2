"""The records that every layer passes around."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from scipy import sparse

UNKNOWN_GROUP = -1


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """An undirected graph whose nodes belong to groups.

    Attributes:
        node_ids: [N] the user's own ids. Everything else refers to nodes by position in it.
        edges: [E, 2] int32, each edge once with its smaller end first, sorted, without self-loops.
        groups: [N] int32 positions in `group_names`, or -1 where the group is unknown.
        features: [N, F] as read, not standardised; None learns a vector per node.
        sensitive_features: positions of the features that were made from the sensitive column.
        edge_weights: [E] positive weights of the initial adjacency.
        edge_times: [E] when given, the latest edges are the ones held out.
        input_hashes: SHA-256 of each file that the graph was read from, by its role or cache name.
        column_readings: for each column of a node table, how it was read, in words.
    """

    name: str
    node_ids: np.ndarray
    edges: np.ndarray
    groups: np.ndarray
    group_names: tuple[str, ...]
    features: sparse.csr_array | None = None
    feature_names: tuple[str, ...] = ()
    sensitive_features: tuple[int, ...] = ()
    edge_weights: np.ndarray | None = None
    edge_times: np.ndarray | None = None
    input_hashes: Mapping[str, str] = dataclasses.field(default_factory=dict)
    column_readings: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def num_nodes(self) -> int:
        return len(self.node_ids)

    @property
    def num_edges(self) -> int:
        return len(self.edges)

    def keep_edges(self, kept: np.ndarray) -> Graph:
        """The same nodes with only the edges where the [E] mask is true."""
        return dataclasses.replace(
            self,
            edges=self.edges[kept],
            edge_weights=None if self.edge_weights is None else self.edge_weights[kept],
            edge_times=None if self.edge_times is None else self.edge_times[kept],
        )

    def __repr__(self) -> str:
        width = 0 if self.features is None else self.features.shape[1]
        return (
            f"Graph({self.name!r}: {self.num_nodes:,} nodes, {self.num_edges:,} edges, "
            f"{len(self.group_names)} groups, {width:,} features)"
        )


def pair_keys(pairs: np.ndarray, num_nodes: int) -> np.ndarray:
    """One int64 for each unordered pair: [P, 2] -> [P]."""
    smaller = np.minimum(pairs[:, 0], pairs[:, 1]).astype(np.int64)
    return smaller * num_nodes + np.maximum(pairs[:, 0], pairs[:, 1])


def pairs_from_keys(keys: np.ndarray, num_nodes: int) -> np.ndarray:
    return np.stack(np.divmod(keys, num_nodes), axis=1).astype(np.int32)


def simple_edges(pairs: np.ndarray, num_nodes: int) -> np.ndarray:
    """Any list of pairs in the form of `Graph.edges`."""
    keys = np.sort(pair_keys(pairs[pairs[:, 0] != pairs[:, 1]], num_nodes))
    return pairs_from_keys(keys[np.diff(keys, prepend=-1) > 0], num_nodes)


def pair_kinds(groups: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the intra and the inter pairs. A pair with an end of unknown group is in neither."""
    first, second = groups[pairs[:, 0]], groups[pairs[:, 1]]
    known = (first != UNKNOWN_GROUP) & (second != UNKNOWN_GROUP)
    return known & (first == second), known & (first != second)
