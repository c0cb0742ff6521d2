"""What every audit returns."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairadj_jax import __version__
from fairadj_jax.audit.gate import Gate, judge
from fairadj_jax.audit.inputs import Record
from fairadj_jax.io import files
from fairadj_jax.metrics.gaps import CONFIDENCE
from fairadj_jax.metrics.intervals import Estimate, Statistics

if TYPE_CHECKING:
    import pandas as pd

FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Figures are unrounded fractions, and NaN where they are undefined or withheld.

    Attributes:
        kind: `scores`, `lists` or `predictions`.
        metrics: Each figure with its interval and chance level.
        tables: Counts and rates by group, as rows.
        coverage: How many rows and nodes have a known group.
        remarks: What a reader should know that no single figure says.
        groups_left_out: For lists, the groups of which nobody is recommended.
        never_recommended: For lists, the ids of the candidates that are in none.
    """

    kind: str
    metrics: dict[str, Estimate]
    tables: dict[str, list[dict[str, Any]]]
    coverage: dict[str, float]
    settings: dict[str, Any]
    statistics: Statistics
    record: Record
    remarks: list[str]
    groups_left_out: list[str] = dataclasses.field(default_factory=list)
    never_recommended: list[str] = dataclasses.field(default_factory=list)

    def gate(self, fail_above: Mapping[str, float]) -> Gate:
        """A figure passes if its whole interval is within its limit, and fails if all of it is above."""
        return judge(self.metrics, fail_above, self.groups_left_out)

    def to_frame(self, table: str | None = None) -> pd.DataFrame:
        """The metrics, one to a row, or one of `tables`."""
        import pandas as pd

        if table is not None:
            return pd.DataFrame(self.tables[table])
        return pd.DataFrame(map(dataclasses.asdict, self.metrics.values()), index=list(self.metrics))

    def to_json(self, gate: Gate | None = None, before: Audit | None = None) -> str:
        """What `fairadj audit --json` prints."""
        document = {"format_version": FORMAT_VERSION, "version": __version__, **self._plain()}
        if gate is not None:
            document["gate"] = dataclasses.asdict(gate)
        if before is not None:
            document["before"] = before._plain()
        return files.to_json(document)

    def write_html(
        self, path: str | os.PathLike[str], gate: Gate | None = None, before: Audit | None = None
    ) -> None:
        """Write a self-contained page. With `before`, an audit of the same kind, it compares the two."""
        from fairadj_jax.report.audit_page import write_audit_page

        write_audit_page(Path(path), self, gate, before)

    def __repr__(self) -> str:
        from fairadj_jax.report.audit_wording import findings, summary

        return "\n".join([f"Audit of {self.kind}: {summary(self)}", *findings(self), *self.remarks])

    def _plain(self) -> dict[str, Any]:
        plain = {
            "kind": self.kind,
            "metrics": {key: dataclasses.asdict(figure) for key, figure in self.metrics.items()},
            "beyond_chance": [key for key, figure in self.metrics.items() if figure.beyond_chance],
            "remarks": self.remarks,
            "tables": self.tables,
            "coverage": self.coverage,
            "settings": self.settings | dataclasses.asdict(self.statistics) | {"confidence": CONFIDENCE},
            **dataclasses.asdict(self.record),
        }
        if self.kind == "lists":
            plain |= {"groups_left_out": self.groups_left_out, "never_recommended": self.never_recommended}
        return plain
