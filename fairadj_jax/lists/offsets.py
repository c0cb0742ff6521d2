"""A limit on who is listed is met at least cost by adding a constant to the logit of each kind of pair.

A candidate's *levers* say how far it is of each kind: 0 or 1 where its groups are read, and a chance where
they are guessed. The *offsets* hold the constant of each kind, so a logit gains `levers @ offsets`.
"""

import dataclasses
import functools

import numpy as np
from scipy import sparse, special

from fairadj_jax.data.records import UNKNOWN_GROUP, pair_kinds
from fairadj_jax.lists.candidates import NEVER_OFFERED, pair_noise
from fairadj_jax.metrics.lists import measurable_groups

# The kinds, in order. There follow one for each group as a target, then one for each group's inter pairs.
INTER, UNKNOWN_TARGET, DITHER, _FIRST_GROUP = range(4)


@dataclasses.dataclass(frozen=True, eq=False)
class Roster:
    """Who is of which group, and who may be listed.

    Attributes:
        groups: [N] as sources; -1 is unknown.
        num_groups: how many groups the targets have.
        offered: [N] mask of the nodes that a list may hold.
        item_groups: [N] the targets' groups, if they are of another sort. No pair is then intra or inter.
    """

    groups: np.ndarray
    num_groups: int
    offered: np.ndarray
    item_groups: np.ndarray | None = None

    @property
    def target_groups(self) -> np.ndarray:
        return self.groups if self.item_groups is None else self.item_groups

    @property
    def num_kinds(self) -> int:
        return _FIRST_GROUP + 2 * self.num_groups

    @functools.cached_property
    def sizes(self) -> np.ndarray:
        """[G] how many of each group may be listed."""
        return np.bincount(self.target_groups[self.offered] + 1, minlength=self.num_groups + 1)[1:]

    @functools.cached_property
    def measurable_targets(self) -> np.ndarray:
        return np.flatnonzero(measurable_groups(self.target_groups, self.offered))

    def pools(self) -> np.ndarray:
        """[N] a pool for the unknown, one for all the groups too small to measure, and one for each other."""
        pool_of_group = np.append(np.ones(self.num_groups, np.int32), 0)
        pool_of_group[self.measurable_targets] = 2 + self.measurable_targets
        return np.where(self.offered, pool_of_group[self.target_groups], NEVER_OFFERED)

    def target_kind(self, groups: np.ndarray) -> np.ndarray:
        return np.where(groups == UNKNOWN_GROUP, UNKNOWN_TARGET, _FIRST_GROUP + groups)

    def inter_kind(self, source_groups: np.ndarray) -> np.ndarray:
        return _FIRST_GROUP + self.num_groups + source_groups

    def levers(self, pairs: np.ndarray, seed: int) -> sparse.csr_array:
        """[M, 2] -> [M, kinds]. The dither varies an offset by source, so that ties fall one by one."""
        sources, targets = pairs.T
        inter = pair_kinds(self.groups, pairs)[1] & (self.item_groups is None)
        target_kinds = self.target_kind(self.target_groups[targets])
        by_kind = [
            (INTER, inter),
            (self.inter_kind(np.where(inter, self.groups[sources], 0)), inter),
            (target_kinds, 1.0),
            (DITHER, special.logit(pair_noise(sources, target_kinds, seed).clip(1e-9))),
        ]
        columns, values = (
            np.stack([np.broadcast_to(part, len(pairs)) for part in parts], axis=1).ravel()
            for parts in zip(*by_kind, strict=True)
        )
        starts = len(by_kind) * np.arange(len(pairs) + 1)
        return sparse.csr_array((values, columns, starts), (len(pairs), self.num_kinds))


def guessed_levers(
    inter: np.ndarray, target_groups: np.ndarray, source_groups: np.ndarray
) -> sparse.csr_array:
    """`Roster.levers` from chances: [M] of an inter pair, and [M, G] of each end's group."""
    unused = np.zeros((len(inter), _FIRST_GROUP - 1))
    return sparse.csr_array(np.column_stack([inter, unused, target_groups, inter[:, None] * source_groups]))
