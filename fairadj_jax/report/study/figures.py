"""A study's figures. Each is None where the runs hold nothing for it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from fairadj_jax.data.records import pair_kinds
from fairadj_jax.report.study import list_rows, measures, plots
from fairadj_jax.report.study.entries import Entry, Study, by_method
from fairadj_jax.report.study.findings import papers_rows

_MOST_LINES = 9
_LIST_GAPS = ("hit_gap", "exposure_gap", "ndcg_gap")
# A study plots the first of these utilities that it has, against each of its gaps.
_TRADEOFFS: dict[str, tuple[str, ...]] = {
    "accuracy": ("sp_gap", "eo_gap", "oae_gap"),
    "auc": ("dp_gap", "fnr_gap+tnr_gap", "rank_dp_gap"),
}


class Chart(NamedTuple):
    name: str
    title: str
    caption: str
    figure: Figure


def charts_of(study: Study) -> list[Chart]:
    """The first is the one that opens the page."""
    entries = _featured(study.entries)
    left_out = len(study.entries) - len(entries)
    remark = f" For clarity it leaves out {left_out} of {len(study.entries)} settings." if left_out else ""
    details = filter(
        None, (make(study, entries) for make in (_diversity, _balance, _scores, _weights, _training))
    )
    leading = [_limits(study), _lists(study)]
    leading.insert(0 if papers_rows(study) and leading[0] is None else len(leading), _tradeoff(study))
    return [*filter(None, leading), *(c._replace(caption=c.caption + remark) for c in details)]


def _featured(entries: Sequence[Entry]) -> list[Entry]:
    """As many as one panel can show: methods take turns, each giving its last setting, then its first."""
    turns = itertools.zip_longest(*(family[-1:] + family[:-1] for family in by_method(entries).values()))
    chosen = [entry for turn in turns for entry in turn if entry is not None][:_MOST_LINES]
    return [entry for entry in entries if entry in chosen]


def _lists(study: Study) -> Chart | None:
    entries = [entry for entry in study.entries if entry.list_facts] + list_rows.heuristics(study)
    gaps = [
        gap
        for gap in _LIST_GAPS
        if any(np.isfinite(entry.values(gap) + entry.values("ndcg")).any() for entry in entries)
    ]
    if not gaps:
        return None
    caption = (
        "The lists that people would see. Up and left is better. Marks are means and faint dots are splits."
    )
    return Chart(
        "lists", "The lists: accuracy against fairness", caption, _against_gaps(entries, "ndcg", gaps, 100)
    )


def _limits(study: Study) -> Chart | None:
    limits = {
        entry: facts["limits"]
        for entry in study.entries
        for facts in entry.list_facts.values()
        if "limits" in facts
    }
    entries = _featured([entry for entry in limits if np.isfinite(entry.values("ndcg")).any()])
    gaps = list(dict.fromkeys(gap for entry in entries for gap in limits[entry]))
    if not gaps:
        return None
    figure, panels = plots.panels(len(gaps))
    for axes, gap in zip(panels, gaps, strict=True):
        for position, entry in enumerate(entries):
            style = plots.style_at(position)
            way = 100 * list_rows.frontier(entry, gap), 100 * list_rows.frontier(entry, "ndcg")
            axes.plot(*way, gid=entry.label, markevery=[-1], **style)  # type: ignore[arg-type]
            axes.scatter(*way, s=16, facecolors="white", edgecolors=style["color"], zorder=1.9)
            if gap in limits[entry]:
                axes.axvline(
                    100 * limits[entry][gap]["limit"], color=style["color"], linestyle=":", linewidth=1
                )
        for entry in list_rows.heuristics(study):
            point = (100 * entry.summary(key)[0] for key in (gap, "ndcg"))
            axes.plot(*point, "*", color="#555555", markersize=10, gid=entry.label)
        axes.set(xlabel=f"{gap} ×100 (lower is fairer)", ylabel="ndcg ×100")
        axes.set_xlim(left=0)
    plots.add_legend(figure)
    caption = (
        "Each line runs from the free lists to the limited ones (the filled mark) as the offsets grow in "
        "equal steps, on held-out links. A fair graph's starts at the plain graph. "
        "Dotted lines are the limits."
    )
    return Chart("limits", "The price of the limits", caption, figure)


def _against_gaps(entries: Sequence[Entry], utility: str, gaps: Sequence[str], scale: float) -> Figure:
    figure, panels = plots.panels(len(gaps))
    for axes, gap in zip(panels, gaps, strict=True):
        plots.draw_tradeoff(axes, plots.series_of(entries), gap, utility, scale)
    plots.add_legend(figure)
    plots.thin_labels(figure)
    return figure


def _tradeoff(study: Study) -> Chart | None:
    utility = next(key for key in _TRADEOFFS if key in study.metric_names)
    gaps, scale = _TRADEOFFS[utility], 100 if study.in_percent else 1
    if all(np.isnan(entry.values(gap)).all() for entry in study.entries for gap in gaps):
        return None
    theirs = [Entry(row.label, {}, (), {0: row.means}, label=row.label) for row in papers_rows(study)]
    theirs = [entry for entry in theirs if utility in entry.metrics[0]]
    if theirs and len(study.entries) == 1:
        gaps = tuple(gap for gap in gaps if np.isfinite(theirs[0].values(gap)).all())
    figure = _against_gaps([*study.entries, *theirs], utility, gaps, scale)
    caption = "Up and left is better. Marks are means, faint dots are splits, and numbers are the knob."
    if void := [entry.label for entry in study.entries if entry.caveats.failures]:
        caption += f" These learned nothing, so their small gaps are no success: {'; '.join(void)}."
    if "dp_gap" in gaps:
        caption += " Merely scaling the logits down shrinks dp_gap, and leaves the other gaps as they are."
    return Chart("tradeoff", "Utility against fairness", caption, figure)


def _diversity(study: Study, entries: Sequence[Entry]) -> Chart | None:
    curves = {entry: measures.diversity(study, entry) for entry in entries}
    names = ("inter pairs ÷ intra pairs", "share that are true links")
    figure = _curve_panels(curves, 100 * measures.TOP_FRACTIONS, "top % of the pairs by score", names)
    caption = "How mixed the top-scored held-out pairs are, and how many are true links; means over splits."
    return Chart("diversity", "The top-scored links", caption, figure) if figure else None


def _balance(study: Study, entries: Sequence[Entry]) -> Chart | None:
    curves = {entry: measures.balance(study, entry) for entry in entries}
    figure = _curve_panels(curves, measures.CLUSTER_COUNTS, "clusters", ("mean balance", "lowest balance"))
    caption = (
        "K-means on the embeddings. A cluster's balance is its smallest group's count ÷ its largest's, so it "
        f"is 0 once any group is absent. Means over the first {measures.CLUSTERED_SPLITS} splits at most."
    )
    return Chart("balance", "Balance of clusters", caption, figure) if figure else None


def _curve_panels(
    curves: Mapping[Entry, np.ndarray | None], x: np.ndarray, x_name: str, y_names: Sequence[str]
) -> Figure | None:
    if all(values is None for values in curves.values()):
        return None
    figure, panels = plots.panels(len(y_names))
    for row, axes in enumerate(panels):
        axes.set(xlabel=x_name, ylabel=y_names[row], xticks=x)
        for position, (entry, values) in enumerate(curves.items()):
            if values is not None:
                axes.plot(x, values[row], gid=entry.label, **plots.style_at(position))  # type: ignore[arg-type]
    plots.add_legend(figure)
    return figure


def _scores(study: Study, entries: Sequence[Entry]) -> Chart | None:
    splits = {entry: s for entry in entries if (s := study.scored_pairs(entry, min(entry.metrics)))}
    if not splits:
        return None
    figure, panels = plots.panels(len(splits), height=2.7)
    levels = np.linspace(0, 1, 201)
    for axes, (entry, split) in zip(panels, splits.items(), strict=True):
        intra, inter = pair_kinds(study.graph.groups, split.pairs)
        kinds = (("intra", intra, plots.COLOURS[0]), ("inter", inter, plots.COLOURS[1]))
        truths = (("true links", split.labels, "-"), ("non-links", ~split.labels, "--"))
        for (kind, of_kind, colour), (truth, of_truth, dashes) in itertools.product(kinds, truths):
            if (scores := split.scores[of_kind & of_truth]).size:
                quantiles = np.quantile(scores, levels, method="inverted_cdf")
                axes.plot(quantiles, levels, dashes, color=colour, gid=f"{kind} {truth}")
        axes.set(title=plots.wrapped(entry.label), xlabel="score", ylabel="share at or below")
    if not any(axes.lines for axes in panels):
        return None
    plots.add_legend(figure)
    caption = (
        "Distribution functions on the first split. The greatest vertical distance between the solid lines "
        "is fnr_gap, and between the dashed ones tnr_gap."
    )
    return Chart("scores", "Scores of intra and inter pairs", caption, figure)


def _weights(study: Study, entries: Sequence[Entry]) -> Chart | None:
    bars: dict[str, np.ndarray] = {}
    start = None
    for entry in entries:
        shares = measures.weight_shares(study, entry)
        if shares is not None and not np.array_equal(*shares):
            if start is None or not np.allclose(start, shares[0], atol=0.002):
                bars["before learning" + (f": {entry.label}" if bars else "")] = start = shares[0]
            bars[entry.label] = shares[1]
    if not bars:
        return None
    figure, (axes,) = plots.panels(1)
    figure.set_size_inches(9, 0.7 + 0.45 * len(bars))
    widths = 100 * np.array(list(bars.values()))
    colours = ("#8a94a3", *plots.COLOURS[:2], "#222222")
    for column in np.flatnonzero(widths.any(axis=0)):
        lefts, kind = widths[:, :column].sum(axis=1), measures.WEIGHT_KINDS[column]
        drawn = axes.barh(range(len(bars)), widths[:, column], left=lefts, color=colours[column], gid=kind)
        axes.bar_label(drawn, fmt=lambda w: f"{w:.1f}" * int(w > 4), label_type="center", color="white")
    axes.set_yticks(range(len(bars)), [plots.wrapped(name) for name in bars])
    axes.set(xlabel="% of all weight", xlim=(0, 100))
    axes.invert_yaxis()
    axes.grid(False)
    plots.add_legend(figure)
    caption = "Where the weight of the row-stochastic adjacency lies; means over splits."
    return Chart("weights", "How weight moved", caption, figure)


def _training(study: Study, entries: Sequence[Entry]) -> Chart | None:
    histories = {entry: measures.training_curves(entry) for entry in entries}
    names = list(dict.fromkeys(name for curves in histories.values() for name in curves))
    if not names:
        return None
    figure, panels = plots.panels(len(names), columns=2 if len(names) == 4 else 3)
    for axes, name in zip(panels, names, strict=True):
        for position, (entry, curves) in enumerate(histories.items()):
            if name in curves:
                axes.plot(*curves[name], gid=entry.label, color=plots.style_at(position)["color"])
        values = np.concatenate([curves[name][1] for curves in histories.values() if name in curves])
        axes.set(xlabel="step", ylabel=name)
        if np.all(values > 0) and values.max() > 30 * values.min():
            axes.set_yscale("log")
            # The default labels are TeX, which is off.
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("")
    plots.add_legend(figure)
    caption = "On the first split. Methods have different losses, so compare shapes and not heights."
    return Chart("training", "Training curves", caption, figure)
