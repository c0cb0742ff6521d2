"""The runs and tables of the protocols of recent papers. They are a sweep of their own."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairadj_jax.report.render.markup import TextTable
from fairadj_jax.report.render.numbers import UNDEFINED, number
from fairadj_jax.report.study.entries import Entry
from fairadj_jax.report.study.studies import Study, read_studies
from fairadj_jax.report.study.tables import compare, difference_cell
from fairadj_jax.runs.grid import Grid
from paper.results import METHOD_NAMES, published

SPLITS, ABLATION_SPLITS, RERUN_SPLITS = 10, 5, 3
CITATIONS = {"cora": "Cora", "citeseer": "Citeseer"}
SOCIAL = {"facebook107": "Facebook#107", "german": "German", "nba": "NBA"}
_METHODS = ["adamic_adar", "vgae", "fairadj", "fairadj_plus", "ranker"]
_MERGED = ["resource_allocation", "fairadj", "ranker"]
_COSINE, _GAE, _NCN = (f"examples/{name}.py:fit" for name in ("tfidf_cosine", "gae", "ncn"))
_RERUNS = {_COSINE: "Tf-idf cosine, untrained", _GAE: "GAE, rerun", _NCN: "NCN, rerun"}
_NAMES = METHOD_NAMES | _RERUNS | {"ranker": "Ranker", "resource_allocation": "Resource allocation"}

_UNPENALISED = {"method": "fairadj_plus", "plus.penalty": 0}
SHIFTS: dict[str, dict[str, Any]] = {
    "FairAdj+": {"method": "fairadj_plus"},
    "FairAdj+ without its penalty": _UNPENALISED | {"shift.strength": 0},
    "The same, with the constant": _UNPENALISED | {"shift.strength": 1},
}
ENCODERS: dict[str, dict[str, Any]] = {
    f"{name}, {encoder}, {scaling}": {"method": method, "model.encoder": encoder, "model.scaling": scaling}
    for encoder, scaling in (("gcn", "standard"), ("sage", "standard"), ("gat", "standard"), ("gcn", "unit"))
    for method, name in (("vgae", "VGAE"), ("fairadj", "FairAdj"))
}


def _grids(presets: Sequence[str], fixed: Mapping[str, Any], methods: Sequence[str] = ()) -> list[Grid]:
    common = {"method": list(methods), "num_splits": [SPLITS], "lists.k": [0]}
    return [
        {"preset": [preset]} | common | {key: [value] for key, value in fixed.items()} for preset in presets
    ]


PARTS: dict[str, list[Grid]] = {
    "heart": _grids(list(CITATIONS), {"protocol": "heart"}, _METHODS),
    "70_10_20": _grids(list(CITATIONS), {"protocol": "70_10_20"}, _METHODS),
    "reruns": [
        *_grids(list(CITATIONS), {"protocol": "heart", "num_splits": RERUN_SPLITS}, list(_RERUNS)),
        *_grids(list(CITATIONS), {"protocol": "70_10_20", "num_splits": RERUN_SPLITS}, [_COSINE]),
        *_grids(["cora"], {"protocol": "70_10_20", "num_splits": RERUN_SPLITS}, [_NCN]),
    ],
    "top": _grids(list(SOCIAL), {"protocol": "70_10_20", "top.merge": True}, _MERGED),
    "shift": [grid for fixed in SHIFTS.values() for grid in _grids(["cora"], fixed)],
    "encoders": [
        grid
        for fixed in ENCODERS.values()
        for grid in _grids(["cora"], fixed | {"num_splits": ABLATION_SPLITS})
    ],
}


class ProtocolTables:
    """Each table as Markdown. A run that is missing leaves a dash."""

    def __init__(self, path: Path) -> None:
        self.studies, self.unfinished = read_studies([path])

    def ranks(self, protocol: str, keys: Sequence[str]) -> str:
        rows = [
            [
                self._name(method, "cora", protocol),
                *(
                    self._cell(graph, {"method": method, "protocol": protocol}, key)
                    for graph in CITATIONS
                    for key in keys
                ),
            ]
            for method in (*_METHODS, *_RERUNS)
        ]
        rows = [row for row in rows if set(row[1:]) != {UNDEFINED}]
        return _markdown(CITATIONS, keys, [*rows, *_published_rows(protocol, CITATIONS, keys, "{:.1f}")])

    def leads(self, protocol: str, key: str) -> str:
        """Each rerun less the ranker, on the splits that they share."""

        def cell(graph: str, method: str) -> str:
            ours, theirs = (
                self._find(graph, {"method": m, "protocol": protocol}) for m in ("ranker", method)
            )
            if not (ours and theirs):
                return UNDEFINED
            return difference_cell(compare(ours[1], [theirs[1]], [key])[0].differences[key])

        rows = [[name, *(cell(graph, method) for graph in CITATIONS)] for method, name in _RERUNS.items()]
        return _markdown(CITATIONS, [key], [row for row in rows if set(row[1:]) != {UNDEFINED}])

    def top(self) -> str:
        keys, rows = ("pair_ndkl", "top_precision"), []
        for method in _MERGED:
            found = [self._find(graph, {"method": method}) for graph in SOCIAL]
            plain = [_unmerged(pair[1]) if pair else None for pair in found]
            for name, entries in (
                (self._name(method, "nba", "70_10_20"), plain),
                ("↳ merged", [pair and pair[1] for pair in found]),
            ):
                rows.append(
                    [name, *(number(e.mean(key)) if e else UNDEFINED for e in entries for key in keys)]
                )
        return _markdown(SOCIAL, keys, [*rows, *_published_rows("top", SOCIAL, keys, "{:.0f}")])

    def on_cora(self, variants: Mapping[str, Mapping[str, Any]]) -> str:
        keys = ("auc", "dp_gap", "fnr_gap", "tnr_gap")
        rows = [
            [name, *(number(found[1].mean(key)) if found else UNDEFINED for key in keys)]
            for name, settings in variants.items()
            for found in [self._find("cora", {"protocol": "paper", **settings})]
        ]
        return TextTable(["Method", *keys], rows).markdown().rstrip()

    def _name(self, method: str, graph: str, protocol: str) -> str:
        found = self._find(graph, {"method": method, "protocol": protocol})
        count = len(found[1].metrics) if found else SPLITS
        return _NAMES[method] + f" ({count} splits)" * (count != SPLITS)

    def _find(self, graph: str, settings: Mapping[str, Any]) -> tuple[Study, Entry] | None:
        """The run with these settings, and of several the one that overrides least."""
        wanted = {"data.name": graph, **settings}.items()
        found = [(study, e) for study in self.studies for e in study.entries if wanted <= e.settings.items()]
        return min(found, key=lambda pair: len(pair[1].swept), default=None)

    def _cell(self, graph: str, settings: Mapping[str, Any], key: str) -> str:
        found = self._find(graph, settings)
        return found[1].cell(key) if found else UNDEFINED


def _unmerged(entry: Entry) -> Entry:
    """The same models' own ranking, from their saved scores."""
    splits = {i: split.rescored(split.scored(), entry.settings["top.k"]) for i, split in entry.splits.items()}
    return Entry.of_splits(entry.method, splits)


def _published_rows(
    table: str, graphs: Mapping[str, str], keys: Sequence[str], form: str
) -> Iterator[list[str]]:
    for method, rows in published("protocols", table=table).groupby("method", sort=False):
        values = rows.set_index(["dataset", "metric"])["value"]
        cells = (values.get((graph, key), np.nan) for graph in graphs for key in keys)
        yield [
            f"{method}, published" + " (not like for like)" * (method == "BUDDY"),
            *(UNDEFINED if np.isnan(cell) else form.format(cell) for cell in cells),
        ]


def _markdown(graphs: Mapping[str, str], keys: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    header = ["Method", *(f"{name} {key}" for name in graphs.values() for key in keys)]
    return TextTable(header, rows).markdown().rstrip()
