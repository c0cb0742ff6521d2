"""What a report compares: runs, grouped by the data that they were evaluated on."""

import dataclasses
import functools
import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fairadj_jax.config import flatten, result_settings
from fairadj_jax.data.records import Graph, pair_keys
from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.ids import NodeIndex
from fairadj_jax.metrics.table import in_percent
from fairadj_jax.runs.folder import RunFolder, summarise
from fairadj_jax.runs.grid import as_cell
from fairadj_jax.runs.sweep_folder import Point, SweepFolder
from fairadj_jax.runs.tasks import task_of

_TARGET_KEYS = ("task", "evaluate_on", "data.label", "data.positive", "data.unknown_labels")


class HeldOutScores(NamedTuple):
    pairs: np.ndarray
    labels: np.ndarray
    scores: np.ndarray


@dataclasses.dataclass(eq=False)
class Entry:
    """One method at one setting, with the metrics of each finished split by its index.

    `chosen` are the settings that may tell it from another entry. A method from outside has no `run` and no
    `settings`, and its scored pairs are in `outside`.
    """

    method: str
    settings: dict[str, Any]
    chosen: tuple[str, ...]
    metrics: dict[int, dict[str, float]]
    run: RunFolder | None = None
    outside: Mapping[int, HeldOutScores] = dataclasses.field(default_factory=dict)
    label: str = ""

    def values(self, metric: str, splits: Sequence[int] | None = None) -> np.ndarray:
        """A metric on each split. `a+b` is the sum of two."""
        records = [self.metrics[index] for index in (self.metrics if splits is None else splits)]
        return np.array([sum(record.get(key, np.nan) for key in metric.split("+")) for record in records])

    def summary(self, metric: str) -> tuple[float, float]:
        """The mean and standard deviation, as the run's metrics.json has them."""
        summary = summarise([{metric: value} for value in self.values(metric)])
        return summary["mean"][metric], summary["std"][metric]


@dataclasses.dataclass(eq=False)
class Study:
    """The entries that share a data set."""

    title: str
    graph: Graph
    entries: list[Entry]

    @property
    def in_percent(self) -> bool:
        return in_percent(self.metric_names)

    @property
    def basis(self) -> str:
        """The unit of the figures and what they were measured on, for a caption."""
        settings = self.entries[0].settings
        return "×100, " * self.in_percent + f"on {settings['evaluate_on']} {task_of(settings).held_out}"

    @property
    def metric_names(self) -> list[str]:
        return list(dict.fromkeys(key for e in self.entries for split in e.metrics.values() for key in split))

    @functools.cached_property
    def nodes(self) -> NodeIndex:
        return NodeIndex(self.graph.node_ids, f"the graph of {self.title}")

    def scored_pairs(self, entry: Entry, index: int) -> HeldOutScores | None:
        """A link method's held-out pairs and their scores; None if it was trained on every edge."""
        if entry.run is None:
            return entry.outside[index]
        if np.isnan(entry.values("auc", [index])[0]) or not (table := entry.run.table(index, "test_scores")):
            return None
        _, pairs = self.nodes.locate(table, ("source", "target"))
        return HeldOutScores(pairs, table.labels("label"), table.numbers("score"))

    def held_out(self, entry: Entry, index: int) -> np.ndarray:
        """The sorted edges or users that a split was evaluated on."""
        if table := entry.run and entry.run.table(index, "test_predictions"):
            return np.sort(table.text("id").astype(str))
        scored = self.scored_pairs(entry, index)
        links = scored.pairs[scored.labels] if scored else np.zeros((0, 2), int)
        return np.sort(pair_keys(links, self.graph.num_nodes))


def read_studies(paths: Sequence[Path]) -> tuple[list[Study], list[str]]:
    """The finished work in these run and sweep folders, and a sentence on each run that is not whole."""
    points = {point.run.path.resolve(): point for path in paths for point in _points(path)}
    studies: dict[tuple, Study] = {}
    remarks = []
    for point in points.values():
        finished = point.finished()
        if len(finished) < point.num_splits:
            cause = f"It failed: {point.failure()}" if point.failure() else "It has not finished."
            remarks.append(f"{point.run.path.name} has {len(finished)} of {point.num_splits} splits. {cause}")
            notice(remarks[-1])
        if finished:
            entry, graph = _entry(point, finished), point.run.graph()
            studies.setdefault(_data_identity(entry, graph), Study("", graph, [])).entries.append(entry)
    if not studies:
        raise InputError(f"{', '.join(map(str, paths))}: nothing to report, as no split has finished.")
    _name_studies(list(studies.values()))
    return list(studies.values()), remarks


def by_method(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    return {entry.method: [other for other in entries if other.method == entry.method] for entry in entries}


def differing_keys(entries: Sequence[Entry]) -> list[str]:
    """The chosen settings on which these entries disagree."""
    keys = dict.fromkeys(key for entry in entries for key in entry.chosen)
    return [key for key in keys if len({entry.settings.get(key) for entry in entries}) > 1]


def describe(entry: Entry, keys: Sequence[str]) -> list[str]:
    """`KEY=VALUE` for those of the keys that were chosen for this entry."""
    values = {key: entry.settings.get(key) for key in keys if key in entry.chosen}
    return [f"{key}={shown_value(value)}" for key, value in values.items() if value is not None]


def shown_value(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _points(path: Path) -> list[Point]:
    """A sweep's points or a run, and the other runs just inside the folder, such as a baseline's."""
    sweep = SweepFolder(path)
    points = list(sweep.points().values()) if sweep.exists() else []
    listed = {point.run.path for point in points}
    for run in map(RunFolder, [path, *sorted(set(path.glob("*/")) - listed)]):
        if run.exists():
            settings = run.settings()
            points.append(Point({"preset": None} | result_settings(settings), settings["num_splits"], run))
    if not points:
        raise InputError(f"{path} is not a run, a sweep or a folder of runs: it has no config.json.")
    return points


def _entry(point: Point, finished: list[int]) -> Entry:
    settings = {key: as_cell(value) for key, value in flatten(point.run.settings()).items()}
    metrics = {index: point.run.split_metrics(index) for index in finished}
    method = settings.get("own_method") or settings["method"]
    return Entry(method, settings, tuple(point.values), metrics, point.run)


def _data_identity(entry: Entry, graph: Graph) -> tuple:
    """The same for runs that are judged on the same links, or on the same labels of the same users."""
    digest = hashlib.sha256(repr(graph.node_ids.tolist()).encode())
    digest.update(np.concatenate([graph.groups, graph.edges.ravel()], dtype=np.int64).data)
    return digest.digest(), graph.group_names, *map(entry.settings.get, _TARGET_KEYS)


def _name_studies(studies: list[Study]) -> None:
    for study in studies:
        first, preset = study.entries[0], study.entries[0].settings["preset"]
        namesakes = [other.entries[0] for other in studies if other.entries[0].settings["preset"] == preset]
        keys = [key for key in differing_keys(namesakes) if key.startswith("data.") or key == "evaluate_on"]
        study.title = ", ".join([preset, *describe(first, keys)])
    for study, title in zip(studies, _numbered([study.title for study in studies]), strict=True):
        study.title = title
        _label_entries(study.entries)


def _label_entries(entries: list[Entry]) -> None:
    keys = {method: differing_keys(family) for method, family in by_method(entries).items()}
    labels = [", ".join([entry.method, *describe(entry, keys[entry.method])]) for entry in entries]
    for entry, label in zip(entries, _numbered(labels), strict=True):
        entry.label = label


def _numbered(names: list[str]) -> list[str]:
    """[a, b, a] -> [a, b, a (2)]."""
    repeats = [names[:position].count(name) for position, name in enumerate(names)]
    return [f"{name} ({count + 1})" if count else name for name, count in zip(names, repeats, strict=True)]
