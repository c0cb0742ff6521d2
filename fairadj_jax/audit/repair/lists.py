"""Repair any recommender's lists: cut its candidates to k, within limits on the gaps and floors on shares."""

import numpy as np
from scipy import special

from fairadj_jax.audit.inputs import NodeSource, Record, Sensitive
from fairadj_jax.audit.population import Items
from fairadj_jax.audit.repair.result import Repaired, revised_frame
from fairadj_jax.audit.served import Served, read_links, read_served
from fairadj_jax.config.reading import DEFAULT_READING, ReadOptions
from fairadj_jax.data.records import UNKNOWN_GROUP
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io.tables import TableSource
from fairadj_jax.lists.candidates import LONGEST_LIST, Candidates
from fairadj_jax.lists.constraints import Limits, Rehearsal, parse_limits, refuse_pointless_limits
from fairadj_jax.lists.floors import Shares, notice_lowered_floors, parse_shares, rerank
from fairadj_jax.lists.limits import fit_offsets, notice_unmet
from fairadj_jax.lists.offsets import Roster
from fairadj_jax.lists.shortlists import Shortlists
from fairadj_jax.metrics.lists import list_metrics, occurrence
from fairadj_jax.metrics.table import METRICS

_SEED = 0
_SMALLEST_CHANCE = 1e-12


def rerank_lists(
    lists: TableSource,
    nodes: NodeSource,
    sensitive: Sensitive = None,
    *,
    k: int,
    min_share: Shares | None = None,
    limits: Limits | None = None,
    links: "TableSource | None" = None,
    directed: bool = False,
    reading: ReadOptions = DEFAULT_READING,
    items: "TableSource | None" = None,
    item_sensitive: Sensitive = None,
    interactions: "TableSource | None" = None,
    item_reading: ReadOptions = DEFAULT_READING,
) -> Repaired:
    """Keep the best k of each user's candidates that meet the limits, and then the floors.

    Args:
        lists: A table like that of `audit_lists`, with more than k candidates for each user.
        min_share: One fraction for every group, or one for each group named.
        limits: Such as `{"hit_gap": 0.2, "exposure_gap": 0.1}`, or the same as `KEY=VALUE,...`.
        links: True links that the recommender has not seen, to fit `hit_gap` on and to report the price.
            They hold both ways unless `directed`.
        items: With the three arguments that follow it, as in `audit_lists`. Limits and floors are then on
            the items' groups.

    Returns:
        The new lists. `before` describes the plain top k. `counts["lists_unmet"]` is the number of lists
        whose candidates do not allow the floor, and `counts["limits_unmet"]` that of the limits missed.
    """
    bounds = parse_limits(limits, option("limits"))
    if not 1 <= k <= LONGEST_LIST:
        raise InputError(f"{option('k')} must be from 1 to {LONGEST_LIST:,}.")
    if min_share is None and not bounds:
        raise InputError(
            f"Say what to repair: {option('limits')}, such as exposure_gap=0.1, or {option('min_share')}."
        )
    if "hit_gap" in bounds and links is None:
        raise InputError(
            f"A limit on hit_gap is fitted on validation links. Give them with {option('links')}."
        )
    record = Record()
    if items is not None and interactions is None and not item_sensitive:
        interactions = links
    catalogue = Items.given(items, item_sensitive, interactions, item_reading)
    served = read_served(lists, nodes, sensitive, reading, record, catalogue)
    population, (sources, targets) = served.population, served.entries.T
    floors = parse_shares(0 if min_share is None else min_share, population.target_group_names)
    item_groups = None if population.num_users is None else population.target_groups
    roster = Roster(population.groups, len(floors), population.offered, item_groups)
    refuse_pointless_limits(bounds, of_users_and_items=item_groups is not None)
    true_links = np.zeros((0, 2), int)
    if links is not None:
        true_links = read_links(links, population, directed, reading, record)
        true_links = true_links[np.isin(true_links[:, 0], sources)]

    order = _order_within(bounds, served, true_links, roster, k) if bounds else np.arange(len(sources))
    ranking = rerank(sources[order], roster.target_groups[targets[order]], floors, k)
    kept, positions = order[ranking.rows], occurrence(sources)
    plain, num_lists = np.flatnonzero(positions < k), int(np.sum(positions == 0))
    before, after = (_figures(served, rows, true_links, roster, k) for rows in (plain, kept))

    counts = {
        "lists": num_lists,
        "lists_changed": len(np.unique(sources[kept][positions[kept] != ranking.ranks - 1])),
        "lists_unmet": ranking.unmet,
    }
    if bounds:
        gaps = {key: after.get(key, np.nan) for key in bounds}
        counts["limits_unmet"] = sum(not gaps[key] <= limit for key, limit in bounds.items())
        notice_unmet(bounds, gaps)
    if "hit_gap" in bounds:
        notice("hit_gap was fitted on these very links. Audit the lists on others to see how well it holds.")
    if ranking.unmet:
        notice(
            f"{ranking.unmet:,} of {num_lists:,} lists miss the floor, for want of candidates. "
            "Give each user more."
        )
    notice_lowered_floors(ranking.lowered)
    revised = {"rank": ranking.ranks} | ({} if served.scores is None else {"score": served.scores[kept]})
    frame = revised_frame(lists, served.table, served.columns, served.rows[kept], revised)
    return Repaired(frame, before, after, counts)


def _order_within(
    limits: dict[str, float], served: Served, links: np.ndarray, roster: Roster, k: int
) -> np.ndarray:
    """The entries' rows, by list and then by their order under the fitted offsets."""
    candidates = Candidates(served.entries[:, 0], served.entries[:, 1], _logits(served))
    levers, pools = roster.levers(served.entries, _SEED), roster.pools()
    # An offset cannot lift a candidate past k others of its own pool.
    useful = np.flatnonzero(occurrence(candidates.lists * (pools.max() + 1) + pools[candidates.targets]) < k)
    shortlists = Shortlists(candidates.take(useful), levers[useful], k)
    offsets, _ = fit_offsets(limits, shortlists, [Rehearsal(shortlists, links)], roster)
    shifted = candidates.logits + levers @ offsets
    shifted[np.setdiff1d(np.arange(len(shifted)), useful)] = -np.inf
    return np.lexsort((-shifted, candidates.lists))


def _logits(served: Served) -> np.ndarray:
    """The scores, as log-odds if they are chances. The ranks stand in if no scores explain the order."""
    scores, positions = served.scores, occurrence(served.entries[:, 0])
    if scores is None or not np.isfinite(scores).all() or (np.diff(scores)[positions[1:] > 0] > 0).any():
        return -np.log1p(positions)
    if scores.min() >= 0 and scores.max() <= 1:
        return special.logit(np.clip(scores, _SMALLEST_CHANCE, 1 - _SMALLEST_CHANCE))
    return scores


def _figures(served: Served, rows: np.ndarray, links: np.ndarray, roster: Roster, k: int) -> dict[str, float]:
    entries = served.entries[rows]
    figures = {"top_k_kept": float(np.mean(occurrence(served.entries[:, 0])[rows] < k))}
    if served.scores is not None:
        figures["mean_score"] = float(np.mean(served.scores[rows]))
    metrics = list_metrics(entries, links, roster.groups, k, roster.offered, target_groups=roster.item_groups)
    figures |= {key: value for key, value in metrics.items() if len(links) or not METRICS[key].needs_truth}
    groups = roster.target_groups[entries[:, 1]]
    shares = {f"share:{name}": group for group, name in enumerate(served.population.target_group_names)}
    shares |= (
        {"share of unknown group": UNKNOWN_GROUP} if (roster.target_groups[roster.offered] < 0).any() else {}
    )
    return figures | {key: float(np.mean(groups == group)) for key, group in shares.items()}
