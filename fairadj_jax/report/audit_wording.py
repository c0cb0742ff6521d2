"""An audit in words and rounded figures, for the terminal and the page alike."""

import math
from typing import Any

from fairadj_jax.audit.gate import Check
from fairadj_jax.audit.result import Audit
from fairadj_jax.metrics.intervals import Estimate
from fairadj_jax.metrics.table import METRICS, in_percent
from fairadj_jax.report import numbers

TABLE_TITLES = {
    "pairs": "By pair of groups",
    "targets": "Who is recommended",
    "sources": "What each group is shown",
    "groups": "By group",
}
_SIDES = {
    "intra": "pairs within a group",
    "inter": "pairs between groups",
    "served": "the lists",
    "blind": "a group-blind choice would",
}


def number(audit: Audit, value: float, signed: bool = False) -> str:
    return numbers.number(value, in_percent(audit.metrics), digits=1, signed=signed)


def interval(audit: Audit, figure: Estimate) -> str:
    if math.isnan(figure.high):
        return f"at least {number(audit, figure.low)}" if figure.low > 0 else numbers.UNDEFINED
    return f"{number(audit, figure.low)} to {number(audit, figure.high)}"


def verdict(figure: Estimate) -> str:
    verdicts = {True: "beyond chance", False: "not shown to exceed chance", None: ""}
    return figure.note or verdicts[figure.beyond_chance]


def scale_note(audit: Audit) -> str:
    if in_percent(audit.metrics):
        return "Figures are ×100."
    if (positive := audit.settings["positive_class"]) is None:
        return "Each class is taken against the rest."
    return f"The positive class is {positive!r}."


def summary(audit: Audit) -> str:
    gaps = [figure.beyond_chance for key, figure in audit.metrics.items() if METRICS[key].is_gap]
    found, measured = gaps.count(True), len(gaps) - gaps.count(None)
    if not measured:
        return "No gap could be measured, so this audit does not show fairness."
    rest = f" Another {len(gaps) - measured} could not be measured." if measured < len(gaps) else ""
    if found:
        return f"{found} of the {measured} gaps measured {'is' if found == 1 else 'are'} beyond chance.{rest}"
    return (
        f"None of the {measured} gaps measured is shown to exceed chance.{rest} "
        "That is no proof of fairness: the intervals say how large each could be."
    )


def coverage(audit: Audit) -> str:
    counts = audit.coverage
    rows = {"scores": "pairs", "lists": "recommendations", "predictions": "users"}[audit.kind]
    known = f"{counts['rows_with_group']:,} of {counts['rows']:,} {rows}"
    return f"The groups are known for {known} ({counts['share']:.1%})."


def findings(audit: Audit) -> list[str]:
    """For each gap beyond chance: who is favoured, by how much, and how sure that is."""
    positive = audit.settings.get("positive_class")
    outcome = "one of the classes" if positive is None else f"the class {positive!r}"
    sentences = []
    for key, figure in audit.metrics.items():
        if figure.beyond_chance:
            sides = [_SIDES.get(side or "") for side in (figure.highest, figure.lowest)]
            named = {"more": repr(figure.highest), "less": repr(figure.lowest), "outcome": outcome}
            claim = METRICS[key].finding.format(*sides, **named, group=_furthest_from_blind(audit))
            sentences.append(
                f"{claim[0].upper()}{claim[1:]}: {key} is {number(audit, figure.value)} "
                f"({interval(audit, figure)}), where chance gives {number(audit, figure.chance)}."
            )
        elif figure.note and figure.low > 0:
            sentences.append(
                f"{key} is withheld, but its larger cells put it at {number(audit, figure.low)} or more."
            )
    return sentences


def _furthest_from_blind(audit: Audit) -> str:
    distances = {
        row["group"]: abs(row["inter_share"] - row["blind_inter_share"])
        for row in audit.tables.get("sources", ())
        if row["inter_share"] >= 0
    }
    return repr(max(distances, key=distances.__getitem__, default=""))


def check(audit: Audit, check: Check) -> str:
    if check.key not in audit.metrics:
        return f"{check.reason[0].upper()}{check.reason[1:]}."
    figure = audit.metrics[check.key]
    is_bounded = figure.low > 0 or figure.high >= 0
    known = interval(audit, figure) if is_bounded else f"unknown ({figure.note or 'no upper bound'})"
    limit = 100 * check.limit if in_percent(audit.metrics) else check.limit
    return f"{METRICS[check.key].title} ({check.key}) is {known}, against a limit of {limit:g}."


def metric_table(audit: Audit, before: Audit | None) -> tuple[list[str], dict[str, list[str]]]:
    """A header, and the figures of each metric."""
    if before is None:
        return ["value", "95% interval", "by chance"], {
            key: [number(audit, figure.value), interval(audit, figure), number(audit, figure.chance)]
            for key, figure in audit.metrics.items()
        }
    rows = {}
    for key, new in audit.metrics.items():
        old = before.metrics[key]
        change = number(audit, new.value - old.value, signed=new.value > old.value)
        both = [text for f in (old, new) for text in (number(audit, f.value), interval(audit, f))]
        rows[key] = [*both, change, number(audit, new.chance)]
    return ["before", "95% interval", "after", "95% interval", "change", "by chance"], rows


def detail_table(audit: Audit, name: str) -> tuple[list[str], list[list[str]], int]:
    """A header, rows, and the number of text columns."""

    def shown(cell: Any) -> str:
        return number(audit, cell) if isinstance(cell, float) else numbers.quantity(cell)

    rows = audit.tables[name]
    cells = [[cell if isinstance(cell, str) else shown(cell) for cell in row.values()] for row in rows]
    text_columns = sum(isinstance(cell, str) for cell in rows[0].values())
    return [column.replace("_", " ") for column in rows[0]], cells, text_columns
