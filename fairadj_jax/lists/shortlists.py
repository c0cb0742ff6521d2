"""The candidates among which offsets choose."""

import dataclasses

import numpy as np
from scipy import sparse

from fairadj_jax.lists.candidates import Candidates
from fairadj_jax.metrics.lists import occurrence


@dataclasses.dataclass(eq=False)
class Shortlists:
    """Candidates with their levers, laid out so that the top k under any offsets is one sort."""

    candidates: Candidates
    levers: sparse.csr_array
    k: int

    def __post_init__(self) -> None:
        self._lists = self.candidates.lists
        self._places = occurrence(self._lists)
        self._lengths = np.bincount(self._lists)

    def top(self, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are listed, by list and rank, and their positions from 0."""
        grid = np.full((len(self._lengths), self._lengths.max(initial=0)), np.inf)
        grid[self._lists, self._places] = -self._shifted(offsets).logits
        order = np.argsort(grid, axis=1, kind="stable")[:, : self.k]
        lists, positions = np.nonzero(order < self._lengths[:, None])
        return (np.cumsum(self._lengths) - self._lengths)[lists] + order[lists, positions], positions

    def listed(self, offsets: np.ndarray) -> Candidates:
        """The top k, with the offsets in their logits."""
        return self._shifted(offsets).take(self.top(offsets)[0])

    def adjusted(self, offsets: np.ndarray) -> Candidates:
        """Every candidate, in the new order and with the offsets in its logit."""
        shifted = self._shifted(offsets)
        return shifted.take(np.lexsort((-shifted.logits, self._lists)))

    def spread(self) -> float:
        """How much the logits of one list typically differ, which is the offsets' natural unit."""
        logits = self.candidates.logits
        means = np.bincount(self._lists, logits) / self._lengths
        return float(np.abs(logits - means[self._lists]).mean()) or 1.0

    def _shifted(self, offsets: np.ndarray) -> Candidates:
        return self.candidates._replace(logits=self.candidates.logits + self.levers @ offsets)
