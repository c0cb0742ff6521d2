"""A server's graph, and on top of it what has been observed since. One link or member is added at once."""

import collections
import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from fairadj_jax.data.adjacency import recent_links
from fairadj_jax.data.attributes import Attribute
from fairadj_jax.data.growth import joined_ids, typed_ids
from fairadj_jax.data.hashing import pair_noise
from fairadj_jax.data.population import Population, Side
from fairadj_jax.io.ids import NOT_FOUND
from fairadj_jax.io.observed import Observed
from fairadj_jax.io.tables.table import as_text
from fairadj_jax.links.scorers.base import best_targets, require_numbers
from fairadj_jax.links.scorers.matrices import Row
from fairadj_jax.links.serving.server import Request, Server
from fairadj_jax.lists.candidates import NEVER_OFFERED, Candidates
from fairadj_jax.lists.offsets import PairKinds
from fairadj_jax.lists.top_k import top_k_of_segments
from fairadj_jax.threads import one_native_thread

SOURCES, TARGETS = 0, -1
# On timed data a link's part in what is popular halves with each such share of the links that follow it.
_HALF_LIFE = 0.1


class Live:
    """Positions are those of the server's graph. There follow one for any stranger, and then the new members.

    One thread at a time may `add`, while any others read.

    Attributes:
        observed: all that has been added.
        follower: the scorer, if it takes links at once.
        kinds: of pairs, among the new members too.
    """

    def __init__(self, server: Server) -> None:
        self.server, self.made_at, self.num_links = server, time.monotonic(), 0
        self.observed: list[Observed] = []
        graph, lister = server.graph, server.lister(Request())
        self.follower, self.stranger = server.scorer.follower(), graph.num_nodes
        self._positions = [
            dict(zip(as_text(graph.node_ids[nodes]).to_pylist(), nodes.tolist(), strict=True))
            for nodes in (np.flatnonzero(side.nodes) for side in graph.population.sides.values())
        ]
        self._barred: dict[int, list[int]] = collections.defaultdict(list)
        self._linked: set[int] = set()
        self._popularity = np.append(recent_links(graph, _HALF_LIFE).sum(axis=0), 0)
        self._regroup(lister.kinds, graph.population.take(np.append(np.arange(graph.num_nodes), -1)))
        self.contenders(int(graph.sources[0]), lister.k, None, ())  # So that no request pays for the first.

    def find(self, ids: Sequence[Any] | np.ndarray, side: int) -> np.ndarray:
        """The positions of these sources or targets, and NOT_FOUND for any stranger."""
        known = self._positions[side]
        found = np.array([known.get(str(each), NOT_FOUND) for each in ids], np.int64)
        if len(missed := np.flatnonzero(found == NOT_FOUND)):
            # Another spelling, such as 7.0 for 7, may yet be known.
            texts, index = as_text([ids[place] for place in missed.tolist()]), self.server.index
            again = index.indexes[side].positions(texts)
            new = [known.get(text.strip(), NOT_FOUND) for text in texts.to_pylist()]
            found[missed] = np.where(again == NOT_FOUND, new, again + index.first_target * (side == TARGETS))
        return found

    def add(self, observed: Observed) -> None:
        self.observed.append(observed)
        if self.follower is None:
            return
        for role, new in observed.nodes.items():
            self._join(new.ids, new.side, TARGETS if role == "items" else SOURCES)
        ends = []
        for side in (SOURCES, TARGETS):
            ids = [link[:2][side] for link in observed.links]
            if ((found := self.find(ids, side)) == NOT_FOUND).any():
                distinct = np.array([*dict.fromkeys(ids)], object)
                self._join(distinct, Side.ungrouped(len(distinct)), side)
                found = self.find(ids, side)
            ends.append(found.tolist())
        for source, target, link in zip(*ends, observed.links, strict=True):
            self._link(source, target, link.weight, link.is_declined)

    def contenders(self, source: int, k: int, among: np.ndarray | None, blocked: Sequence[int]) -> Candidates:
        """What this source's list of k is chosen from, best first. Nobody who is barred is among them."""
        wanted, sources = self.server.lister(Request(k)).selection, np.array([source])
        barred = np.array([source, *self._barred.get(source, ()), *blocked])
        if source < self.stranger:
            barred = np.append(barred, Row.of(wanted.forbidden, source).indices)
        if source >= self.stranger and source not in self._linked:
            found = self._most_popular(sources, wanted.k, barred, among)
        elif self.follower:
            with one_native_thread():  # For one list, BLAS's threads would wait longer than they work.
                found = self.follower.scored(source, wanted, barred, among)
        else:
            deeper = dataclasses.replace(wanted, k=wanted.k + extra) if (extra := len(blocked)) else wanted
            found = best_targets(self.server.scorer, sources, deeper, among)
            return found.take(np.flatnonzero(~np.isin(found.targets, barred)))
        found = found.take(np.flatnonzero(self.kinds.population.targets.nodes[found.targets]))
        ties = found.targets if wanted.seed is None else pair_noise(source, found.targets, wanted.seed)
        return found.take(np.lexsort((ties, -require_numbers(found.logits))))

    @property
    def groups(self) -> dict[str, Attribute]:
        """For each block of the limits that need no true links."""
        return self._exact.groups

    @property
    def catalogues(self) -> dict[str, Attribute]:
        targets = np.flatnonzero(self._exact.population.targets.nodes)
        return {name: groups.take(targets) for name, groups in self.groups.items()}

    def _link(self, source: int, target: int, weight: float, is_declined: bool) -> None:
        graph, wanted = self.server.graph, self.server.lister(Request()).selection
        is_known = source < self.stranger and target in Row.of(wanted.forbidden, source).indices
        if is_known or target in self._barred.get(source, ()) or source == target or weight == 0:
            return
        if is_declined or not graph.repeats:
            self._barred[source].append(target)
            if graph.kind == "undirected":
                self._barred[target].append(source)
        if self.follower and not is_declined:
            self.follower.add(source, target, None if np.isnan(weight) else weight)
            self._linked |= {source, target}
            self.num_links += 1
            growth = 0 if graph.edge_times is None else self.num_links / graph.num_listings / _HALF_LIFE
            self._popularity[[target, source][: 1 + (graph.kind == "undirected")]] += 2 ** min(growth, 500)

    def _join(self, ids: np.ndarray, groups: Side, side: int) -> None:
        """Those of these members who are new."""
        if not len(new := np.flatnonzero(self.find(ids, side) == NOT_FOUND)):
            return
        population, ids, groups = self.kinds.population, ids[new], groups.take(new)
        role, absent = [*population.sides][side], Side.ungrouped(0).take(np.full(len(new), -1))
        sides = [old.followed_by(groups if own == role else absent) for own, old in population.sides.items()]
        kind = population.ids.dtype if population.ids.dtype.kind in "iu" else None
        self._popularity = np.append(self._popularity, np.zeros(len(new)))
        self._regroup(
            self.kinds, population.with_sides(sides, joined_ids([population.ids, typed_ids(ids, kind)]))
        )
        # Last, since a request may find them as soon as they are here.
        self._positions[side].update({str(each): len(population.ids) + at for at, each in enumerate(ids)})

    def _regroup(self, kinds: PairKinds, population: Population) -> None:
        guesses = kinds.guesses
        if guesses is not None:
            guesses = np.pad(guesses, ((0, len(population.ids) - len(guesses)), (0, 0)), "mean")
        self._exact = PairKinds(population, self.server.rule.exact_limits)
        self.kinds = dataclasses.replace(kinds, population=population, guesses=guesses)

    def _most_popular(
        self, sources: np.ndarray, k: int, barred: np.ndarray, among: np.ndarray | None
    ) -> Candidates:
        pools = self.kinds.pools
        is_free = pools != NEVER_OFFERED
        is_free[barred] = False
        targets = np.flatnonzero(is_free) if among is None else among[is_free[among]]
        popularity = self._popularity[targets]
        best = top_k_of_segments(pools[targets], popularity, k)
        logits = np.log((1 + popularity[best]) / (len(self._popularity) + self._popularity.sum()))
        return Candidates(sources.repeat(len(logits)), targets[best], logits)
