"""Pair features from each node's nearest neighbours: the nodes that share most of its links.

This is user-based and item-based collaborative filtering, on any graph. With a bounded number of neighbours
the work is linear in the links.
"""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import entry_rows
from fairadj_jax.links.ranker.family import Columns, FeatureFamily, PairBlock, Slow, Sources, twins
from fairadj_jax.links.ranker.later import DEGREE
from fairadj_jax.links.ranker.paths import Walker
from fairadj_jax.links.scorers.matrices import (
    Row,
    nearest_neighbours,
    reciprocal,
    scaled,
    with_values,
)
from fairadj_jax.lists.top_k import top_k

_RETRIEVED_BY = ("walk votes<", "walk votes>", "cosine votes>", "recent votes<")
# So many imagined links steady the share that a node with few has in common with another.
_PRIOR_LINKS = 5
_CLOSENESS = "closeness of neighbours"


class Neighbours(FeatureFamily):
    """Votes for a pair: `>` by the source's neighbours that link to the target, and `<` the other way round.

    No one normalisation suits both dense and sparse data, so the votes are weighted in several ways. Cubes
    let the closest voter decide. `strengths` weigh a source's own links in further ways, such as by recency.
    """

    def __init__(self, walker: Walker, count: int, strengths: Collection[str], slow: Slow) -> None:
        self._walker, self._count, self._strengths = walker, count, strengths
        self._roots = roots = np.sqrt(reciprocal(walker.degrees))
        nearest = slow("neighbours", lambda: _nearest(walker, roots, count))
        self._similarities = self._by_kind(nearest, roots)
        alike, shares = np.ones_like(roots), 1 / (walker.degrees + _PRIOR_LINKS)
        # What each voter weighs.
        self._weights = dict(zip(self._similarities, (alike, roots, alike, shares**3, alike), strict=True))
        # Sums of votes are counted in units of a typical one.
        self._units = {
            name: reciprocal(
                np.mean(own.data * self._weights[name][own.indices]) if own.nnz else np.zeros(())
            )
            for name, own in self._similarities.items()
        }
        sizes = np.diff(nearest.indptr).astype(np.float32)
        self.costs = walker.links @ sizes + with_values(nearest, np.ones(nearest.nnz)) @ walker.degrees
        self._of_nodes = {_CLOSENESS: np.log(1e-3 + self._similarities["cosine"].sum(axis=1))}

    def rows(self, sources: Sources) -> dict[str, Any]:
        rows = {}
        if sources.is_fresh:
            root = sources.links.data.sum(keepdims=True) ** -0.5
            own = self._by_kind(self._nearest_now(sources, root), root)
            rows[_CLOSENESS] = np.log(1e-3 + own["cosine"].data.sum())
        else:
            own = {name: sources.of(matrix) for name, matrix in self._similarities.items()}
        times, similar = sources.times, self._similarities
        for name, weights in self._weights.items():
            rows[f"{name} votes>"] = times(scaled(own[name], columns=weights), self._walker.links)
            rows[f"{name} votes<"] = times(scaled(sources.links, columns=weights), similar[name])
        for name in self._strengths:
            voters = scaled(sources.strengths(name), columns=self._roots)
            rows[f"{name} votes<"] = times(voters, similar["walk"])
        return rows

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        return [rows[name] for name in _RETRIEVED_BY if name in rows]

    def columns(self, pairs: PairBlock) -> Columns:
        units = {
            f"{name} votes{sign}": self._units[name] for name in ("plain", "walk", "cosine") for sign in "><"
        }
        units |= {f"{name} votes<": self._units["walk"] for name in self._strengths}
        columns = {name: np.arcsinh(unit * pairs.read(name)) for name, unit in units.items()}
        shares = 1 / (pairs.totals(DEGREE, self._walker.degrees) + _PRIOR_LINKS)
        for name, own in twins("own share votes", *shares).items():
            of_voters = name.replace("own", "voter's")
            columns |= {name: own * np.cbrt(pairs.read(name)), of_voters: np.cbrt(pairs.read(of_voters))}
        return columns | pairs.at_ends(self._of_nodes)

    def _by_kind(self, nearest: Any, roots: np.ndarray) -> dict[str, Any]:
        """The similarities by which each kind of vote is cast, in rows whose degrees have these `roots`."""
        balanced, shared = with_values(nearest, nearest.data.real), with_values(nearest, nearest.data.imag)
        cosines = with_values(shared, scaled(shared, roots, self._roots).data ** 3)
        cubes = with_values(shared, shared.data**3)
        return {
            "plain": shared,
            "walk": balanced,
            "cosine": cosines,
            "voter's share": cubes,
            "own share": cubes,
        }

    def _nearest_now(self, sources: Sources, root: np.ndarray) -> Row:
        """As a row of `_nearest`, where a node has those whom it chose, and half as many who chose it."""
        own = self._walker.relayed(sources.links)
        shared, paths = (
            (each @ self._walker.links).summed() for each in (own, own * self._roots[own.indices] ** 2)
        )
        balanced = paths.data * self._roots[paths.indices] * root * (paths.indices != sources.nodes[0])
        [best] = top_k(balanced[None], 3 * self._count // 2) & (balanced > 0)
        return Row(balanced[best] + 1j * shared.data[best], paths.indices[best], paths.width)


def _nearest(walker: Walker, roots: np.ndarray, count: int) -> sparse.csr_array:
    """Between nearest neighbours: the normalised adjacency squared, plus i times their shared links."""
    links = walker.links
    # One complex product gives both sums.
    values = roots[entry_rows(links)] ** 2 * roots[links.indices] + np.complex64(1j)
    onward = sparse.csr_array((values, links.indices, links.indptr), links.shape)

    def similarities(nodes: np.ndarray) -> sparse.csr_array:
        rows = walker.step(links[nodes], onward)
        rows.data.real *= np.repeat(roots[nodes], np.diff(rows.indptr))
        return rows

    return nearest_neighbours(similarities, walker.walks, count)
