"""Joining a node table to the tables that mention its nodes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairadj_jax.config.reading import DEFAULT_READING, ReadOptions
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io.ends import PAIR_NAMES, pair_columns, with_settled_header
from fairadj_jax.io.ids import NOT_FOUND, NodeIndex, canonical_order
from fairadj_jax.io.tables import Table, TableSource, read_table
from fairadj_jax.io.tables.cells import is_number
from fairadj_jax.io.tables.table import is_unnamed, listing
from fairadj_jax.io.tables.typed import as_text, stacked

ID_NAMES = ("id", "node_id", "node", "user_id", "userid", "uid", "user", "vertex", "new_id")
_ROW_NUMBERS = "none"
_SAMPLED_ROWS = 50_000


@dataclasses.dataclass(frozen=True, eq=False)
class Nodes:
    """A node table with one row for each node, in an order that the order of its rows does not affect.

    `id_column` is None when the nodes are the row numbers.
    """

    table: Table
    id_column: str | None
    ids: np.ndarray
    index: NodeIndex

    @classmethod
    def of(cls, ids: np.ndarray, name: str) -> "Nodes":
        """The nodes of a graph, in its order."""
        table = read_table({"id": ids}, name=name)
        return cls(table, "id", table.text("id"), NodeIndex(ids, name))


@dataclasses.dataclass(frozen=True, eq=False)
class Pairs:
    """The rows of a table of pairs, and their ends as [P, 2] int32 positions in `nodes`."""

    nodes: Nodes
    table: Table
    pairs: np.ndarray
    end_columns: tuple[str, str]


def read_node_table(
    source: TableSource, named: str | Sequence[str] | None, node_id: str | None = None
) -> Table:
    """A node table, whose header is known by the columns that the user has named."""
    chosen = [named] if isinstance(named, str) else list(named or ())
    table = read_table(source, expect=[*ID_NAMES, *chosen, *filter(None, [node_id])], name="the node table")
    if table.has_header or table.unit != "line" or len(table) < 3:
        return table
    first_row = [table.cell(column, 0) for column in table.columns]
    if any(map(is_number, first_row)) or not all(first_row):
        return table
    # Words that no other row repeats, not even its group, are names and not a node.
    if all(pc.index(cells, cells[0], 1).as_py() < 0 for cells in table.cells.values()):
        notice(f"{table.where(0)}: {listing(first_row)} occur nowhere else, so they are taken as the header.")
        return table.with_header(True)
    return table


def read_edge_table(source: TableSource, reading: ReadOptions) -> Table:
    named = filter(None, [reading.source, reading.target, reading.weight, reading.timestamp])
    return read_table(source, expect=[*PAIR_NAMES, *named], name="the edge list")


def read_pairs(
    table: Table, nodes: Table | Nodes, reading: ReadOptions = DEFAULT_READING, **old: Any
) -> Pairs:
    """Match a table of edges or scored pairs to its node table, or to nodes that are already found."""
    reading = dataclasses.replace(reading, **old)
    if not table.has_header and any(e and not is_number(str(e)) for e in (reading.source, reading.target)):
        table = table.with_header(True)
    ends = pair_columns(table, reading)
    if isinstance(nodes, Table):
        nodes = find_nodes(nodes, [(table, end) for end in ends], node_id=reading.node_id)
    table = with_settled_header(table, ends, nodes.index)
    ends = pair_columns(table, reading)
    counts = [str(len(nodes.ids)), str(len(table) - 1)]
    if not table.has_header and [table.cell(end, 0) for end in ends] == counts:
        notice(f"{table.where(0)}: skipped this line, which counts the nodes and the edges.")
        table = table.take(np.arange(1, len(table)))
    return Pairs(nodes, *nodes.index.locate(table, ends, reading.drop_unknown_nodes), ends)


def find_nodes(table: Table, mentions: Sequence[tuple[Table, str]] = (), node_id: str | None = None) -> Nodes:
    """Find the id column, given the (table, column) pairs that mention the nodes."""
    choice = option("node_id")
    if node_id is None:
        column = _id_column(table, mentions, choice)
    else:
        column = None if node_id == _ROW_NUMBERS else table.require(node_id, (), choice)
    if column is None:
        ids = as_text(np.arange(len(table)))
        name = f"{table.name} (whose nodes are its row numbers, from 0, unless {choice} names a column)"
    else:
        table = _one_row_each(table, column)
        ids, name = table.cells[column], f"{table.name} (column {column!r})"
    return Nodes(table, column, ids.to_numpy(), NodeIndex(ids, name))


def _id_column(table: Table, mentions: Sequence[tuple[Table, str]], choice: str) -> str | None:
    usual = table.find(None, ID_NAMES)
    if not mentions:
        return usual
    samples = [mention.cells[column][:: 1 + len(mention) // _SAMPLED_ROWS] for mention, column in mentions]
    mentioned = stacked(samples).unique()
    if usual and pc.all(pc.is_in(mentioned, table.cells[usual].combine_chunks())).as_py():
        return usual
    distinct = {column: pc.count_distinct(table.cells[column]).as_py() for column in table.columns}
    unique = [column for column in table.columns if distinct[column] >= 0.7 * max(distinct.values())]
    unique = [column for column in unique if distinct[column] >= 0.45 * len(table)]
    candidates = [column for column in table.columns if column in unique or column == usual]

    def coverage(ids: pa.ChunkedArray) -> float:
        return float(np.mean(NodeIndex(ids.unique(), "").positions(mentioned) != NOT_FOUND))

    covered = {column: coverage(table.cells[column]) for column in candidates}
    # A saved index holds small numbers by accident, so it counts only when nothing else will do.
    likely = [column for column in candidates if covered[column] > 0.5]
    likely = [column for column in likely if not is_unnamed(column)] or likely
    best = [column for column in likely if covered[column] == max(covered[other] for other in likely)]
    if usual in best:
        return usual
    rivals = [column for column in best if not table.cells[column].equals(table.cells[best[0]])]
    if rivals:
        raise InputError(f"{table.name}: {listing([best[0], *rivals])} could each be the ids. See {choice}.")
    by_rows = coverage(as_text(np.arange(len(table))))
    if best and (covered[best[0]] >= by_rows or (by_rows < 1 and distinct[best[0]] >= 0.9 * len(table))):
        if by_rows == 1 and not table.cells[best[0]].equals(as_text(np.arange(len(table)))):
            notice(f"{table.name}: the ids are taken from {best[0]!r}. For row numbers, pass {choice}=none.")
        elif usual:
            notice(f"{table.name}: the ids are in {best[0]!r}, since {usual!r} lacks the nodes named.")
        return best[0]
    if by_rows > 0.5:
        notice(f"{table.name}: no column holds the nodes named, so they are taken as row numbers from 0.")
        return None
    return usual or max(covered, key=covered.__getitem__, default=None)


def _one_row_each(table: Table, column: str) -> Table:
    empty = pc.equal(table.cells[column], "").to_numpy()
    if empty.any():
        raise InputError(f"{table.where(empty.argmax())}: the id in column {column!r} is empty.")
    table = table.take(canonical_order(table.cells[column]))
    ids = table.cells[column]
    repeats = 1 + np.flatnonzero(pc.equal(ids[1:], ids[:-1]).to_numpy())
    if not repeats.size:
        return table
    for name, cells in table.cells.items():
        differs = pc.not_equal(cells.take(repeats), cells.take(repeats - 1)).to_numpy()
        if differs.any() and not is_unnamed(name):
            row = repeats[differs.argmax()]
            raise InputError(
                f"{table.where(row)}: the id {table.cell(column, row)!r} is also on {table.unit} "
                f"{table.lines[row - 1]}, with another {name!r}. Keep one row for each node."
            )
    notice(f"{table.name}: dropped {repeats.size:,} row(s) that repeat another.")
    return table.take(np.delete(np.arange(len(table)), repeats))
