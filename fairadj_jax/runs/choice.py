"""Choosing among a sweep's points on validation results, so that the test set meets the choice alone."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from pathlib import Path

from fairadj_jax.config import override
from fairadj_jax.errors import InputError, notice, option, suggestion
from fairadj_jax.metrics.table import METRICS
from fairadj_jax.runs.folder import summarise
from fairadj_jax.runs.grid import Plan
from fairadj_jax.runs.sweep import run_sweep
from fairadj_jax.runs.sweep_folder import CHOSEN, SweepFolder

# Points that differ in these are separate experiments, and each gets its own choice.
_OF_THE_DATA = (
    "name",
    "edges",
    "nodes",
    "sensitive",
    "label",
    "splits",
    "test_fraction",
    "validation_fraction",
)
_NOT_TUNED = (
    "preset",
    "method",
    "seed",
    "protocol",
    "lists.k",
    "top.k",
    *(f"data.{key}" for key in _OF_THE_DATA),
)


@dataclasses.dataclass(frozen=True)
class Goal:
    """The best mean of `metric`, among the points whose means are at least as good as `bounds`."""

    metric: str
    bounds: Mapping[str, float]

    def __post_init__(self) -> None:
        ordered = [key for key, metric in METRICS.items() if metric.better]
        if unknown := [key for key in (self.metric, *self.bounds) if key not in ordered]:
            hint = suggestion(unknown[0], ordered) or f" Choose from: {', '.join(ordered)}."
            raise InputError(f"{unknown[0]} is no metric to choose by.{hint}")

    def shortfall(self, means: Mapping[str, float]) -> float:
        """How far the means fall outside the bounds, in all."""
        return sum(max(_cost(key, means[key]) - _cost(key, bound), 0) for key, bound in self.bounds.items())

    def is_measured_in(self, means: Mapping[str, float]) -> bool:
        return all(math.isfinite(means.get(key, math.nan)) for key in (self.metric, *self.bounds))


def choose_and_test(plan: Plan, path: Path, goal: Goal, announce: Callable[[str], None]) -> SweepFolder:
    """Run a plan on validation data, then each method's best point on test data, as the sweep `chosen`."""
    points = run_sweep(plan, path, announce=announce).points()
    contests: dict[tuple, dict[str, dict[str, float]]] = {}
    for name, (values, config) in plan.points.items():
        means = contests.setdefault(tuple(map(values.get, _NOT_TUNED)), {})
        if not points[name].failure():
            means[name] = summarise([points[name].run.split_metrics(i) for i in range(config.num_splits)])[
                "mean"
            ]
    chosen = [_best(means, goal, announce) for means in contests.values() if means]

    tested = SweepFolder(path / CHOSEN)
    earlier = tested.points() if tested.exists() else {}
    rivals = {tuple(map(plan.points[name][0].get, _NOT_TUNED)) for name in chosen if name not in earlier}
    if seen := [
        name for name, point in earlier.items() if tuple(map(point.values.get, _NOT_TUNED)) in rivals
    ]:
        notice(f"The test set has already met an earlier choice, {seen[0]}. Report both, not the better.")
    on_test = {"evaluate_on": "test"}
    retested = {name: (plan.points[name][0], override(plan.points[name][1], on_test)) for name in chosen}
    return run_sweep(Plan(plan.fixed | on_test, retested), tested.path, announce=announce)


def _best(means: Mapping[str, Mapping[str, float]], goal: Goal, announce: Callable[[str], None]) -> str:
    measured = [name for name in means if goal.is_measured_in(means[name])]
    if not measured:
        keys = ", ".join([goal.metric, *goal.bounds])
        raise InputError(
            f"{option('choose')}: not all of {keys} are defined for {next(iter(means))} or its rivals."
        )
    best = min(
        measured, key=lambda name: (goal.shortfall(means[name]), _cost(goal.metric, means[name][goal.metric]))
    )
    found = ", ".join(f"{key} {means[best][key]:.4f}" for key in dict.fromkeys([goal.metric, *goal.bounds]))
    if goal.shortfall(means[best]):
        notice(f"No setting is within the bounds on validation data. The closest is {best}, with {found}.")
    announce(f"Chosen on validation data: {best}, with {found}.")
    return best


def _cost(key: str, value: float) -> float:
    return value if METRICS[key].better == "lower" else -value
