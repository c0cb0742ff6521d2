"""What a family of pair features provides, be it ours or from outside the package.

A feature whose name ends in `>` has a twin ending in `<`, which is its value with the pair's ends swapped.
On an undirected graph every other feature is symmetric.
"""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from fairadj_jax.config.outside import hash_of_files, imported
from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.ranker.later import DEGREE, LaterLinks, OwnLinks
from fairadj_jax.links.scorers.matrices import Row, pattern, unsorted_entries

Columns: TypeAlias = dict[str, np.ndarray]
# Gives the named array or sparse matrix that a run has stored, or else works it out.
Slow: TypeAlias = Callable[[str, Callable[[], Any]], Any]
# A saved model must not make us import what it names. The user allows it, by this variable or by training.
_ALLOWED = "FAIRADJ_RANKER_FEATURES"
trained_with: set[str] = set()
_FRESH_SHARE = 0.25


@dataclasses.dataclass(eq=False)
class Sources:
    """A block of B sources. Only a source that is alone may have `later` links, or be new.

    Attributes:
        as_row: whether the one source's rows are each a `Row`.
        matrices: the graph's links, under `DEGREE`, and each of their strengths.
        targets: the only columns of their rows that will be read, where those are few.
    """

    nodes: np.ndarray
    as_row: bool
    matrices: Mapping[str, sparse.csr_array]
    later: LaterLinks | None = None
    targets: np.ndarray | None = None

    def times(self, rows: Any, symmetric: sparse.csr_array) -> Any:
        """The product of their rows and a matrix, which may be left 0 outside the `targets`."""
        if self.targets is None or self.as_row:
            return rows @ symmetric
        product = (symmetric[self.targets] @ rows.T).T.tocsr()
        return sparse.csr_array((product.data, self.targets[product.indices], product.indptr), rows.shape)

    def of(self, matrix: sparse.csr_array, added: str = "", factors: np.ndarray | float = 1.0) -> Any:
        """Their rows of a slow matrix. Each later link adds its value named `added`, times a factor."""
        if not self.as_row:
            return matrix[self.nodes]
        is_known = self.nodes[0] < self.matrices[DEGREE].shape[0]
        row = Row.of(matrix, self.nodes[0]) if is_known else Row(np.zeros(0), self.nodes[:0], matrix.shape[1])
        if not (added and self.later and self.own):
            return row
        return row * self.later.fading(added) + Row(
            self.own.values[added] * factors, self.own.targets, row.width
        )

    @functools.cached_property
    def own(self) -> OwnLinks | None:
        """The later links that lead to known nodes, if there is any later link at all."""
        if not (self.later and self.later.count):
            return None
        targets, ages, values = self.later.of(int(self.nodes[0]))
        known = targets < self.later.num_known
        return OwnLinks(targets[known], ages[known], {name: own[known] for name, own in values.items()})

    @functools.cached_property
    def links(self) -> Any:
        return self.of(self.matrices[DEGREE], DEGREE)

    @property
    def is_fresh(self) -> bool:
        """Whether so many of the source's links are later ones that the slow part misdescribes it."""
        return bool(self.own and _FRESH_SHARE * len(self.links.data) < self.own.values[DEGREE].sum())

    def strengths(self, name: str) -> Any:
        return self.of(self.matrices[name], name)

    def balanced(self, matrix: sparse.csr_array, added: str, degrees: np.ndarray) -> Any:
        """`of` a matrix whose entries are about 1 over the geometric mean of their ends' [N] degrees."""
        if not self.own:
            return self.of(matrix)
        return self.of(matrix, added, (len(self.links.data) * (1 + degrees[self.own.targets])) ** -0.5)


class PairBlock:
    """[P] pairs to describe, and the [B, N] rows that were worked out for their block of B sources.

    Attributes:
        sources, targets: positions in the slow part. That of a new node is 0, and `known` is false there.
        at: the row of each pair's source.
    """

    def __init__(
        self, ends: np.ndarray, rows: Mapping[str, Any], at: np.ndarray, later: LaterLinks | None = None
    ) -> None:
        self.rows, self.at, self._later, self._ends = rows, at, later, ends
        self.known = ends < later.num_known if later else np.ones(ends.shape, bool)
        self._has_new = not self.known.all()
        self.sources, self.targets = ends * self.known

    def read(self, name: str) -> np.ndarray:
        """The pairs' entries in these rows."""
        if isinstance(row := self.rows[name], Row):
            slots, count = self._slots
            values = np.bincount(slots.take(row.indices), row.data, count)[slots[self.targets]]
        else:
            values = unsorted_entries(
                row, self.at, self.targets, self._pattern if sparse.issparse(row) else None
            )
        return values * self.known[1] if self._has_new else values

    def if_known(self, values: np.ndarray) -> np.ndarray:
        """[P] values, with 0 where an end is new."""
        return values * self.known.all(axis=0) if self._has_new else values

    def ends(self, values: np.ndarray, name: str = "") -> tuple[np.ndarray, np.ndarray]:
        """Each end's entry or row of these slow values; 0 for a new node. A row of that `name` is newer."""
        first, second = values.take(self.sources, axis=0), values.take(self.targets, axis=0)
        if self._has_new:
            first[~self.known[0]] = second[~self.known[1]] = 0
        if name in self.rows:
            first[:] = self.rows[name]
        return first, second

    def totals(self, name: str, values: np.ndarray) -> np.ndarray:
        """[2, P] each end's degree or total strength as of now, from the [N] slow ones."""
        if not (self._later and self._later.count):
            return np.array(self.ends(values))
        return np.array(self.ends(values)) * self._later.fading(name) + self._added[name].T

    def at_ends(self, of_nodes: Mapping[str, np.ndarray]) -> Columns:
        """Twin features from [N] values."""
        return {
            key: own
            for name in of_nodes
            for key, own in twins(name, *self.ends(of_nodes[name], name)).items()
        }

    @functools.cached_property
    def _added(self) -> dict[str, np.ndarray]:
        assert self._later
        return self._later.totals(self._ends)

    @functools.cached_property
    def _slots(self) -> tuple[np.ndarray, int]:
        """[N] a number from 1 for each target, and 0 for any other node; and how many numbers there are."""
        slots = np.zeros(next(row.width for row in self.rows.values() if isinstance(row, Row)), np.int32)
        slots[self.targets] = 1 + np.arange(len(self.targets))
        return slots, 1 + len(self.targets)

    @functools.cached_property
    def _pattern(self) -> sparse.csr_array:
        shape = next(rows.shape for rows in self.rows.values() if sparse.issparse(rows))
        return pattern(self.at, self.targets, shape)


class FeatureFamily:
    """One family of pair features on one graph. Its slow part is what it works out when it is made.

    Attributes:
        costs: [N] or one number: about how many entries a source's rows have.
    """

    costs: np.ndarray | int = 0

    def rows(self, sources: Sources) -> dict[str, Any]:
        """The terms that are cheapest to work out for all targets of a source at once."""
        return {}

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        """Sparse, positive [B, N] scores whose highest make good candidates."""
        return []

    def columns(self, pairs: PairBlock) -> Columns:
        """[P] features by name, each on a scale that suits a network."""
        return {}


def twins(name: str, forward: np.ndarray, backward: np.ndarray) -> Columns:
    return {name + ">": forward, name + "<": backward}


def is_outside(name: str) -> bool:
    return ":" in name


def require_trusted_and_unchanged(families: Iterable[str], trained_hash: str) -> None:
    """A model that stored no hash of its features' files is taken on trust."""
    names = list(filter(is_outside, families))
    for name in set(names) - trained_with - set(os.environ.get(_ALLOWED, "").split(",")):
        raise InputError(
            f"This ranker takes features from {name}, and opening a run imports nothing by itself. "
            f"If you trust that code, set {_ALLOWED}={','.join(names)} in the environment."
        )
    if trained_hash and hash_of_files(names) != trained_hash:
        raise InputError(
            f"The file of {' or '.join(names)} has changed since this ranker learned from its features. "
            "Put it back as it was, or train again."
        )


class OutsideFamily(FeatureFamily):
    """MODULE:FUNCTION takes a graph, and gives a function from [P] sources and targets to named features."""

    def __init__(self, name: str, graph: Graph) -> None:
        self._name, self._describe = name, imported(name)[0](graph)

    def columns(self, pairs: PairBlock) -> Columns:
        columns = self._describe(pairs.sources, pairs.targets)
        if not isinstance(columns, dict) or not all(
            np.shape(values) == pairs.sources.shape and np.isfinite(values).all()
            for values in columns.values()
        ):
            raise InputError(
                f"{self._name} must give a dict of features, each a finite number for every pair."
            )
        return {
            f"{self._name.rpartition(':')[2]}: {name}": pairs.if_known(np.asarray(values))
            for name, values in columns.items()
        }
