"""Stage two: which families of pair features a graph gets, and their values for a block of sources."""

import contextlib
import dataclasses
import functools
import hashlib
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse

from fairadj_jax._version import __version__
from fairadj_jax.config.outside import hash_of_files
from fairadj_jax.data.adjacency import adjacency_matrix, symmetric_adjacency
from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError, suggestion
from fairadj_jax.links.ranker.budget import SizeBudget
from fairadj_jax.links.ranker.family import (
    Columns,
    FeatureFamily,
    OutsideFamily,
    PairBlock,
    Sources,
    is_outside,
    require_trusted_and_unchanged,
    trained_with,
)
from fairadj_jax.links.ranker.later import DEGREE, PACES, LaterLinks
from fairadj_jax.links.ranker.likeness import Field, Lookalikes, Topics, TraitHolders, Traits
from fairadj_jax.links.ranker.neighbours import Neighbours
from fairadj_jax.links.ranker.paths import Degrees, DirectedPaths, Paths, Walker, WeightedPaths
from fairadj_jax.links.ranker.profiles import Profiles, choose_fields, find_measurements
from fairadj_jax.links.ranker.regression import Baskets, Factors, Regression
from fairadj_jax.links.ranker.sequences import Order, Repeats, Trending
from fairadj_jax.links.scorers.matrices import (
    ENTRIES_AT_ONCE,
    Row,
    normalised,
    reciprocal,
    runs_within,
    scaled,
    with_values,
    zeroed,
)
from fairadj_jax.threads import one_native_thread

_OF_LINKS = ("degrees", "paths", "direction", "neighbours", "factors", "ease")
FAMILIES = (*_OF_LINKS, "topics", "traits", "lookalikes", "fields", "trending", "order", "repeats")

_MOST_SOURCES_AT_ONCE = 1024
# With more for each source, whole rows are quicker.
_FEW_TARGETS = 8
_CSR_PARTS = ("data", "indices", "indptr", "shape")
# On a smaller graph, BLAS's threads spend longer waiting for each other than working.
_THREADS_FROM_NODES = 2000
# A link's recency falls by a factor of e for each such share of the links that came after it.
_MEMORIES = {"recent": 0.2, "latest": 0.03}


@dataclasses.dataclass(frozen=True, eq=False)
class Recipe:
    """What decides the set of features. It is fixed in training, so that the network suits later graphs too.

    Attributes:
        families: from `FAMILIES`, and MODULE:FUNCTION for those from outside the package.
        measurements, fields: [F] as `profiles` finds them.
        outside_hash: of the outside families' files.
    """

    # So many places of a list hold the same targets, whatever length is asked for.
    settled_places: ClassVar[int | None] = 10

    families: tuple[str, ...]
    budget: SizeBudget
    weighted: bool
    timed: bool
    measurements: np.ndarray
    fields: np.ndarray
    outside_hash: str = ""

    @classmethod
    def of(cls, graph: Graph, families: Sequence[str], budget: SizeBudget) -> Self:
        trained_with.update(families)
        bare = graph.features is None or 0 in graph.features.shape
        return cls(
            tuple(name for name in families if name != "order" or graph.inputs is not None),
            budget,
            weighted=graph.edge_weights is not None,
            timed=graph.edge_times is not None,
            measurements=np.zeros(0, bool) if bare else find_measurements(graph),
            fields=np.zeros(0, int) if bare else choose_fields(graph),
            outside_hash=hash_of_files(filter(is_outside, families)),
        )

    def profiles(self, graph: Graph) -> Profiles | None:
        return Profiles(graph, self.measurements, self.fields, self.budget) if len(self.fields) else None

    def features(
        self, graph: Graph, profiles: Profiles | None, stored: Mapping[str, np.ndarray] | None = None
    ) -> "PairFeatures":
        require_trusted_and_unchanged(self.families, self.outside_hash)
        return PairFeatures(graph, self, profiles, stored)


class PairFeatures:
    """All the families of a recipe on one graph. It reads no group.

    Attributes:
        slow_part: the arrays that take long to work out. They come from `stored`, if that is this graph's.
        links: [N, N] 1 where two nodes are linked, in either direction.
        by_popularity: [N] the nodes, from the one that most links lead to.
        popularity: [N] from 1 to 2 in that order, and distinct, to settle ties among candidates.
    """

    takes_later_links: ClassVar[bool] = True

    def __init__(
        self,
        graph: Graph,
        recipe: Recipe,
        profiles: Profiles | None,
        stored: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.graph, self.recipe, self.profiles = graph, recipe, profiles
        self.slow_part = dict(stored) if stored and stored.get("key") == self.key else {}
        self.num_links = graph.num_links()
        received = np.bincount(graph.arcs(graph.edges)[:, 1], minlength=graph.num_nodes)
        self.by_popularity = np.argsort(-received, kind="stable")
        self.popularity = np.empty(graph.num_nodes, np.float32)
        self.popularity[self.by_popularity] = np.linspace(2, 1, graph.num_nodes)
        self.links = _matrix(graph, np.ones(graph.num_edges))
        self.strengths = {name: _matrix(graph, values) for name, values in _strengths(graph, recipe).items()}
        with one_native_thread() if graph.num_nodes < _THREADS_FROM_NODES else contextlib.nullcontext():
            self.families = list(self._families())

    @property
    def key(self) -> str:
        """A hash of all that the slow part depends on."""
        digest = hashlib.sha256(repr((__version__, self.recipe.families, self.recipe.budget)).encode())
        for _, array in sorted(self.graph.to_arrays().items()):
            digest.update(np.ascontiguousarray(array, np.float64).data)
        return digest.hexdigest()

    def later_links(self) -> LaterLinks:
        memories = {
            name: _MEMORIES.get(name, math.inf) * max(self.graph.num_edges, 1) for name in self.strengths
        }
        memories |= {name: share * max(self.graph.num_listings, 1) for name, share in PACES.items()}
        return LaterLinks(self.graph.num_nodes, memories)

    @functools.cached_property
    def walker(self) -> Walker:
        return Walker(self.links, self.recipe.budget.walks * self.graph.num_nodes)

    @functools.cached_property
    def looped(self) -> sparse.csr_array:
        return self.links + sparse.eye_array(self.graph.num_nodes, dtype=np.float32, format="csr")

    def blocks(self, sources: np.ndarray) -> list[np.ndarray]:
        """These sources in blocks of bounded work. Those without links have their own blocks."""
        costs = np.maximum(self._costs[sources], ENTRIES_AT_ONCE / _MOST_SOURCES_AT_ONCE)
        linked = self.num_links[sources] > 0
        kinds = np.flatnonzero(linked), np.flatnonzero(~linked)
        return [sources[kind[run]] for kind in kinds for run in runs_within(costs[kind], ENTRIES_AT_ONCE)]

    def rows(
        self, nodes: np.ndarray, later: LaterLinks | None = None, targets: np.ndarray | None = None
    ) -> dict[str, Any]:
        """With `targets`, the rows serve for pairs with those alone."""
        sources = self._sources(nodes, later)
        if targets is not None and len(targets) <= _FEW_TARGETS * len(nodes):
            sources.targets = np.unique(targets).astype(np.int32)
        return {name: rows for family in self.families for name, rows in family.rows(sources).items()}

    def priorities(
        self, nodes: np.ndarray, rows: dict[str, Any], barred: sparse.csr_array, offered: np.ndarray
    ) -> Any:
        """[B, N] the sum of the retrieval scores, each over its source's largest that is not barred."""
        sources = self._sources(nodes)
        scores = [score for family in self.families for score in family.retrieval_scores(sources, rows)]
        if not scores:
            return sparse.csr_array(barred.shape)
        total = (_sum_of_rows if sources.as_row else _sum_of_blocks)(scores, barred)
        return with_values(total, total.data * (self.popularity[total.indices] * offered[total.indices]))

    def describe(
        self,
        nodes: np.ndarray,
        rows: dict[str, Any],
        at: np.ndarray,
        targets: np.ndarray,
        later: LaterLinks | None = None,
    ) -> Columns:
        """The features of the pairs (`nodes[at]`, `targets`), given those sources' rows."""
        pairs = PairBlock(np.stack([nodes[at], targets]), rows, at, later)
        return {name: values for family in self.families for name, values in family.columns(pairs).items()}

    def _sources(self, nodes: np.ndarray, later: LaterLinks | None = None) -> Sources:
        return Sources(
            nodes, len(nodes) == 1 and self.takes_later_links, {DEGREE: self.links} | self.strengths, later
        )

    def _slow(self, name: str, work_out: Callable[[], Any]) -> Any:
        kept, parts = self.slow_part, {f"{name}.{part}": part for part in _CSR_PARTS}
        if name in kept:
            return kept[name]
        if kept.keys() >= parts.keys():
            *entries, shape = (kept[part] for part in parts)
            return sparse.csr_array(tuple(entries), tuple(shape))
        made = work_out()
        kept |= (
            {key: np.asarray(getattr(made, parts[key])) for key in parts}
            if sparse.issparse(made)
            else {name: made}
        )
        return made

    def _families(self) -> Iterator[FeatureFamily]:
        for name in self.recipe.families:
            yield from [OutsideFamily(name, self.graph)] if is_outside(name) else self._built_in(name)

    def _built_in(self, name: str) -> Iterator[FeatureFamily]:
        """Nothing, on a graph that the family does not apply to."""
        graph, links, budget, profiles = self.graph, self.links, self.recipe.budget, self.profiles
        is_one_sided, slow = graph.num_users is None, self._slow
        # On a one-sided graph the strengths weigh paths instead.
        histories = {} if is_one_sided else self.strengths
        match name:
            case "degrees":
                yield Degrees(self.walker, histories)
            case "paths" if is_one_sided:
                yield Paths(self.walker, slow, three_steps=False)
                yield from (WeightedPaths(own, self.walker, matrix) for own, matrix in self.strengths.items())
            case "direction" if graph.directed:
                yield DirectedPaths(self.walker, _arcs(graph))
            case "neighbours" if budget.neighbours:
                yield Neighbours(self.walker, budget.neighbours, histories, slow)
            case "factors":
                yield from self._factors()
            case "ease" if budget.dense and not is_one_sided:
                yield Baskets(links[: graph.num_users], histories, np.flatnonzero(graph.offered), slow)
            case "ease" if budget.dense:
                yield Regression("ease", self.looped, slow, symmetric=True)
                if graph.directed:
                    yield Regression("directed ease", _arcs(graph), slow, symmetric=False)
            case "trending" if self.recipe.timed:
                yield Trending(graph, slow)
            case "order":
                yield Order(graph, slow)
            case "repeats" if graph.repeats:
                yield Repeats(graph, slow)
            case "topics" if profiles:
                yield Topics(profiles, links, normalised(self.looped), slow)
            case "traits" if profiles and is_one_sided:
                yield Traits(profiles, links, slow)
                if not budget.dense:
                    yield TraitHolders(profiles.vectors, links, slow)
            case "lookalikes" if profiles:
                yield Lookalikes(profiles, links, slow)
            case "fields" if profiles:
                for number, levels in enumerate(profiles.levels):
                    yield Field(f"field {number}", levels, links, graph.arcs(graph.edges))

    def _factors(self) -> Iterator[Factors]:
        budget, num_users, degrees = self.recipe.budget, self.graph.num_users, self.walker.degrees
        if num_users is None:
            # Every lone node and small component would take a singular vector (Qin and Rohe, 2013).
            regularised = (degrees + self.walker.mean_degree) ** -0.5
            matrix = scaled(self.looped, regularised, regularised)
        else:
            matrix = normalised(self.links[:num_users])
        most = budget.factors
        yield Factors(matrix, degrees, {"few": most // 16, "some": most // 4, "all": most}, self._slow)
        if not budget.dense and budget.neighbours:
            # Where EASE is too dear, these say what it would of the busy nodes, which normalising plays down.
            weights = np.sqrt(reciprocal(np.sqrt(degrees)))
            matrix = scaled(self.looped if num_users is None else self.links, weights, weights)[:num_users]
            yield Factors(
                matrix, np.sqrt(degrees), {"few popular": most // 8, "popular": most // 2}, self._slow
            )

    @functools.cached_property
    def _costs(self) -> np.ndarray:
        costs = (family.costs for family in self.families)
        return np.minimum(functools.reduce(np.maximum, costs, self.num_links), 2 * self.graph.num_nodes)


def chosen_families(names: Sequence[str]) -> tuple[str, ...]:
    """The built-in families that are named, or else all; less any `-NAME`, plus any MODULE:FUNCTION."""
    built_in = [name.removeprefix("-") for name in names if not is_outside(name)]
    if unknown := [name for name in built_in if name not in FAMILIES]:
        raise InputError(
            f"ranker.features: there is no family {unknown[0]!r}.{suggestion(unknown[0], FAMILIES)} "
            f"They are {', '.join(FAMILIES)}, and MODULE:FUNCTION for your own."
        )
    kept = [name for name in FAMILIES if name in names] or FAMILIES
    return (*(name for name in kept if f"-{name}" not in names), *dict.fromkeys(filter(is_outside, names)))


def stacked(columns: Columns, names: Iterable[str]) -> np.ndarray:
    """[P, D] float32."""
    return np.array([columns[name] for name in names], np.float32).T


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
    return symmetric_adjacency(dataclasses.replace(graph, edge_weights=strengths)).astype(np.float32)


def _arcs(graph: Graph) -> sparse.csr_array:
    return adjacency_matrix(dataclasses.replace(graph, edge_weights=None)).astype(np.float32)


def _sum_of_blocks(scores: Sequence[sparse.csr_array], barred: sparse.csr_array) -> sparse.csr_array:
    allowed = [zeroed(score, barred) for score in scores]
    weights = [sparse.diags_array(reciprocal(_row_maxima(score)), format="csr") for score in allowed]
    return sparse.hstack(weights, format="csr") @ sparse.vstack(allowed, format="csr")


def _sum_of_rows(scores: Sequence[Row], barred: sparse.csr_array) -> Row:
    is_free, parts = np.ones(barred.shape[1], bool), []
    is_free[barred.indices] = False
    for score in scores:
        row = Row(score.data, score.indices, len(is_free)).summed()
        row *= is_free[row.indices]
        parts.append(row * (1 / max(row.data.max(initial=0), 1e-12)))
    return functools.reduce(Row.__add__, parts).summed()


def _row_maxima(matrix: sparse.csr_array) -> np.ndarray:
    """SciPy's own would sort the rows first."""
    maxima, filled = np.zeros(matrix.shape[0], np.float32), np.diff(matrix.indptr) > 0
    maxima[filled] = np.maximum.reduceat(matrix.data, matrix.indptr[:-1][filled])
    return maxima
