"""Increasing maps that take two samples of scores to one distribution.

That distribution is their Wasserstein barycentre, the common one that moves the scores least
(Chzhen, Denis, Hebiri, Oneto and Pontil, 2020).
"""

import numpy as np

_MOST_KNOTS = 200


def alignment_knots(own: np.ndarray, other: np.ndarray, degree: float) -> np.ndarray:
    """[2, K] scores of `own`, and where they go: `degree` of the way to the barycentre with `other`."""
    own = np.sort(own)
    # Knots much closer than the sample's own error would only learn its noise.
    levels = np.linspace(0, 1, min(_MOST_KNOTS, int(np.sqrt(len(own))) + 2))
    before = np.unique(np.quantile(own, levels, method="nearest"))
    midranks = (own.searchsorted(before, "left") + own.searchsorted(before, "right")) / (2 * len(own))
    pull = degree * len(other) / (len(own) + len(other))
    knots = np.stack([before, before + pull * (np.quantile(other, midranks, method="hazen") - before)])
    if min(own[0], other.min()) >= 0 and max(own[-1], other.max()) <= 1:
        # Probabilities past those seen must stay probabilities.
        knots = np.hstack([np.zeros((2, int(own[0] > 0))), knots, np.ones((2, int(own[-1] < 1)))])
    return knots


def are_knots(knots: np.ndarray) -> bool:
    is_shaped = knots.ndim == 2 and len(knots) == 2 and knots.size > 0
    return bool(is_shaped and np.isfinite(knots).all() and (np.diff(knots) >= 0).all())


def follow_knots(knots: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Straight lines between the knots, and slope 1 past the last ones, so that the order is kept."""
    before, after = knots
    return np.interp(scores, before, after) + (scores - np.clip(scores, before[0], before[-1]))
