"""From a scorer to lists, by a run's rule. Evaluation, the limits and serving all make their lists here."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import forbidden_matrix
from fairadj_jax.data.records import Graph, section
from fairadj_jax.links.scorers.base import GroupGuesser, Scorer
from fairadj_jax.links.scorers.walk import WeightedWalk
from fairadj_jax.lists.candidates import NEVER_OFFERED, Candidates, Selection
from fairadj_jax.lists.floors import Reranked, rerank
from fairadj_jax.lists.offsets import Indicators, Offsets, PairKinds
from fairadj_jax.lists.shortlists import Shortlists

_SOURCES_AT_ONCE = 2048
_PREFIX, _LIMIT_PREFIX, _HAS_SERVED = "lists/", "lists/limits/", "lists/has_served_offsets"
_PLAIN_FIELDS = ("k", "seed", "use_groups")


@dataclasses.dataclass(frozen=True, eq=False)
class ListRule:
    """How a run turns logits into lists. The defaults are those of a run that stored no rule.

    Attributes:
        k: the length of the lists that the limits were fitted for.
        seed: breaks ties at random. With None they go in the order of the nodes.
        offsets: fitted for lists that may hold the held-out links. They are empty where no limit binds.
        served_offsets: fitted for lists that may not, if there is a difference.
        measures_everyone: whether a run measures every source's list, however many there are.
    """

    k: int = 10
    seed: int | None = None
    use_groups: bool = True
    limits: Mapping[str, float] = dataclasses.field(default_factory=dict)
    offsets: Offsets = dataclasses.field(default_factory=Offsets)
    served_offsets: Offsets | None = None
    measures_everyone: bool = False

    def to_arrays(self) -> dict[str, np.ndarray]:
        plain = {_PREFIX + name: getattr(self, name) for name in _PLAIN_FIELDS}
        plain |= {_LIMIT_PREFIX + key: limit for key, limit in self.limits.items()}
        plain |= self.offsets.to_arrays(_PREFIX + "offsets")
        if self.served_offsets is not None:
            plain |= {_HAS_SERVED: True, **self.served_offsets.to_arrays(_PREFIX + "served_offsets")}
        return {name: np.asarray(value) for name, value in plain.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        own = {
            name: value.item() for name, value in section(arrays, _PREFIX).items() if name in _PLAIN_FIELDS
        }
        limits = {key: float(limit) for key, limit in section(arrays, _LIMIT_PREFIX).items()}
        offsets, served = (
            Offsets.from_arrays(arrays, _PREFIX + name) for name in ("offsets", "served_offsets")
        )
        return cls(
            **own, limits=limits, offsets=offsets, served_offsets=served if _HAS_SERVED in arrays else None
        )

    def in_service(self) -> Self:
        """The rule for lists that leave out the held-out links."""
        return self if self.served_offsets is None else dataclasses.replace(self, offsets=self.served_offsets)

    def visible(self, graph: Graph) -> Graph:
        """The graph as a method may see it. Where groups are forbidden, the features made of them are 0."""
        if self.use_groups or graph.features is None or not graph.sensitive_features:
            return graph
        features = graph.features.copy()
        features.data[np.isin(features.indices, graph.sensitive_features)] = 0
        features.eliminate_zeros()
        return dataclasses.replace(graph, features=features)


class Lists(NamedTuple):
    """The entries, whose logits include any offsets, and how they were ranked."""

    entries: Candidates
    ranking: Reranked


@dataclasses.dataclass(frozen=True, eq=False)
class Lister:
    """Makes the lists of any sources. What depends on the whole graph is worked out once.

    Attributes:
        graph: the one that the scorer knows. It gives the groups.
        forbidden: [N, N] the pairs never to offer, in place of the graph's links.
        offered: [N] mask of the only nodes to offer.
        floors: [G] each group's least share of every list.
    """

    scorer: Scorer
    graph: Graph
    rule: ListRule
    k: int
    forbidden: sparse.csr_array | None = None
    offered: np.ndarray | None = None
    floors: np.ndarray | None = None

    def lists(self, sources: np.ndarray) -> Iterator[Lists]:
        """The lists of these distinct sources, a block of them at a time."""
        floors = np.zeros(len(self.graph.target_group_names)) if self.floors is None else self.floors
        for block in _blocks(sources):
            if self.rule.offsets:
                shortlists = self.shortlists(block)
                found = shortlists.shifted(self.rule.offsets).take(shortlists.order(self.rule.offsets))
            else:
                found = self.scorer.best_targets(block, self._selection)
            ranking = rerank(found.lists, self.graph.target_groups[found.targets], floors, self.k)
            yield Lists(found.take(ranking.rows), ranking)

    def shortlists(self, sources: np.ndarray, report: Callable[[float], None] = lambda _: None) -> Shortlists:
        """All that the lists of these sources could hold, under any offsets if the rule has limits."""
        blocks, parts = _blocks(sources), []
        for block in blocks:
            parts.append(self.scorer.best_targets(block, self._selection))
            report(len(parts) / len(blocks))
        found = Candidates.joined(parts)
        return Shortlists(found, self.indicators(found.pairs), self.k)

    @functools.cached_property
    def kinds(self) -> PairKinds:
        # Weights hold their limits in themselves, so even their candidates are chosen without the groups.
        limits = {} if isinstance(self.scorer, WeightedWalk) else self.rule.limits
        return PairKinds(self.graph.population, limits, self.rule.use_groups)

    @functools.cached_property
    def _selection(self) -> Selection:
        pools, offered = self.kinds.pools, self.graph.offered
        if self.floors is not None and self.floors.any():
            pools = pools * (len(self.floors) + 1) + self.graph.target_groups + 1
        offered = offered if self.offered is None else offered & self.offered
        forbidden = forbidden_matrix(self.graph) if self.forbidden is None else self.forbidden
        return Selection(
            self.kinds.depth(self.k), np.where(offered, pools, NEVER_OFFERED), forbidden, self.rule.seed
        )

    def indicators(self, pairs: np.ndarray) -> Indicators:
        read = self.kinds.indicators(pairs, self.rule.seed or 0)
        if self.rule.use_groups or not self.kinds.groups:
            return read
        assert isinstance(self.scorer, GroupGuesser)
        sources, targets = (self.scorer.guess_groups(ends)[:, 1:] for ends in (pairs[:, ::-1], pairs))
        return {**read, **self.kinds.guessed_indicators(sources, targets, self.graph.target_groups)}


def _blocks(sources: np.ndarray) -> list[np.ndarray]:
    return np.split(sources, range(_SOURCES_AT_ONCE, len(sources), _SOURCES_AT_ONCE))
