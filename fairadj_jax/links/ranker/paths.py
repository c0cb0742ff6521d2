"""Pair features from the short paths between a pair's ends."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from fairadj_jax.links.ranker.family import Columns, FeatureFamily, PairBlock, Slow, Sources, twins
from fairadj_jax.links.ranker.later import DEGREE, RECEIVED, SENT
from fairadj_jax.links.scorers.matrices import (
    ENTRIES_AT_ONCE,
    normalised,
    reciprocal,
    runs_within,
    scaled,
    with_nonzero,
    with_values,
)
from fairadj_jax.threads import in_parallel


class Walker:
    """Follows paths from a block of sources, but none through a hub, which bounds what a source costs.

    The hubs are the fewest nodes without which all the paths of two steps number at most `budget`.

    Attributes:
        links: [N, N] 1 where two nodes are linked, in either direction.
        relays: [N] false for the hubs.
        walks: [N] how many paths of two steps start at each node.
    """

    def __init__(self, links: sparse.csr_array, budget: float) -> None:
        self.links = links
        self.degrees = np.diff(links.indptr).astype(np.float32)
        self.mean_degree = max(float(self.degrees.mean()), 1.0)
        ordered = np.sort(self.degrees).astype(np.float64)
        self.relays = self.degrees < ordered[np.cumsum(ordered**2) > budget].min(initial=np.inf)
        self.walks = links @ (self.degrees * self.relays)

    def step(self, rows: Any, matrix: sparse.csr_array) -> Any:
        """One more step along `matrix`, from every node but the hubs."""
        return self.relayed(rows) @ matrix

    def relayed(self, rows: Any) -> Any:
        return with_nonzero(rows, rows.data * self.relays[rows.indices])


class Degrees(FeatureFamily):
    """How busy each end is, and how busy the nodes are that it links to."""

    def __init__(self, walker: Walker, strengths: Mapping[str, sparse.csr_array]) -> None:
        self._degrees = degrees = walker.degrees
        self._totals = {name: matrix.sum(axis=1) for name, matrix in strengths.items()}
        self._summed = np.column_stack([reciprocal(degrees), degrees, np.log1p(degrees)])
        self._of_nodes = self._of_neighbours(walker.links @ self._summed, degrees)

    def rows(self, sources: Sources) -> dict[str, Any]:
        if not sources.is_fresh:
            return {}
        return self._of_neighbours(sources.links @ self._summed, sources.links.data.sum(keepdims=True))

    def columns(self, pairs: PairBlock) -> Columns:
        columns = twins("degree", *np.log1p(pairs.totals(DEGREE, self._degrees))) | pairs.at_ends(
            self._of_nodes
        )
        for name, totals in self._totals.items():
            columns |= twins(f"{name} total", *np.log1p(pairs.totals(name, totals)))
        return columns

    @staticmethod
    def _of_neighbours(sums: np.ndarray, degrees: np.ndarray) -> Columns:
        inverse, plain, logarithm = sums.T * reciprocal(degrees)
        return {"return": inverse, "neighbours' degree": np.log1p(plain), "neighbours' log degree": logarithm}


class Paths(FeatureFamily):
    """Common neighbours, and paths weighted against busy nodes and in favour of close ties.

    A tie's closeness is 1 more than the number of triangles that it is in.
    """

    def __init__(self, walker: Walker, slow: Slow, *, three_steps: bool) -> None:
        self._walker, self._three_steps = walker, three_steps
        self.costs = walker.links @ (walker.walks * walker.relays) if three_steps else walker.walks
        self.costs = np.minimum(self.costs, 2 * len(walker.walks))
        links, degrees = walker.links, walker.degrees
        triangles = with_values(links, slow("triangles", lambda: _common_neighbours_of_links(walker)))
        self._inverse_degrees = reciprocal(degrees)
        self._close = normalised(with_values(links, normalised(links).data * (1 + triangles.data)))
        self._components = csgraph.connected_components(links, connection="strong")[1]
        self._of_nodes = {
            "component": np.log(np.bincount(self._components), dtype=np.float32)[self._components],
            "clustering": triangles.sum(axis=1) * reciprocal(degrees * (degrees - 1)),
        }

    def rows(self, sources: Sources) -> dict[str, Any]:
        walker, own = self._walker, self._walker.relayed(sources.links)
        close = walker.relayed(sources.balanced(self._close, DEGREE, walker.degrees))
        rows = {
            "common": sources.times(own, walker.links),
            "allocation": sources.times(scaled(own, columns=self._inverse_degrees), walker.links),
            "close 2": close @ self._close if self._three_steps else sources.times(close, self._close),
        }
        if self._three_steps:
            rows["close 3"] = walker.step(rows["close 2"], self._close)
        return rows

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        return [rows[name] for name in ("allocation", "close 3") if name in rows]

    def columns(self, pairs: PairBlock) -> Columns:
        scale, degrees = self._walker.mean_degree, pairs.totals(DEGREE, self._walker.degrees)
        common, allocation = pairs.read("common"), pairs.read("allocation")
        (first, second), union = reciprocal(degrees), degrees.sum(axis=0) - common
        balance = scale * np.sqrt(first * second)
        columns = {
            "connected": pairs.if_known(np.equal(*pairs.ends(self._components))) | (common > 0),
            "common": np.log1p(common),
            "jaccard": np.log1p(20 * common * reciprocal(union)),
            "overlap>": common * first,
            "overlap<": common * second,
            "allocation": np.log1p(scale * allocation),
            "plain 2": np.log1p(10 * balance * allocation),
            "close 2": np.log1p(10 * scale * pairs.read("close 2")),
        }
        if self._three_steps:
            columns["close 3"] = np.log1p(30 * scale * pairs.read("close 3"))
        return columns | pairs.at_ends(self._of_nodes)


class WeightedPaths(FeatureFamily):
    """Paths of two steps over links of differing strength: by their weight, or by how recent they are."""

    def __init__(self, name: str, walker: Walker, strengths: sparse.csr_array) -> None:
        self._name, self._walker = name, walker
        self._strengths, self._totals = normalised(strengths), strengths.sum(axis=1)
        self._roots = np.sqrt(reciprocal(self._totals))
        self._unit = walker.mean_degree / max(self._totals.mean(), 1e-9)

    def rows(self, sources: Sources) -> dict[str, Any]:
        first = sources.of(self._strengths)
        if sources.own:
            own = sources.strengths(self._name)
            first = scaled(own, np.sqrt(reciprocal(own.data.sum(keepdims=True))), self._roots)
        return {self._name: sources.times(self._walker.relayed(first), self._strengths)}

    def columns(self, pairs: PairBlock) -> Columns:
        paths = np.log1p(10 * self._walker.mean_degree * pairs.read(self._name))
        totals = np.log1p(self._unit * pairs.totals(self._name, self._totals))
        return {self._name: paths} | twins(f"{self._name} total", *totals)


class DirectedPaths(FeatureFamily):
    """The reverse link, and the paths of two steps in each of their four orientations."""

    def __init__(self, walker: Walker, arcs: sparse.csr_array) -> None:
        self._walker, self._reverse = walker, arcs.T.tocsr()
        self._ways = {"out": normalised(arcs), "in": normalised(self._reverse)}
        sent, received, mutual = (m.sum(axis=1) for m in (arcs, self._reverse, arcs.multiply(self._reverse)))
        self._totals = {SENT: sent, RECEIVED: received}
        self._of_nodes = {
            "returns": (mutual + 0.5) / (received + 1),
            "is returned": (mutual + 0.5) / (sent + 1),
        }

    def rows(self, sources: Sources) -> dict[str, Any]:
        rows = {"reverse": sources.of(self._reverse, RECEIVED)}
        for (first, start), (added, degrees) in zip(self._ways.items(), self._totals.items(), strict=True):
            own = self._walker.relayed(sources.balanced(start, added, degrees))
            rows |= {f"{first} {second}": own @ onward for second, onward in self._ways.items()}
        return rows

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        return [rows["reverse"], rows["out out"]]

    def columns(self, pairs: PairBlock) -> Columns:
        names = [f"{first} {second}" for first in self._ways for second in self._ways]
        paths = {name: np.log1p(10 * self._walker.mean_degree * pairs.read(name)) for name in names}
        paths["reverse"] = pairs.read("reverse")
        for name, totals in self._totals.items():
            paths |= twins(name, *np.log1p(pairs.totals(name, totals)))
        return paths | pairs.at_ends(self._of_nodes)


def _common_neighbours_of_links(walker: Walker) -> np.ndarray:
    """For each entry of `walker.links`, in its order."""

    def count(nodes: np.ndarray) -> np.ndarray:
        own = walker.links[nodes]
        common = walker.step(own, walker.links)
        one_more = common.multiply(own) + own
        one_more.sort_indices()
        return one_more.data - 1

    return np.concatenate(in_parallel(count, runs_within(walker.walks + 1, 4 * ENTRIES_AT_ONCE)))
