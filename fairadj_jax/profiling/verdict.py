"""What a split's metrics have to be held against: the majority class, and the gaps that chance gives."""

from typing import Any

import numpy as np

from fairadj_jax.metrics.group import group_gaps
from fairadj_jax.metrics.intervals import DEFAULT_STATISTICS
from fairadj_jax.metrics.ranking import ratio
from fairadj_jax.metrics.resampling import Tallies, Tally, shuffled_totals


def verdict(
    labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray, class_counts: np.ndarray
) -> dict[str, Any]:
    """Facts of these [P] tested users, for a model whose training users had these [C] counts."""
    known = groups >= 0
    return {
        "majority_accuracy": float(np.mean(labels == class_counts.argmax())),
        "predicts_one_class": len(np.unique(predictions)) == 1,
        "chance": _chance(labels[known], predictions[known], groups[known], len(class_counts)),
    }


def _chance(
    labels: np.ndarray, predictions: np.ndarray, groups: np.ndarray, num_classes: int
) -> dict[str, float]:
    """Each gap's mean over the shuffles of the groups that leave it defined, as an audit has it."""
    present, groups = np.unique(groups, return_inverse=True)
    shape = (max(len(present), 1), num_classes, num_classes)

    def tallies(dealt: np.ndarray) -> Tallies:
        return {"confusion": Tally(np.ravel_multi_index((dealt, labels, predictions), shape), shape)}

    everyone, rng = np.ones(len(groups), bool), np.random.default_rng(DEFAULT_STATISTICS.seed)
    blocks = shuffled_totals(tallies, groups, [everyone], DEFAULT_STATISTICS.draws, rng)
    by_block = [group_gaps(block["confusion"]) for block in blocks]
    gaps = {key: np.concatenate([block[key] for block in by_block]) for key in by_block[0]}
    return {key: float(ratio(np.nansum(values), np.isfinite(values).sum())) for key, values in gaps.items()}
