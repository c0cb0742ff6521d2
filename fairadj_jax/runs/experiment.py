"""Train and evaluate over splits, into a run folder. A task is a module here with `load_task(config)`."""

import contextlib
import importlib
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from ml_collections import ConfigDict, FrozenConfigDict

from fairadj_jax.config import resolve
from fairadj_jax.runs.folder import RunFolder, run_name, write_arrays
from fairadj_jax.training.trial import Trial, split_seed

Progress = Callable[[int, float], None]


class Outcome(Protocol):
    """One trained and evaluated split."""

    @property
    def metrics(self) -> Mapping[str, float]: ...

    @property
    def facts(self) -> Mapping[str, Any]: ...

    def write(self, folder: Path) -> None:
        """Write the model and its test predictions into the split's folder."""


class Task(Protocol):
    """A data set, and how to train on one split of it."""

    @property
    def input_hashes(self) -> Mapping[str, str]: ...

    def graph_arrays(self) -> Mapping[str, Any]:
        """The members of graph.npz."""

    def run_split(self, config: FrozenConfigDict, index: int, trial: Trial) -> Outcome: ...


def load_task(config: ConfigDict) -> Task:
    """Read the data. The task serves every config with the same `task` and `data` sections."""
    return importlib.import_module(f"fairadj_jax.{config.task}.task").load_task(resolve(config))


def default_folder(config: ConfigDict, task: Task, parent: Path = Path("runs")) -> Path:
    return parent / run_name(resolve(config), task.input_hashes)


def run(config: ConfigDict, task: Task, path: Path, progress: Progress = lambda *_: None) -> RunFolder:
    """Train the splits that the folder lacks. `progress` takes a split's index and its fraction done."""
    config, folder = resolve(config), RunFolder(path)
    folder.refuse_other_run(config, task.input_hashes)
    from fairadj_jax.training import devices

    devices.start(config.devices)
    mesh, leads = devices.graph_mesh(config.devices.share), devices.is_leader()
    summary_lock = threading.Lock()

    def run_split(index: int, report: Callable[[float], None]) -> None:
        started = time.perf_counter()
        seed, checkpoints = split_seed(config.seed, index), folder.checkpoint_path(index)
        outcome = task.run_split(
            config, index, Trial(seed, report, checkpoints, config.checkpoint_seconds, mesh)
        )
        if leads:
            outcome.write(folder.split_path(index))
            seconds = time.perf_counter() - started
            folder.finish_split(index, outcome.metrics, {**outcome.facts, "seconds": seconds})
            with summary_lock:
                folder.write_summary()
        progress(index, 1.0)

    with folder.claim(config, task.input_hashes, devices.describe()) if leads else contextlib.nullcontext():
        if leads and not (path / "graph.npz").exists():
            write_arrays(path / "graph.npz", task.graph_arrays())
        finished = devices.leaders_copy(np.array([folder.is_finished(i) for i in range(config.num_splits)]))
        for index in np.flatnonzero(finished).tolist():
            progress(index, 1.0)
        devices.for_each(run_split, np.flatnonzero(~finished).tolist(), config.devices.share, progress)
        if leads:
            folder.write_summary()
    return folder
