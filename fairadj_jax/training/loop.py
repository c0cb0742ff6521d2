"""Drives the alternating phases from the host: curves, progress, checkpoints and the divergence check."""

from typing import Any, NamedTuple

import jax
import numpy as np

from fairadj_jax import alternate
from fairadj_jax.alternate import Objective, State
from fairadj_jax.errors import DivergenceError
from fairadj_jax.training.checkpoints import Checkpoints
from fairadj_jax.training.trial import Trial

_PHASES = {"utility": alternate.utility_phase, "fairness": alternate.fairness_phase}
# Healthy curves are near 1. One can run away for good and still fit a float32.
_DIVERGED_FROM = 1e6


class Schedule(NamedTuple):
    """Attributes:
    fair_setting: the key to lower if a fairness phase diverges.
    keep_lowest: a curve. The result is the state where it was lowest, rather than the last.
    patience: stop after this many checks without a new lowest.
    """

    rounds: int
    utility_steps: int
    fair_steps: int = 0
    fair_setting: str = "fair.step_size"
    steps_between_checks: int = 10
    keep_lowest: str | None = None
    patience: int | None = None

    def segments(self) -> list[tuple[str, int]]:
        """Each stretch between two checks, as its phase and its number of steps."""
        one_round = [
            (phase, min(self.steps_between_checks, steps - start))
            for phase, steps in (("utility", self.utility_steps), ("fairness", self.fair_steps))
            for start in range(0, steps, self.steps_between_checks)
        ]
        return one_round * self.rounds


def train(
    objective: Objective, weights: Any, schedule: Schedule, trial: Trial
) -> tuple[State, dict[str, np.ndarray]]:
    """Run Algorithm 1 from these edge weights, or from the trial's checkpoint: the end state and curves."""
    segments = schedule.segments()
    phases, lengths = (np.array(column) for column in zip(*segments, strict=True))
    state = alternate.initial_state(objective, weights, trial.seed)
    curves = {name: np.zeros(len(segments)) for name in jax.eval_shape(alternate.monitor, objective, state)}

    checkpoints = Checkpoints(trial.checkpoints, trial.checkpoint_seconds)
    done, (state, best, curves) = checkpoints.restore(
        (state, state if schedule.keep_lowest else None, curves)
    )
    while done < len(segments) and _checks_since_lowest(schedule, curves, done) != schedule.patience:
        phase, steps = segments[done]
        state = _PHASES[phase](objective, state, steps)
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
