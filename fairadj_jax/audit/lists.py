"""The audit of any recommender, from the lists that it served."""

import numpy as np

from fairadj_jax.audit.inputs import NodeSource, Population, Record, Sensitive
from fairadj_jax.audit.result import Audit
from fairadj_jax.audit.served import read_candidates, read_links, read_served
from fairadj_jax.config.reading import DEFAULT_READING, ReadOptions
from fairadj_jax.errors import InputError, keeping_notices, option
from fairadj_jax.io.tables import TableSource
from fairadj_jax.io.tables.table import listing
from fairadj_jax.lists.floors import Shares, parse_shares
from fairadj_jax.metrics.gaps import NamedGroups
from fairadj_jax.metrics.intervals import DEFAULT_STATISTICS, Estimate, Statistics, estimate
from fairadj_jax.metrics.list_totals import ListTotals
from fairadj_jax.metrics.ndkl import ndkl_sample
from fairadj_jax.metrics.ranking import occurrence
from fairadj_jax.metrics.table import METRICS, keys_of


def audit_lists(
    lists: TableSource,
    nodes: NodeSource,
    sensitive: Sensitive = None,
    *,
    k: int | None = None,
    links: "TableSource | None" = None,
    directed: bool = False,
    candidates: "TableSource | None" = None,
    target_mix: Shares = "candidates",
    reading: ReadOptions = DEFAULT_READING,
    statistics: Statistics = DEFAULT_STATISTICS,
) -> Audit:
    """Measure who a recommender shows, and to whom.

    Args:
        lists: A data frame or file with `source`, `target`, and `rank` or `score`.
        nodes: A node table with the `sensitive` column, a `Graph`, or a run folder.
        k: Look only at the top k of each list.
        links: The true links, for recall. They hold both ways unless `directed`.
        candidates: The ids that could have been recommended; every node by default.
        target_mix: What NDKL wants: `candidates`, `equal`, `graph`, or each group's share.
    """
    if k is not None and k < 1:
        raise InputError(f"{option('k')} must be at least 1.")
    with keeping_notices() as notices:
        record = Record(notices=notices)
        served = read_served(lists, nodes, sensitive, reading, record)
        population, groups = served.population, served.population.groups
        true_links = None if links is None else read_links(links, population, directed, reading, record)
        offered = read_candidates(candidates, population, reading, record)
    kept = occurrence(served.entries[:, 0]) < (k or np.inf)
    entries, record.exclusions["past_k"] = served.entries[kept], int(np.sum(~kept))
    if not (allowed := offered[entries[:, 1]]).all():
        row, target = served.rows[kept][allowed.argmin()], entries[allowed.argmin(), 1]
        where, name = served.table.where(row), population.nodes.ids[target]
        raise InputError(f"{where}: {name!r} is not among the {option('candidates')}.")

    k = k or int(np.bincount(entries[:, 0]).max())
    asked = entries[:0] if true_links is None else true_links[np.isin(true_links[:, 0], entries[:, 0])]
    users = NamedGroups(groups, population.group_names)
    totals = ListTotals(entries, asked, users, k, offered, None, directed, statistics.min_cell)
    sample, tables = totals.sample(), totals.tables()
    mix = _target_mix(target_mix, population, offered, true_links)
    figures = estimate(sample, statistics, {}) | estimate(
        ndkl_sample(sample, entries, len(groups), mix), statistics, {}
    )
    if true_links is None:
        figures |= {key: Estimate(note="needs the true links") for key in figures if METRICS[key].needs_truth}
    unseen = offered & (np.bincount(entries[:, 1], minlength=len(groups)) == 0)
    left_out = [row["group"] for row in tables["targets"] if row["candidates"] and not row["places"]]
    unserved = [row["group"] for row in tables["sources"] if not row["lists"]]
    remarks = [
        left_out and f"Nobody of {listing(left_out)} is ever recommended. Any gate fails on that.",
        unserved and f"Nobody of {listing(unserved)} has a list, so no figure says how they are served.",
        figures["recall"].value == 0
        and "No true link is in any list. Were those links kept from being offered?",
        unseen.any() and f"{unseen.sum():,} of {offered.sum():,} candidates are in no list.",
    ]
    return Audit(
        kind="lists",
        metrics={key: figures[key] for key in keys_of("lists") if key in figures},
        tables=tables,
        coverage=population.coverage(entries),
        settings={
            "sensitive": population.sensitive,
            "order": served.columns.rank or served.columns.score or "as in the file",
            "k": int(np.bincount(entries[:, 0]).max()),
            "target_mix": target_mix if isinstance(target_mix, str | float) else dict(target_mix),
            "directed": None if true_links is None else directed,
        },
        statistics=statistics,
        record=record,
        remarks=[remark for remark in remarks if remark],
        groups_left_out=left_out,
        never_recommended=population.nodes.ids[unseen].tolist(),
    )


def _target_mix(
    chosen: Shares, population: Population, offered: np.ndarray, links: np.ndarray | None
) -> np.ndarray:
    """[G + 1, G] the wanted shares in the lists of each group, and last in those of an unknown group."""
    size, asked = len(population.group_names), option("target_mix")
    columns = population.groups % (size + 1)
    candidates = np.bincount(columns[offered], minlength=size + 1)[:-1]
    weights = np.tile(candidates.astype(float), (size + 1, 1))
    if chosen == "equal":
        weights = np.sign(weights)
    elif chosen == "graph":
        edges = population.edges
        links = links if edges is None else np.concatenate([edges, edges[:, ::-1]])
        if links is None:
            raise InputError(f"{asked}=graph needs a graph: give a run, or {option('links')}.")
        counts = np.bincount(columns[links] @ [size + 1, 1], minlength=(size + 1) ** 2).reshape(size + 1, -1)
        weights[:-1] = counts[:-1, :-1] + 1  # One link more, since a share of 0 would make NDKL infinite.
    elif chosen != "candidates":
        if isinstance(chosen, str) and "=" not in chosen:
            raise InputError(f"{asked} takes candidates, equal, graph or F=0.5,M=0.5, not {chosen!r}.")
        weights[:] = parse_shares(chosen, population.group_names, "target_mix")
        if abs(weights[0].sum() - 1) > 0.02 or not weights[0, candidates > 0].all():
            raise InputError(f"{asked} needs a share above 0 for each group, and shares that add up to 1.")
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
