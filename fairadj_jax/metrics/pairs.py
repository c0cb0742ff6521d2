"""The audit of scored pairs as totals, so that it can be resampled.

The gaps at a threshold are FairDrop's (Spinelli, Scardapane, Hussain and Uncini, 2021). A *part* is an
unordered pair of groups, and pairs with an end of unknown group fall in one more part, which no gap reads.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from fairadj_jax.metrics.dyadic import PAIR_KINDS, all_false_true, link_measures
from fairadj_jax.metrics.intervals import Gap, Measures, Sample
from fairadj_jax.metrics.ranking import ratio, score_bands
from fairadj_jax.metrics.resampling import Tallies, Tally, Totals, totals_of


class PairTotals:
    """[P, 2] pairs of nodes with their [P] scores and labels. Without labels, all are false."""

    def __init__(
        self,
        pairs: np.ndarray,
        labels: np.ndarray,
        scores: np.ndarray,
        groups: np.ndarray,
        group_names: Sequence[str],
        threshold: float,
    ) -> None:
        used = np.bincount(pairs.ravel(), minlength=len(groups)) > 0
        self._groups, self._ends = groups[used], (np.cumsum(used) - 1)[pairs]
        self._first, self._second = np.ascontiguousarray(self._ends.T)
        self._scores, self._names = scores, group_names
        self._parts = np.transpose(np.triu_indices(len(group_names)))
        self._part_of = np.full((len(group_names) + 1,) * 2, len(self._parts))
        for one, other in (self._parts.T, self._parts.T[::-1]):
            self._part_of[one, other] = np.arange(len(self._parts))
        self._kind_of = np.append(self._parts[:, 0] != self._parts[:, 1], len(PAIR_KINDS))

        bands, self._num_bands = score_bands(labels, scores)
        self._band_cells = labels * self._num_bands + bands
        self._part_cells = (2 * labels + (scores >= threshold)) * (len(self._parts) + 1)
        self._score_range = float(np.ptp(scores))
        self._totals = totals_of(self._tallies(self._groups))
        self._partitions = self._find_partitions(self._totals["counts"].sum(axis=(0, 1))[:-1] > 0)

    def sample(self) -> Sample:
        return Sample(self._groups, self._ends, [self._groups >= 0], self._tallies, self._measures)

    def table(self, min_cell: int) -> list[dict[str, Any]]:
        """A row for intra pairs, for inter pairs, and for each pair of groups that occurs."""
        rows = []
        for partition in ("mixed", "subgroup"):
            names, members = self._partitions[partition]
            counts, sums = (_by_side(self._totals[name][..., :-1], members) for name in ("counts", "sums"))
            sizes, above = all_false_true(counts.sum(axis=1)), all_false_true(counts[:, 1])
            shown = np.where(sizes >= min_cell, sizes, 0)
            rates, means = ratio(above, shown), ratio(sums.sum(axis=(0, 1)), shown[0])
            rows += [
                {
                    "part": name,
                    "pairs": int(sizes[0, part]),
                    "true_links": int(sizes[2, part]),
                    "mean_score": float(means[part]),
                    "positive_rate": float(rates[0, part]),
                    "tpr": float(rates[2, part]),
                    "fpr": float(rates[1, part]),
                }
                for part, name in enumerate(names)
            ]
        return rows

    def _find_partitions(self, occurs: np.ndarray) -> dict[str, tuple[Sequence[str], sparse.csc_array]]:
        """For each way to divide the pairs: its sides, and [parts, sides] how often a part counts on each."""
        ends_in = (self._parts[:, :, None] == np.arange(len(self._names))).sum(axis=1)
        present = ends_in[occurs].any(axis=0)
        return {
            "mixed": (PAIR_KINDS, sparse.csc_array(np.eye(2)[self._kind_of[:-1]])),
            "group": (
                [self._names[group] for group in np.flatnonzero(present).tolist()],
                sparse.csc_array(ends_in[:, present]),
            ),
            "subgroup": (
                [f"{self._names[one]} – {self._names[other]}" for one, other in self._parts[occurs]],
                sparse.eye_array(len(occurs), format="csc")[:, occurs],
            ),
        }

    def _tallies(self, groups: np.ndarray) -> Tallies:
        width = len(self._part_of)
        column = groups % width
        parts = self._part_of.take((column * width).take(self._first) + column.take(self._second))
        cells, shape = self._part_cells + parts, (2, 2, len(self._parts) + 1)
        band_cells = (2 * self._num_bands * self._kind_of).take(parts) + self._band_cells
        return {
            "counts": Tally(cells, shape),  # By label, side of the threshold and part.
            "sums": Tally(cells, shape, self._scores),
            "bands": Tally(band_cells, (3, 2, self._num_bands)),  # By kind, label and band.
        }

    def _measures(self, totals: Totals) -> Measures:
        sums = _by_side(totals["sums"][..., :-1].sum(axis=-2), self._partitions["mixed"][1])
        measures = dict(link_measures(totals["bands"], sums, self._score_range))
        counts = totals["counts"][..., :-1]
        every, above = all_false_true(counts.sum(axis=-2)), all_false_true(counts[..., 1, :])
        for name, (sides, members) in self._partitions.items():
            rates = ratio(_by_side(above, members), _by_side(every, members))
            sizes = _by_side(every, members.sign())
            measures[f"{name}_dp_gap"] = Gap(rates[..., :1, :], sizes[..., :1, :], sides)
            measures[f"{name}_eo_gap"] = Gap(rates[..., 1:, :], sizes[..., 1:, :], sides)
        return measures


def _by_side(by_part: np.ndarray, members: sparse.csc_array) -> np.ndarray:
    """[..., parts] -> [..., sides]."""
    return (by_part.reshape(-1, by_part.shape[-1]) @ members).reshape(*by_part.shape[:-1], members.shape[1])
