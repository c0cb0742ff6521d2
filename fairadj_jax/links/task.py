"""Link prediction as a task: hold out edges, fit a method, and score the held-out pairs."""

import dataclasses
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from ml_collections import FrozenConfigDict

from fairadj_jax.config.schema import Schema, Values, flatten
from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import Split
from fairadj_jax.datasets.graphs import load_graph
from fairadj_jax.errors import DivergenceError, notice
from fairadj_jax.io.given_splits import with_given_splits
from fairadj_jax.links import tables
from fairadj_jax.links.evaluation import protocols
from fairadj_jax.links.evaluation.limits import requirements
from fairadj_jax.links.evaluation.lists import ListOutcome, evaluate_lists, warn_of_worse_exposure
from fairadj_jax.links.evaluation.pairs import PairOutcome, evaluate_pairs, watch_on
from fairadj_jax.links.inspection import describe_graph
from fairadj_jax.links.method import Method
from fairadj_jax.links.methods import refuse_other_kind
from fairadj_jax.links.scorers.base import Scorer
from fairadj_jax.links.scorers.shift import shifted, with_saved_shift
from fairadj_jax.links.serving.listing import ListRule
from fairadj_jax.links.settings import SCHEMA, method_of
from fairadj_jax.lists.limits import parse_limits, refuse_pointless_limits
from fairadj_jax.training.trial import Trial

# The share of a split's progress bar that is training, when lists follow.
_TRAINING_SHARE = 0.8
_SMALL_UP_TO = 200_000


@dataclasses.dataclass(frozen=True, eq=False)
class LinkOutcome:
    split: Split
    fitted: Scorer
    pairs: PairOutcome
    lists: ListOutcome
    config: FrozenConfigDict

    @property
    def metrics(self) -> dict[str, float]:
        return self.pairs.metrics | self.lists.metrics

    @property
    def facts(self) -> Mapping[str, Any]:
        return {**self.fitted.facts, **self.lists.facts}

    def arrays(self) -> dict[str, np.ndarray]:
        return {
            "node_ids": self.split.train.node_ids,
            **self.fitted.to_arrays(),
            **self.lists.rule.to_arrays(),
        }

    def tables(self) -> dict[str, Mapping[str, Any]]:
        entries = self.lists.entries
        return {
            **self.pairs.tables,
            "test_lists": {} if entries is None else tables.list_columns(self.split.train, entries),
            "history": self.fitted.history,
        }


@dataclasses.dataclass(frozen=True, eq=False)
class LinkTask:
    """`method` takes the place of the one that the config names."""

    schema: ClassVar[Schema] = SCHEMA
    held_out: ClassVar[str] = "pairs"

    graph: Graph
    method: Method | None = None

    @classmethod
    def load(cls, config: FrozenConfigDict) -> Self:
        return cls(with_given_splits(load_graph(config.data), config.data.splits))

    @staticmethod
    def load_scorer(settings: Values, arrays: Mapping[str, np.ndarray]) -> Scorer:
        return with_saved_shift(method_of(settings).load(arrays), arrays)

    @property
    def input_hashes(self) -> Mapping[str, str]:
        return self.graph.input_hashes

    def describe(self) -> dict[str, Any]:
        return describe_graph(self.graph)

    def graph_arrays(self) -> dict[str, Any]:
        return self.graph.to_arrays()

    def node_tables(self) -> dict[str, Mapping[str, Any]]:
        return tables.node_tables(self.graph)

    def split_tables(self, config: FrozenConfigDict, index: int) -> dict[str, Mapping[str, Any]]:
        test = protocols.held_out_for_test(self.graph, config, index)
        _notice_strangers(test)
        validation = protocols.held_out_for_validation(self.graph, config, index)
        return {
            "train": tables.edge_columns(validation.train),
            "train_full": tables.edge_columns(test.train),
            "validation": tables.pair_columns(validation),
            "test": tables.pair_columns(test),
        }

    def split(self, config: FrozenConfigDict, index: int) -> Split:
        return protocols.held_out_links(self.graph, config, index, needs_validation=False).split

    def is_small(self, config: FrozenConfigDict) -> bool:
        size = self.graph.num_nodes + self.graph.num_edges
        return self.method is None and method_of(config).trains_in_jax and size <= _SMALL_UP_TO

    def run_split(self, config: FrozenConfigDict, index: int, trial: Trial) -> LinkOutcome:
        limits = parse_limits(config.lists.limits, "lists.limits")
        rule = ListRule(
            config.lists.k,
            trial.seed,
            config.lists.use_groups,
            limits,
            measures_everyone=config.lists.sources == "all",
        )
        refuse_other_kind(method_of(config), self.graph)
        refuse_pointless_limits(limits, self.graph.population)
        is_watched = "watch.patience" in method_of(config).settings and any(config.watch.values())
        held_out = protocols.held_out_links(self.graph, config, index, is_watched)
        if is_watched:
            trial = dataclasses.replace(trial, watch=watch_on(held_out.validation, config.watch.patience))
        split = dataclasses.replace(held_out.split, train=rule.visible(held_out.split.train))
        _notice_strangers(split)
        trained = _TRAINING_SHARE if rule.k else 1.0
        fitted = self._fit(split.train, config, trial.stage("", 0.0, trained))

        def retrain(graph: Graph, name: str, changes: Values) -> Scorer:
            changed = SCHEMA.resolved({**flatten(config), **changes})
            return self._fit(graph, changed, trial.stage(name, trained, trained))

        without_validation = partial(retrain, name="without_validation", changes={})
        fitted = shifted(fitted, split.train, config, trial.seed, without_validation)
        pairs = evaluate_pairs(fitted.logits, self.graph, held_out, config, index)
        lists = ListOutcome(rule)
        if rule.k:
            report = trial.stage("lists", trained, 0.99).report
            required_of = partial(
                requirements,
                confidence=config.lists.confidence,
                validation_fraction=config.data.validation_fraction,
                retrain=without_validation,
            )
            lists = evaluate_lists(fitted, split, rule, required_of, report, held_out.withheld)
            # It costs a second training, so the first split speaks for all.
            if index == 0 and fitted.facts.get("penalty") and (changes := method_of(config).without_penalty):
                warn_of_worse_exposure(
                    lists, split, partial(retrain, split.train, "without_penalty", changes)
                )
        return LinkOutcome(split, fitted, pairs, lists, config)

    def _fit(self, graph: Graph, config: FrozenConfigDict, trial: Trial) -> Scorer:
        fitted = (self.method or method_of(config).fit)(graph, config, trial)
        if not np.isfinite(fitted.embeddings).all():
            raise DivergenceError(
                "Training diverged: the embeddings are not finite. Lower utility.learning_rate."
            )
        return fitted


def _notice_strangers(split: Split) -> None:
    """The latest links often belong to people who joined late, of whom a model has seen nothing."""
    links = split.pairs[split.labels]
    if split.train.edge_times is not None and len(links):
        is_linked = np.bincount(split.train.edges.ravel(), minlength=split.train.num_nodes) > 0
        strangers = np.count_nonzero(~is_linked[links].all(axis=1))
        notice(
            f"Of the {len(links):,} latest links, which are held out, "
            f"{strangers:,} touch a node with no training link."
        )
