"""A trained scorer in service: lists by its run's rule, for a graph that may have grown since."""

import dataclasses
import functools
import numbers
import time
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import forbidden_matrix
from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io.changes import Changes, read_changes
from fairadj_jax.io.sides import GraphIndex
from fairadj_jax.links.scorers.base import Inductive, Scorer
from fairadj_jax.links.scorers.fitted import EdgeWeights
from fairadj_jax.links.serving.drift import measurable_limits, notice_doubtful_limits, notice_exceeded_limits
from fairadj_jax.links.serving.explanation import Connections
from fairadj_jax.links.serving.listing import Lister, ListRule
from fairadj_jax.links.tables import list_columns
from fairadj_jax.lists.candidates import LONGEST_LIST, Candidates
from fairadj_jax.lists.floors import Shares, notice_lowered_floors
from fairadj_jax.lists.limits import parse_floors

_USUAL_LENGTH = 10
_SOURCES_AT_ONCE, _ENTRIES_AT_ONCE = 2048, 2**21
_LONG_SECONDS = 60


@dataclasses.dataclass(frozen=True, eq=False)
class Request:
    """What is asked of the lists. Nodes are positions in the server's graph.

    Attributes:
        k: None is the length that the run measured.
        sources: whose lists to make; None is everyone's.
        blocked: [P, 2] pairs never to offer, in either direction.
        candidates: the only nodes to offer.
        min_share: the least share of each list that a group gets.
        offer_held_out: whether the links that the run held out may be listed, to check the lists against.
        explain: whether to add what joins each pair, and what the limits added to its logit.
    """

    k: int | None = None
    sources: np.ndarray | None = None
    blocked: np.ndarray | None = None
    candidates: np.ndarray | None = None
    min_share: Shares | None = None
    offer_held_out: bool = False
    explain: bool = False


@dataclasses.dataclass(frozen=True, eq=False)
class Server:
    """What depends on the whole graph is worked out once, so that a further list is quick.

    Attributes:
        graph: every known link.
        seen: the same nodes, with the links that the scorer has: all but the held-out ones.
        num_fitted_edges: how many links it had when the rule was fitted.
        is_changed: whether the scorer has been given another graph than it was trained on.
    """

    method: str
    scorer: Scorer
    rule: ListRule
    graph: Graph
    seen: Graph
    num_fitted_edges: int
    is_changed: bool = False
    _listers: dict[tuple[int, bool], Lister] = dataclasses.field(default_factory=dict, init=False)

    @classmethod
    def of(cls, method: str, scorer: Scorer, rule: ListRule, graph: Graph, held_out: np.ndarray) -> Self:
        """From what a split gave: its rule, and the [L, 2] links that it held out."""
        seen = graph.without(held_out)
        return cls(method, scorer, rule, graph, seen, seen.num_edges)

    @functools.cached_property
    def index(self) -> GraphIndex:
        return GraphIndex(self.graph, "the model's graph")

    @property
    def learns_per_node(self) -> bool:
        """Whether the model holds something of each training node, which no removal takes out."""
        scorer = getattr(self.scorer, "scorer", self.scorer)
        return not isinstance(scorer, Inductive) or getattr(scorer, "learns_per_node", False)

    @property
    def adjacency(self) -> EdgeWeights:
        if (learned := getattr(self.scorer, "adjacency", None)) is None:
            raise InputError(f"{self.method} learns no adjacency. fair_graph, fairadj and fairadj_plus do.")
        return learned

    def exported_weights(self) -> EdgeWeights:
        """`adjacency`, for use in place of the user's own graph, which may have more links."""
        learned = self.adjacency
        if held_out := self.graph.num_edges - self.seen.num_edges:
            notice(
                f"The {held_out:,} links that were held out for testing have no weight. "
                "For service, train with data.test_fraction=0."
            )
        return learned

    def weight_columns(self) -> dict[str, np.ndarray]:
        learned, ids = self.exported_weights(), self.graph.node_ids
        return {"source": ids[learned.rows], "target": ids[learned.cols], "weight": learned.weights}

    def extended(self, changes: Changes) -> Self:
        if not (given := changes.given()):
            return self
        if self.learns_per_node and any(name.startswith("remove") for name in given):
            raise InputError(
                f"{self.method} has learned something of each node, so removing any needs training again. "
                "method=ranker does not. "
                f"To keep people out of the lists, leave them out of {option('candidates')}."
            )
        if given != {"block"} and not isinstance(self.scorer, Inductive):
            raise InputError(
                f"{self.method} cannot take new nodes or links without training again. method=ranker can. "
                f"To keep new links out of the lists, pass them as {option('block')}."
            )
        change, kept_targets = read_changes(self.graph, changes)
        seen, scorer, served = change(self.seen), self.scorer, self.rule.served_offsets
        if given != {"block"} and isinstance(scorer, Inductive):
            scorer = scorer.for_graph(self.rule.visible(seen))
        offsets, served = (
            self.rule.offsets.among_targets(kept_targets),
            served and served.among_targets(kept_targets),
        )
        rule = dataclasses.replace(self.rule, offsets=offsets, served_offsets=served)
        return dataclasses.replace(
            self,
            scorer=scorer,
            rule=rule,
            graph=change(self.graph),
            seen=seen,
            is_changed=self.is_changed or scorer is not self.scorer,
        )

    def tables(
        self, request: Request, report: Callable[[float], None] = lambda _: None
    ) -> Iterator[dict[str, np.ndarray]]:
        """`lists` as columns, in the user's own ids."""
        lister = self._lister(request)
        blocks = self._lists(lister, request, report)

        def columns(entries: Candidates) -> dict[str, np.ndarray]:
            if not request.explain:
                return list_columns(self.graph, entries)
            offsets = np.zeros(len(entries.logits)) + lister.rule.offsets.gains(
                lister.indicators(entries.pairs)
            )
            return list_columns(self.graph, entries) | {
                "via": self._connections.via(entries.pairs),
                "offset": offsets,
            }

        return map(columns, blocks)

    def lists(
        self, request: Request, report: Callable[[float], None] = lambda _: None
    ) -> Iterator[Candidates]:
        """Blocks of entries, by source and rank. A request that cannot be served is refused at once."""
        return self._lists(self._lister(request), request, report)

    def _lists(
        self, lister: Lister, request: Request, report: Callable[[float], None]
    ) -> Iterator[Candidates]:
        sources = self.graph.sources if request.sources is None else request.sources
        sources = sources[np.sort(np.unique(sources, return_index=True)[1])]
        is_as_fitted = request.candidates is None and request.min_share is None and lister.k == self.rule.k
        notice_doubtful_limits(self.rule, is_as_fitted, self.seen.num_edges / self.num_fitted_edges)
        return _served(lister, sources, report)

    def _lister(self, request: Request) -> Lister:
        k = (self.rule.k or _USUAL_LENGTH) if request.k is None else request.k
        if isinstance(k, bool) or not (isinstance(k, numbers.Integral) and 1 <= k <= LONGEST_LIST):
            raise InputError(
                f"{option('k')} is the length of each list, and must be at least 1 and at most "
                f"{LONGEST_LIST:,}, not {k}."
            )
        if (lister := self._listers.get((k, request.offer_held_out))) is None:
            rule = self.rule if request.offer_held_out else self.rule.in_service()
            forbidden = self._forbidden_seen if request.offer_held_out else self._forbidden_known
            lister = Lister(self.scorer, self.seen, rule, k, forbidden=forbidden)
            # Only the last is kept, since each holds arrays as long as the graph.
            self._listers.clear()
            self._listers[k, request.offer_held_out] = lister
        if request.blocked is not None:
            unlinked = self.graph.keep_edges(np.zeros(self.graph.num_edges, bool))
            forbidden = lister.forbidden + forbidden_matrix(unlinked, request.blocked)
            lister = dataclasses.replace(lister, forbidden=forbidden)
        if request.candidates is not None:
            offered = np.bincount(request.candidates, minlength=self.graph.num_nodes) > 0
            lister = dataclasses.replace(lister, offered=offered)
        if request.min_share is not None:
            if not self.rule.use_groups:
                raise InputError(
                    f"{option('min_share')} reads the groups, and lists.use_groups=False forbids it."
                )
            lister = dataclasses.replace(lister, floors=parse_floors(request.min_share, self.seen.population))
        return lister

    @functools.cached_property
    def _connections(self) -> Connections:
        return Connections(self.seen)

    @functools.cached_property
    def _forbidden_known(self) -> sparse.csr_array:
        return forbidden_matrix(self.graph, self.graph.declined)

    @functools.cached_property
    def _forbidden_seen(self) -> sparse.csr_array:
        return forbidden_matrix(self.seen, self.seen.declined)


def _served(lister: Lister, sources: np.ndarray, report: Callable[[float], None]) -> Iterator[Candidates]:
    step = min(_SOURCES_AT_ONCE, _ENTRIES_AT_ONCE // lister.k)
    blocks = np.split(sources, range(step, len(sources), step))
    short, unmet, lowered, limited = len(sources), 0, 0, []
    for done, block in enumerate(blocks, 1):
        started = time.perf_counter()
        ((entries, ranking),) = lister.lists(block)
        # The first block also pays for what is worked out once.
        if done == 2 and (left := (time.perf_counter() - started) * (len(blocks) - done)) > _LONG_SECONDS:
            notice(f"These {len(sources):,} lists will take about {left / 60:,.0f} more minute(s).")
        short -= int(np.sum(ranking.ranks == lister.k))
        unmet, lowered = unmet + ranking.unmet, lowered + ranking.lowered
        if measurable_limits(lister.rule):
            limited.append(entries.pairs.astype(np.int32))
        report(done / len(blocks))
        yield entries
    if short:
        notice(
            f"{short:,} node(s) have fewer than {lister.k:,} others left to link to, and get a shorter list."
        )
    if unmet:
        notice(f"{unmet:,} list(s) miss a floor, since a group has too few nodes left to offer.")
    notice_lowered_floors(lowered)
    if limited:
        notice_exceeded_limits(lister, sources, np.concatenate(limited))
