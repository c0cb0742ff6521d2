"""The lists that a run measures beside its own: the heuristic's, and its own without their limits."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fairadj_jax.metrics.table import METRICS
from fairadj_jax.report.render.numbers import bare_key
from fairadj_jax.report.study.entries import Entry, Study, numbered
from fairadj_jax.report.study.weights import free_label


def list_entries(study: Study) -> list[Entry]:
    """The entries that have lists, each limited one after its free lists, and last the heuristic."""
    entries: list[Entry] = []
    for entry in study.entries:
        # The heuristic's own free lists are among the baselines, but for the order of ties.
        if any("limits" in f and f["heuristic"]["method"] != entry.method for f in entry.list_facts.values()):
            label = free_label(next(iter(entry.list_facts.values())))
            free = _derived(entry, f"{entry.label}, {label}", lambda facts: facts["frontier"][0])
            others = (other for other in (*study.entries, *entries) if other is not entry)
            entries += [free] * (not any(_repeats(free, other) for other in others))
        entries += [entry] * bool(entry.list_facts)
    return entries + heuristics(study)


def heuristics(study: Study) -> list[Entry]:
    """One for each way in which the runs were split, unless a run is that very heuristic."""
    found: list[Entry] = []
    for entry in sorted(study.entries, key=lambda entry: -len(entry.list_facts)):
        if entry.list_facts:
            name = next(iter(entry.list_facts.values()))["heuristic"]["method"]
            heuristic = _derived(entry, name, lambda facts: facts["heuristic"]["metrics"])
            if not any(
                _repeats(heuristic, other) for other in (*found, *study.entries) if other.method == name
            ):
                found.append(dataclasses.replace(heuristic, method=name))
    limited = {entry.label for entry in study.entries if entry.settings.get("lists.limits")}
    names = [entry.label + ", without limits" * (entry.label in limited) for entry in found]
    labels = numbered([*(entry.label for entry in study.entries), *names])[len(study.entries) :]
    return [dataclasses.replace(entry, label=label) for entry, label in zip(found, labels, strict=True)]


def frontier(entry: Entry, key: str) -> np.ndarray:
    """A list metric as the limits' offsets grow from none to all: its means over the splits."""
    ways = [
        [step.get(key) for step in facts["frontier"]]
        for facts in entry.list_facts.values()
        if "limits" in facts
    ]
    return np.ma.masked_invalid(np.array(ways, float)).mean(axis=0).filled(np.nan)


def _derived(entry: Entry, label: str, pick: Callable[[Mapping[str, Any]], Mapping[str, Any]]) -> Entry:
    metrics = {
        index: {
            key: np.nan if value is None else value
            for key, value in pick(facts).items()
            if bare_key(key) in METRICS
        }
        for index, facts in entry.list_facts.items()
    }
    return Entry(label, {}, (), metrics, entry.run, label=label)


def _repeats(derived: Entry, other: Entry) -> bool:
    """Whether `other` already shows these very figures."""
    return all(
        np.array_equal(value, other.metrics.get(index, {}).get(key, np.inf), equal_nan=True)
        for index, metrics in derived.metrics.items()
        for key, value in metrics.items()
    )
