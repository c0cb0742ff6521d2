"""What time says: what is popular now, how often and how lately a link was made, and what follows what."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import recent_links
from fairadj_jax.data.population import occurrence
from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import places_from_last
from fairadj_jax.links.ranker.family import Columns, FeatureFamily, PairBlock, Slow, Sources, twins
from fairadj_jax.links.ranker.later import PACES, SENT
from fairadj_jax.links.scorers.matrices import (
    Row,
    leading_directions,
    normalised,
    reciprocal,
    row_dots,
    strongest,
    unit_rows,
    with_nonzero,
    with_values,
)

# As shares of all listings, and as numbers of a source's own visits.
_HALF_LIVES, _HALF_LIVES_IN_VISITS = (0.005, 0.03, 0.12, 0.5, np.inf), (3, 12)
_COUNTS = [f"count, half-life {life}" for life in _HALF_LIVES]
# A target follows so many before it, and a source is known by so many latest ones, each fading by this.
_WINDOW, _LATEST, _FADING = 5, 8, 0.7
_HISTORIES = ("last", "previous", "latest")
_FOLLOWERS_KEPT, _DIRECTIONS = 100, 128
_TRENDING, _HALF_LIVES_OF_TRENDS = 100, (0.02, 0.1)


class Trending(FeatureFamily):
    """How fast each end gains links, and since when. What is popular now is everyone's candidate."""

    def __init__(self, graph: Graph, slow: Slow) -> None:
        def of_nodes() -> np.ndarray:
            ends, ages = graph.listings()[0].ravel(), graph.ages().repeat(2)
            oldest = np.zeros(graph.num_nodes)
            np.maximum.at(oldest, ends, ages)
            paces = (np.bincount(ends, np.exp(-ages / memory), len(oldest)) for memory in PACES.values())
            return np.array([np.log1p(100 * oldest), *paces], np.float32)

        def scores() -> sparse.csr_array:
            counts = [recent_links(graph, life).sum(axis=0) for life in _HALF_LIVES_OF_TRENDS]
            shares = sum(own * reciprocal(own.max(keepdims=True)) for own in counts)
            return strongest(sparse.csr_array([shares], dtype=np.float32), _TRENDING)

        self._ages, *self._paces = slow("paces", of_nodes)
        self._scores, self.costs = slow("trending", scores), _TRENDING

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        return [Row.of(self._scores, 0) if sources.as_row else self._scores[0 * sources.nodes]]

    def columns(self, pairs: PairBlock) -> Columns:
        columns = pairs.at_ends({"age": self._ages})
        for name, paces in zip(PACES, self._paces, strict=True):
            columns |= twins(name, *np.log1p(pairs.totals(name, paces)))
        return columns


class Repeats(FeatureFamily):
    """A pair's own count, faded in several ways, and how often each end's links come again."""

    def __init__(self, graph: Graph, slow: Slow) -> None:
        tallied = functools.cache(lambda: _tallies(graph))
        names = ("repeated pairs", "tallies of pairs", "tallies of nodes")
        self._numbers, self._tallies, of_nodes = (
            slow(name, functools.partial(lambda at: tallied()[at], at)) for at, name in enumerate(names)
        )
        self._directed, self._num_listings = graph.population.directed, graph.num_listings
        self.costs = np.diff(self._numbers.indptr)
        totals = [f"{end} {name}" for end in ("made", "received") for name in (*_COUNTS, "distinct")]
        self._of_nodes = dict(zip(totals, of_nodes, strict=True))

    def rows(self, sources: Sources) -> dict[str, Any]:
        """A source's pairs point into a table of their tallies. Its later links count as one more visit."""
        numbers, tallies = sources.of(self._numbers), self._tallies
        if not (sources.later and (own := sources.own)):
            return {"repeats": numbers}
        made = (own.values[SENT] > 0) | (not self._directed)
        ages, passed = own.ages[made] / self._num_listings, sources.later.count / self._num_listings
        targets, pairs = np.unique(np.append(numbers.indices, own.targets[made]), return_inverse=True)
        old, now = tallies[:, numbers.data.astype(int)], np.tile(tallies[:, :1], 1 + len(targets))
        lives = np.array([*_HALF_LIVES, *_HALF_LIVES_IN_VISITS])[:, None]
        is_timed = np.arange(len(lives))[:, None] < len(_HALF_LIVES)
        old[:2] += passed
        old[2:] *= 0.5 ** (np.where(is_timed, passed, made.any()) / lives)
        new = np.vstack([ages, ages, 0.5 ** (is_timed * ages / lives)])
        for row, merged in enumerate((np.minimum, np.maximum, *[np.add] * len(lives))):
            merged.at(now[row], 1 + pairs, np.append(old[row], new[row]).astype(now.dtype))
        return {"repeats": Row(1.0 + np.arange(len(targets)), targets, numbers.width), "tallies": now}

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        numbers, tallies = rows["repeats"], rows.get("tallies", self._tallies)
        counts = tallies[2 : 2 + len(_COUNTS)]
        return [with_values(numbers, np.log1p(4 * own[numbers.data.astype(int)])) for own in counts]

    def columns(self, pairs: PairBlock) -> Columns:
        numbers = pairs.read("repeats").astype(int)
        latest, first, *counts = pairs.rows.get("tallies", self._tallies)[:, numbers]
        values = dict(zip(_COUNTS, counts, strict=False))
        pause = (first - latest) / np.maximum(counts[len(_COUNTS) - 1] - 1, 1)
        values |= {"lateness": 0.1 / (latest + 0.002), "span": 10 * first, "due": pause / (latest + 0.01)}
        if self._directed:
            values |= zip(
                (f"count, {life} visits" for life in _HALF_LIVES_IN_VISITS),
                counts[len(_COUNTS) :],
                strict=True,
            )
        logs = {name: np.log1p(4 * own * (numbers > 0)) for name, own in values.items()}
        return logs | pairs.at_ends(self._of_nodes)


def _tallies(graph: Graph) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
    """[N, N] a number from 1 for each linked pair; those pairs' tallies; and each node's, as logarithms.

    A pair's are the ages of its latest and its first listing, and then its faded counts. Number 0 has none.
    """
    arcs, size = graph.arcs(graph.listings()[0]), graph.num_nodes
    ages, (sources, targets) = np.resize(graph.ages(), len(arcs)), arcs.T
    keys, pairs = np.unique(sources.astype(np.int64) * size + targets, return_inverse=True)
    order, visits_ago = np.lexsort((ages, sources)), np.empty(len(arcs))
    visits = np.cumsum((np.diff(ages[order], prepend=0) != 0) | (np.diff(sources[order], prepend=-1) != 0))
    visits_ago[order] = visits - visits[np.arange(len(arcs)) - occurrence(sources[order])]
    weights = [0.5 ** (ages / life) for life in _HALF_LIVES]
    in_visits = [0.5 ** (visits_ago / life) for life in _HALF_LIVES_IN_VISITS]
    latest, first = np.ones(1 + len(keys)), np.zeros(1 + len(keys))
    np.minimum.at(latest, 1 + pairs, ages)
    np.maximum.at(first, 1 + pairs, ages)
    of_pairs = [latest, first, *(np.bincount(1 + pairs, own, len(first)) for own in weights + in_visits)]
    of_nodes = []
    for nodes, distinct in ((sources, keys // size), (targets, keys % size)):
        of_nodes += [
            *(np.bincount(nodes, own, size) for own in weights),
            np.bincount(distinct, minlength=size),
        ]
    numbers = sparse.csr_array((1.0 + np.arange(len(keys)), np.divmod(keys, size)), (size, size))
    return numbers, np.array(of_pairs, np.float32), np.log1p(of_nodes, dtype=np.float32)


class Order(FeatureFamily):
    """How often the target came soon after, or soon before, the source's latest targets for anyone.

    A source's latest may be one of the graph's `inputs`, which count for nobody else.
    """

    def __init__(self, graph: Graph, slow: Slow) -> None:
        size, places = graph.num_nodes, places_from_last(graph)
        order = np.lexsort((-places, graph.edges[:, 0]))
        targets, later = graph.edges[order, 1], places[order]
        follows = sparse.csr_array((size, size), dtype=np.float32)
        for gap in range(1, _WINDOW + 1):
            rows = np.flatnonzero(later >= gap)
            follows += _matrix(np.full(len(rows), 1 / gap), targets[rows], targets[rows + gap], size)
        near = normalised(follows + follows.T)
        steps = {"after": follows, "before": follows.T.tocsr(), "near": near}
        self._steps = {
            name: slow(name, functools.partial(strongest, matrix, _FOLLOWERS_KEPT))
            for name, matrix in steps.items()
        }

        def vectors() -> np.ndarray:
            among = near[offered := np.flatnonzero(graph.offered)][:, offered]
            directions, of_all = (
                among @ leading_directions(among, _DIRECTIONS),
                np.zeros((size, _DIRECTIONS), np.float32),
            )
            of_all[offered, : directions.shape[1]] = unit_rows(directions)
            return of_all

        self._vectors = slow("order", vectors)
        inputs = graph.edges[:0] if graph.inputs is None else graph.inputs
        links = np.concatenate([inputs, graph.edges])
        places = np.append(np.zeros(len(inputs)), places + np.isin(graph.edges[:, 0], inputs[:, 0]))
        # Counted from 1 for the last.
        kept = places < _LATEST
        self._places = _matrix(1 + places[kept], links[kept, 0], links[kept, 1], size)
        self._followers = np.log1p(follows.sum(axis=1))[:, None]
        self.costs = _LATEST * _FOLLOWERS_KEPT

    def rows(self, sources: Sources) -> dict[str, Any]:
        latest, rows = sources.of(self._places), dict[str, Any]()
        if sources.own:
            made = sources.own.targets[sources.own.values[SENT] > 0]
            latest = with_values(latest, latest.data + len(made)) + Row(
                np.arange(len(made), 0.0, -1), made, latest.width
            )
        places = latest.data - 1
        for name, weights in zip(
            _HISTORIES, (places == 0, places == 1, (places < _LATEST) * _FADING**places), strict=True
        ):
            own = with_nonzero(latest, weights.astype(np.float32))
            rows |= {f"{step} the {name}": own @ matrix for step, matrix in self._steps.items()}
            rows[f"like the {name}"] = own @ self._vectors
            rows[f"followers of the {name}"] = own @ self._followers
        return rows

    def retrieval_scores(self, sources: Sources, rows: Mapping[str, Any]) -> list[Any]:
        return [rows[name] for name in ("after the last", "near the last", "after the latest")]

    def columns(self, pairs: PairBlock) -> Columns:
        columns, vectors = {}, self._vectors[pairs.targets] * pairs.known[1][:, None]
        for name in _HISTORIES:
            columns[f"like the {name}"] = row_dots(pairs.rows[f"like the {name}"][pairs.at], vectors)
            for step, unit in (("after", 3), ("before", 3), ("near", 100)):
                columns[f"{step} the {name}"] = np.arcsinh(unit * pairs.read(f"{step} the {name}"))
        return columns | {"followers of the last": pairs.rows["followers of the last"][pairs.at, 0]}


def _matrix(values: np.ndarray, rows: np.ndarray, columns: np.ndarray, size: int) -> sparse.csr_array:
    return sparse.csr_array((values.astype(np.float32), (rows, columns)), (size, size))
