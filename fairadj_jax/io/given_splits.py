"""Splits of a graph's links that come as files, in the layout that `fairadj split` writes."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Literal

import numpy as np

from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import Split
from fairadj_jax.errors import InputError
from fairadj_jax.io import files
from fairadj_jax.io.sides import GraphIndex
from fairadj_jax.io.tables import Table

_NAMES = ("train", "train_full", "validation", "test")


def with_given_splits(graph: Graph, folder: str | None) -> Graph:
    """The graph with the splits among its inputs, so that a run refuses to resume on others."""
    if folder is None:
        return graph
    paths = sorted(path for name in _NAMES for path in files.expanded(folder).glob(f"split_*/{name}.*"))
    if not paths:
        raise InputError(
            f"data.splits: {folder} holds no split_000/test.csv. `fairadj split` shows the layout."
        )
    digest = hashlib.sha256()
    for path in paths:
        digest.update(f"{path.parent.name}/{path.name}".encode() + hashlib.sha256(path.read_bytes()).digest())
    return dataclasses.replace(graph, input_hashes={**graph.input_hashes, "splits": digest.hexdigest()})


def read_split(graph: Graph, folder: str, index: int, purpose: Literal["test", "validation"]) -> Split:
    """A test split trains on train_full, or without that file on train. A validation split always does."""
    path = files.expanded(folder) / f"split_{index:03d}"
    if not path.is_dir():
        raise InputError(f"data.splits: {folder} has no {path.name}. Lower num_splits.")
    training_names = ("train_full", "train") if purpose == "test" else ("train",)
    nodes = GraphIndex(graph, "the graph")
    training, edges = nodes.pairs(_file(path, *training_names), "the training links")
    known, trained = graph.keys(graph.edges), graph.keys(edges)
    _refuse(training, ~np.isin(trained, known), "is not a link of the graph")
    if not len(edges):
        raise InputError(f"{training.name} holds no link to train on.")

    table, pairs = nodes.pairs(_file(path, purpose), f"the {purpose} pairs")
    labels, keys = table.labels(table.require(None, ["label"])), graph.keys(pairs)
    _refuse(table, pairs[:, 0] == pairs[:, 1], "joins a node to itself")
    _refuse(table, np.isin(keys, trained), f"is also in {training.name}, so it would be trained on")
    _refuse(table, ~labels & np.isin(keys, known), "has label 0, but is a link of the graph")
    _refuse(table, ~np.isin(np.arange(len(keys)), np.unique(keys, return_index=True)[1]), "is repeated")
    if len(labels) and labels.all() == labels.any():
        raise InputError(f"{table.name} needs both links, with label 1, and non-links, with label 0.")
    pairs = np.sort(pairs, axis=1) if graph.kind == "undirected" else pairs
    return Split(graph.keep_edges(np.isin(known, trained)), pairs.astype(np.int32), labels)


def _file(folder: Path, *names: str) -> Path:
    found = [path for name in names for path in sorted(folder.glob(f"{name}.*"))]
    if not found:
        raise InputError(f"data.splits: {folder} has no {names[-1]}.csv.")
    return found[0]


def _refuse(table: Table, wrong: np.ndarray, cause: str) -> None:
    if wrong.any():
        raise InputError(f"{table.where(int(wrong.argmax()))}: this pair {cause}.")
