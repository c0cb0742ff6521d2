"""What `train` says of a finished run: its metrics beside the others', and what its limits did."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairadj_jax.lists.limits import stored_results
from fairadj_jax.metrics.table import in_percent, keys_of
from fairadj_jax.report.limits import limit_sentences, limits_table
from fairadj_jax.report.render.numbers import bare_key, mean_cell, number
from fairadj_jax.report.study import weights
from fairadj_jax.report.study.caveats import Caveats
from fairadj_jax.report.study.published import Published, comparison
from fairadj_jax.runs.folder import summarise

Splits = Sequence[Mapping[str, Any]]

_BRIEF = ("ndcg", "hit_gap", "exposure_gap")
_BY_ATTRIBUTE = ("hit_gap", "exposure_gap", "inter_share_gap", "ndcg_gap")
_IN_JSON_ALONE = ("served", "served_gap")
_GROUPS_SHOWN = 12
_SMALL_GROUPS = {
    "set_aside": "Too small to measure, so in no gap between groups",
    "pooled": "Too small to measure alone, so measured as one group",
}
_FACT_SENTENCES = {
    "loss": "The reconstruction loss was the {loss} one.",
    "weight_moved": "Training moved {weight_moved:.1%} of the edge weight.",
    "entries_added": "The projection added {entries_added:,} entries to the graph.",
    "penalty": "The fairness knob was plus.penalty={penalty:g}.",
    "shift": "The validated constant added {shift:+.3g} to the logits of inter pairs.",
}


class Block(NamedTuple):
    """A table for the terminal, and the sentences that follow it."""

    header: list[str]
    rows: list[list[str]]
    sentences: Sequence[str] = ()
    text_columns: int = 1


def summary_blocks(
    metrics: Mapping[str, Splits],
    facts: Splits,
    caveats: Sequence[Caveats] = (),
    paper: Sequence[Published] = (),
    confidence: float | None = None,
) -> list[Block]:
    """`metrics` holds each method's splits, the run's own first; `facts` are those of its splits.

    With a `paper`'s rows, its columns come first and the lists are brief. `confidence` is the limits'.
    """
    own = next(iter(metrics))
    means = summarise(metrics[own])["mean"]
    lists = [split["lists"] for split in facts if "lists" in split]
    # The gaps at a threshold and the ranks by kind of link are left to `report`.
    left_out = keys_of("lists", "threshold")
    shown = [key for key in means if bare_key(key) in (key, *_BY_ATTRIBUTE) and key not in _IN_JSON_ALONE]
    keys = [key for key in shown if bare_key(key) not in left_out and not key.endswith(("_intra", "_inter"))]
    if paper:
        first = _means("metric", metrics, list(paper[0].means), caveats)
        first = Block(
            [*first.header, *(row.label for row in paper)],
            [[*cells, *(row.cell(cells[0]) for row in paper)] for cells in first.rows],
            [*comparison(own, means, paper), paper[0].source],
        )
        rest = [key for key in keys if key not in paper[0].means]
        brief = _top(metrics, lists, _BRIEF) if lists else _means("others", metrics, rest, caveats)
        blocks = [first, brief]
    else:
        blocks = [_means("metric", metrics, keys, caveats)]
        if lists:
            of_limits = [_limits(lists, confidence), _gains_and_losses(lists)] if "limits" in lists[0] else []
            top = _top(metrics, lists, [key for key in shown if bare_key(key) in keys_of("lists")])
            if "weights" in lists[0]:
                of_limits.append(Block(*weights.comparison(lists), list(weights.sentences(lists)), 2))
            blocks = [top, *of_limits, *blocks]
    return [block for block in blocks if block.rows]


def remarks(facts: Splits) -> Iterator[str]:
    """What the run chose or did on its first split."""
    first = facts[0]
    yield from (sentence.format(**first) for key, sentence in _FACT_SENTENCES.items() if first.get(key))
    if budget := first.get("budget"):
        met = sum(split["budget"]["met"] for split in facts)
        yield (
            f"The budget {budget['metric']} ≤ {budget['limit']:g} was met on validation edges in {met} of "
            f"{len(facts)} splits."
        )


def _means(
    title: str, columns: Mapping[str, Splits], keys: Sequence[str], caveats: Sequence[Caveats] = ()
) -> Block:
    """A row for each of the keys that some column defines."""
    summaries = [(summarise(splits), len(splits)) for splits in columns.values()]
    rows = []
    for key in (key for key in keys if any(np.isfinite(s["mean"].get(key, np.nan)) for s, _ in summaries)):
        cells = [
            mean_cell(s["mean"].get(key, np.nan), s["std"].get(key, np.nan), n, in_percent(s["mean"]))
            for s, n in summaries
        ]
        rows.append(
            [
                key,
                *(c.beside(key, cell) for c, cell in zip(caveats, cells, strict=False)),
                *cells[len(caveats) :],
            ]
        )
    return Block([title, *columns], rows)


def _top(metrics: Mapping[str, Splits], lists: Splits, keys: Sequence[str]) -> Block:
    own = next(iter(metrics))
    columns = {own: metrics[own]}
    if "limits" in lists[0]:
        columns[weights.free_label(lists[0])] = [split["frontier"][0] for split in lists]
    heuristic = {lists[0]["heuristic"]["method"]: [split["heuristic"]["metrics"] for split in lists]}
    columns |= {name: splits for name, splits in (dict(metrics) | heuristic).items() if name != own}
    return _means(f"top {lists[0]['k']}", columns, keys)._replace(
        sentences=[*_worst_off(lists, keys), *_about_lists(lists[0])]
    )


def _about_lists(lists: Mapping[str, Any]) -> Iterator[str]:
    if lists["sources"] < lists["of"]:
        yield f"The lists are a seeded sample: {lists['sources']:,} of the {lists['of']:,} sources."
    for key, sentence in _SMALL_GROUPS.items():
        if small := lists.get(key):
            more = f" and {len(small) - _GROUPS_SHOWN:,} more" * (len(small) > _GROUPS_SHOWN)
            yield f"{sentence}: {', '.join(map(repr, small[:_GROUPS_SHOWN]))}{more}."


def _worst_off(lists: Splits, keys: Sequence[str]) -> Iterator[str]:
    """The group that is so most often, over the splits."""
    named = {
        key: [split["worst_off"][key] for split in lists if key in split.get("worst_off", ())] for key in keys
    }
    if worst := [f"{statistics.mode(groups)!r} in {key}" for key, groups in named.items() if groups]:
        yield f"Worst off: {'; '.join(worst)}."


def _limits(lists: Splits, confidence: float | None) -> Block:
    results = [stored_results(split["limits"]) for split in lists]
    return Block(*limits_table(results), list(limit_sentences(results, confidence, "lists.confidence")))


def _gains_and_losses(lists: Splits) -> Block:
    def by_name(when: str, figure: str) -> dict[str, float]:
        return summarise([split[when][figure] for split in lists])["mean"]

    free, limited = (summarise([split["frontier"][end] for split in lists])["mean"] for end in (0, -1))
    changes = {
        f"{kind} links found": (free[f"hit_{kind}"], limited[f"hit_{kind}"])
        for kind in ("inter", "intra")
        if f"hit_{kind}" in free
    }
    for figure, label in (("exposure", "share of exposure: "), ("ndcg", "ndcg of the lists of: ")):
        before, after = by_name("before", figure), by_name("after", figure)
        most_changed = sorted(before, key=lambda name: -np.nan_to_num(abs(after[name] - before[name])))
        shown = [name for name in before if name in most_changed[:_GROUPS_SHOWN]]
        changes |= {label + (name or "(unknown)"): (before[name], after[name]) for name in shown}
    rows = [
        [label, number(was), number(now), number(now - was, signed=True)]
        for label, (was, now) in changes.items()
        if not np.isnan(was)
    ]
    after_label = "learned" if "weights" in lists[0] else "with them"
    sentences = list(_price(free, limited, lists[0]["limits"]))
    return Block(
        ["who gained and lost", weights.free_label(lists[0]), after_label, "change"], rows, sentences
    )


def _price(
    free: Mapping[str, float], limited: Mapping[str, float], limits: Mapping[str, Any]
) -> Iterator[str]:
    if free["ndcg"] > 0:
        change = limited["ndcg"] / free["ndcg"] - 1
        word = "The price" if change <= 0 else "The gain"
        yield f"{word}: ndcg from {number(free['ndcg'])} to {number(limited['ndcg'])} ({change:+.1%})."
    for stem in (key.removesuffix("gap") for key in limits if bare_key(key) == "hit_gap"):
        if f"{stem}intra" in free:
            behind, ahead = sorted(("intra", "inter"), key=lambda kind: free[stem + kind])
            if limited[stem + behind] <= free[stem + behind] and limited[stem + ahead] < free[stem + ahead]:
                found = f"fewer {ahead} links are found, and no more {behind} ones"
                yield f"The limit on {stem}gap levels down: {found}."
