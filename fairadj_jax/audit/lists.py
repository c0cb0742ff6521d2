"""The audit of any recommender, from the lists that it served."""

import numpy as np

from fairadj_jax.audit.evidence import remarks_of, unseen_groups, unshown_groups
from fairadj_jax.audit.inputs import NodeSource, Record, Sensitive, arguments_of
from fairadj_jax.audit.population import Items, Population
from fairadj_jax.audit.result import Audit
from fairadj_jax.audit.served import Served, read_candidates, read_links, read_served
from fairadj_jax.config.reading import DEFAULT_READING, ReadOptions
from fairadj_jax.errors import InputError, keeping_notices, option
from fairadj_jax.io.tables import TableSource
from fairadj_jax.lists.candidates import LONGEST_LIST
from fairadj_jax.lists.floors import Shares, parse_shares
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
    items: "TableSource | None" = None,
    item_sensitive: Sensitive = None,
    interactions: "TableSource | None" = None,
    item_reading: ReadOptions = DEFAULT_READING,
    reading: ReadOptions = DEFAULT_READING,
    statistics: Statistics = DEFAULT_STATISTICS,
) -> Audit:
    """Measure who a recommender shows, and to whom.

    Args:
        lists: A data frame or file with `source`, `target`, and `rank` or `score`.
        nodes: A node table with the `sensitive` column, a `Graph`, or a run folder.
        k: Look only at the top k of each list.
        links: The true links, for the quality of the lists. They hold both ways unless `directed`.
        candidates: The ids that could have been recommended; every node by default.
        target_mix: What NDKL wants: `candidates`, `equal`, `graph`, or each group's share.
        items: A table of the targets, if they are items with ids of their own. `nodes` is then the users'.
        item_sensitive: Its column of groups. Without one, the items are grouped as head and tail.
        interactions: The past (user, item) pairs that say which items are the head; by default `links`.
        item_reading: The id column, bins and unknown codes of the items' table.
    """
    if k is not None and not 1 <= k <= LONGEST_LIST:
        raise InputError(f"{option('k')} must be from 1 to {LONGEST_LIST:,}.")
    if items is not None and interactions is None and not item_sensitive:
        interactions = links
    catalogue = Items.given(items, item_sensitive, interactions, item_reading)
    with keeping_notices() as notices:
        record = Record(notices=notices)
        served = read_served(lists, nodes, sensitive, reading, record, catalogue)
        population = served.population
        directed = bool(directed or reading.directed or population.directed)
        true_links = None if links is None else read_links(links, population, directed, reading, record)
        offered = read_candidates(candidates, population, reading, record)
    if true_links is not None and interactions is not links:
        population = population.before(true_links)
    entries = _top_entries(served, k, offered, record)
    has_list, is_shown = (np.bincount(ends, minlength=len(offered)) > 0 for ends in entries.T)
    longest, min_cell = int(np.bincount(entries[:, 0]).max()), statistics.min_cell

    asked = entries[:0] if true_links is None else true_links[has_list[true_links[:, 0]]]
    item_groups = None if population.items is None else population.targets
    totals = ListTotals(
        entries, asked, population.users, k or longest, offered, item_groups, directed, min_cell
    )
    sample, mix = totals.sample(), _target_mix(target_mix, population, offered, true_links)
    found = estimate(sample, statistics, {}) | estimate(
        ndkl_sample(sample, entries, len(offered), mix), statistics, {}
    )
    if true_links is None:
        found |= {key: Estimate(note="needs the true links") for key in found if METRICS[key].needs_truth}

    coverage, objections = population.coverage(entries, record)
    left_out, unshown = unshown_groups(population.targets, offered, is_shown, min_cell)
    objections = [*unshown, *unseen_groups(population.users, has_list, min_cell, "have a list"), *objections]
    unseen, unasked = (
        offered & ~is_shown,
        0 if true_links is None else 1 - len(asked) / max(len(true_links), 1),
    )
    remarks = [
        found["recall"].value == 0
        and "No true link is in any list. Were those links kept from being offered?",
        unasked > 0.1
        and f"{unasked:.0%} of the true links are of users who have no list, and count in no figure.",
        unseen.any() and f"{unseen.sum():,} of {offered.sum():,} candidates are in no list.",
    ]
    given = {
        "lists": lists,
        "nodes": nodes,
        "sensitive": sensitive,
        "links": links,
        "k": k,
        "candidates": candidates,
        "directed": directed and not population.directed,
    }
    return Audit(
        kind="lists",
        metrics={key: found[key] for key in keys_of("lists") if key in found},
        tables={name: rows for name, rows in totals.tables().items() if rows},
        coverage=coverage,
        settings={
            "sensitive": population.sensitive,
            "order": served.columns.rank or served.columns.score or "as in the file",
            "k": longest,
            "target_mix": target_mix if isinstance(target_mix, str | float) else dict(target_mix),
            "directed": None if true_links is None else directed,
            "item_sensitive": population.item_sensitive,
        },
        statistics=statistics,
        record=record,
        remarks=[*remarks_of(objections, found), *(remark for remark in remarks if remark)],
        groups_left_out=left_out,
        never_recommended=population.ids[unseen].tolist(),
        objections=objections,
        arguments=arguments_of(reading, **given, **(catalogue.arguments() if catalogue else {})),
    )


def _top_entries(served: Served, k: int | None, offered: np.ndarray, record: Record) -> np.ndarray:
    kept = occurrence(served.entries[:, 0]) < (k or np.inf)
    entries, record.exclusions["past_k"] = served.entries[kept], int(np.sum(~kept))
    if not (allowed := offered[entries[:, 1]]).all():
        where = served.table.where(served.rows[kept][allowed.argmin()])
        name = served.population.ids[entries[allowed.argmin(), 1]]
        raise InputError(f"{where}: {name!r} is not among the {option('candidates')}.")
    return entries


def _target_mix(
    chosen: Shares, population: Population, offered: np.ndarray, links: np.ndarray | None
) -> np.ndarray:
    """[user groups + 1, target groups] the wanted shares in each group's lists, the unknown group's last."""
    targets, asked = population.targets, option("target_mix")
    candidates = targets.sizes(offered)
    weights = np.tile(candidates.astype(float), (len(population.group_names) + 1, 1))
    if chosen == "equal":
        weights = np.sign(weights)
    elif chosen == "graph":
        if (edges := population.edges) is not None:
            links = edges if population.directed else np.concatenate([edges, edges[:, ::-1]])
        if links is None:
            raise InputError(f"{asked}=graph needs a graph: give a run, or {option('links')}.")
        counts = np.zeros((len(weights), len(candidates) + 1))
        np.add.at(counts, (population.groups[links[:, 0]], targets.codes[links[:, 1]]), 1)
        weights[:-1] = counts[:-1, :-1] + 1  # One link more, since a share of 0 would make NDKL infinite.
    elif chosen != "candidates":
        if isinstance(chosen, str) and "=" not in chosen:
            raise InputError(f"{asked} takes candidates, equal, graph or F=0.5,M=0.5, not {chosen!r}.")
        weights[:] = parse_shares(chosen, targets.names, "target_mix")
        if abs(weights[0].sum() - 1) > 0.02 or not weights[0, candidates > 0].all():
            raise InputError(f"{asked} needs a share above 0 for each group, and shares that add up to 1.")
    return weights / np.maximum(weights.sum(axis=1, keepdims=True), np.finfo(float).tiny)
