"""The simplest rival of learned weights: one constant that every inter link's weight is multiplied by."""

import dataclasses

import numpy as np

from fairadj_jax.data.records import Graph, pair_kinds
from fairadj_jax.data.splits import Split
from fairadj_jax.links.scorers.walk import WeightedWalk, row_stochastic
from fairadj_jax.links.serving.listing import Lister, ListRule
from fairadj_jax.lists.candidates import Candidates
from fairadj_jax.metrics.lists import measure_lists
from fairadj_jax.metrics.table import metric_of

_CONSTANTS = (1, 1.25, 1.5, 2, 3, 5, 10, 0.5)
_MOST_SOURCES = 5000


def with_constant(walk: WeightedWalk, graph: Graph, constant: float) -> WeightedWalk:
    """The same recommender on the plain weights, with those of inter links times the constant."""
    entries = walk.adjacency
    inter = pair_kinds(graph.groups, np.stack([entries.rows, entries.cols], axis=1))[1]
    return dataclasses.replace(
        walk, weights=row_stochastic(walk.plain, walk.plain.data * np.where(inter, constant, 1))
    )


def best_constant(walk: WeightedWalk, fold: Split, rule: ListRule) -> float:
    """The one that comes closest to the limits on this validation fold, and of those the most accurate.

    It is judged by the limits on intra and inter pairs if there are any, since those are what it can move.
    """
    graph, links = fold.train, fold.train.arcs(fold.pairs[fold.labels])
    sources = np.sort(np.random.default_rng(rule.seed).permutation(graph.sources)[:_MOST_SOURCES])
    links = links[np.isin(links[:, 0], sources)]
    keys = [key for key in rule.limits if metric_of(key).grouped_by == "pairs"] or rule.limits

    def shortfall(constant: float) -> tuple[float, float]:
        lister = Lister(with_constant(walk, graph, constant), graph, ListRule(rule.k, rule.seed), rule.k)
        entries = Candidates.joined(block.entries for block in lister.lists(sources))
        found = measure_lists(entries.pairs, links, graph.population, rule.k, sources)
        return sum(np.fmax(found.get(key, 0) - rule.limits[key], 0) for key in keys), -np.nan_to_num(
            found["ndcg"]
        )

    return float(min(_CONSTANTS, key=shortfall))
