"""Our runs and the authors' figures, looked up by graph, method and setting."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fairadj_jax.report.study.entries import Entry
from fairadj_jax.report.study.published import PAPERS
from fairadj_jax.report.study.studies import Study, read_studies

GRAPH_NAMES = {
    "unc28": "UNC28",
    "oklahoma97": "Oklahoma97",
    "facebook1684": "Facebook#1684",
    "cora": "Cora",
    "citeseer_paper": "Citeseer, misaligned",
    "citeseer": "Citeseer, aligned",
    "pubmed_paper": "Pubmed, misaligned",
    "reed98_full": "Reed98, known class year",
}
METHOD_NAMES = {
    "vgae": "VGAE",
    "node2vec": "node2vec",
    "fairwalk": "Fairwalk",
    "adversarial": "Adversarial",
    "fairdrop": "FairDrop",
    "adamic_adar": "Adamic–Adar",
    "fairadj": "FairAdj",
    "fairadj_plus": "FairAdj+",
}


class Results:
    def __init__(self, path: Path) -> None:
        studies, self.unfinished = read_studies([path])
        self.studies: dict[str, Study] = {study.entries[0].settings["data.name"]: study for study in studies}

    def find(self, graph: str, method: str, settings: Mapping[str, Any] | None = None) -> Entry | None:
        """The run that overrides exactly these settings of the preset, if it was run."""
        return next((e for e in self._runs(graph, method) if _overrides(e) == (settings or {})), None)

    def along(
        self, graph: str, method: str, knob: str, fixed: Mapping[str, Any] | None = None
    ) -> list[Entry]:
        """The runs that override the knob and the `fixed` settings, in the knob's order."""
        runs = self._runs(graph, method)
        line = [e for e in runs if _overrides(e) == {knob: e.settings[knob], **(fixed or {})}]
        return sorted(line, key=lambda entry: entry.settings[knob])

    def _runs(self, graph: str, method: str) -> list[Entry]:
        entries = self.studies[graph].entries if graph in self.studies else []
        return [entry for entry in entries if entry.method == method]


def first_splits(entry: Entry, count: int) -> Entry:
    return dataclasses.replace(entry, metrics={i: found for i, found in entry.metrics.items() if i < count})


def published(name: str, **equal_to: str) -> pd.DataFrame:
    """The rows of one of the authors' tables that have these values."""
    folder = PAPERS if (PAPERS / f"{name}.csv").exists() else Path(__file__).with_name("published")
    table = pd.read_csv(folder / f"{name}.csv", keep_default_na=False)
    for column, value in equal_to.items():
        table = table[table[column] == value]
    return table


def _overrides(entry: Entry) -> dict[str, Any]:
    naming = ("preset", "method", "data.", "lists.")
    return {key: entry.settings[key] for key in entry.swept if not key.startswith(naming)}
