"""What the audits and the repairs read alike: whose groups, which columns, and a record of both."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np

from fairadj_jax.config.reading import DEFAULT_READING, ReadOptions
from fairadj_jax.data.records import Graph
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io import files
from fairadj_jax.io.groups import category_key, read_groups
from fairadj_jax.io.ids import canonical_order
from fairadj_jax.io.nodes import PAIR_NAMES, Nodes, Pairs, pair_columns, read_node_table, read_pairs
from fairadj_jax.io.tables import Table, TableSource, read_table
from fairadj_jax.io.tables.cells import is_number
from fairadj_jax.io.tables.typed import as_text
from fairadj_jax.runs.folder import RunFolder

NodeSource: TypeAlias = "TableSource | Graph"
Sensitive: TypeAlias = str | Sequence[str] | None

SCORE_NAMES = ("score", "scores", "probability", "prob", "proba", "y_score", "y_prob", "y_proba", "logit")
LABEL_NAMES = ("label", "labels", "y_true", "y", "true_label", "truth", "ground_truth", "actual")
_MOST_GROUPS = 200


class Columns(NamedTuple):
    """The columns of a model's output, as found."""

    source: str
    target: str
    score: str | None = None
    label: str | None = None
    rank: str | None = None


@dataclasses.dataclass
class Record:
    """What was read, by role; how many rows were left out, by cause; and every notice on the way."""

    inputs: dict[str, dict[str, str | int | None]] = dataclasses.field(default_factory=dict)
    exclusions: dict[str, int] = dataclasses.field(default_factory=dict)
    notices: list[str] = dataclasses.field(default_factory=list)

    def add(self, role: str, table: Table) -> Table:
        self.inputs[role] = {"name": table.name, "sha256": table.sha256, "rows": len(table)}
        return table

    def leave_out(self, table: Table, rows: np.ndarray, cause: str, that: str) -> None:
        self.exclusions[cause] = self.exclusions.get(cause, 0) + int(rows.sum())
        if rows.all():
            raise InputError(f"{table.name} has only rows that {that}.")
        if rows.any():
            notice(f"{table.name}: left out {rows.sum():,} row(s) that {that}.")


@dataclasses.dataclass(frozen=True, eq=False)
class Population:
    """The nodes and their [N] groups. `edges` are known only from a graph or a run folder."""

    nodes: Nodes
    groups: np.ndarray
    group_names: tuple[str, ...]
    sensitive: str | None = None
    edges: np.ndarray | None = None

    def coverage(self, ends: np.ndarray) -> dict[str, float]:
        """How many of the [R, C] rows, and of the nodes in them, have a known group."""
        known = self.groups >= 0
        used = np.bincount(ends.ravel(), minlength=len(known)) > 0
        return coverage_of(known[ends].all(axis=1), known[used])


def coverage_of(known_rows: np.ndarray, known_nodes: np.ndarray) -> dict[str, float]:
    return {
        "rows": len(known_rows),
        "rows_with_group": int(known_rows.sum()),
        "share": float(known_rows.mean()),
        "nodes": len(known_nodes),
        "nodes_with_group": int(known_nodes.sum()),
    }


def read_output(
    source: TableSource, name: str, usual: Sequence[str], reading: ReadOptions = DEFAULT_READING
) -> Table:
    """A model's output, whose header is known by the usual names and by those that the user gave."""
    chosen = (reading.source, reading.target, reading.score, reading.label, reading.rank, reading.prediction)
    named = [str(column) for column in chosen if column is not None and not is_number(str(column))]
    of_a_run = isinstance(source, str | os.PathLike) and RunFolder(Path(source).parent.parent).exists()
    return read_table(source, expect=[*PAIR_NAMES, *usual, *named], name=name, exact=of_a_run)


def match_pairs(
    table: Table,
    values: Sequence[str | None],
    nodes: NodeSource,
    sensitive: Sensitive,
    reading: ReadOptions,
    record: Record,
) -> tuple[Pairs, Population]:
    """The table's rows as pairs of nodes, and those nodes. `values` are the columns that cannot be ends."""
    chosen = [table.find(getattr(reading, end), (), option(end)) for end in ("source", "target")]
    if taken := [end for end in chosen if end is not None and end in values]:
        raise InputError(f"{table.name}: the column {taken[0]!r} cannot hold both nodes and their values.")
    reading = dataclasses.replace(reading, source=chosen[0], target=chosen[1])
    if any(values):
        others = {name: cells for name, cells in table.cells.items() if name not in values}
        source, target = pair_columns(dataclasses.replace(table, cells=others), reading)
        reading = dataclasses.replace(reading, source=source, target=target)

    if isinstance(nodes, Graph) or (isinstance(nodes, str | os.PathLike) and Path(nodes).is_dir()):
        if sensitive or reading.bins or reading.unknown_groups or reading.node_id:
            raise InputError(f"A run or a graph has its own groups. For others, give {option('nodes')}.")
        population = _population_of_graph(nodes, record)
        found = read_pairs(table, population.nodes, reading)
    else:
        found = read_pairs(
            table, record.add("nodes", read_node_table(nodes, sensitive, reading.node_id)), reading
        )
        groups = read_groups(found.nodes.table, sensitive, reading)
        population = Population(found.nodes, groups.codes, groups.names, " × ".join(groups.columns))
    if any(values) and found.table.has_header != table.has_header:
        raise InputError(f"{table.name}: is its first line a header? Give it one, with source and target.")
    record.exclusions["unknown_nodes"] = max(len(table) - len(found.table), 0)
    refuse_many_groups(len(population.group_names))
    return found, population


def refuse_many_groups(count: int) -> None:
    if count > _MOST_GROUPS:
        raise InputError(f"There are {count:,} groups, and the limit is {_MOST_GROUPS}. Pool the small ones.")


def _population_of_graph(source: Graph | str | os.PathLike[str], record: Record) -> Population:
    """The nodes of a graph or of a run folder, in the order that a table of them would get."""
    if isinstance(source, Graph):
        graph, name, sha256 = source, source.name, None
    else:
        name = str(Path(source, "graph.npz"))
        graph, sha256 = RunFolder(Path(source)).graph(), files.sha256_of(Path(name))
    record.inputs["nodes"] = {"name": name, "sha256": sha256, "rows": graph.num_nodes}
    order = canonical_order(as_text(graph.node_ids))
    nodes = Nodes.of(graph.node_ids[order], name)
    return Population(nodes, graph.groups[order], graph.group_names, None, np.argsort(order)[graph.edges])


def fractional_column(table: Table, taken: Sequence[str | None]) -> str | None:
    """Without a header: the only free column that holds fractions, as no id, rating or time does."""

    def holds_scores(column: str) -> bool:
        values = table.try_numbers(column)
        return bool((values[np.isfinite(values)] % 0.5 != 0).any())

    found = [column for column in table.columns[2:] if column not in taken and holds_scores(column)]
    return found[0] if len(found) == 1 else None


def without_unknown_labels(table: Table, column: str, reading: ReadOptions, record: Record) -> Table:
    codes, texts = table.levels(column)
    declared = {"", *(category_key(str(code)) for code in reading.unknown_labels)}
    unknown = np.array([category_key(text) in declared for text in texts])[codes]
    record.leave_out(table, unknown, "unknown_labels", "have no label")
    return table.take(~unknown)
