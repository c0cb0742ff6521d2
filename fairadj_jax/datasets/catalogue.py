"""The built-in graphs, by name."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from fairadj_jax.data.records import Graph, simple_edges
from fairadj_jax.data.synthetic import demo_graph
from fairadj_jax.datasets.download import fetch
from fairadj_jax.datasets.planetoid import planetoid_graph
from fairadj_jax.io import files

_EGO_GENDER_COLUMNS = (147, 148)


def _cora(root: str | Path | None, with_features: bool) -> Graph:
    content, cites = fetch("cora/cora.content", root), fetch("cora/cora.cites", root)
    ids, rests = zip(*(line.split("\t", 1) for line in content.read_text("ascii").splitlines()), strict=True)
    words, classes = zip(*(rest.rsplit("\t", 1) for rest in rests), strict=True)
    group_names, groups = np.unique(classes, return_inverse=True)
    features = sparse.csr_array(np.loadtxt(words, dtype=np.int8), dtype=np.float32)
    return Graph(
        name="cora",
        node_ids=np.array(ids),
        edges=_edges_among(np.array(ids, dtype=int), np.loadtxt(cites, dtype=int)),
        groups=groups.astype(np.int32),
        group_names=tuple(group_names.tolist()),
        features=features,
        feature_names=tuple(f"word_{column}" for column in range(features.shape[1])),
        input_hashes={path.name: files.sha256_of(path) for path in (content, cites)},
    )


def _facebook1684(root: str | Path | None, with_features: bool) -> Graph:
    """The friends of SNAP's ego 1684 who have a friend among themselves."""
    paths = fetch("facebook1684/1684.edges", root), fetch("facebook1684/1684.feat", root)
    pairs, table = (np.loadtxt(path, dtype=int) for path in paths)
    table = table[np.isin(table[:, 0], pairs)]
    ids, features = table[:, 0], table[:, 1:]
    return Graph(
        name="facebook1684",
        node_ids=ids.astype(str),
        edges=_edges_among(ids, pairs),
        groups=features[:, _EGO_GENDER_COLUMNS[0]].astype(np.int32),
        group_names=("0", "1"),
        features=sparse.csr_array(features, dtype=np.float32),
        feature_names=tuple(f"feature_{column}" for column in range(features.shape[1])),
        sensitive_features=_EGO_GENDER_COLUMNS,
        input_hashes={path.name: files.sha256_of(path) for path in paths},
    )


def _edges_among(ids: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    order = np.argsort(ids)
    return simple_edges(order[np.searchsorted(ids, pairs, sorter=order)], len(ids))


# Each takes the cache and whether features are wanted, since Planetoid's are files of their own.
DATASETS: dict[str, Callable[[str | Path | None, bool], Graph]] = {
    "demo": lambda root, with_features: demo_graph(),
    "cora": _cora,
    "facebook1684": _facebook1684,
    **{
        name: partial(planetoid_graph, name)
        for name in ("citeseer", "citeseer_paper", "pubmed", "pubmed_paper")
    },
}
