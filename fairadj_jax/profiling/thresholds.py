"""Debiasing after the fact: a threshold for each group, fitted on validation users.

Each group's rate is moved towards a common one, which is chosen for accuracy. Thresholds are not
randomised, so users with equal scores stay together, and a rate may miss its aim by their share.
"""

import numpy as np

from fairadj_jax.metrics.group import compared_rates, confusion_by_group

_CANDIDATES = 1024
_COMMON_RATES = 21
_PASSES_OVER_MANY_CLASSES = 4


def fit_offsets(
    logits: np.ndarray, labels: np.ndarray, groups: np.ndarray, num_groups: int, gap: str, strength: float
) -> np.ndarray:
    """[G, C] to add to each group's logits, so that `gap` shrinks by the share `strength` on these users.

    With two classes the threshold on the log-odds is −offsets[g, 1]. With more, each is fitted in turn.
    A group whose rate is undefined keeps its threshold.
    """
    num_classes = logits.shape[1]
    offsets = np.zeros((num_groups, num_classes))
    members = [np.flatnonzero(groups == group) for group in range(num_groups)]
    before = confusion_by_group(labels, logits.argmax(axis=1), groups, num_groups, num_classes)
    for m in [1] if num_classes == 2 else [*range(num_classes)] * _PASSES_OVER_MANY_CLASSES:
        own = _rate(before, gap, m)
        defined = np.flatnonzero(np.isfinite(own))
        if len(defined) < 2:
            continue
        common = np.linspace(own[defined].min(), own[defined].max(), _COMMON_RATES)
        aims = own[:, None] + strength * (common[None, :] - own[:, None])
        options = [
            _nearest(logits[members[g]] + offsets[g], labels[members[g]], m, gap, aims[g]) for g in defined
        ]
        shifts, hits, rates = map(np.array, zip(*options, strict=True))
        # Equal scores can put an aim out of reach, so accuracy decides only among the aims best met.
        misses = np.abs(rates - aims[defined]).max(axis=0)
        allowed = misses <= misses.min() + np.ptp(common) / _COMMON_RATES
        offsets[defined, m] += shifts[:, np.argmax(np.where(allowed, hits.sum(axis=0), -1))]
    return offsets


def apply_offsets(logits: np.ndarray, groups: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """A user of unknown group keeps the model's own threshold."""
    return logits + np.where(groups[:, None] >= 0, offsets[groups], 0)


def _rate(confusion: np.ndarray, gap: str, m: int) -> np.ndarray:
    """What `gap` compares for class m: [..., C, C] -> [...]."""
    rates = compared_rates(confusion)[gap]
    return rates[..., min(m, rates.shape[-1] - 1)]


def _nearest(
    logits: np.ndarray, labels: np.ndarray, m: int, gap: str, aims: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each aim, the shift of one group's class m that comes nearest; its correct users; and its rate."""
    num_classes = logits.shape[1]
    rivals = np.where(np.arange(num_classes) == m, -np.inf, logits)
    needed = rivals.max(axis=1) - logits[:, m]
    levels = np.unique(needed)
    between = np.concatenate([levels[:1] - 1, (levels[:-1] + levels[1:]) / 2, levels[-1:] + 1])
    shifts = np.union1d(between[np.linspace(0, len(between) - 1, _CANDIDATES).round().astype(int)], [0.0])

    # A user takes class m from the first shift that exceeds their need, so the confusions are running sums.
    first = np.searchsorted(shifts, needed, side="right")
    won, lost = (
        confusion_by_group(labels, guesses, first, len(shifts) + 1, num_classes)
        for guesses in (np.full_like(labels, m), rivals.argmax(axis=1))
    )
    confusions = lost.sum(axis=0) + np.cumsum(won - lost, axis=0)[:-1]
    rates = np.nan_to_num(_rate(confusions, gap, m), nan=np.inf)
    smallest_first = np.argsort(np.abs(shifts))
    chosen = smallest_first[np.abs(rates[smallest_first] - aims[:, None]).argmin(axis=1)]
    return shifts[chosen], np.trace(confusions[chosen], axis1=1, axis2=2), rates[chosen]
