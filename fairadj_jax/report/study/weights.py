"""What a fair graph's weights did, for `train` and the report. `splits` are the facts of their lists."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from fairadj_jax.data.records import Graph
from fairadj_jax.metrics.gaps import is_measurable
from fairadj_jax.report.render.numbers import mean_cell, number
from fairadj_jax.runs.folder import summarise

Splits: TypeAlias = Sequence[Mapping[str, Any]]
Rows: TypeAlias = tuple[list[str], list[list[str]]]

_MOST_GROUPS = 6


def free_label(lists: Mapping[str, Any]) -> str:
    """What the lists are called that a run's limited ones are set beside."""
    return "plain graph" if "weights" in lists else "without limits"


def comparison(splits: Splits) -> Rows:
    """Each recommender on the plain graph, with one constant on inter links, and on the learned weights."""
    first = splits[0]["weights"]
    keys = list(dict.fromkeys(["ndcg", "hit_inter", "hit_gap", "exposure_gap", *splits[0].get("limits", ())]))
    constants = sorted({split["weights"]["constant"] for split in splits})
    labels = {
        "plain": "plain",
        "constant": f"inter × {constants[0]:g}" + f" to {constants[-1]:g}" * (len(constants) > 1),
        "learned": f"learned for {first['recommender']}",
    }
    rows = []
    for recommender in ("walk", "pagerank"):
        for name, label in labels.items():
            found = summarise([split["weights"]["lists"][recommender][name] for split in splits])
            cells = (mean_cell(found["mean"][key], found["std"][key], len(splits), True) for key in keys)
            rows.append([recommender, label, *cells])
    return ["recommender", "weights", *keys], rows


def sentences(splits: Splits) -> Iterator[str]:
    first, facts = splits[0], [split["weights"] for split in splits]
    yield "The constant on inter links was chosen on validation links."
    if (sample := first["weights"]["pagerank_sources"]) < first["sources"]:
        yield f"PageRank's rows are for a seeded sample of {sample:,} sources."
    if removed := np.mean([each["removed"] for each in facts]):
        yield f"{removed:.1%} of the links' directions have a weight of 0."
    auc = summarise([each["leakage"] for each in facts])["mean"]
    if np.isfinite(auc["learned"]):
        yield (
            "Weights can reveal groups. Someone who knows the others' groups tells a person's with an auc of "
            f"{number(auc['plain'])} from the links alone, and {number(auc['learned'])} with the weights."
        )


def moved(graph: Graph, models: Sequence[Mapping[str, np.ndarray]]) -> Rows:
    """Of the weight that leaves each group, the share that goes to each: plain, learned, and the change."""
    sizes = np.bincount(graph.groups + 1, minlength=len(graph.group_names) + 1)[1:]
    largest = np.argsort(-sizes, kind="stable")[:_MOST_GROUPS]
    shown = np.sort(largest[is_measurable(sizes[largest])])
    names = [*(graph.group_names[group] for group in shown), "(others and unknown)"]
    codes = np.where(np.isin(graph.groups, shown), np.searchsorted(shown, graph.groups), len(shown))
    totals = np.zeros((2, len(names), len(names)))
    for model in models:
        for total, weights in zip(totals, ("initial_weights", "weights"), strict=True):
            np.add.at(total, (codes[model["rows"]], codes[model["cols"]]), model[weights])
    plain, learned = totals / np.maximum(totals.sum(axis=2, keepdims=True), 1e-12)
    rows = [
        [
            names[at[0]],
            names[at[1]],
            number(plain[at]),
            number(learned[at]),
            number(learned[at] - plain[at], signed=True),
        ]
        for at in zip(*np.nonzero(plain + learned), strict=True)
    ]
    return ["from", "to", "plain", "learned", "change"], rows
