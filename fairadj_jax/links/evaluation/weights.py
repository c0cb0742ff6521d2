"""What learned edge weights did: beside simpler ones under both recommenders, and to each pair of groups."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from fairadj_jax.data.records import Graph
from fairadj_jax.links.fair_graph.constant import with_constant
from fairadj_jax.links.scorers.walk import RECOMMENDERS, WeightedWalk
from fairadj_jax.metrics.leakage import group_leakage

# A PageRank list costs a pass over all links for each step, so a large graph gets a sample of the lists.
_LISTS_TIMES_LINKS, _FEWEST_LISTS = 2e9, 500

Measure = Callable[[WeightedWalk, int | None], dict[str, float]]


def describe_weights(learned: WeightedWalk, graph: Graph, measure: Measure) -> dict[str, Any]:
    """`measure` gives the metrics of a recommender's lists, for at most so many sources."""
    weightings = {
        "plain": learned.on_plain_graph(),
        "constant": with_constant(learned, graph, learned.facts["inter_constant"]),
        "learned": learned,
    }
    most = {"walk": None, "pagerank": max(int(_LISTS_TIMES_LINKS / learned.plain.nnz), _FEWEST_LISTS)}
    return {
        "recommender": learned.recommender,
        "constant": learned.facts["inter_constant"],
        "pagerank_sources": most["pagerank"],
        "lists": {
            recommender: {
                name: measure(dataclasses.replace(walk, recommender=recommender), most[recommender])
                for name, walk in weightings.items()
            }
            for recommender in RECOMMENDERS
        },
        "removed": float(np.mean(learned.weights.data == 0)),
        "leakage": _leakage(learned, graph),
    }


def _leakage(learned: WeightedWalk, graph: Graph) -> dict[str, float]:
    """How well a probe that knows the others' groups tells a person's: from the links, and the weights."""
    known = np.flatnonzero(graph.groups >= 0)
    members = sparse.csr_array(
        (np.ones(len(known)), (known, graph.groups[known])), (graph.num_nodes, len(graph.group_names))
    )
    plain, moved = learned.plain, learned.weights - learned.plain
    of_links = [plain @ members, plain.T @ members]
    features = {"plain": of_links, "learned": [*of_links, moved @ members, moved.T @ members]}
    probes = {
        name: group_leakage(
            dataclasses.replace(
                graph, features=sparse.hstack(parts, format="csr"), feature_names=(), sensitive_features=()
            )
        )
        for name, parts in features.items()
    }
    return {name: probe.auc if probe else np.nan for name, probe in probes.items()}
