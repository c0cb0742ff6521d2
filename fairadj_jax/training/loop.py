"""Drives Algorithm 1's rounds from the host: curves, progress, checkpoints and the divergence check."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from fairadj_jax import alternate
from fairadj_jax.alternate import Objective, State
from fairadj_jax.errors import DivergenceError
from fairadj_jax.training.checkpoints import Checkpoints
from fairadj_jax.training.schedule import Schedule
from fairadj_jax.training.trial import Trial

# Healthy curves are near 1. One can run away for good and still fit a float32.
_DIVERGED_FROM = 1e6


def train(
    objective: Objective, weights: Any, schedule: Schedule, trial: Trial
) -> tuple[State, dict[str, np.ndarray]]:
    """Run Algorithm 1 from these edge weights, or from the trial's checkpoint: the end state and curves."""
    phases, lengths = (np.array(column) for column in zip(*schedule.segments(), strict=True))
    state = alternate.initial_state(objective, weights, trial.seed)
    curves = {name: np.zeros(len(phases)) for name in jax.eval_shape(alternate.monitor, objective, state)}

    checkpoints = Checkpoints(trial.checkpoints, trial.checkpoint_seconds)
    done, (state, best, curves) = checkpoints.restore(
        (state, state if schedule.keep_lowest else None, curves)
    )
    states = _round_after_round(objective, state, schedule)
    while done < len(phases) and _checks_since_lowest(schedule, curves, done) != schedule.patience:
        state = next(states)
        for name, value in jax.device_get(alternate.monitor(objective, state)).items():
            if not abs(value) < _DIVERGED_FROM:
                raise _divergence(schedule, phases[: done + 1], int(state.step))
            curves[name][done] = value
        done += 1
        if schedule.keep_lowest and _checks_since_lowest(schedule, curves, done) == 0:
            best = state
        checkpoints.save_if_due(done, (state, best, curves))
        trial.report(lengths[:done].sum() / lengths.sum())
    history = {"step": np.cumsum(lengths), "phase": phases, **curves}
    return state if best is None else best, {name: column[:done] for name, column in history.items()}


def _round_after_round(objective: Any, state: State, schedule: Schedule) -> Iterator[State]:
    lengths = schedule.utility_steps, schedule.fair_steps, schedule.steps_between_checks
    while True:
        state = yield from alternate.one_round(objective, state, *lengths)


def _checks_since_lowest(schedule: Schedule, curves: dict[str, np.ndarray], done: int) -> int:
    return (
        done - 1 - int(np.argmin(curves[schedule.keep_lowest][:done])) if schedule.keep_lowest and done else 0
    )


def _divergence(schedule: Schedule, phases: np.ndarray, step: int) -> DivergenceError:
    if phases[-1] == "fairness":
        advice = schedule.fair_setting
    elif "fairness" in phases:
        advice = f"utility.learning_rate, or {schedule.fair_setting}"
    else:
        advice = "utility.learning_rate"
    return DivergenceError(f"Training diverged in the {phases[-1]} phase, by step {step}. Lower {advice}.")
