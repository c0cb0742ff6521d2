"""The splits as CSV, so that a method written in any framework meets the very same pairs."""

from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import FrozenConfigDict

from fairadj_jax.config import result_settings
from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import Split, make_split, validation_split
from fairadj_jax.errors import InputError
from fairadj_jax.io import files
from fairadj_jax.io.tables import write_csv

_FORMAT_VERSION = 1
_RECORD = "settings.json"


def export_splits(graph: Graph, config: FrozenConfigDict, folder: Path) -> None:
    """Write the first `num_splits` splits. Only the files of the same export are ever replaced."""
    settings = result_settings(config).items()
    record = {
        "format_version": _FORMAT_VERSION,
        "settings": {key: value for key, value in settings if key == "seed" or key.startswith("data.")},
        "input_hashes": dict(graph.input_hashes),
    }
    _refuse_other_content(folder, files.to_json(record))
    for index in range(config.num_splits):
        test = make_split(graph, config.data.test_fraction, config.seed, index)
        validation = validation_split(graph, test, config.data.validation_fraction, config.seed, index)
        if index == 0:  # Only now, so that a graph too small to split leaves nothing behind.
            files.write_text(folder / _RECORD, files.to_json(record))
            _write_nodes(graph, folder)
        tables = {
            "train": _edge_columns(validation.train),
            "train_full": _edge_columns(test.train),
            "validation": _pair_columns(validation),
            "test": _pair_columns(test),
        }
        for name, columns in tables.items():
            write_csv(folder / f"split_{index:03d}" / f"{name}.csv", columns)


def _refuse_other_content(folder: Path, record: str) -> None:
    if (folder / _RECORD).is_file() and (folder / _RECORD).read_bytes() == record.encode():
        return
    for name in (_RECORD, "nodes.csv", "features.csv", "split_000"):
        if (folder / name).exists():
            raise InputError(f"{folder} holds a {name} of other data or settings. Choose another --out.")


def _write_nodes(graph: Graph, folder: Path) -> None:
    # An unknown group is -1, which picks the empty name at the end.
    group_names = np.array([*graph.group_names, ""])
    write_csv(folder / "nodes.csv", {"id": graph.node_ids, "group": group_names[graph.groups]})
    if graph.features is not None:
        entries = graph.features.tocoo()
        ids, names = graph.node_ids.astype(object), np.array(graph.feature_names, object)
        columns = {"id": ids[entries.row], "feature": names[entries.col], "value": entries.data}
        write_csv(folder / "features.csv", columns)


def _edge_columns(graph: Graph) -> dict[str, Any]:
    sources, targets = graph.node_ids[graph.edges.T]
    columns = {"source": sources, "target": targets, "weight": graph.edge_weights, "time": graph.edge_times}
    return {name: values for name, values in columns.items() if values is not None}


def _pair_columns(split: Split) -> dict[str, Any]:
    sources, targets = split.train.node_ids[split.pairs.T]
    return {"source": sources, "target": targets, "label": split.labels.astype(int)}
