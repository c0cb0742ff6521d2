"""Limits on an audit's figures, for a pipeline. A figure that is not known well enough never passes."""

import dataclasses
import math
from collections.abc import Mapping, Sequence

from fairadj_jax.errors import InputError, notice, option, suggestion
from fairadj_jax.io.tables.table import listing
from fairadj_jax.metrics.intervals import Estimate
from fairadj_jax.metrics.table import METRICS

_WORST_FIRST = ("fail", "inconclusive", "pass")


@dataclasses.dataclass(frozen=True)
class Check:
    key: str
    limit: float
    outcome: str
    reason: str


@dataclasses.dataclass(frozen=True)
class Gate:
    """`outcome` is the worst of the checks': pass, fail or inconclusive. Only a pass is true."""

    outcome: str
    checks: list[Check]

    def __bool__(self) -> bool:
        return self.outcome == "pass"


def judge(
    metrics: Mapping[str, Estimate], limits: Mapping[str, float], groups_left_out: Sequence[str]
) -> Gate:
    if not limits:
        raise InputError(f"A gate needs a limit in {option('fail_above')}, such as 0.1 on a gap.")
    checks = [_check(metrics, key, limit) for key, limit in limits.items()]
    if groups_left_out:
        checks.append(
            Check("groups_left_out", 0, "fail", f"nobody of {listing(groups_left_out)} is recommended")
        )
    return Gate(min((check.outcome for check in checks), key=_WORST_FIRST.index), checks)


def _check(metrics: Mapping[str, Estimate], key: str, limit: float) -> Check:
    asked = option("fail_above")
    if key not in metrics:
        raise InputError(
            f"{asked}: this audit has no {key!r}.{suggestion(key, metrics)} It has {', '.join(metrics)}."
        )
    if not 0 <= limit < math.inf:
        raise InputError(f"{asked}: the limit on {key} must be a number from 0, such as 0.1.")
    if limit > 1 and METRICS[key].at_most == 1:
        notice(f"{asked}: limits are fractions, so {limit:g} points on {key} would be {limit / 100:g}.")
    figure = metrics[key]
    if figure.low > limit:
        return Check(key, limit, "fail", f"it is at least {figure.low:.4g}")
    if figure.high <= limit:
        return Check(key, limit, "pass", f"it is at most {figure.high:.4g}")
    upper = "no upper bound" if math.isnan(figure.high) else f"{figure.high:.4g}"
    return Check(
        key, limit, "inconclusive", figure.note or f"its interval runs from {figure.low:.4g} to {upper}"
    )
