"""Which pair features a graph gets, and their values for a block of sources."""

import dataclasses
from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import adjacency_matrix, symmetric_adjacency
from fairadj_jax.data.records import Graph
from fairadj_jax.links.ranker.evidence import Columns, Evidence, Pairs
from fairadj_jax.links.ranker.likeness import Cosines, Field, Topics, TraitLeads, Traits
from fairadj_jax.links.ranker.matrices import Rows, normalised, runs_within, with_values
from fairadj_jax.links.ranker.paths import WALKS_AT_ONCE, DirectedPaths, Paths, Walker, WeightedPaths
from fairadj_jax.links.ranker.profiles import Profiles, choose_fields, find_measurements
from fairadj_jax.links.ranker.regression import Baskets, Factors, Regression, Spectrum

# The side of the largest dense matrix: 100 MB, and a second to invert.
SMALL_UP_TO = 5000
_MOST_ITEMS_FOR_FEW_USERS = 20_000
_THREE_STEP_WALKS_PER_NODE = 3000
_RANK_IF_SMALL, _RANK_IF_LARGE = 64, 32
_MOST_SOURCES_AT_ONCE = 1024
# A link's recency falls by a factor of e for each such share of the links that came after it.
_MEMORIES = {"recent": 0.2, "latest": 0.03}


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """What decides the set of features. It is fixed in training, so that the network suits later graphs too.

    Attributes:
        small: whether dense terms are affordable.
        three_steps: whether paths of three steps are.
        measurements, fields: [F] as `profiles` finds them.
    """

    small: bool
    three_steps: bool
    weighted: bool
    timed: bool
    measurements: np.ndarray
    fields: np.ndarray

    @classmethod
    def of(cls, graph: Graph) -> Self:
        small = graph.num_nodes <= SMALL_UP_TO and graph.kind != "user_item"
        degrees = np.bincount(graph.edges.ravel(), minlength=graph.num_nodes).astype(np.float64)
        walks = 2 * degrees[graph.edges[:, 0]] @ degrees[graph.edges[:, 1]]
        bare = graph.features is None or 0 in graph.features.shape
        return cls(
            small=small,
            three_steps=bool(small or walks <= _THREE_STEP_WALKS_PER_NODE * graph.num_nodes),
            weighted=graph.edge_weights is not None,
            timed=graph.edge_times is not None,
            measurements=np.zeros(0, bool) if bare else find_measurements(graph),
            fields=np.zeros(0, int) if bare else choose_fields(graph),
        )

    def profiles(self, graph: Graph) -> Profiles | None:
        return Profiles(graph, self.measurements, self.fields, self.rank) if len(self.fields) else None

    @property
    def rank(self) -> int:
        """The width of the vectors that stand for profiles, and for places in the graph."""
        return _RANK_IF_SMALL if self.small else _RANK_IF_LARGE


class PairFeatures:
    """All the evidence on one graph. It reads no group.

    Attributes:
        catalogue: [T] the nodes that rows have a column for: all of them, or the commonest items.
        columns: [N] each node's place in the catalogue, or -1.
        by_popularity: [N] the nodes, from the one that most links lead to.
        appeal: [N] from 1 to 2, rising with popularity and distinct, to settle ties among candidates.
    """

    def __init__(self, graph: Graph, recipe: Recipe, profiles: Profiles | None) -> None:
        self.graph, self.recipe = graph, recipe
        self.num_links = graph.num_links()
        arcs = graph.arcs(graph.edges)
        self.by_popularity = np.argsort(-np.bincount(arcs[:, 1], minlength=graph.num_nodes), kind="stable")
        self.appeal = np.empty(graph.num_nodes, np.float32)
        self.appeal[self.by_popularity] = np.linspace(2, 1, graph.num_nodes)
        links = _matrix(graph, np.ones(graph.num_edges))
        smoothing = normalised(links + sparse.eye_array(graph.num_nodes, dtype=np.float32, format="csr"))
        if graph.kind == "user_item":
            self.catalogue = _commonest_items(graph, self.by_popularity)
            self._costs = np.full(graph.num_nodes, len(self.catalogue))
            self._evidence = list(_of_interactions(graph, recipe, links, self.catalogue))
        else:
            walker = Walker(links, dense=recipe.small)
            self.catalogue = np.arange(graph.num_nodes)
            self._costs = _costs(walker, recipe)
            self._evidence = [*_of_links(graph, recipe, walker), Spectrum(smoothing, recipe.rank)]
        if profiles is not None:
            self._evidence += _of_profiles(graph, recipe, profiles, links, smoothing)
        self.columns = np.full(graph.num_nodes, -1)
        self.columns[self.catalogue] = np.arange(len(self.catalogue))

    def blocks(self, sources: np.ndarray) -> list[np.ndarray]:
        """The positions of `sources` in blocks of bounded work. Those without links have their own blocks."""
        costs = np.maximum(self._costs[sources], WALKS_AT_ONCE / _MOST_SOURCES_AT_ONCE)
        linked = self.num_links[sources] > 0
        kinds = np.flatnonzero(linked), np.flatnonzero(~linked)
        return [kind[run] for kind in kinds for run in runs_within(costs[kind], WALKS_AT_ONCE)]

    def rows(self, sources: np.ndarray) -> dict[str, Rows]:
        return {name: rows for evidence in self._evidence for name, rows in evidence.rows(sources).items()}

    def leads(self, sources: np.ndarray, rows: dict[str, Rows]) -> list[Rows]:
        return [lead for evidence in self._evidence for lead in evidence.leads(sources, rows)]

    def describe(
        self, sources: np.ndarray, rows: dict[str, Rows], at: np.ndarray, targets: np.ndarray
    ) -> Columns:
        """The features of the pairs (`sources[at]`, `targets`), given those sources' rows."""
        pairs = Pairs(sources[at], targets, rows, (at, self.columns[targets]))
        return {
            name: values for evidence in self._evidence for name, values in evidence.columns(pairs).items()
        }


def stacked(columns: Columns) -> np.ndarray:
    """[P, D] float32."""
    return np.array(list(columns.values()), np.float32).T


def _of_links(graph: Graph, recipe: Recipe, walker: Walker) -> Iterator[Evidence]:
    yield Paths(walker, three_steps=recipe.three_steps)
    for name, strengths in _strengths(graph, recipe).items():
        yield WeightedPaths(name, walker, _matrix(graph, strengths))
    if recipe.small:
        loops = sparse.eye_array(graph.num_nodes, dtype=np.float32, format="csr")
        yield Regression("ease", walker.links + loops, symmetric=True)
    if graph.directed:
        arcs = adjacency_matrix(dataclasses.replace(graph, edge_weights=None)).astype(np.float32)
        yield DirectedPaths(walker, arcs)
        if recipe.small:
            yield Regression("directed ease", arcs, symmetric=False)


def _of_interactions(
    graph: Graph, recipe: Recipe, links: sparse.csr_array, catalogue: np.ndarray
) -> Iterator[Evidence]:
    weighted = {name: _matrix(graph, strengths) for name, strengths in _strengths(graph, recipe).items()}
    yield Baskets({"history": links} | weighted, len(graph.sources), catalogue)
    yield Factors(links, len(graph.sources))


def _of_profiles(
    graph: Graph, recipe: Recipe, profiles: Profiles, links: sparse.csr_array, smoothing: sparse.csr_array
) -> Iterator[Evidence]:
    yield Topics(profiles, links, smoothing)
    if graph.kind != "user_item":
        yield Traits(profiles, links)
        yield Cosines(profiles, links) if recipe.small else TraitLeads(profiles, links)
    arcs = graph.arcs(graph.edges)
    for number, levels in enumerate(profiles.levels):
        yield Field(f"field {number}", levels, links, arcs)


def _strengths(graph: Graph, recipe: Recipe) -> dict[str, np.ndarray]:
    """[E] values for the links, by name. They do not depend on the unit of the weights or the times."""
    strengths, ones = {}, np.ones(graph.num_edges)
    if recipe.weighted:
        weights = ones if graph.edge_weights is None else graph.edge_weights
        strengths["weighted"] = np.log2(1 + weights / np.median(weights)) if len(weights) else ones
    if recipe.timed:
        times = ones if graph.edge_times is None else graph.edge_times
        later = 1 - np.searchsorted(np.sort(times), times, "right") / max(len(times), 1)
        strengths |= {name: np.exp(-later / memory) + 1e-3 for name, memory in _MEMORIES.items()}
    return strengths


def _matrix(graph: Graph, strengths: np.ndarray) -> sparse.csr_array:
    matrix = symmetric_adjacency(dataclasses.replace(graph, edge_weights=strengths))
    return with_values(matrix, matrix.data)


def _costs(walker: Walker, recipe: Recipe) -> np.ndarray:
    """[N] about how many entries each source's rows have."""
    if recipe.small:
        return np.full(len(walker.walks), 2 * len(walker.walks))
    return walker.links @ (walker.walks * walker.relays) if recipe.three_steps else walker.walks


def _commonest_items(graph: Graph, by_popularity: np.ndarray) -> np.ndarray:
    """EASE inverts a matrix as wide as the users or these items, whichever are fewer."""
    count = _MOST_ITEMS_FOR_FEW_USERS if len(graph.sources) <= SMALL_UP_TO else SMALL_UP_TO
    return np.sort(by_popularity[graph.offered[by_popularity]][:count])
