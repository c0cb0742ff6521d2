"""One split of link prediction: hold out edges, fit a method, and score the held-out pairs."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ml_collections import FrozenConfigDict

from fairadj_jax.data.records import Graph, pair_kinds
from fairadj_jax.data.splits import Split, make_split, validation_split
from fairadj_jax.datasets.graphs import load_graph
from fairadj_jax.errors import DivergenceError, InputError
from fairadj_jax.io.tables import write_csv
from fairadj_jax.links import Method, method_named
from fairadj_jax.links.fitted import Fitted
from fairadj_jax.metrics.dyadic import link_metrics
from fairadj_jax.runs.folder import write_arrays
from fairadj_jax.training.trial import Trial


@dataclasses.dataclass(frozen=True, eq=False)
class LinkOutcome:
    split: Split
    fitted: Fitted
    scores: np.ndarray
    metrics: dict[str, float]

    @property
    def facts(self) -> Mapping[str, Any]:
        return self.fitted.facts

    def write(self, folder: Path) -> None:
        node_ids = self.split.train.node_ids
        sources, targets = node_ids[self.split.pairs.T]
        scored = {"source": sources, "target": targets, "label": self.split.labels.astype(int)}
        write_csv(folder / "test_scores.csv", scored | {"score": self.scores}, exact=True)
        write_arrays(folder / "model.npz", {"node_ids": node_ids, **self.fitted.to_arrays()})
        if self.fitted.history:
            write_csv(folder / "history.csv", self.fitted.history, exact=True)


@dataclasses.dataclass(frozen=True, eq=False)
class LinkTask:
    """`method` takes the place of the one that the config names."""

    graph: Graph
    method: Method | None = None

    @property
    def input_hashes(self) -> Mapping[str, str]:
        return self.graph.input_hashes

    def graph_arrays(self) -> dict[str, Any]:
        return {name: getattr(self.graph, name) for name in ("node_ids", "groups", "group_names", "edges")}

    def split(self, config: FrozenConfigDict, index: int) -> Split:
        split = make_split(self.graph, config.data.test_fraction, config.seed, index)
        if config.evaluate_on == "validation":
            return validation_split(self.graph, split, config.data.validation_fraction, config.seed, index)
        return split

    def run_split(self, config: FrozenConfigDict, index: int, trial: Trial) -> LinkOutcome:
        if config.own_method and self.method is None:
            raise InputError(
                "own_method is set by the Python API, when it is passed a function. Leave it out."
            )
        split = self.split(config, index)
        fitted = (self.method or method_named(config.method))(split.train, config, trial)
        if not np.isfinite(fitted.embeddings).all():
            raise DivergenceError(
                "Training diverged: the embeddings are not finite. Lower utility.learning_rate."
            )
        scores = fitted.scores(split.pairs)
        metrics = link_metrics(split.labels, scores, *pair_kinds(self.graph.groups, split.pairs))
        return LinkOutcome(split, fitted, scores, metrics)


def load_task(config: FrozenConfigDict) -> LinkTask:
    return LinkTask(load_graph(config.data))
