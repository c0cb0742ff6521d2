"""The audit as a page for a reader who is no statistician."""

import dataclasses
import math
from pathlib import Path

from fairadj_jax.audit.gate import Gate
from fairadj_jax.audit.result import Audit
from fairadj_jax.errors import InputError
from fairadj_jax.metrics.intervals import Estimate
from fairadj_jax.metrics.table import METRICS
from fairadj_jax.report import audit_wording as wording
from fairadj_jax.report.pages import write_page

_SUBJECTS = {"scores": "a link predictor", "lists": "a recommender", "predictions": "a classifier"}
_EXCLUSIONS = {
    "unknown_labels": "No label",
    "unknown_nodes": "A node that the node table lacks",
    "self_pairs": "A node paired with itself",
    "repeats": "A repeat of another row",
    "past_k": "Below the top k",
}


def write_audit_page(path: Path, audit: Audit, gate: Gate | None, before: Audit | None) -> None:
    if before is not None and before.kind != audit.kind:
        raise InputError(f"An audit of {before.kind} cannot be compared with one of {audit.kind}.")
    stages = {"": audit} if before is None else {"Before": before, "After": audit}
    header, rows = wording.metric_table(audit, before)
    write_page(
        path,
        "audit.html",
        title=f"Fairness audit of {_SUBJECTS[audit.kind]}" + ("" if before is None else ", before and after"),
        audit=audit,
        stages=stages,
        gate=gate,
        header=header,
        rows=rows,
        bars=_bars(list(stages.values())),
        records={stage: _record(each) for stage, each in stages.items()},
        wording=wording,
    )


def _bars(audits: list[Audit]) -> dict[str, list[dict[str, float]]]:
    """Where each gap's interval, value and chance level lie, in percent of a common scale."""
    gaps = [key for key in audits[0].metrics if METRICS[key].is_gap]
    figures = {key: [audit.metrics[key] for audit in audits] for key in gaps}
    highs = [figure.high for pair in figures.values() for figure in pair if figure.high > 0]
    end = min(max(highs, default=1.0), 1.0)

    def places(figure: Estimate) -> dict[str, float]:
        high = math.inf if math.isnan(figure.high) else figure.high
        marks = {"low": figure.low, "value": figure.value, "high": high, "chance": figure.chance}
        return {
            name: round(100 * min(mark / end, 1), 1) for name, mark in marks.items() if not math.isnan(mark)
        }

    return {
        key: [places(figure) if figure.value >= 0 else {} for figure in pair] for key, pair in figures.items()
    }


def _record(audit: Audit) -> dict[str, list[list[str]]]:
    counts, settings = audit.coverage, audit.settings | dataclasses.asdict(audit.statistics)
    unknown = counts["rows"] - counts["rows_with_group"]
    return {
        "exclusions": [
            *([_EXCLUSIONS[cause], f"{rows:,}"] for cause, rows in audit.record.exclusions.items()),
            ["An unknown group (left out of the gaps that need it)", f"{unknown:,}"],
        ],
        "settings": [
            [name.replace("_", " "), str(value)] for name, value in settings.items() if value is not None
        ],
    }
