"""Stage three: the trained networks score the candidates, in NumPy so that serving needs no JAX."""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np

from fairadj_jax.data.adjacency import entry_rows
from fairadj_jax.data.population import Population, Side, section
from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError
from fairadj_jax.links.ranker.budget import SizeBudget
from fairadj_jax.links.ranker.candidates import Picker
from fairadj_jax.links.ranker.family import is_outside
from fairadj_jax.links.ranker.features import FAMILIES, PairFeatures, Recipe, stacked
from fairadj_jax.links.ranker.guessing import Guesser, guessing_matrices
from fairadj_jax.links.ranker.later import DEGREE, PACES, LaterLinks
from fairadj_jax.links.ranker.profiles import Profiles
from fairadj_jax.links.ranker.released import RELEASE, ReleasedRecipe, released_budget
from fairadj_jax.links.scorers.base import Scorer, by_source, user_first
from fairadj_jax.links.scorers.matrices import Row, entries
from fairadj_jax.lists.candidates import Candidates, Selection
from fairadj_jax.lists.top_k import top_k_of_segments

_PAIRS_AT_ONCE, _PAIRS_IN_CACHE = 2**14, 1024
# With fewer nodes and links together, the slow part takes under a second.
_STORED_FROM = 100_000
# The targets of so many of the latest links are everyone's candidates, since they may be rising.
_LATEST_TARGETS, _NOBODY = 30, np.zeros(0, int)


@dataclasses.dataclass(frozen=True, eq=False)
class Ranker(Scorer):
    """The networks, and the graph that they describe pairs by. Nothing learned belongs to any one node.

    Attributes:
        graph: as `without_groups` leaves it.
        networks: M ReLU networks of one shape. Layer i has [M, I, O] `kernel_i` and [M, O] `bias_i`.
        feature_names: the networks' inputs, in order. A `ReleasedRecipe` fixes them itself.
        depth: how many candidates a source has.
        guesser: for limits that may not read the groups; None unless one was asked for.
        stored: the slow part of some graph's features.
    """

    takes_new_links, learns_per_node = True, False

    graph: Graph
    recipe: Recipe
    profiles: Profiles | None
    networks: Mapping[str, np.ndarray]
    feature_names: tuple[str, ...]
    depth: int
    guesser: Guesser | None = None
    stored: Mapping[str, np.ndarray] | None = None
    history: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    facts: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        graph = Graph.from_arrays("", section(arrays, "graph/"))
        recipe, guesser = _stored_recipe(section(arrays, "recipe/")), section(arrays, "guesser/")
        names = tuple(np.asarray(arrays.get("feature_names", ())).tolist())
        learned = section(arrays, "networks/"), names, int(arrays["depth"])
        return cls(graph, recipe, recipe.profiles(graph), *learned, Guesser(**guesser) if guesser else None)

    def to_arrays(self) -> dict[str, np.ndarray]:
        parts = {
            "graph/": self.graph.to_arrays(),
            "recipe/": {name: value for name, value in vars(self.recipe).items() if name != "budget"},
            "recipe/budget/": self.recipe.budget._asdict(),
            "networks/": self.networks,
            "guesser/": self.guesser._asdict() if self.guesser else {},
            "": {"feature_names": np.array(self.feature_names, str), "depth": self.depth},
        }
        own = {path + name: np.asarray(value) for path, part in parts.items() for name, value in part.items()}
        return super().to_arrays() | own

    @property
    def num_nodes(self) -> int:
        return self.graph.num_nodes

    def for_graph(self, graph: Graph) -> Self:
        profiles = self.profiles if graph.features is self.graph.features else self.recipe.profiles(graph)
        return dataclasses.replace(self, graph=without_groups(graph), profiles=profiles)

    def follower(self) -> "_Follower | None":
        return _Follower(self) if self._features.takes_later_links else None

    def slow_part(self) -> Mapping[str, np.ndarray]:
        if self.graph.num_nodes + self.graph.num_edges < _STORED_FROM or not self._features.takes_later_links:
            return {}
        return self._features.slow_part | {"key": np.array(self._features.key)}

    def with_slow_part(self, stored: Mapping[str, np.ndarray]) -> Self:
        return dataclasses.replace(self, stored=stored)

    def logits(self, pairs: np.ndarray) -> np.ndarray:
        """For any pairs, candidates or not. The order of the ends matters only if links are directed."""
        if self.graph.num_users is not None:
            pairs = user_first(pairs, self.graph.num_users)
        elif not self.graph.directed:
            # Start from the end that has fewer paths to follow.
            pairs = np.sort(pairs, axis=1)
            first, second = self._features.popularity[pairs.T]
            pairs = np.where((first > second)[:, None], pairs[:, ::-1], pairs)
        return self.list_logits(pairs)

    def list_logits(self, pairs: np.ndarray) -> np.ndarray:
        def of_block(block: np.ndarray, at: np.ndarray, targets: np.ndarray) -> np.ndarray:
            return self._score(block, self._features.rows(block, targets=targets), at, targets)

        return by_source(self, pairs, of_block)

    def blocks(self, sources: np.ndarray) -> list[np.ndarray]:
        return self._features.blocks(sources)

    def contenders(self, sources: np.ndarray, wanted: Selection) -> Candidates:
        return self._contenders(sources, wanted)

    def group_chances(self) -> np.ndarray:
        return self._chances

    def _contenders(
        self,
        sources: np.ndarray,
        wanted: Selection,
        later: LaterLinks | None = None,
        barred: np.ndarray | None = None,
        further: np.ndarray = _NOBODY,
    ) -> Candidates:
        """Each source's candidates. Those that only a long list needs stay out of the top ten."""
        picker, rows = self._picker(wanted), self._features.rows(sources, later)
        settled = self.recipe.settled_places or wanted.k
        lengths = (settled, wanted.k) if wanted.k > settled else (settled,)
        picks = picker.pick(
            sources, rows, *lengths, barred=None if barred is None else picker.barred_row(barred)
        )
        candidates = functools.reduce(operator.add, picks)
        at, targets = entry_rows(candidates), candidates.indices
        further = further[(further[:, None] != targets).all(axis=1)]
        ends = np.append(at, 0 * further), np.append(targets, further)
        logits = self._score(sources, rows, *ends, later)
        if candidates.nnz > picks[0].nnz:
            is_held, segments = ~entries(picks[0], at, targets), picker.segments(at, targets)
            logits[: len(at)] = _held_below(logits[: len(at)], is_held, segments, settled)
        return Candidates(sources[ends[0]], ends[1], logits)

    def _score(
        self,
        sources: np.ndarray,
        rows: dict[str, Any],
        at: np.ndarray,
        targets: np.ndarray,
        later: LaterLinks | None = None,
    ) -> np.ndarray:
        logits = np.empty(len(at))
        for start in range(0, len(at), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            own = slice(at[part].min(), at[part].max() + 1)
            is_whole = own.stop - own.start == len(sources)
            their_rows = rows if is_whole else {name: of_all[own] for name, of_all in rows.items()}
            columns = self._features.describe(
                sources[own], their_rows, at[part] - own.start, targets[part], later
            )
            if missing := [name for name in self.feature_names if name not in columns]:
                raise InputError(
                    f"This ranker was trained with the feature {missing[0]!r}, which nothing gives now."
                )
            logits[part] = mean_logits(self.networks, stacked(columns, self.feature_names or columns))
        return logits

    @functools.cached_property
    def _features(self) -> PairFeatures:
        return self.recipe.features(self.graph, self.profiles, self.stored)

    @functools.cached_property
    def _chances(self) -> np.ndarray:
        assert self.guesser is not None, "This ranker was trained to read the groups."
        return np.exp(self.guesser.log_chances(*guessing_matrices(self.graph, self.profiles)))

    @functools.cached_property
    def _picker(self) -> Callable[[Selection], Picker]:
        return functools.lru_cache(maxsize=1)(functools.partial(Picker, self._features, depth=self.depth))


class _Follower:
    """A new link changes its ends' rows, degrees and recency at once. The slow part stays as it was."""

    def __init__(self, ranker: Ranker) -> None:
        self._ranker, self._later, weights = ranker, ranker._features.later_links(), ranker.graph.edge_weights
        self._usual_weight = 1.0 if weights is None else float(np.median(weights))
        self._latest: tuple[int, ...] = ()

    def add(self, source: int, target: int, weight: float | None) -> None:
        features = self._ranker._features
        old = Row.of(features.links, source).indices if source < self._later.num_known else ()
        values = dict.fromkeys((DEGREE, *features.strengths), 1.0)
        values["weighted"] = math.log2(1 + (weight or self._usual_weight) / self._usual_weight)
        # A link that returns a directed one joins no new pair.
        is_new = target not in old and target not in self._later.of(source).targets
        self._later.add(source, target, dict.fromkeys(PACES, 1.0) | (values if is_new else {}))
        self._latest = (target, *self._latest[: _LATEST_TARGETS - 1])

    def scored(
        self, source: int, wanted: Selection, barred: np.ndarray, among: np.ndarray | None
    ) -> Candidates:
        ranker, sources = self._ranker, np.array([source])
        if among is None:
            rising = np.array([*set(self._latest).difference(barred.tolist())], int)
            return ranker._contenders(sources, wanted, self._later, barred, rising)
        targets, rows = np.setdiff1d(among, barred), ranker._features.rows(sources, self._later)
        logits = ranker._score(sources, rows, 0 * targets, targets, self._later)
        return Candidates(sources.repeat(len(targets)), targets, logits)


def mean_logits(networks: Mapping[str, np.ndarray], features: np.ndarray) -> np.ndarray:
    """The networks' mean: [P, D] -> [P] float64."""
    logits = np.empty(len(features))
    for start in range(0, len(features), _PAIRS_IN_CACHE):
        values = features[start : start + _PAIRS_IN_CACHE].T
        for depth in range(len(networks) // 2):
            inputs = np.maximum(values, 0, out=values) if depth else values
            values = networks[f"kernel_{depth}"].swapaxes(1, 2) @ inputs
            values += networks[f"bias_{depth}"][:, :, None]
        logits[start : start + _PAIRS_IN_CACHE] = values.mean(axis=(0, 1), dtype=np.float64)
    return logits


def _stored_recipe(arrays: Mapping[str, np.ndarray]) -> Recipe:
    stored: dict[str, Any] = {name: value if value.ndim else value.item() for name, value in arrays.items()}
    if "families" not in stored:
        return ReleasedRecipe((RELEASE,), released_budget(stored.pop("small")), **stored)
    families = tuple(stored.pop("families").tolist())
    budget = SizeBudget(*(stored.pop(f"budget/{name}") for name in SizeBudget._fields))
    if families == (RELEASE,):
        return ReleasedRecipe(families, budget, **stored)
    if unknown := [name for name in families if name not in FAMILIES and not is_outside(name)]:
        raise InputError(
            f"This ranker has the features {unknown[0]!r} of a newer fairadj-jax. Upgrade to open it."
        )
    return Recipe(families, budget, **stored)


def _held_below(logits: np.ndarray, is_held: np.ndarray, segments: np.ndarray, count: int) -> np.ndarray:
    """The logits, with the held ones kept in order just below the `count` best others of their segment."""
    free = np.flatnonzero(~is_held)
    best = free[top_k_of_segments(segments[free], logits[free], count)]
    ceilings = np.full(segments.max() + 1, np.inf)
    np.minimum.at(ceilings, segments[best], logits[best])
    excess = logits - ceilings[segments]
    return np.where(is_held & (excess >= 0), ceilings[segments] - 1e-6 / (1 + np.abs(excess)), logits)


def without_groups(graph: Graph) -> Graph:
    """The links and features alone, so that the ranker can neither read nor store a group or an id."""
    sides = (Side.ungrouped(side.nodes.sum()) for side in graph.population.sides.values())
    nobody = Population.of(np.arange(graph.num_nodes, dtype=np.int32), *sides, directed=graph.directed)
    kept = ("edges", "features", "edge_weights", "edge_times", "repeats", "history", "inputs")
    return Graph(graph.name, nobody, **{name: getattr(graph, name) for name in kept})
