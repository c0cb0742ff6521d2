"""Each limit as values that its offsets raise, and the set in which those values must lie."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fairadj_jax.data.records import UNKNOWN_GROUP, pair_kinds
from fairadj_jax.errors import InputError, suggestion
from fairadj_jax.lists.offsets import INTER, UNKNOWN_TARGET, Roster
from fairadj_jax.lists.shortlists import Shortlists
from fairadj_jax.metrics.lists import attention, measurable_groups

Limits: TypeAlias = str | Sequence[str] | Mapping[str, float]

LIMIT_KEYS = ("hit_gap", "exposure_gap", "inter_share_gap")
# What a kind with no place or hit counts as, so that it has a logarithm.
_NEXT_TO_NOTHING = 1e-3


def parse_limits(limits: Limits | None, name: str) -> dict[str, float]:
    """From `hit_gap=0.2,exposure_gap=0.1`, a list of such texts, or a mapping. `name` is for the errors."""
    if isinstance(limits, Mapping):
        limits = [f"{key}={value}" for key, value in limits.items()]
    parsed: dict[str, float] = {}
    for text in filter(str.strip, (limits if isinstance(limits, str) else ",".join(limits or ())).split(",")):
        key, _, value = map(str.strip, text.partition("="))
        if key not in LIMIT_KEYS:
            raise InputError(
                f"{name} takes KEY=VALUE for {', '.join(LIMIT_KEYS)}; not {text!r}."
                f"{suggestion(key, LIMIT_KEYS)}"
            )
        if key in parsed:
            raise InputError(f"{name} gives {key} twice.")
        try:
            parsed[key] = float(value)
        except ValueError:
            parsed[key] = np.nan
        if not 0 <= parsed[key] < 1:
            raise InputError(
                f"{name}: {key} takes a fraction from 0 to below 1, such as 0.2 for 20 points; not {value!r}."
            )
    return parsed


def refuse_pointless_limits(limits: Mapping[str, float], *, of_users_and_items: bool) -> None:
    if of_users_and_items and (keys := sorted(limits.keys() - {"exposure_gap"})):
        raise InputError(
            f"Users and items form no intra or inter pairs, so have no {keys[0]}. Limit exposure_gap."
        )


class Rehearsal(NamedTuple):
    """Lists that were made without some true links, and those [L, 2] directed links."""

    shortlists: Shortlists
    links: np.ndarray


class Shown(NamedTuple):
    """The [R, 2] entries that some offsets list, and their [R] positions."""

    offsets: np.ndarray
    entries: np.ndarray
    positions: np.ndarray


class Constraint(NamedTuple):
    """A limit on `gap(values(shown))`. Raising the offset of `kinds[i]` raises `values[i]`.

    `nearest(values, gap)` gives the closest values whose gap is at most that.
    """

    kinds: np.ndarray
    values: Callable[[Shown], np.ndarray]
    gap: Callable[[np.ndarray], float]
    nearest: Callable[[np.ndarray, float], np.ndarray]


def exposure(roster: Roster) -> Constraint | None:
    """The logarithm of each group's attention per candidate lies in a band, which is free to move."""
    groups = roster.measurable_targets
    sizes = roster.sizes[groups]

    def values(shown: Shown) -> np.ndarray:
        listed = roster.target_groups[shown.entries[:, 1]] + 1
        totals = np.bincount(listed, attention(shown.positions), roster.num_groups + 1)[groups + 1]
        return np.log(np.maximum(totals, _NEXT_TO_NOTHING) / sizes)

    def nearest(levels: np.ndarray, gap: float) -> np.ndarray:
        from scipy.optimize import brentq

        width = -np.log1p(-gap)
        if np.ptp(levels) <= width:
            return levels
        ends = levels.min() - width, levels.max()
        floor = brentq(lambda floor: sizes @ (np.clip(levels, floor, floor + width) - levels), *ends)
        return np.clip(levels, floor, floor + width)

    constraint = Constraint(roster.target_kind(groups), values, lambda x: _shortfall(np.ptp(x)), nearest)
    return constraint if len(groups) > 1 else None


def inter_shares(roster: Roster, listed: np.ndarray) -> Constraint | None:
    """Each group's lists cross groups about as often as a blind choice. `listed` are the [N] sources."""
    groups = np.flatnonzero(measurable_groups(roster.groups, listed))
    blind = 1 - roster.sizes[groups] / max(roster.sizes.sum(), 1)

    def values(shown: Shown) -> np.ndarray:
        sources = roster.groups[shown.entries[:, 0]]
        intra, inter = (
            np.bincount(sources[kind], minlength=roster.num_groups)[groups]
            for kind in pair_kinds(roster.groups, shown.entries)
        )
        return inter / np.maximum(intra + inter, 1) - blind

    constraint = Constraint(
        roster.inter_kind(groups), values, lambda x: np.abs(x).max(), lambda x, gap: np.clip(x, -gap, gap)
    )
    return constraint if len(groups) else None


def hits(roster: Roster, rehearsals: Sequence[Rehearsal]) -> Constraint | None:
    """Hidden inter links are listed about as often as hidden intra ones."""
    groups = roster.groups
    hidden = sum(np.sum(pair_kinds(groups, links), axis=1) for _, links in rehearsals)
    true_kinds = []
    for shortlists, links in rehearsals:
        pairs = shortlists.candidates.pairs
        keys = (ends[:, 0].astype(np.int64) * len(groups) + ends[:, 1] for ends in (pairs, links))
        true_kinds.append(np.stack(pair_kinds(groups, pairs), axis=1) & np.isin(*keys)[:, None])

    def values(shown: Shown) -> np.ndarray:
        found = sum(
            kinds[shortlists.top(shown.offsets)[0]].sum(axis=0)
            for (shortlists, _), kinds in zip(rehearsals, true_kinds, strict=True)
        )
        # Lists that find nothing of either kind have closed no gap.
        return (
            np.diff(np.log(np.maximum(found, _NEXT_TO_NOTHING) / hidden))
            if np.any(found)
            else np.full(1, 9.0)
        )

    def nearest(ratio: np.ndarray, gap: float) -> np.ndarray:
        return np.clip(ratio, np.log1p(-gap), -np.log1p(-gap))

    constraint = Constraint(np.array([INTER]), values, lambda x: _shortfall(abs(x[0])), nearest)
    return constraint if np.all(hidden) else None


def unknown_places(roster: Roster, free: Shown) -> Constraint | None:
    """People whose group is unknown keep the places that they have without limits."""

    def places(shown: Shown) -> int:
        return int(np.sum(roster.target_groups[shown.entries[:, 1]] == UNKNOWN_GROUP))

    def values(shown: Shown) -> np.ndarray:
        return np.log([(places(shown) + 1) / (places(free) + 1)])

    constraint = Constraint(
        np.array([UNKNOWN_TARGET]), values, lambda x: _shortfall(max(-x[0], 0)), lambda x, _: 0 * x
    )
    return constraint if places(free) else None


def _shortfall(log_ratio: float) -> float:
    """1 − the lower ÷ the higher."""
    return float(-np.expm1(-log_ratio))
