"""An audit in words and rounded figures, for the terminal and the page alike."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

from fairadj_jax.audit.gate import Check
from fairadj_jax.metrics.intervals import Figure

if TYPE_CHECKING:
    from fairadj_jax.audit.result import Audit


class Words(NamedTuple):
    """What a metric measures, and what it means when part {0} is above part {1}."""

    title: str
    finding: str = ""


WORDS = {
    "auc": Words("Ranking quality (ROC AUC)"),
    "ap": Words("Average precision"),
    "dp_gap": Words("Gap in mean score", "{0} score higher on average than {1}"),
    "true_gap": Words("Gap in mean score, true links", "Among true links, {0} score higher than {1}"),
    "false_gap": Words("Gap in mean score, false links", "Among false links, {0} score higher than {1}"),
    "fnr_gap": Words(
        "Gap in true links found, worst cut-off",
        "At some cut-off, true links are found more often for {0} than for {1}",
    ),
    "tnr_gap": Words(
        "Gap in false links proposed, worst cut-off",
        "At some cut-off, false links are proposed more often for {0} than for {1}",
    ),
    "rank_dp_gap": Words(
        "Gap in pairs proposed, worst cut-off", "At some cut-off, {0} are proposed more often than {1}"
    ),
    "mixed_dp_gap": Words(
        "Parity, within against between groups", "At the threshold, {0} are proposed more often than {1}"
    ),
    "mixed_eo_gap": Words(
        "Equalised odds, within against between groups",
        "With the same truth, {0} are proposed more often than {1}",
    ),
    "group_dp_gap": Words(
        "Parity across groups",
        "Pairs with a member of {0} are proposed more often than those with one of {1}",
    ),
    "group_eo_gap": Words(
        "Equalised odds across groups",
        "With the same truth, pairs with a member of {0} are proposed more often than those with one of {1}",
    ),
    "subgroup_dp_gap": Words(
        "Parity across pairs of groups", "{0} pairs are proposed more often than {1} pairs"
    ),
    "subgroup_eo_gap": Words(
        "Equalised odds across pairs of groups",
        "With the same truth, {0} pairs are proposed more often than {1} pairs",
    ),
    "exposure_gap": Words(
        "Shortfall in exposure of the least shown group",
        "A candidate of {1} gets less exposure than one of {0}",
    ),
    "inter_share": Words("Share of recommendations that cross groups"),
    "inter_share_gap": Words(
        "Gap in crossing groups, against a blind choice",
        "For users of {group}, {0} cross groups more often than {1}",
    ),
    "ndkl": Words(
        "Distance from the target mix (NDKL)",
        "The lists are further from the target mix than chance puts them",
    ),
    "recall": Words("Share of a user's true links that are listed"),
    "recall_gap": Words(
        "Gap in true links listed", "Users of {0} are shown more of their true links than users of {1}"
    ),
    "accuracy": Words("Accuracy"),
    "macro_f1": Words("Macro F1"),
    "sp_gap": Words("Statistical parity", "{0} is given {outcome} more often than {1}"),
    "eo_gap": Words(
        "Equal opportunity", "Users who truly have {outcome} are recognised more often in {0} than in {1}"
    ),
    "oae_gap": Words(
        "Overall accuracy equality", "Over all classes, the model is more accurate for {0} than for {1}"
    ),
    "te_gap": Words("Treatment equality", "Errors lean further towards false positives for {0} than for {1}"),
    "te_gap_min": Words(
        "Treatment equality, the smaller form",
        "The balance of the two kinds of error differs between {0} and {1}",
    ),
}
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
_FIXED_SIDES = (
    "dp_gap",
    "true_gap",
    "false_gap",
    "fnr_gap",
    "tnr_gap",
    "rank_dp_gap",
    "mixed_dp_gap",
    "mixed_eo_gap",
    "inter_share_gap",
)
_MISSING = "–"


def number(audit: Audit, value: float) -> str:
    """Link metrics ×100 and a classifier's as fractions, as their papers show them."""
    if math.isnan(value):
        return _MISSING
    return f"{value:,.3f}" if audit.kind == "predictions" else f"{100 * value:,.1f}"


def interval(audit: Audit, figure: Figure) -> str:
    if math.isnan(figure.high):
        return f"at least {number(audit, figure.low)}" if figure.low > 0 else _MISSING
    return f"{number(audit, figure.low)} to {number(audit, figure.high)}"


def verdict(figure: Figure) -> str:
    return (
        figure.note
        or {True: "beyond chance", False: "not shown to exceed chance", None: ""}[figure.beyond_chance]
    )


def scale_note(audit: Audit) -> str:
    if audit.kind != "predictions":
        return "Figures are ×100."
    positive = audit.settings["positive_class"]
    return (
        "Each class is taken against the rest."
        if positive is None
        else f"The positive class is {positive!r}."
    )


def summary(audit: Audit) -> str:
    gaps = [figure.beyond_chance for key, figure in audit.metrics.items() if WORDS[key].finding]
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
            sides = [
                _SIDES[side] if key in _FIXED_SIDES else repr(side)
                for side in (figure.highest, figure.lowest)
                if side
            ]
            claim = WORDS[key].finding.format(*sides, outcome=outcome, group=_furthest_from_blind(audit))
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
    known = (
        interval(audit, figure)
        if figure.low > 0 or figure.high >= 0
        else f"unknown ({figure.note or 'no upper bound'})"
    )
    limit = check.limit if audit.kind == "predictions" else 100 * check.limit
    return f"{WORDS[check.key].title} ({check.key}) is {known}, against a limit of {limit:g}."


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
        change = ("+" if new.value > old.value else "") + number(audit, new.value - old.value)
        both = [
            text for figure in (old, new) for text in (number(audit, figure.value), interval(audit, figure))
        ]
        rows[key] = [*both, change, number(audit, new.chance)]
    return ["before", "95% interval", "after", "95% interval", "change", "by chance"], rows


def detail_table(audit: Audit, name: str) -> tuple[list[str], list[list[str]], int]:
    """A header, rows, and the number of text columns."""

    def shown(cell: Any) -> str:
        return (
            cell if isinstance(cell, str) else f"{cell:,}" if isinstance(cell, int) else number(audit, cell)
        )

    rows = audit.tables[name]
    header = [column.replace("_", " ") for column in rows[0]]
    return (
        header,
        [list(map(shown, row.values())) for row in rows],
        sum(isinstance(cell, str) for cell in rows[0].values()),
    )
