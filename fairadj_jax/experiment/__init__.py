"""Train and evaluate over splits, into a run folder. A task is a module here with `load_task(config)`."""

import importlib
import threading
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from ml_collections import ConfigDict, FrozenConfigDict

from fairadj_jax.config import resolve
from fairadj_jax.runs import RunFolder, run_name, write_arrays
from fairadj_jax.trial import Trial, split_seed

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
    return importlib.import_module(f"fairadj_jax.experiment.{config.task}").load_task(resolve(config))


def default_folder(config: ConfigDict, task: Task, parent: Path = Path("runs")) -> Path:
    return parent / run_name(resolve(config), task.input_hashes)


def run(config: ConfigDict, task: Task, path: Path, progress: Progress = lambda *_: None) -> RunFolder:
    """Train the splits that the folder lacks. `progress` takes a split's index and its fraction done."""
    from fairadj_jax import devices

    config, folder = resolve(config), RunFolder(path)
    summary_lock = threading.Lock()

    def run_split(index: int) -> None:
        started = time.perf_counter()
        trial = Trial(
            split_seed(config.seed, index),
            partial(progress, index),
            folder.checkpoint_path(index),
            config.checkpoint_seconds,
        )
        outcome = task.run_split(config, index, trial)
        if devices.is_leader():
            outcome.write(folder.split_path(index))
            seconds = time.perf_counter() - started
            folder.finish_split(index, outcome.metrics, {**outcome.facts, "seconds": seconds})
            with summary_lock:
                folder.write_summary()
        progress(index, 1.0)

    devices.start(config.devices)
    with folder.claim(config, task.input_hashes, devices.describe()):
        if not (path / "graph.npz").exists():
            write_arrays(path / "graph.npz", task.graph_arrays())
        pending = [index for index in range(config.num_splits) if not folder.is_finished(index)]
        for index in set(range(config.num_splits)).difference(pending):
            progress(index, 1.0)
        devices.for_each(run_split, pending, config.devices.share)
        folder.write_summary()
    return folder
