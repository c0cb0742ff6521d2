"""Describe a graph without training: its counts, whether reweighting can help, and how it was read.

fairadj inspect --config=unc28 [--json]
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from absl import flags as absl_flags
from absl.flags import FlagValues

from fairadj_jax.cli.flags import config_from, define_config, refuse_arguments
from fairadj_jax.cli.terminal import print_table
from fairadj_jax.config import resolve
from fairadj_jax.datasets.graphs import load_graph
from fairadj_jax.io import files
from fairadj_jax.links.inspection import describe_graph

_COUNTS = (
    *("nodes", "edges", "groups", "intra", "inter", "intra_ratio", "inter_ratio", "disparity_ratio"),
    *("features", "isolated_nodes", "unknown_group_nodes"),
)
_BOUNDS = {
    "gap_before": "measured before an aggregation",
    "lower": "lower bound after it",
    "gap_after": "measured after it",
    "upper": "upper bound after it",
    "alpha_min": "α_min",
    "alpha": "exact α′",
    "alpha_max": "α_max",
    "deviation": "σ, the largest deviation",
}
_GROUPS_SHOWN = 20


def define(flags: FlagValues) -> None:
    define_config(flags)
    absl_flags.DEFINE_bool("json", False, "Print JSON in place of tables.", flags)


def run(flags: FlagValues, arguments: list[str]) -> int:
    refuse_arguments(arguments)
    config = resolve(config_from(flags))
    if config.task == "profiling":
        from fairadj_jax.profiling.task import describe

        description = describe(config)
    else:
        description = describe_graph(load_graph(config.data))

    if flags.json:
        print(files.to_json(description), end="")
    elif config.task == "profiling":
        print_table(["Data set", config.preset], _rows(description), text_columns=2)
    else:
        _print_graph(description)
    return 0


def _print_graph(graph: Mapping[str, Any]) -> None:
    print_table(["Graph", graph["name"]], _rows({key: graph[key] for key in _COUNTS}))
    _print_section(["Group", "Nodes"], _group_rows(graph["group_sizes"]))
    if graph["columns"]:
        _print_section(["Column", "Read as"], list(graph["columns"].items()), text_columns=2)
    if leakage := graph["leakage"]:
        rows = [("AUC of a linear probe (0.5 is chance)", _shown(leakage["auc"]))]
        rows += [("leans most on", _shown(leakage["strongest_features"]))]
        _print_section(["Group leakage through the other features", ""], rows, text_columns=2)
    if bounds := graph["bounds"]:
        rows = [(label, _shown(bounds[key])) for key, label in _BOUNDS.items()]
        _print_section([f"Gap in mean features: group {bounds['group']} against the rest", ""], rows)
    print(f"\n{graph['outlook']}")


def _print_section(header: list[str], rows: list[tuple[str, str]], text_columns: int = 1) -> None:
    print()
    print_table(header, rows, text_columns)


def _group_rows(sizes: Mapping[str, int]) -> list[tuple[str, str]]:
    ranked = sorted(sizes.items(), key=lambda item: -item[1])
    if len(ranked) > _GROUPS_SHOWN + 1:
        rest = [size for _, size in ranked[_GROUPS_SHOWN:]]
        ranked[_GROUPS_SHOWN:] = [(f"({len(rest):,} more)", sum(rest))]
    return [(name, _shown(size)) for name, size in ranked]


def _rows(description: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """A row for each key. The keys of an inner table may be the user's own text, and stay as they are."""
    for key, value in description.items():
        label = key.replace("_", " ")
        if isinstance(value, Mapping):
            yield from ((f"{label}: {inner}", _shown(item)) for inner, item in value.items())
        else:
            yield label, _shown(value)


def _shown(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_shown(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value)) or "none"
    if value is None or (isinstance(value, float) and np.isnan(value)):
        return "undefined"
    if isinstance(value, float):
        return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
    return f"{value:,}" if np.issubdtype(type(value), np.integer) else str(value)
