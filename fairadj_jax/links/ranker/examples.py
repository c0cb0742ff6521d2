"""Pairs to learn from: hide some links, then describe pairs as the rest of the graph shows them."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairadj_jax.data.adjacency import entry_rows, forbidden_matrix
from fairadj_jax.data.records import Graph
from fairadj_jax.data.splits import last_links_out
from fairadj_jax.errors import InputError
from fairadj_jax.links.ranker.candidates import Picker
from fairadj_jax.links.ranker.features import PairFeatures, Recipe, stacked
from fairadj_jax.links.ranker.profiles import Profiles
from fairadj_jax.links.scorers.matrices import entries, pattern
from fairadj_jax.lists.candidates import NEVER_OFFERED, Selection
from fairadj_jax.threads import in_parallel

_HIDDEN_SHARE = 0.1
_NEWCOMER_SHARE = 0.02
_AMPLE_LINKS, _MOST_FOLDS, _MOST_SOURCES = 48_000, 10, 40_000
_MOST_LINKS = 80_000
_NON_LINKS, _NON_LINKS_PER_SOURCE, _DISTANT_SHARE = 400_000, 40, 0.15
# Where sources have many hidden links, most are no candidates. All of those would drown out the top.
_DISTANT_LINKS_PER_SOURCE = 4
# Folds in time overlap, and a source's links come in bursts, so its further ones say little that is new.
_TIMED_LINKS_PER_SOURCE = 8


class TrainingPairs(NamedTuple):
    """[P] pairs. The non-links are a sample, mostly of the candidates.

    Attributes:
        features: [P, D], with the columns `names`.
        log_rates: the log of the rate at which a non-link in the pair's place is sampled, over a link's.
        of_newcomers: true where all of the source's links were hidden.
        lists: a number for each source in each fold.
        log_odds: of a hidden link among all of the sources' pairs.
        evidence: the most unrelated links that these are worth.
    """

    features: np.ndarray
    labels: np.ndarray
    log_rates: np.ndarray
    of_newcomers: np.ndarray
    lists: np.ndarray
    names: tuple[str, ...] = ()
    log_odds: float = 0.0
    evidence: float = math.inf


class _Fold(NamedTuple):
    """The graph that stays, the [H, 2] links to find, and [N] which nodes have lost all their links.

    It hides `stretch` times as many links as usual, to keep those of one time together.
    """

    graph: Graph
    hidden: np.ndarray
    newcomers: np.ndarray
    stretch: float


def folds_needed(graph: Graph) -> int:
    return min(math.ceil(_AMPLE_LINKS / _links_per_fold(graph)), _MOST_FOLDS)


def draw_pairs(
    graph: Graph,
    recipe: Recipe,
    profiles: Profiles | None,
    *,
    depth: int,
    num_folds: int,
    seed: int,
    report: Callable[[float], None],
) -> TrainingPairs:
    """From `num_folds` ways of hiding links, and as many of the sources as give ample links."""
    rng = np.random.default_rng(seed)
    share = min(1.0, _MOST_LINKS / _links_per_fold(graph))
    num_sources = min(math.ceil(share * len(graph.sources)), _MOST_SOURCES)
    per_source = max(_NON_LINKS / num_sources, _NON_LINKS_PER_SOURCE) / num_folds
    parts: list[TrainingPairs] = []
    for number, fold in enumerate((_folds if graph.inputs is None else _last_links)(graph, num_folds, rng)):
        # Sources are drawn whether or not they lost a link, or the logits of two sources would not compare.
        sources = np.sort(rng.choice(graph.sources, num_sources, replace=False))
        sources = sources if graph.inputs is None else np.intersect1d(sources, fold.hidden[:, 0])
        described = _describe(fold, recipe.features(fold.graph, profiles), sources, depth, per_source, rng)
        parts += [part._replace(lists=number * graph.num_nodes + part.lists) for part in described]
        report((number + 1) / num_folds)
    features, labels, log_rates, of_newcomers, lists = (
        np.concatenate([p[i] for p in parts]) for i in range(5)
    )
    if labels.all() or not labels.any():
        raise InputError(
            "The ranker needs both links and unlinked pairs to learn from, and found only one kind."
        )
    log_odds = math.log(_HIDDEN_SHARE * graph.num_links()[graph.sources].mean() / graph.offered.sum())
    linkers = len(np.unique(lists[labels] % graph.num_nodes))
    evidence = math.inf if graph.edge_times is None else _TIMED_LINKS_PER_SOURCE * linkers
    return TrainingPairs(features, labels, log_rates, of_newcomers, lists, parts[0].names, log_odds, evidence)


def _links_per_fold(graph: Graph) -> float:
    return max(_HIDDEN_SHARE * int(graph.num_links()[graph.sources].sum()) * _distant_link_rate(graph), 1)


def _distant_link_rate(graph: Graph) -> float:
    """The share that is kept of the hidden links that are no candidates."""
    per_source = _HIDDEN_SHARE * float(graph.num_links()[graph.sources].mean())
    return _DISTANT_LINKS_PER_SOURCE / max(per_source, _DISTANT_LINKS_PER_SOURCE)


def _folds(graph: Graph, count: int, rng: np.random.Generator) -> Iterator[_Fold]:
    """Each hides the next tenth of the shuffled links; or, by time, a tenth before which the graph stops."""
    (listed, times), degrees = graph.listings(), graph.num_links()[graph.sources]
    total = len(listed)
    size = math.ceil(_HIDDEN_SHARE * total)
    places = rng.permutation(total)
    # Cuts lie between two times, so that no link is found from those that were made with it.
    moments, periods, counts = np.unique(times, return_inverse=True, return_counts=True)
    ends = np.cumsum(counts)
    # A hub would take too many links with it.
    ordinary = graph.sources[degrees <= np.quantile(degrees, 0.99)]
    for number in range(count):
        if len(ends) < 2:
            hidden = (places - number * size) % max(total, 1) < size
            earlier = graph.keep_edges(~hidden)
        else:
            last_kept = np.abs(ends[:-1] - (total - size - number * total // (3 * count))).argmin()
            span = np.abs(ends[last_kept + 1 :] - ends[last_kept] - size).argmin() + 1
            earlier = graph.before(moments[last_kept + 1])
            hidden = (last_kept < periods) & (periods <= last_kept + span)
        newcomers = np.zeros(graph.num_nodes, bool)
        newcomers[rng.choice(ordinary, round(_NEWCOMER_SHARE * len(ordinary)), replace=False)] = True
        lost = newcomers[earlier.edges].any(axis=1)
        links = graph.arcs(np.concatenate([listed[hidden], earlier.edges[lost]]))
        stretch = max(hidden.sum(), 1) / max(size, 1)
        yield _Fold(earlier.keep_edges(~lost), links[~newcomers[links[:, 1]]], newcomers, stretch)


def _last_links(graph: Graph, count: int, rng: np.random.Generator) -> Iterator[_Fold]:
    """Where the next link is asked for: each hides that of half of the sources, so most links stay."""
    halves = np.array_split(rng.permutation(graph.sources), min(count, 2))
    for number in range(count):
        earlier, links = last_links_out(graph, halves[number % 2], before=number // 2)
        yield _Fold(earlier, links, np.zeros(graph.num_nodes, bool), 1.0)


def _describe(
    fold: _Fold,
    features: PairFeatures,
    sources: np.ndarray,
    depth: int,
    per_source: float,
    rng: np.random.Generator,
) -> list[TrainingPairs]:
    """The sources' hidden links, and about `per_source` non-links of each."""
    graph, offered = fold.graph, fold.graph.offered & ~fold.newcomers
    picker = Picker(
        features, Selection(1, np.where(offered, 0, NEVER_OFFERED), forbidden_matrix(graph)), depth
    )
    hidden = pattern(fold.hidden[:, 0], fold.hidden[:, 1], (graph.num_nodes,) * 2)
    anyone = np.flatnonzero(offered)
    near_rate = min(1.0, (1 - _DISTANT_SHARE) * per_source / depth)
    link_rate = _distant_link_rate(graph)
    num_distant = min(math.ceil(_DISTANT_SHARE * per_source), len(anyone))

    def of_block(task: tuple[np.ndarray, np.random.Generator]) -> TrainingPairs:
        block, draws = task
        rows = features.rows(block)
        [near], links = picker.pick(block, rows, 1), hidden[block]
        found, missed, sample = map(_places, (links.multiply(near), links > near, near > links))
        kept = np.hstack([found, missed[:, draws.random(missed.shape[1]) < link_rate]])
        distant = np.stack(
            [np.repeat(np.arange(len(block)), num_distant), draws.choice(anyone, len(block) * num_distant)]
        )
        at, targets = np.hstack(
            [
                kept,
                sample[:, draws.random(sample.shape[1]) < near_rate],
                distant[:, ~entries(near + links + picker.barred(block), *distant)],
            ]
        )
        columns = features.describe(block, rows, at, targets)
        if not columns:
            raise InputError("None of the families in ranker.features applies to this graph.")
        rates = np.where(entries(near, at, targets), near_rate, num_distant / len(anyone) / link_rate)
        labels = np.arange(len(at)) < kept.shape[1]
        return TrainingPairs(
            np.ascontiguousarray(stacked(columns, columns)),
            labels,
            np.log(rates / fold.stretch),
            fold.newcomers[block[at]],
            block[at],
            tuple(columns),
        )

    blocks = features.blocks(sources)
    return in_parallel(of_block, list(zip(blocks, rng.spawn(len(blocks)), strict=True)))


def _places(matrix: sparse.csr_array) -> np.ndarray:
    return np.stack([entry_rows(matrix), matrix.indices])
