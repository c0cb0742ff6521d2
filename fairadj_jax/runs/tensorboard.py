"""A split's curves and metrics as TensorBoard events, written without TensorFlow."""

import dataclasses
import importlib.util
import math
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from fairadj_jax.errors import InputError
from fairadj_jax.runs.tasks import Outcome
from fairadj_jax.training.trial import Trial


def require_writer() -> None:
    if importlib.util.find_spec("tensorboardX") is None:
        raise InputError("tensorboard=True needs an extra: pip install 'fairadj-jax[tensorboard]'.")


def logged(run_trial: Callable[[Trial], Outcome], trial: Trial, folder: Path) -> Outcome:
    """Run a split. Its curves are written as the method records them, or else from its history at the end."""
    from tensorboardX import SummaryWriter

    steps: list[int] = []
    with SummaryWriter(str(folder / "tensorboard"), flush_secs=5) as writer:

        def record(step: int, values: Mapping[str, float]) -> None:
            steps.append(step)
            for name, value in values.items():
                if math.isfinite(value):
                    writer.add_scalar(name, float(value), step)

        outcome = run_trial(dataclasses.replace(trial, record=record))
        if not steps and (history := outcome.tables().get("history")):
            counter, *names = (name for name in history if np.asarray(history[name]).dtype.kind in "iuf")
            for point, step in enumerate(history[counter]):
                record(int(step), {name: history[name][point] for name in names})
        record(max(steps, default=0), {f"result/{key}": value for key, value in outcome.metrics.items()})
    return outcome
