"""What a family of pair features provides.

A feature whose name ends in `>` has a twin ending in `<`, which is its value with the pair's ends swapped.
On an undirected graph every other feature is symmetric.
"""

import dataclasses
import functools
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from scipy import sparse

from fairadj_jax.links.ranker.matrices import Rows, entries, pattern

Columns: TypeAlias = dict[str, np.ndarray]


@dataclasses.dataclass(eq=False)
class Pairs:
    """[P] pairs to describe, and the [B, T] rows that were worked out for their block of sources.

    Attributes:
        places: each pair's row and column in those. The column is -1 for a target that has none.
    """

    sources: np.ndarray
    targets: np.ndarray
    rows: Mapping[str, Rows]
    places: tuple[np.ndarray, np.ndarray]

    def read(self, name: str) -> np.ndarray:
        rows = self.rows[name]
        if not isinstance(rows, np.ndarray):
            # The rows are unsorted, so each look-up scans one. Shorten them first.
            return entries(rows.multiply(self._pattern), *self.places)
        return np.where(self.places[1] < 0, 0, rows[self.places])

    def at_ends(self, of_nodes: Mapping[str, np.ndarray]) -> Columns:
        """Twin features from [N] values."""
        ends = {">": self.sources, "<": self.targets}
        return {
            name + sign: values[nodes] for name, values in of_nodes.items() for sign, nodes in ends.items()
        }

    @functools.cached_property
    def _pattern(self) -> sparse.csr_array:
        return pattern(*self.places, next(iter(self.rows.values())).shape)


class Evidence:
    """One family of pair features on one graph. It does the work on the whole graph when it is made."""

    def rows(self, sources: np.ndarray) -> dict[str, Rows]:
        """The terms that are cheapest to work out for all targets of a source at once, each [B, T]."""
        return {}

    def leads(self, sources: np.ndarray, rows: Mapping[str, Rows]) -> list[Rows]:
        """[B, T] scores whose highest make good candidates."""
        return []

    def columns(self, pairs: Pairs) -> Columns:
        """[P] features by name, each on a scale that suits a network."""
        return {}


def twins(name: str, forward: np.ndarray, backward: np.ndarray) -> Columns:
    return {name + ">": forward, name + "<": backward}
