"""Train and evaluate over splits, into a run folder."""

import contextlib
import functools
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from fairadj_jax.config import override, resolve
from fairadj_jax.errors import notice
from fairadj_jax.runs import tensorboard
from fairadj_jax.runs.folder import RunFolder, run_name
from fairadj_jax.runs.tasks import Task, task_of
from fairadj_jax.training.trial import Trial, split_seed

Progress = Callable[[int, float], None]


def load_task(config: ConfigDict) -> Task:
    return task_of(config).load(resolve(config))


def default_folder(config: ConfigDict, task: Task, parent: Path = Path("runs")) -> Path:
    """The folder that holds this run already, whichever release named it; else a new one."""
    config = resolve(config)
    named = parent / run_name(config, task.input_hashes)
    paths = [named, *sorted(parent.glob("*-" + "[0-9a-f]" * 10))]
    siblings = (path for path in paths if path.name[:-10] == named.name[:-10])
    return next((path for path in siblings if RunFolder(path).holds(config, task.input_hashes)), named)


def run(config: ConfigDict, task: Task, path: Path, progress: Progress = lambda *_: None) -> RunFolder:
    """Train the splits that the folder lacks. `progress` takes a split's index and its fraction done."""
    config, folder = resolve(config), RunFolder(path)
    folder.refuse_other_run(config, task.input_hashes)
    if config.tensorboard:
        tensorboard.require_writer()
    from fairadj_jax.training import compilations, devices

    devices.start(config.devices)
    mesh, leads = devices.graph_mesh(config.devices.share), devices.is_leader()

    def run_split(index: int, report: Callable[[float], None]) -> None:
        started = time.perf_counter()
        seed, checkpoints = split_seed(config.seed, index), folder.checkpoint_path(index)
        trial = Trial(seed, report, checkpoints, config.checkpoint_seconds, mesh)
        run_trial = functools.partial(task.run_split, config, index)
        logged = config.tensorboard and leads
        outcome = (
            tensorboard.logged(run_trial, trial, folder.split_path(index)) if logged else run_trial(trial)
        )
        if leads:
            folder.write_split(index, outcome, time.perf_counter() - started)
        progress(index, 1.0)

    claim = folder.claim(config, task, devices.describe()) if leads else contextlib.nullcontext()
    if former := folder.former_settings():
        settings = ", ".join(f"{key}={value}" for key, value in former.items())
        notice(f"An earlier release began {path}, so it goes on as that did, with {settings}.")
        config = resolve(override(config, former))
        task = load_task(config) if any(key.startswith("data.") for key in former) else task
    with claim, compilations.replacing_damaged_entries():
        finished = np.array([folder.is_finished(index) for index in range(config.num_splits)])
        finished = devices.from_first_process(finished)
        for index in np.flatnonzero(finished).tolist():
            progress(index, 1.0)
        places = devices.split_places(config.devices.share, task.is_small(config))
        devices.for_each(run_split, np.flatnonzero(~finished).tolist(), places, progress)
    return folder
