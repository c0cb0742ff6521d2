"""Whose groups a model's output is held against: one table of nodes, users and items, a graph or a run."""

import dataclasses
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from fairadj_jax.audit.evidence import coverage_of
from fairadj_jax.audit.gate import Check
from fairadj_jax.audit.inputs import NodeSource, Record, Sensitive, read_output, refuse_many_groups
from fairadj_jax.config.reading import DEFAULT_READING, ReadOptions
from fairadj_jax.data.records import HEAD_AND_TAIL, UNKNOWN_GROUP, Graph, pair_keys
from fairadj_jax.errors import InputError, option, spelling_options
from fairadj_jax.io import files
from fairadj_jax.io.ends import ITEM_NAMES, USER_NAMES, pair_columns
from fairadj_jax.io.groups import read_groups
from fairadj_jax.io.ids import canonical_order
from fairadj_jax.io.nodes import Nodes, Pairs, find_nodes, read_node_table, read_pairs
from fairadj_jax.io.tables import Table, TableSource
from fairadj_jax.io.tables.cells import name_key
from fairadj_jax.io.tables.table import as_text, listing
from fairadj_jax.metrics.gaps import NamedGroups
from fairadj_jax.runs.folder import RunFolder

# What each reading option is called when it speaks of the items' table.
ITEM_OPTIONS = {"node_id": "item_id", "bins": "item_bins", "unknown_groups": "item_unknown_groups"}


class Items(NamedTuple):
    """A table of items. Without a `sensitive` column they are head and tail, by their `interactions`."""

    table: TableSource
    sensitive: Sensitive = None
    interactions: "TableSource | None" = None
    reading: ReadOptions = DEFAULT_READING

    @classmethod
    def given(
        cls,
        table: "TableSource | None",
        sensitive: Sensitive,
        interactions: "TableSource | None",
        reading: ReadOptions,
    ) -> Self | None:
        if table is None and (sensitive or interactions is not None or reading != DEFAULT_READING):
            raise InputError(f"The options about items need their table: give {option('items')}.")
        if sensitive and interactions is not None:
            raise InputError(f"{option('interactions')} has no effect with {option('item_sensitive')}.")
        return None if table is None else cls(table, sensitive, interactions, reading)

    def arguments(self) -> dict[str, Any]:
        options = {alias: getattr(self.reading, name) for name, alias in ITEM_OPTIONS.items()}
        return {
            "items": self.table,
            "item_sensitive": self.sensitive,
            "interactions": self.interactions,
            **options,
        }


@dataclasses.dataclass(frozen=True, eq=False)
class Population:
    """The nodes, then any items, with the same [N] arrays as a `Graph`. Only a graph or a run has `edges`."""

    nodes: Nodes
    groups: np.ndarray
    group_names: tuple[str, ...]
    sensitive: str | None = None
    edges: np.ndarray | None = None
    directed: bool = False
    items: Nodes | None = None
    item_groups: NamedGroups | None = None
    item_sensitive: str | None = None

    @property
    def num_users(self) -> int | None:
        return None if self.items is None else len(self.nodes.ids)

    @property
    def ids(self) -> np.ndarray:
        return self.nodes.ids if self.items is None else np.concatenate([self.nodes.ids, self.items.ids])

    @property
    def offered(self) -> np.ndarray:
        return np.arange(len(self.groups)) >= (self.num_users or 0)

    @property
    def users(self) -> NamedGroups:
        return NamedGroups(self.groups, self.group_names)

    @functools.cached_property
    def targets(self) -> NamedGroups:
        """The groups whose exposure counts."""
        if self.items is None or self.edges is None or self.item_groups:
            return self.item_groups or self.users
        graph = Graph("", self.ids, self.edges, self.groups, self.group_names, num_users=self.num_users)
        return NamedGroups(graph.target_groups, HEAD_AND_TAIL)

    @property
    def target_groups(self) -> np.ndarray:
        return self.targets.codes

    @property
    def target_group_names(self) -> tuple[str, ...]:
        return tuple(self.targets.names)

    def before(self, links: np.ndarray) -> Self:
        """Less these later links, which must not decide which items count as the head."""
        if self.items is None or self.edges is None:
            return self
        keys, later = (pair_keys(pairs, len(self.groups)) for pairs in (self.edges, links))
        return dataclasses.replace(self, edges=self.edges[~np.isin(keys, later)])

    def coverage(self, pairs: np.ndarray, record: Record) -> tuple[dict[str, float], list[Check]]:
        """How many of these rows, and of the nodes in them, have a known group. Users need have none."""
        known, ends = (
            np.maximum(self.groups, self.target_groups) >= 0,
            pairs[:, 0 if self.group_names else 1 :],
        )
        used = np.bincount(ends.ravel(), minlength=len(known)) > 0
        return coverage_of(known[ends], known[used], record.exclusions)

    def locate(self, table: Table, reading: ReadOptions, taken: Sequence[str | None] = ()) -> Pairs:
        """A table's rows as pairs of these nodes. The `taken` columns are no ends."""
        if self.items is None:
            return read_pairs(table, self.nodes, reading, taken)
        ends = _user_and_item_columns(table, reading, taken)
        table, _ = self.items.index.locate(table, ends[1:], reading.drop_unknown_nodes)
        table, users = self.nodes.index.locate(table, ends[:1], reading.drop_unknown_nodes)
        _, items = self.items.index.locate(table, ends[1:])
        return Pairs(self.nodes, table, np.hstack([users, len(self.nodes.ids) + items]), ends)


def match_pairs(
    table: Table,
    values: Sequence[str | None],
    nodes: NodeSource,
    sensitive: Sensitive,
    reading: ReadOptions,
    record: Record,
    items: Items | None = None,
) -> tuple[Pairs, Population]:
    """The table's rows as pairs of nodes, and those nodes. `values` are the columns that cannot be ends."""
    chosen = [table.find(getattr(reading, end), (), option(end)) for end in ("source", "target")]
    if taken := [end for end in chosen if end is not None and end in values]:
        raise InputError(f"{table.name}: the column {taken[0]!r} cannot hold both nodes and their values.")

    if isinstance(nodes, Graph) or (isinstance(nodes, str | os.PathLike) and _is_run(files.expanded(nodes))):
        if sensitive or reading.bins or reading.unknown_groups or reading.node_id or items:
            raise InputError(f"A run or a graph has its own groups. For others, give {option('nodes')}.")
        population = _population_of_graph(nodes, record)
        found = population.locate(table, reading, values)
    elif items:
        node_table = record.add("nodes", read_node_table(nodes, sensitive, reading))
        ends = _user_and_item_columns(table, reading, values)
        users = find_nodes(node_table, [(table, ends[0])], reading.node_id)
        population = _users_and_items(users, sensitive, items, (table, ends[1]), reading, record)
        found = population.locate(table, reading, values)
    else:
        found = read_pairs(
            table, record.add("nodes", read_node_table(nodes, sensitive, reading)), reading, values
        )
        _refuse_users_read_as_items(found, are_lists="lists" in record.inputs)
        groups = read_groups(found.nodes.table, sensitive, reading)
        population = Population(found.nodes, groups.codes, groups.names, " × ".join(groups.columns))
    if any(values) and found.table.has_header != table.has_header:
        raise InputError(f"{table.name}: is its first line a header? Give it one, with source and target.")
    record.exclusions["unknown_nodes"] = max(len(table) - len(found.table), 0) * reading.drop_unknown_nodes
    refuse_many_groups(max(len(population.group_names), len(population.targets.names)))
    return found, population


def for_another_table(reading: ReadOptions, table: Table) -> ReadOptions:
    """The chosen ends are those of the model's output, so they hold elsewhere only where they are found."""
    are_found = table.has_header and {reading.source, reading.target} <= table.cells.keys()
    return reading if are_found else dataclasses.replace(reading, source=None, target=None)


def _is_run(path: Path) -> bool:
    """Any other folder may hold a table in parts."""
    return (path / "config.json").is_file() or (path / "graph.npz").is_file()


def _population_of_graph(source: Graph | str | os.PathLike[str], record: Record) -> Population:
    """The nodes of a graph or of a run folder, each side in the order that a table of it would get."""
    if isinstance(source, Graph):
        graph, name, sha256 = source, source.name, None
    else:
        name = str(Path(source, "graph.npz"))
        graph, sha256 = RunFolder(files.expanded(source)).graph(), files.sha256_of(files.expanded(name))
    record.inputs["nodes"] = {"name": name, "sha256": sha256, "rows": graph.num_nodes}
    sides = np.split(np.arange(graph.num_nodes), [] if graph.num_users is None else [graph.num_users])
    sides = [side[canonical_order(as_text(graph.node_ids[side]))] for side in sides]
    order, (nodes, *items) = np.concatenate(sides), (Nodes.of(graph.node_ids[side], name) for side in sides)
    named = (
        None if graph.item_groups is None else NamedGroups(graph.item_groups[order], graph.item_group_names)
    )
    edges = np.argsort(order)[graph.edges]
    return Population(
        nodes,
        graph.groups[order],
        graph.group_names,
        edges=edges,
        directed=graph.kind != "undirected",
        items=items[0] if items else None,
        item_groups=named,
    )


def _users_and_items(
    users: Nodes,
    sensitive: Sensitive,
    items: Items,
    mention: tuple[Table, str],
    reading: ReadOptions,
    record: Record,
) -> Population:
    own = dataclasses.replace(items.reading, encoding=items.reading.encoding or reading.encoding)
    spelt = {name: option(alias) for name, alias in {**ITEM_OPTIONS, "sensitive": "item_sensitive"}.items()}
    spelt["encoding"] = option("encoding")
    with spelling_options(lambda name: spelt.get(name, name)):
        named = [items.sensitive] if isinstance(items.sensitive, str) else items.sensitive or ()
        table = record.add("items", read_node_table(items.table, [*ITEM_NAMES, *named], own))
        found = find_nodes(table, [mention], own.node_id or table.find(None, ITEM_NAMES))
        of_items = read_groups(found.table, items.sensitive, own) if items.sensitive else None

    no_user, no_item = (np.full(len(side.ids), UNKNOWN_GROUP, np.int32) for side in (users, found))
    population = Population(users, np.concatenate([no_user, no_item]), (), directed=True, items=found)
    if sensitive:
        groups = read_groups(users.table, sensitive, reading)
        codes, attribute = np.concatenate([groups.codes, no_item]), " × ".join(groups.columns)
        population = dataclasses.replace(
            population, groups=codes, group_names=groups.names, sensitive=attribute
        )
    if of_items:
        item_groups = NamedGroups(np.concatenate([no_user, of_items.codes]), of_items.names)
        return dataclasses.replace(
            population, item_groups=item_groups, item_sensitive=" × ".join(of_items.columns)
        )
    if items.interactions is None:
        raise InputError(
            f"Say how the items are grouped: by a column, with {option('item_sensitive')}, "
            f"or as head and tail, by their past {option('interactions')}."
        )
    past = record.add("interactions", read_output(items.interactions, "the interactions", (), reading))
    edges = np.unique(population.locate(past, for_another_table(reading, past)).pairs, axis=0)
    return dataclasses.replace(population, edges=edges, item_sensitive="head and tail")


def _user_and_item_columns(
    table: Table, reading: ReadOptions, taken: Sequence[str | None]
) -> tuple[str, str]:
    source = table.find(reading.source, USER_NAMES, option("source"))
    target = table.find(reading.target, ITEM_NAMES, option("target"))
    free = [column for column in table.columns if column not in taken]
    if not (table.has_header or source or target) and len(free) > 1:
        return free[0], free[1]
    return pair_columns(table, dataclasses.replace(reading, source=source, target=target), taken=taken)


def _refuse_users_read_as_items(found: Pairs, are_lists: bool) -> None:
    """User 7 is not film 7, yet one table would give both the same group."""
    (source, target), (sources, targets) = found.end_columns, found.pairs.T

    def is_among(column: str | None, names: Sequence[str]) -> bool:
        return name_key(column or "") in map(name_key, names)

    of_items = is_among(found.nodes.id_column, ITEM_NAMES)
    names_users = is_among(source, USER_NAMES) and (of_items or is_among(target, ITEM_NAMES))
    # Two sides that are each numbered from the start end apart, and now and then a list holds its own id.
    end_apart = found.pairs.max(axis=0).min() < 0.9 * found.pairs.max()
    coincide = are_lists and 0 < np.sum(sources == targets) < len(np.unique(sources)) / 2
    if not (names_users or (coincide and (of_items or end_apart))):
        return
    if (shared := np.intersect1d(sources, targets)).size:
        raise InputError(
            f"{found.table.name} seems to pair users with items, and {found.nodes.table.name} has one "
            f"row for the ids {listing(found.nodes.ids[shared].tolist(), 3)} of both. Give the users as "
            f"{option('nodes')} and the items as {option('items')}."
            + ("" if names_users else " If they are of one kind, take each node out of its own list.")
        )
