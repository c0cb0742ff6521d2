"""The audit of a classifier as totals, so that it can be resampled."""

from collections.abc import Sequence

import numpy as np

from fairadj_jax.metrics.gaps import MIN_CELL, Evidence, Gap, Level, Measures, group_sizes
from fairadj_jax.metrics.group import compared_rates, confusion_by_group, utility
from fairadj_jax.metrics.intervals import Sample
from fairadj_jax.metrics.ranking import auc_from_counts, score_bands
from fairadj_jax.metrics.resampling import Tallies, Tally, Totals


def prediction_sample(
    labels: np.ndarray,
    predictions: np.ndarray,
    groups: np.ndarray,
    group_names: Sequence[str],
    num_classes: int,
    positive: int,
    scores: np.ndarray | None = None,
    min_cell: int = MIN_CELL,
) -> Sample:
    """Each row is a user. Every group occurs, and `scores` are those of the `positive` one of two classes."""
    width = len(group_names) + 1
    outcomes = labels * num_classes + predictions
    fixed = {}
    if scores is not None:
        bands, num_bands = score_bands(labels, scores)
        fixed["bands"] = Tally((labels == positive) * num_bands + bands, (2, num_bands))

    # te_gap_min compares FPR/FNR or its inverse. Which one is settled once, on the rows as they are.
    counts = confusion_by_group(labels, predictions, groups, width - 1, num_classes)
    large = counts.sum(axis=-1).min(axis=-1) >= min_cell
    observed = compared_rates(counts[large] if large.sum() > 1 else counts, positive)
    as_is, inverse = (np.ptp(observed[key], axis=0, keepdims=True).T for key in ("te_gap", "te_gap_inverse"))

    shares = group_sizes(groups) / np.sum(groups >= 0)
    decisions = np.bincount(predictions[groups >= 0])
    evidence = Evidence(decisions.sum() - decisions.max(), "users whose prediction differs from the rest")

    def tallies(groups: np.ndarray) -> Tallies:
        cells = groups % width * num_classes**2 + outcomes
        return {"confusion": Tally(cells, (width, num_classes, num_classes)), **fixed}

    def measures(totals: Totals) -> Measures:
        overall, confusion = totals["confusion"].sum(axis=-3), totals["confusion"][..., :-1, :, :]
        measured: dict[str, Level | Gap] = {
            key: Level(values, overall.sum(axis=(-2, -1))) for key, values in utility(overall).items()
        }
        if scores is not None:
            false, true = np.moveaxis(totals["bands"], -2, 0)
            measured["auc"] = Level(auc_from_counts(true, false), totals["bands"].sum(axis=-1).min(axis=-1))

        rates = {key: np.swapaxes(rate, -1, -2) for key, rate in compared_rates(confusion, positive).items()}
        smaller = np.select(
            [as_is <= inverse, as_is > inverse], [rates["te_gap"], rates["te_gap_inverse"]], np.nan
        )
        in_class = np.swapaxes(confusion.sum(axis=-1), -1, -2)
        users, rarest = in_class.sum(axis=-2, keepdims=True), in_class.min(axis=-2, keepdims=True)
        looked_at = in_class[..., [positive], :] if num_classes == 2 else in_class
        either_side = np.minimum(looked_at, users - looked_at)
        gaps = {
            "sp_gap": (rates["sp_gap"], users, 1),
            "eo_gap": (rates["eo_gap"], looked_at, 1),
            "oae_gap": (rates["oae_gap"], rarest, num_classes),
            "te_gap": (rates["te_gap"], either_side, np.inf),
            "te_gap_min": (smaller, either_side, np.inf),
        }
        return measured | {
            key: Gap(values, sizes, group_names, at_most, shares, evidence)
            for key, (values, sizes, at_most) in gaps.items()
        }

    return Sample(groups, np.arange(len(labels))[:, None], [groups >= 0], tallies, measures)
