"""Each source's best targets, out of which its list is then made."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse

NEVER_OFFERED = -1


class Candidates(NamedTuple):
    """[M] rows of node positions and logits. A source's rows are together, and its best come first."""

    sources: np.ndarray
    targets: np.ndarray
    logits: np.ndarray

    @classmethod
    def joined(cls, blocks: Iterable["Candidates"]) -> "Candidates":
        return cls(*map(np.concatenate, zip(*blocks, strict=True)))


@dataclasses.dataclass(frozen=True, eq=False)
class Wanted:
    """What a scorer is asked for: each source's k best targets in each pool, never the source itself.

    Attributes:
        pools: [N] each node's pool, from 0, or NEVER_OFFERED. A floor or a limit asks for a pool per group.
        forbidden: [N, N] true where the row's source must not be offered the column's target.
    """

    k: int
    pools: np.ndarray
    forbidden: sparse.csr_array

    def best_of(self, sources: np.ndarray, logits: np.ndarray) -> Candidates:
        """The wanted ones among the [B, N] logits of [B] sources. Equal logits go in the nodes' order."""
        logits[self.forbidden[sources].nonzero()] = -np.inf
        logits[np.arange(len(sources)), sources] = -np.inf
        if not self.pools.any():
            chosen = _largest(logits, self.k)
        else:
            chosen = np.zeros(logits.shape, bool)
            for pool in np.unique(self.pools[self.pools != NEVER_OFFERED]):
                members = np.flatnonzero(self.pools == pool)
                chosen[:, members] = _largest(logits[:, members], self.k)
        rows, targets = np.divmod(np.flatnonzero(chosen), logits.shape[1])
        order = np.lexsort((-logits[rows, targets], rows))
        return Candidates(sources[rows[order]], targets[order], logits[rows, targets][order])


def _largest(logits: np.ndarray, k: int) -> np.ndarray:
    """A mask of the k largest in each row that are not -inf."""
    k = min(k, logits.shape[1])
    cut = np.maximum(np.partition(logits, -k, axis=1)[:, [-k]], np.finfo(logits.dtype).min)
    best = logits >= cut
    for row in np.flatnonzero(np.count_nonzero(best, axis=1) > k):
        tied = np.flatnonzero(logits[row] == cut[row])
        best[row, tied[k - np.count_nonzero(best[row]) :]] = False
    return best
