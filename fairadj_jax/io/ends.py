"""Which two columns of a table hold the ends of its pairs."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fairadj_jax.config.reading import ReadOptions
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io.ids import NOT_FOUND, NodeIndex
from fairadj_jax.io.tables import Table
from fairadj_jax.io.tables.cells import is_number, name_key
from fairadj_jax.io.tables.table import is_running_count, is_unnamed, listing

_SOURCES = ("source", "src", "from", "source_id", "from_id", "from_node_id", "sender", "follower", "node_1")
_TARGETS = ("target", "dst", "to", "target_id", "to_id", "to_node_id", "receiver", "followee", "node_2")
PAIR_NAMES = (*_SOURCES, *_TARGETS, "dest", "destination", "user_id", "item_id", "friend_id")
_USUAL_ENDS = (
    (_SOURCES, (*_TARGETS, "dest", "destination", "recipient")),
    (("user_id", "user"), ("friend_id", "friend", "candidate_id", "candidate")),
    (("u",), ("v",)),
    (("i",), ("j",)),
    (("row",), ("col",)),
    (("head",), ("tail",)),
)
_USER = re.compile(r"(user|customer|u)(id|idx)?")
_ITEM = re.compile(
    r"(item|movie|product|book|song|track|artist|business|ad|adgroup)(id|idx)?|iid|asin|sku|isbn"
)
_SAMPLED_ROWS = 2000


def with_settled_header(table: Table, ends: tuple[str, str], index: NodeIndex) -> Table:
    """Only the nodes can tell `person,friend` from `ann,bob`."""
    if table.unit != "line" or len(table) < 2:
        return table
    if table.has_header and set(map(name_key, ends)) <= set(map(name_key, PAIR_NAMES)):
        return table
    first = list(ends) if table.has_header else [table.cell(end, 0) for end in ends]
    known = index.positions(first) != NOT_FOUND
    if table.has_header:
        is_data = known.all() and not any(map(is_unnamed, table.columns))
        return table.with_header(False) if is_data else table
    if not (known.any() or any(map(is_number, first))) or (first == ["0", "1"] and not known[0]):
        notice(f"{table.where(0)}: {listing(first)} are not nodes, so this line is taken as the header.")
        return table.with_header(True)
    return table


def pair_columns(table: Table, reading: Any = None, *old: Any) -> tuple[str, str]:
    """The columns of a pair's ends: as `reading` says, if there is one; else by name; else the first two."""
    reading = ReadOptions(reading, *old) if old else reading
    options = f"{option('source')} and {option('target')}" if reading else "the headers source and target"
    first, second = (table.find(getattr(reading, end, None), (), option(end)) for end in ("source", "target"))
    for sources, targets in _USUAL_ENDS:
        ends = first or table.find(None, sources), second or table.find(None, targets)
        if ends[0] and ends[1]:
            if ends[0] == ends[1]:
                raise InputError(f"{table.name}: {options} both mean the column {ends[0]!r}.")
            return ends[0], ends[1]
    if not (first or second) and _holds_users_and_items(table):
        raise InputError(
            f"{table.name} looks like users and items, not links between nodes of one kind. The profiling "
            f"presets read those (docs/profiling.md). If both ends are nodes, name them with {options}."
        )
    if not (first or second) and len(table.columns) > 5 and len(table.columns) - len(table) in (0, 1):
        raise InputError(
            f"{table.name} is square, like an adjacency matrix. List one edge in each row; "
            f"if it does, name the ends with {options}."
        )
    free = [column for column in table.columns if column not in (first, second)]
    free = [column for column in free if not is_unnamed(column)] if len(table.columns) > 2 else free
    chosen = [end for end in (first, second) if end]
    if len(free) + len(chosen) < 2:
        raise InputError(f"{table.name} has only the column {listing(table.columns)}, and a pair needs two.")
    if twins := None if chosen else _twin_columns(free):
        return twins
    if len(free) + len(chosen) > 2 and (chosen or _starts_with_row_count(table, free)):
        raise InputError(f"{table.name}: name both ends with {options}. Its columns are {listing(free, 30)}.")
    return first or free.pop(0), second or free.pop(0)


def _twin_columns(columns: Sequence[str]) -> tuple[str, str] | None:
    """The first two names that differ as `id_1` and `id_2`, or `user_a` and `user_b`, do."""
    by_key = {name_key(column): column for column in columns if not is_number(column)}
    for key, column in by_key.items():
        for one, other in (("1", "2"), ("0", "1"), ("a", "b"), ("from", "to"), ("source", "target")):
            for twin in (key.removesuffix(one) + other, other + key.removeprefix(one)):
                if twin in by_key and len(twin) - len(other) == len(key) - len(one):
                    return column, by_key[twin]
    return None


def _starts_with_row_count(table: Table, columns: Sequence[str]) -> bool:
    """In `edge number, a, b` the first two columns are not the ends; in `a, b, weight` they are."""
    if not is_running_count(table, columns[0]):
        return False
    return pc.mean(pc.is_in(table.cells[columns[2]], table.cells[columns[1]].unique())).as_py() > 0.5


def _holds_users_and_items(table: Table) -> bool:
    keys = [name_key(column) for column in table.columns]
    if table.has_header or len(keys) != 4:
        return any(map(_USER.fullmatch, keys)) and any(map(_ITEM.fullmatch, keys))
    head = table.take(np.arange(min(len(table), _SAMPLED_ROWS)))
    stars, seconds = (head.try_numbers(column) for column in head.columns[2:])
    return bool(0.5 <= stars.min() < stars.max() <= 5 and seconds.min() > 1e8)  # The layout of MovieLens.
