"""Drives the alternating phases from the host: curves, progress, checkpoints and the divergence check."""

from typing import Any, NamedTuple

import jax
import numpy as np

from fairadj_jax import alternate
from fairadj_jax.alternate import Objective, State
from fairadj_jax.checkpoints import Checkpoints
from fairadj_jax.errors import DivergenceError
from fairadj_jax.trial import Trial

_STEPS_BETWEEN_CHECKS = 10
_PHASES = {"utility": alternate.utility_phase, "fairness": alternate.fairness_phase}


class Schedule(NamedTuple):
    """`fair_setting` is the key to lower if a fairness phase diverges."""

    rounds: int
    utility_steps: int
    fair_steps: int = 0
    fair_setting: str = "fair.step_size"

    def segments(self) -> list[tuple[str, int]]:
        """Each stretch between two checks, as its phase and its number of steps."""
        one_round = [
            (phase, min(_STEPS_BETWEEN_CHECKS, steps - start))
            for phase, steps in (("utility", self.utility_steps), ("fairness", self.fair_steps))
            for start in range(0, steps, _STEPS_BETWEEN_CHECKS)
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
    done, (state, curves) = checkpoints.restore((state, curves))
    for position, (phase, steps) in enumerate(segments[done:], start=done):
        state = _PHASES[phase](objective, state, steps)
        for name, value in jax.device_get(alternate.monitor(objective, state)).items():
            if not np.isfinite(value):
                raise _divergence(schedule, phases[: position + 1], int(state.step))
            curves[name][position] = value
        checkpoints.save_if_due(position + 1, (state, curves))
        trial.report(lengths[: position + 1].sum() / lengths.sum())
    return state, {"step": np.cumsum(lengths), "phase": phases, **curves}


def _divergence(schedule: Schedule, phases: np.ndarray, step: int) -> DivergenceError:
    if phases[-1] == "fairness":
        advice = schedule.fair_setting
    elif "fairness" in phases:
        advice = f"utility.learning_rate, or {schedule.fair_setting}"
    else:
        advice = "utility.learning_rate"
    return DivergenceError(f"Training diverged in the {phases[-1]} phase, by step {step}. Lower {advice}.")
