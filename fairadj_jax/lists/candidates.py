"""Each source's best targets, out of which its list is then made."""

import dataclasses
import functools
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairadj_jax.data.hashing import pair_noise as pair_noise
from fairadj_jax.lists.top_k import top_k

NEVER_OFFERED = -1
LONGEST_LIST = 100_000
_WIDE_PER_PLACE = 40


class Candidates(NamedTuple):
    """[M] rows of node positions and logits. A source's rows are together, and its best come first."""

    sources: np.ndarray
    targets: np.ndarray
    logits: np.ndarray

    @classmethod
    def joined(cls, blocks: Iterable["Candidates"]) -> "Candidates":
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))

    @property
    def pairs(self) -> np.ndarray:
        return np.stack([self.sources, self.targets], axis=1)

    @property
    def lists(self) -> np.ndarray:
        """The number of each row's list, from 0."""
        return np.cumsum(np.diff(self.sources, prepend=-1) != 0) - 1

    def take(self, rows: np.ndarray) -> "Candidates":
        return Candidates(*(column[rows] for column in self))


@dataclasses.dataclass(frozen=True, eq=False)
class Selection:
    """What a scorer is asked for: each source's k best targets in each pool, never the source itself.

    Attributes:
        pools: [N] each node's pool, from 0, or NEVER_OFFERED. A floor or a limit asks for a pool per group.
        forbidden: [N, N] true where the row's source must not be offered the column's target.
        seed: puts equal logits in a random order. With None they go in the order of the nodes.
    """

    k: int
    pools: np.ndarray
    forbidden: sparse.csr_array
    seed: int | None = None

    def best_of(
        self, sources: np.ndarray, logits: np.ndarray, targets: np.ndarray | None = None
    ) -> Candidates:
        """The selected ones among the [B, C] logits of [B] sources, which this overwrites.

        The columns are every node, or else each row's distinct [B, C] `targets`, padded with logits of -inf.
        """
        if targets is None:
            targets, pools = np.broadcast_to(np.arange(logits.shape[1]), logits.shape), None
            logits[self.forbidden[sources].nonzero()] = -np.inf
            logits[np.arange(len(sources)), sources] = -np.inf
        else:
            pools, (rows, columns) = self.pools[targets], np.nonzero(logits > -np.inf)
            ends = sources[rows], targets[rows, columns]
            barred = (ends[0] == ends[1]) | self.forbidden[ends] if len(rows) else rows
            logits[rows[barred], columns[barred]] = -np.inf

        parts = [(np.zeros(0, int), targets[:0].ravel(), logits[:0].ravel())]
        for pool, members in self._members.items():
            if len(members) == len(self.pools):
                of_pool = targets, logits
            elif pools is None:
                of_pool = np.broadcast_to(members, (len(sources), len(members))), logits.take(members, axis=1)
            else:
                of_pool = targets, np.where(pools == pool, logits, -np.inf)
            for rows, their_targets, theirs in _contenders(*of_pool, self.k):
                kept = self._largest(sources[rows], their_targets, theirs)
                parts.append((np.repeat(rows, kept.sum(axis=1)), their_targets[kept], theirs[kept]))
        rows, *columns_found = map(np.concatenate, zip(*parts, strict=True))
        found = Candidates(sources[rows], *columns_found)
        return found.take(np.lexsort((self._tie_order(found.sources, found.targets), -found.logits, rows)))

    def best_among(self, scored: Candidates) -> Candidates:
        """The selected ones among distinct pairs. A source's rows must be together, in any order."""
        lists = scored.lists
        lengths = np.bincount(lists)
        firsts = np.cumsum(lengths) - lengths
        places = lists, np.arange(len(lists)) - firsts[lists]
        logits = np.full((len(lengths), lengths.max(initial=0)), -np.inf)
        targets = np.zeros(logits.shape, np.int32)
        logits[places], targets[places] = scored.logits, scored.targets
        return self.best_of(scored.sources[firsts], logits, targets)

    def fillers(self, sources: np.ndarray) -> sparse.csr_array:
        """[B, N] true at enough arbitrary nodes of each pool to fill a list, whatever is forbidden."""
        needed = self.k + 1 + np.diff(self.forbidden.indptr)[sources]
        filled = sparse.csr_array((len(sources), len(self.pools)), dtype=bool)
        for pool, members in self._shuffled_members.items():
            counts = np.minimum(needed, len(members))
            rows = np.repeat(np.arange(len(sources)), counts)
            draws = np.zeros(len(sources)) if self.seed is None else pair_noise(sources, pool, self.seed)
            starts = (draws * len(members)).astype(np.int64) - (np.cumsum(counts) - counts)
            columns = members[(starts[rows] + np.arange(len(rows))) % len(members)]
            filled += sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), filled.shape)
        return filled

    @functools.cached_property
    def doubled(self) -> "Selection":
        return dataclasses.replace(self, k=2 * self.k)

    @functools.cached_property
    def _members(self) -> dict[int, np.ndarray]:
        pools = np.unique(self.pools[self.pools != NEVER_OFFERED]).tolist()
        return {pool: np.flatnonzero(self.pools == pool) for pool in pools}

    @functools.cached_property
    def _shuffled_members(self) -> dict[int, np.ndarray]:
        return {pool: nodes[np.argsort(self._tie_order(0, nodes))] for pool, nodes in self._members.items()}

    def _tie_order(self, sources: np.ndarray | int, targets: np.ndarray) -> np.ndarray:
        return targets if self.seed is None else pair_noise(sources, targets, self.seed)

    def _largest(self, sources: np.ndarray, targets: np.ndarray, logits: np.ndarray) -> np.ndarray:
        return top_k(logits, self.k, lambda row, tied: self._tie_order(sources[row], targets[row, tied]))


Wanted = Selection  # Its name in release 4cce621.


def _contenders(targets: np.ndarray, logits: np.ndarray, k: int) -> Iterator[tuple[np.ndarray, ...]]:
    """Parts of the rows, each with targets and logits that still hold a row's k largest and all their ties.

    A maximum costs a tenth of a partition. So a wide row is cut into strides, and only the best stay.
    """
    rows, width = np.arange(len(logits)), logits.shape[1]
    if width < _WIDE_PER_PLACE * k or not k:
        yield rows, targets, logits
        return
    size = math.isqrt(width // (4 * k))
    strides = width // size
    highest = logits[:, : size * strides].reshape(len(rows), size, strides).max(axis=1)
    best = np.argpartition(highest, -2 * k, axis=1)[:, -2 * k :]
    ordered = np.sort(np.take_along_axis(highest, best, axis=1), axis=1)
    is_clear = ordered[:, 0] < ordered[:, k]
    kept = (best[is_clear, :, None] + strides * np.arange(size)).reshape(-1, 2 * k * size)
    rest = np.tile(np.arange(size * strides, width), (len(kept), 1))
    places = rows[is_clear, None], np.hstack([kept, rest])
    yield rows[is_clear], targets[places], logits[places]
    yield rows[~is_clear], targets[~is_clear], logits[~is_clear]
