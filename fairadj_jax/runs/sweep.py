"""Train over a grid of settings. Points run in one process, so they share data and compiled code."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path

from ml_collections import ConfigDict

from fairadj_jax.config import resolve
from fairadj_jax.errors import DivergenceError, InputError, notice
from fairadj_jax.runs import experiment
from fairadj_jax.runs.folder import RunFolder
from fairadj_jax.runs.grid import Plan
from fairadj_jax.runs.sweep_folder import SweepFolder


def run_sweep(
    plan: Plan,
    path: Path,
    shard: tuple[int, int] = (0, 1),
    announce: Callable[[str], None] = lambda line: None,
) -> SweepFolder:
    """Train what the folder lacks of every n-th point, for `shard=(i, n)`, and keep results.csv current.

    A point that diverges is recorded as failed. One that cannot start does not stop the others:
    its error is raised at the end.
    """
    folder, tasks = SweepFolder(path), _Tasks()
    names = list(plan.points)[shard[0] :: shard[1]]
    folder.refuse_other_sweep(plan)
    # Mistakes in the data or the folder surface here, before anything is written.
    for position, name in reversed(list(enumerate(names))):
        config, run = plan.points[name][1], RunFolder(path / name)
        if position == 0 or run.exists():
            run.refuse_other_run(resolve(config), tasks.of(config).input_hashes)
    folder.add(plan)

    points, errors = folder.points(), []
    for position, name in enumerate(names, start=1):
        config, point = plan.points[name][1], points[name]
        announce(f"[{position}/{len(names)}] {name}")
        if failure := point.failure():
            notice(f"{name} failed before, so is skipped; delete its folder to try again. {failure}")
            continue
        try:
            experiment.run(config, tasks.of(config), point.run.path)
        except DivergenceError as error:
            notice(f"{name} is recorded as failed. {error}")
            point.record_failure(str(error))
        except InputError as error:
            notice(f"{name} could not run. {error}")
            errors.append(f"{name}: {error}")
        finally:
            folder.write_results()
    folder.write_results()
    if errors:
        raise InputError(f"{len(errors)} of {len(names)} points could not run, such as {errors[0]}")
    return folder


def default_sweep_folder(plan: Plan, parent: Path = Path("runs")) -> Path:
    """The same for each shard, and for a later command that adds values or splits."""
    keys = sorted({key for values, _ in plan.points.values() for key in values})
    identity = json.dumps([plan.fixed, keys], sort_keys=True)
    name = f"{plan.fixed['preset']}-sweep" if "preset" in plan.fixed else "sweep"
    return parent / f"{name}-{hashlib.sha256(identity.encode()).hexdigest()[:10]}"


class _Tasks:
    """Holds the latest data set alone, so a sweep over large graphs needs the memory of one."""

    def __init__(self) -> None:
        self._held: dict[str, experiment.Task] = {}

    def of(self, config: ConfigDict) -> experiment.Task:
        key = json.dumps([config.task, resolve(config).data.to_dict()], sort_keys=True)
        if key not in self._held:
            self._held.clear()
            self._held[key] = experiment.load_task(config)
        return self._held[key]
