"""The evaluator of every link method: utility, and gaps between intra and inter pairs."""

import numpy as np

from fairadj_jax.metrics.ranking import average_precision, roc_auc

LINK_METRICS = ("auc", "ap", "dp_gap", "true_gap", "false_gap", "fnr_gap", "tnr_gap", "rank_dp_gap")


def mean_gap(first: np.ndarray, second: np.ndarray) -> float:
    return float(abs(first.mean() - second.mean())) if first.size and second.size else np.nan


def ks_distance(first: np.ndarray, second: np.ndarray) -> float:
    """The largest difference, over all thresholds, between two samples' shares below it."""
    if not (first.size and second.size):
        return np.nan
    thresholds = np.sort(np.concatenate([first, second]))
    below = [np.searchsorted(np.sort(x), thresholds, side="right") / x.size for x in (first, second)]
    return float(np.abs(below[0] - below[1]).max())


def link_metrics(
    labels: np.ndarray, scores: np.ndarray, intra: np.ndarray, inter: np.ndarray
) -> dict[str, float]:
    """The eight link metrics of scored pairs, as fractions. NaN where a cell is empty."""
    true = labels.astype(bool)
    on_all, on_true, on_false = (
        (scores[intra & kept], scores[inter & kept]) for kept in (np.ones_like(true), true, ~true)
    )
    return {
        "auc": roc_auc(true, scores),
        "ap": average_precision(true, scores),
        "dp_gap": mean_gap(*on_all),
        "true_gap": mean_gap(*on_true),
        "false_gap": mean_gap(*on_false),
        "fnr_gap": ks_distance(*on_true),
        "tnr_gap": ks_distance(*on_false),
        "rank_dp_gap": ks_distance(*on_all),
    }
