"""A study's tables: each method's metrics, and its paired differences from a reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fairadj_jax.metrics.paired import Difference, mean_overlap, paired_difference
from fairadj_jax.report.entries import Entry, Study
from fairadj_jax.report.markup import TextTable
from fairadj_jax.report.numbers import mean_cell, number


class Comparison(NamedTuple):
    """An entry minus the reference, on the splits where both held out the very same items."""

    entry: Entry
    num_splits: int
    overlap: float
    differences: dict[str, Difference]


def compare(study: Study, reference: Entry, entries: Sequence[Entry]) -> list[Comparison]:
    held_out = {index: study.held_out(reference, index) for index in reference.metrics}
    comparisons = []
    for entry in entries:
        shared = [
            index
            for index, items in held_out.items()
            if index in entry.metrics and len(items) and np.array_equal(items, study.held_out(entry, index))
        ]
        overlap = mean_overlap([held_out[index] for index in shared])
        differences = {
            metric: paired_difference(entry.values(metric, shared), reference.values(metric, shared), overlap)
            for metric in study.metric_names
        }
        comparisons.append(Comparison(entry, len(shared), overlap, differences))
    return comparisons


def metrics_table(study: Study) -> TextTable:
    rows = [
        [entry.label, str(len(entry.metrics))]
        + [mean_cell(*entry.summary(key), len(entry.metrics), study.in_percent) for key in study.metric_names]
        for entry in study.entries
    ]
    caption = f"{study.title}: mean ± standard deviation over splits, {study.basis}."
    return TextTable("metrics", caption, ["method", "splits", *study.metric_names], rows)


def differences_table(study: Study, reference: Entry, comparisons: Sequence[Comparison]) -> TextTable:
    rows = [
        [comparison.entry.label, str(comparison.num_splits)]
        + [difference_cell(difference, study.in_percent) for difference in comparison.differences.values()]
        for comparison in comparisons
    ]
    caption = (
        f"{study.title}: each method minus {reference.label} on the same splits, {study.basis}, with a 95% "
        "interval that allows for the splits' overlap. † marks one that excludes 0; none is adjusted for "
        "the number of comparisons."
    )
    return TextTable("differences", caption, ["method", "splits", *study.metric_names], rows)


def difference_cell(difference: Difference, percent: bool = True) -> str:
    mean, low, high = (number(value, percent, signed=True).replace("-", "−") for value in difference)
    mark = "†" if difference.low > 0 or difference.high < 0 else ""
    return mean if np.isnan(difference.low) else f"{mean} ({low}, {high}){mark}"
