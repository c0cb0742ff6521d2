"""What a run's limits are fitted on: the training graph alone, so that held-out links cannot steer them."""

from collections.abc import Callable

import numpy as np

from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import Split
from fairadj_jax.links.scorers.base import Inductive, Scorer
from fairadj_jax.links.serving.listing import Lister, ListRule
from fairadj_jax.lists.limits import Requirements
from fairadj_jax.lists.validation import Validation, ValidationFold, validation_splits

EVERY_NODE_UP_TO = 20_000
_SAMPLED_SOURCES = 10_000


def listed_sources(graph: Graph, rule: ListRule) -> np.ndarray:
    """The sources whose lists a run measures: all of them, or a sample in a large graph."""
    if rule.measures_everyone or len(graph.sources) <= EVERY_NODE_UP_TO:
        return graph.sources
    return np.sort(
        np.random.default_rng(rule.seed or 0).choice(graph.sources, _SAMPLED_SOURCES, replace=False)
    )


def requirements(
    lister: Lister, confidence: float | None, validation_fraction: float, retrain: Callable[[Graph], Scorer]
) -> Requirements:
    """The limits of the lister's rule, with validation links if they need any.

    `retrain` is called if `hit_gap` needs lists made without some links, and the scorer cannot make them.
    """
    graph, limits = lister.graph, lister.rule.limits
    # Weights have learned from every training link, so they bring the lists of others that have not.
    if not (validation := getattr(lister.scorer, "validation", None)):
        # Another fold of a scorer that takes no other links would cost a training.
        just_one = not isinstance(lister.scorer, Inductive)
        splits = validation_splits(
            graph, limits, confidence, validation_fraction, lister.rule.seed or 0, just_one
        )
        validation = Validation([_fold(lister, split, retrain) for split in splits], graph.num_nodes)
    is_sample = len(listed_sources(graph, lister.rule)) < len(graph.sources)
    return Requirements(limits, graph.population, lister.k, validation, confidence, is_sample)


def _fold(lister: Lister, split: Split, retrain: Callable[[Graph], Scorer]) -> ValidationFold:
    graph, scorer = lister.graph, lister.scorer
    without = scorer.for_graph(split.train) if isinstance(scorer, Inductive) else retrain(split.train)
    links = graph.arcs(split.pairs[split.labels])
    links = links[np.isin(links[:, 0], listed_sources(graph, lister.rule))]
    return ValidationFold(
        Lister(without, split.train, lister.rule, lister.k).shortlists(np.unique(links[:, 0])), links
    )
