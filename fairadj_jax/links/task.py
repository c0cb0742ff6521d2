"""Link prediction as a task: hold out edges, fit a method, and score the held-out pairs."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from ml_collections import FrozenConfigDict
from scipy import special

from fairadj_jax.config.schema import Schema, Values
from fairadj_jax.data.records import Graph, pair_kinds
from fairadj_jax.data.splits import Split, make_split, validation_split
from fairadj_jax.datasets.graphs import load_graph
from fairadj_jax.errors import DivergenceError
from fairadj_jax.links import tables
from fairadj_jax.links.inspection import describe_graph
from fairadj_jax.links.method import Method
from fairadj_jax.links.scorer import Scorer
from fairadj_jax.links.settings import SCHEMA, method_of
from fairadj_jax.metrics.dyadic import link_metrics
from fairadj_jax.training.trial import Trial


@dataclasses.dataclass(frozen=True, eq=False)
class LinkOutcome:
    split: Split
    fitted: Scorer
    scores: np.ndarray
    metrics: dict[str, float]

    @property
    def facts(self) -> Mapping[str, Any]:
        return self.fitted.facts

    def arrays(self) -> dict[str, np.ndarray]:
        return {"node_ids": self.split.train.node_ids, **self.fitted.to_arrays()}

    def tables(self) -> dict[str, Mapping[str, Any]]:
        scored = tables.pair_columns(self.split) | {"score": self.scores}
        return {"test_scores": scored, "history": self.fitted.history}


@dataclasses.dataclass(frozen=True, eq=False)
class LinkTask:
    """`method` takes the place of the one that the config names."""

    schema: ClassVar[Schema] = SCHEMA
    held_out: ClassVar[str] = "pairs"

    graph: Graph
    method: Method | None = None

    @classmethod
    def load(cls, config: FrozenConfigDict) -> Self:
        return cls(load_graph(config.data))

    @staticmethod
    def load_scorer(settings: Values, arrays: Mapping[str, np.ndarray]) -> Scorer:
        return method_of(settings).load(arrays)

    @property
    def input_hashes(self) -> Mapping[str, str]:
        return self.graph.input_hashes

    def describe(self) -> dict[str, Any]:
        return describe_graph(self.graph)

    def graph_arrays(self) -> dict[str, Any]:
        return {name: getattr(self.graph, name) for name in ("node_ids", "groups", "group_names", "edges")}

    def node_tables(self) -> dict[str, Mapping[str, Any]]:
        return tables.node_tables(self.graph)

    def split_tables(self, config: FrozenConfigDict, index: int) -> dict[str, Mapping[str, Any]]:
        test = make_split(self.graph, config.data.test_fraction, config.seed, index)
        validation = validation_split(self.graph, test, config.data.validation_fraction, config.seed, index)
        return {
            "train": tables.edge_columns(validation.train),
            "train_full": tables.edge_columns(test.train),
            "validation": tables.pair_columns(validation),
            "test": tables.pair_columns(test),
        }

    def split(self, config: FrozenConfigDict, index: int) -> Split:
        split = make_split(self.graph, config.data.test_fraction, config.seed, index)
        if config.evaluate_on == "validation":
            return validation_split(self.graph, split, config.data.validation_fraction, config.seed, index)
        return split

    def run_split(self, config: FrozenConfigDict, index: int, trial: Trial) -> LinkOutcome:
        split = self.split(config, index)
        fitted = (self.method or method_of(config).fit)(split.train, config, trial)
        if not np.isfinite(fitted.embeddings).all():
            raise DivergenceError(
                "Training diverged: the embeddings are not finite. Lower utility.learning_rate."
            )
        scores = special.expit(fitted.logits(split.pairs))
        metrics = link_metrics(split.labels, scores, *pair_kinds(self.graph.groups, split.pairs))
        return LinkOutcome(split, fitted, scores, metrics)
