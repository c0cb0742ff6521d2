"""The one limit solver: the offsets that give the best lists within the limits.

The offsets are the limits' Lagrange multipliers, and are found by projected dual ascent. Each has a step
size of its own, which grows until the offset overshoots, so the logits' scale does not matter.
Tied logits make the gaps jump, so ascent starts with the offsets dithered, which fades as the limits hold.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fairadj_jax.errors import notice
from fairadj_jax.lists import constraints
from fairadj_jax.lists.constraints import Constraint, Rehearsal, Shown
from fairadj_jax.lists.offsets import DITHER, Roster
from fairadj_jax.lists.shortlists import Shortlists
from fairadj_jax.metrics.lists import attention

_MOST_ROUNDS = 200
_ROUNDS_ONCE_MET = 25
# Ascent nears its aim from outside, so it aims a little inside the limit.
_AIM = 0.95
# These are in units of the logits' spread.
_FIRST_DITHER, _FIRST_STEP, _LONGEST_STEP = 0.2, 0.5, 20.0
_DITHER_DECAY = 0.8
_UNKNOWN_MAY_LOSE = 0.01
# Of offsets that miss the limits by as much to this precision, the ones with the best lists are taken.
_MISS_PRECISION = 0.005


class Solution(NamedTuple):
    """The offsets, all 0 if no limit binds, and the gap that each limit then has: NaN if it has none."""

    offsets: np.ndarray
    gaps: dict[str, float]


def fit_offsets(
    limits: Mapping[str, float],
    served: Shortlists,
    rehearsals: Sequence[Rehearsal],
    roster: Roster,
    keep_unknown: bool = True,
) -> Solution:
    """The best offsets within the limits, or those that come closest.

    `hit_gap` is met on the `rehearsals`, and the limits that need no true links on the `served` lists.
    """
    pairs = served.candidates.pairs

    def show(offsets: np.ndarray) -> tuple[Shown, float]:
        rows, positions = served.top(offsets)
        return Shown(offsets, pairs[rows], positions), served.candidates.logits[rows] @ attention(positions)

    free, _ = show(np.zeros(roster.num_kinds))
    listed = np.bincount(pairs[:, 0], minlength=len(roster.groups)) > 0
    makers = {
        "hit_gap": lambda: constraints.hits(roster, rehearsals),
        "exposure_gap": lambda: constraints.exposure(roster),
        "inter_share_gap": lambda: constraints.inter_shares(roster, listed),
    }
    measurable = {key: constraint for key in limits if len(pairs) and (constraint := makers[key]())}
    bounded = [(constraint, limits[key]) for key, constraint in measurable.items()]
    chosen = free
    if any(constraint.gap(constraint.values(free)) > limit for constraint, limit in bounded):
        if keep_unknown and (unknown := constraints.unknown_places(roster, free)):
            bounded.append((unknown, _UNKNOWN_MAY_LOSE))
        chosen = _ascend(show, bounded, served.spread(), roster.num_kinds)
    gaps = {key: float(constraint.gap(constraint.values(chosen))) for key, constraint in measurable.items()}
    return Solution(chosen.offsets, {key: gaps.get(key, np.nan) for key in limits})


def notice_unmet(limits: Mapping[str, float], gaps: Mapping[str, float]) -> None:
    for key, limit in limits.items():
        if np.isnan(gaps[key]):
            notice(
                f"The limit {key}={limit:g} cannot be met: there are too few groups or links to measure it."
            )
        elif gaps[key] > limit:
            beside = " beside the other limits" * (len(limits) > 1)
            notice(
                f"The limit {key}={limit:g} cannot be met{beside}. The closest lists reach {gaps[key]:.3f}."
            )


def _ascend(
    show: Callable[[np.ndarray], tuple[Shown, float]],
    bounded: Sequence[tuple[Constraint, float]],
    unit: float,
    num_kinds: int,
) -> Shown:
    multipliers, steps, last_moves = np.zeros(num_kinds), np.full(num_kinds, _FIRST_STEP), np.zeros(num_kinds)
    multipliers[DITHER] = _FIRST_DITHER
    best: tuple[tuple[float, float], Shown] | None = None
    rounds_met = 0
    for _ in range(_MOST_ROUNDS):
        shown, quality = show(unit * multipliers)
        moves, excess = np.zeros(num_kinds), 0.0
        for constraint, limit in bounded:
            values = constraint.values(shown)
            excess += max(constraint.gap(values) - limit, 0)
            # At rest an offset is 0, or it holds its value at the edge that it pushes away from.
            aims = constraint.nearest(values - multipliers[constraint.kinds], _AIM * limit)
            moves[constraint.kinds] = np.clip(aims - values, -1, 1)
        merit = (-np.ceil(excess / _MISS_PRECISION), quality)
        if best is None or merit > best[0]:
            best = merit, shown
        if (rounds_met := rounds_met + (excess == 0)) == _ROUNDS_ONCE_MET:
            break
        multipliers[DITHER] *= _DITHER_DECAY if excess == 0 else 1
        steps = np.minimum(steps * np.where(moves * last_moves < 0, 0.5, 1.2), _LONGEST_STEP)
        multipliers, last_moves = multipliers + steps * moves, moves
    assert best is not None
    return best[1]
