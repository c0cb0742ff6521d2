"""A `Graph` of users and items, from files or data frames."""

from __future__ import annotations

import dataclasses
import os

import numpy as np

from fairadj_jax.api.graphs import Names, Values
from fairadj_jax.data.growth import typed_like
from fairadj_jax.data.records import Graph
from fairadj_jax.io.interactions import read_user_item
from fairadj_jax.io.tables import TableSource


def read_interactions(
    interactions: TableSource,
    users: TableSource | None = None,
    items: TableSource | None = None,
    sensitive: Names | None = None,
    item_sensitive: Names | None = None,
    *,
    min_rating: float | None = None,
    rating: str | None = None,
    timestamp: str | None = None,
    weight: str | None = None,
    bins: Values | None = None,
    item_bins: Values | None = None,
    unknown_groups: Values | None = None,
    features: Names | None = None,
    exclude: Names | None = None,
    categorical: Names | None = None,
    source: str | None = None,
    target: str | None = None,
    node_id: str | None = None,
    item_id: str | None = None,
    drop_unknown_nodes: bool = False,
    encoding: str | None = None,
) -> Graph:
    """A graph of users and the items that they chose. Each table is a path or a data frame.

    Each option is the config key `data.<option>`. Ids are text, unless a frame holds integers.
    """
    graph = read_user_item(locals())
    if isinstance(interactions, str | os.PathLike):
        return graph
    import pandas as pd

    frame, columns = (
        pd.DataFrame(interactions).rename(columns=lambda name: str(name).strip()),
        graph.encodings["edges"],
    )
    sides = [
        typed_like(np.asarray(frame.get(columns[end], [""]))[:0], ids)
        for end, ids in zip(("source", "target"), np.split(graph.node_ids, [len(graph.sources)]), strict=True)
    ]
    return dataclasses.replace(graph, node_ids=np.concatenate(sides))
