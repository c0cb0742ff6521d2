"""The tables of docs/results.md, as Markdown. A run that is missing leaves no row."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from fairadj_jax.report.render.markup import TextTable
from fairadj_jax.report.render.numbers import number
from fairadj_jax.report.study.entries import Entry, shown_value
from fairadj_jax.report.study.published import is_worse
from fairadj_jax.report.study.tables import compare, difference_cell
from paper.parts import ABLATIONS, FEW, PAPER_GRAPHS, PARITY_GRAPHS, SHORT_STEPS, SMALL_GRAPHS
from paper.results import GRAPH_NAMES, METHOD_NAMES, Results, first_splits, published

_METRICS = ("auc", "ap", "dp_gap", "true_gap", "false_gap", "fnr_gap", "tnr_gap")
_THE_PAPER = "↳ the paper"


def methods(results: Results, graph: str) -> str:
    """Each of our rows, then the paper's."""
    rows = []
    for name, method, settings, paper_setting in _rows_of(graph):
        theirs = published("link_prediction", dataset=graph, method=method, setting=paper_setting)
        paper_row = next(iter(theirs.to_dict("records")), None)
        if entry := results.find(graph, method, settings):
            cells = [_cell(entry, key) + "‡" * falls_short(entry, key, paper_row) for key in _METRICS]
            rows.append([name, str(len(entry.metrics)), *cells])
            if paper_row and "fair.support" not in settings:
                rows.append(
                    [_THE_PAPER, str(paper_row["splits"]), *(f"{paper_row[k]:.2f}" for k in _METRICS)]
                )
    return _markdown(["Method", "Splits", *_METRICS], rows)


def falls_short(entry: Entry, metric: str, paper_row: Mapping[str, Any] | None) -> bool:
    """Whether our mean is worse than the paper's by more than two of its standard deviations."""
    if paper_row is None:
        return False
    return is_worse(metric, 100 * entry.mean(metric), paper_row[metric], paper_row[f"{metric}_std"])


def entries_added(results: Results) -> str:
    """In words, for each graph on which the released projection was run."""
    phrases = []
    for graph in PAPER_GRAPHS:
        if entry := results.find(graph, "fairadj", {"fair.support": "all"}):
            added = np.mean([split.record.notes["entries_added"] for split in entry.splits.values()])
            phrases.append(f"{added:,.0f} on {GRAPH_NAMES[graph].partition(',')[0]}")
    return " and ".join(phrases) or "(not run)"


def gains(results: Results) -> str:
    """FairAdj+ minus FairAdj."""
    keys = ("auc", "dp_gap", "fnr_gap", "tnr_gap")
    rows = []
    for graph in SMALL_GRAPHS:
        plus, plain = results.find(graph, "fairadj_plus"), results.find(graph, "fairadj", {"fair.steps": 20})
        if plus and plain:
            (found,) = compare(plain, [plus], keys)
            rows.append([GRAPH_NAMES[graph], *(difference_cell(found.differences[key]) for key in keys)])
    return _markdown(["Graph", *keys], rows)


def ablation(results: Results) -> str:
    """On the splits that all of a graph's variants share."""
    keys = ("auc", "fnr_gap+tnr_gap")
    rows = []
    for graph in PAPER_GRAPHS:
        variants = (results.find(graph, "fairadj_plus", settings) for settings in ABLATIONS.values())
        entries = [entry for entry in (results.find(graph, "vgae"), *variants) if entry]
        if len(entries) > len(ABLATIONS):
            count = min(len(entry.metrics) for entry in entries)
            rows.append(
                [GRAPH_NAMES[graph], str(count), *(_means(first_splits(e, count), keys) for e in entries)]
            )
    return _markdown(["Graph", "Splits", "VGAE", *ABLATIONS], rows)


def parity(results: Results) -> str:
    keys = ("auc", "dp_gap", "rank_dp_gap", "fnr_gap", "tnr_gap")
    rows = []
    for graph in PARITY_GRAPHS:
        for entry in results.along(graph, "fairadj_plus", "plus.penalty", {"plus.criterion": "parity"}):
            penalty, splits = shown_value(entry.settings["plus.penalty"]), str(len(entry.metrics))
            rows.append([GRAPH_NAMES[graph], penalty, splits, *(number(entry.mean(key)) for key in keys)])
    return _markdown(["Graph", "plus.penalty", "Splits", *keys], rows)


def _rows_of(graph: str) -> Iterator[tuple[str, str, dict[str, Any], str]]:
    """Each row's name, method and overrides, and the setting that the authors' table gives it."""
    for method in ("vgae", "node2vec", "fairwalk"):
        yield METHOD_NAMES[method], method, {}, ""
    for steps in (SHORT_STEPS.get(graph), 20):
        yield f"FairAdj, T₂={steps}", "fairadj", {"fair.steps": steps}, f"T2={steps}"
    yield "FairAdj, released projection", "fairadj", {"fair.support": "all"}, "T2=20"
    for method in ("adamic_adar", "fairadj_plus"):
        yield METHOD_NAMES[method], method, {}, ""


def _cell(entry: Entry, metric: str) -> str:
    """A few splits say too little of a deviation to show it."""
    return entry.cell(metric) if len(entry.metrics) > FEW else number(entry.mean(metric))


def _means(entry: Entry, metrics: Sequence[str]) -> str:
    return " / ".join(number(entry.mean(metric)) for metric in metrics)


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return TextTable(header, rows).markdown().rstrip() if rows else "Not run."
