"""Measures of per-user ranked lists, given as rows that are sorted by list and then by rank."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import xlogy

from fairadj_jax.metrics.intervals import Gap, Level, Measures, Sample
from fairadj_jax.metrics.ranking import ratio
from fairadj_jax.metrics.resampling import Tallies, Tally, Totals, totals_of


def occurrence(keys: np.ndarray) -> np.ndarray:
    """How many earlier rows have the same key: [a, b, a, a] -> [0, 0, 1, 2]."""
    order = np.argsort(keys, kind="stable")
    rows, starts = np.arange(len(keys)), np.diff(keys[order], prepend=-1) != 0
    earlier = np.empty_like(rows)
    earlier[order] = rows - np.maximum.accumulate(rows * starts)
    return earlier


def attention(positions: np.ndarray) -> np.ndarray:
    """The weight of each position, from 0: 1/log₂(rank + 1)."""
    return 1 / np.log2(positions + 2)


def prefix_divergences(positions: np.ndarray, repeats: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each row, KL(the mix of its list down to it ‖ the target mix).

    `repeats` counts the earlier rows of its list and group, and `wanted` is that group's share in the target.
    With c rows of each group among k, k·KL = Σ c·log c − Σ c·log(wanted) − k·log k, which adds up by row.
    """
    counts = np.arange(positions.max(initial=0) + 2)
    growth = np.diff(xlogy(counts, counts))
    steps = growth[repeats] - np.log(wanted) - growth[positions]
    running = np.cumsum(steps)
    before_list = (running - steps)[np.arange(len(steps)) - positions]
    return np.maximum(running - before_list, 0) / (positions + 1)


def recall_credit(entries: np.ndarray, links: np.ndarray, num_nodes: int) -> np.ndarray:
    """What each [R, 2] entry adds to the recall of its source's directed `links`; NaN if that has none."""
    entry_keys, link_keys = (
        pairs[:, 0].astype(np.int64) * num_nodes + pairs[:, 1] for pairs in (entries, links)
    )
    link_keys = np.unique(link_keys)
    wanted = np.bincount(link_keys // num_nodes, minlength=num_nodes)
    return ratio(np.isin(entry_keys, link_keys), wanted[entries[:, 0]])


class ServedLists:
    """[R, 2] entries (source, target). Users are resampled with their lists, and the candidates stay fixed.

    Args:
        candidates: [N] mask of the nodes that could be recommended.
        credit: [R] from `recall_credit`.
        target_mix: [G + 1, G] the mix that NDKL wants in the lists of each group; the last is unknown.
    """

    def __init__(
        self,
        entries: np.ndarray,
        groups: np.ndarray,
        group_names: Sequence[str],
        candidates: np.ndarray,
        credit: np.ndarray,
        target_mix: np.ndarray,
    ) -> None:
        self._sources, self._targets = np.ascontiguousarray(entries.T, np.int64)
        self._groups, self._names, self._target_mix = groups, np.array(group_names, object), target_mix
        has_list, is_shown = (np.bincount(ends, minlength=len(groups)) > 0 for ends in entries.T)
        roles = np.where(groups >= 0, 2 * has_list + candidates, -1)
        self._pools = [roles == role for role in (1, 2, 3)]
        self._candidates, self._unseen, self._lists = (
            np.bincount(groups[nodes] + 1, minlength=len(group_names) + 1)[1:]
            for nodes in (candidates, candidates & ~is_shown, has_list)
        )
        self._blind = ratio(self._candidates, self._candidates.sum())
        self._num_lists = has_list.sum()

        positions = occurrence(self._sources)
        self._attention = attention(positions)
        self._credit, self._has_links = np.nan_to_num(credit), (positions == 0) * np.isfinite(credit)
        # NDKL reads each list as if its targets of unknown group were not there.
        self._known = np.flatnonzero(groups[self._targets] >= 0)
        sources = self._sources[self._known]
        self._known_positions = occurrence(sources)
        weights = attention(self._known_positions)
        self._ndkl_weights = np.zeros(len(entries))
        self._ndkl_weights[self._known] = weights / np.bincount(sources, weights)[sources]

    def sample(self) -> Sample:
        return Sample(self._groups, self._sources[:, None], self._pools, self._tallies, self._measures)

    def tables(self, min_cell: int) -> dict[str, list[dict[str, Any]]]:
        """How each group fares as a target, and as a source."""
        totals = totals_of(self._tallies(self._groups))
        places, exposure = (totals[name][:, :-1].sum(axis=0) for name in ("places", "attention"))
        enough = np.where(self._expected_places(totals) >= min_cell, 1, np.nan)
        share = enough * ratio(exposure, exposure.sum())
        as_target = {
            "candidates": self._candidates,
            "candidate_share": self._blind,
            "places": places,
            "place_share": enough * ratio(places, places.sum()),
            "exposure_share": share,
            "exposure_ratio": ratio(share, self._blind),
            "never_recommended": self._unseen,
        }
        credit, with_links = (totals[name][:-1].sum(axis=1) for name in ("credit", "with_links"))
        as_source = {
            "lists": self._lists,
            "inter_share": np.where(self._lists >= min_cell, _inter_shares(totals["places"]), np.nan),
            "blind_inter_share": 1 - self._blind,
            "with_links": with_links.astype(int),
            "recall": ratio(credit, with_links * (with_links >= min_cell)),
        }
        return {
            role: [
                {"group": name, **{key: column[group].item() for key, column in columns.items()}}
                for group, name in enumerate(self._names)
            ]
            for role, columns in (("targets", as_target), ("sources", as_source))
        }

    def _tallies(self, groups: np.ndarray) -> Tallies:
        width = len(self._names) + 1
        column = groups % width
        source, target = column.take(self._sources), column.take(self._targets)
        cells, shape = source * width + target, (width, width)
        known, divergences = self._known, np.zeros(len(cells))
        repeats = occurrence(self._sources[known] * width + target[known])
        wanted = self._target_mix[source[known], target[known]]
        divergences[known] = prefix_divergences(self._known_positions, repeats, wanted)
        values = {
            "places": None,
            "attention": self._attention,
            "credit": self._credit,
            "with_links": self._has_links,
            "ndkl": divergences * self._ndkl_weights,
            "ndkl_lists": self._ndkl_weights,
        }
        return {name: Tally(cells, shape, value) for name, value in values.items()}

    def _expected_places(self, totals: Totals) -> np.ndarray:
        """What each group would get from a blind choice, which is the evidence for a group that got none."""
        places = totals["places"][..., :-1].sum(axis=(-2, -1))
        return np.minimum(np.multiply.outer(places, np.nan_to_num(self._blind)), self._num_lists)

    def _measures(self, totals: Totals) -> Measures:
        offered, served = np.flatnonzero(self._candidates), np.flatnonzero(self._lists)
        per_candidate = totals["attention"].sum(axis=-2)[..., None, offered] / self._candidates[offered]
        relative = ratio(per_candidate, per_candidate.max(axis=-1, keepdims=True, initial=0))
        expected = self._expected_places(totals)[..., None, offered]

        places = totals["places"][..., :-1, :-1]
        inter_share = 1 - ratio(np.trace(places, axis1=-2, axis2=-1), places.sum(axis=(-2, -1)))
        shares = np.stack(np.broadcast_arrays(_inter_shares(totals["places"]), 1 - self._blind), axis=-1)
        ndkl, ndkl_lists = (totals[name].sum(axis=(-2, -1)) for name in ("ndkl", "ndkl_lists"))
        credit, with_links = (totals[name].sum(axis=-1) for name in ("credit", "with_links"))
        recalls = ratio(credit, with_links)[..., None, served]
        return {
            "exposure_gap": Gap(relative, expected, self._names[offered].tolist()),
            "inter_share": Level(inter_share, self._lists.sum()),
            "inter_share_gap": Gap(shares[..., served, :], self._lists[served, None], ("served", "blind")),
            "ndkl": Level(ratio(ndkl, ndkl_lists), np.rint(ndkl_lists), np.inf),
            "recall": Level(ratio(credit.sum(axis=-1), with_links.sum(axis=-1)), with_links.sum(axis=-1)),
            "recall_gap": Gap(recalls, with_links[..., None, served], self._names[served].tolist()),
        }


def _inter_shares(places: np.ndarray) -> np.ndarray:
    """The share of each group's known targets that is in another: [..., G + 1, G + 1] -> [..., G]."""
    known = places[..., :-1, :-1]
    return 1 - ratio(np.diagonal(known, axis1=-2, axis2=-1), known.sum(axis=-1))
