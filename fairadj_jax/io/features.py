"""From the columns of a node table to a sparse matrix of features."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from fairadj_jax.config.reading import DEFAULT_READING, ReadOptions
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io.groups import category_key, read_categories
from fairadj_jax.io.tables import Table
from fairadj_jax.io.tables.table import as_text, is_unnamed, listing

MAX_LEVELS = 2000
_FEWEST_PER_LEVEL = 2
_MOSTLY = 0.9
_DATE = r"^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2}|[A-Za-z]{3,9} \d{1,2}, \d{4})"
_IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|index)$|^level_0$)|[a-z]I[dD]$")
_YES_OR_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

# How one column became features, as plain JSON: its `column` and `kind`; and `fill`, or `levels` and `rare`.
Recipe = dict[str, Any]


@dataclasses.dataclass(frozen=True, eq=False)
class NodeFeatures:
    """The [R, F] matrix, None if no column is usable; each feature's name and the column it came from.

    `readings` says in words how each column of the table was read, and `recipes` repeat it on new rows.
    """

    matrix: sparse.csr_array | None
    names: tuple[str, ...]
    origins: tuple[str, ...]
    readings: dict[str, str]
    recipes: Sequence[Recipe] = ()


class _Encoded(NamedTuple):
    """One column's features, or none; `changed` if something in it was filled, pooled or dropped."""

    reading: str
    block: sparse.csc_array | None = None
    names: Sequence[str] = ()
    changed: bool = False
    recipe: Recipe | None = None


def read_features(
    table: Table, reading: ReadOptions = DEFAULT_READING, id_column: str | None = None
) -> NodeFeatures:
    """Numbers stay numbers, text becomes one 0/1 feature for each level, and gaps are filled."""

    def named_in(field: str) -> list[str]:
        return [table.require(name, (), option(field)) for name in getattr(reading, field)]

    chosen = reading.features
    wanted = table.cells if chosen is None else () if wants_none(chosen) else named_in("features")
    readings = {column: "left out: not chosen" for column in table.columns if column not in wanted}
    readings |= dict.fromkeys(named_in("exclude"), "left out: excluded")
    readings |= {id_column: "node id"} if id_column else {}
    codes = named_in("categorical")
    encoded = {
        column: _as_categories(table, column) if column in codes else _encode(table, column, chosen is None)
        for column in table.columns
        if column not in readings
    }
    _tell_changes(table.name, {column: part.reading for column, part in encoded.items() if part.changed})
    readings |= {column: part.reading for column, part in encoded.items()}
    blocks = [part.block for part in encoded.values() if part.block is not None]
    return NodeFeatures(
        sparse.hstack(blocks, format="csc").tocsr() if blocks else None,
        tuple(name for part in encoded.values() for name in part.names),
        tuple(column for column, part in encoded.items() for _ in part.names),
        {column: readings[column] for column in table.columns},
        [{"column": column} | part.recipe for column, part in encoded.items() if part.recipe],
    )


def encode_column(table: Table, recipe: Recipe) -> sparse.csc_array:
    """The features that `read_features` made of this column, for other rows."""
    column = recipe["column"]
    if recipe["kind"] == "categories":
        codes, texts = table.levels(column)
        known = {key: at for at, key in enumerate(recipe["levels"])} | dict.fromkeys(
            recipe["rare"], len(recipe["levels"])
        )
        positions = np.array([known.get(category_key(text), -1) for text in texts], np.int32)[codes]
        if unseen := sorted(set(texts[codes[(positions < 0) & ~table.missing(column)]])):
            notice(f"{table.name}, column {column!r}: {listing(unseen)} is new, and sets no feature.")
        return _one_hot(positions, len(recipe["levels"]) + bool(recipe["rare"]))
    values = _values(table, column, recipe["kind"])
    if (stray := ~np.isfinite(values) & ~table.missing(column)).any():
        notice(f"{table.name}, column {column!r}: {stray.sum():,} unreadable cell(s) count as gaps.")
    return _filled(values, recipe["fill"])


def _values(table: Table, column: str, kind: str) -> np.ndarray:
    if kind == "numbers":
        return table.try_numbers(column)
    if kind == "yes or no":
        codes, texts = table.levels(column)
        words = np.array([_YES_OR_NO.get(text.casefold(), np.nan) for text in texts])[codes]
        return np.where(np.isnan(words), table.try_numbers(column), words)
    values, present = np.full(len(table), np.nan), ~table.missing(column)
    values[present] = table.take(present).times(column)
    return values


def wants_none(chosen: Sequence[str] | None) -> bool:
    return [name.lower() for name in chosen or ()] == ["none"]


def _tell_changes(name: str, changes: Mapping[str, str], most: int = 8) -> None:
    for column in list(changes)[:most]:
        notice(f"{name}, column {column!r}: {changes[column]}.")
    if len(changes) > most:
        notice(f"{name}: {len(changes) - most:,} more columns were filled or left out; `inspect` lists them.")


def _encode(table: Table, column: str, may_be_id: bool) -> _Encoded:
    values = table.try_numbers(column)
    present = np.ones(len(table), bool) if np.isfinite(values).all() else ~table.missing(column)
    if not present.any():
        return _Encoded("left out: empty", changed=True)
    if np.isfinite(values[present]).mean() > 0.5:
        is_id = may_be_id and (is_unnamed(column) or _IDENTIFIER.search(column))
        if is_id and len(np.unique(values)) == len(values) and (values == values.round()).all():
            return _Encoded("left out: it numbers the rows", changed=not is_unnamed(column))
        stray = as_text(table.cells[column].filter(present & ~np.isfinite(values))).unique().to_pylist()
        return _as_numbers(column, values, "numbers", stray)
    texts = as_text(table.cells[column].filter(present))
    if {word.casefold() for word in texts.unique()[:9].to_pylist()} <= _YES_OR_NO.keys():
        return _as_numbers(column, _values(table, column, "yes or no"), "yes or no")
    if pc.all(pc.match_substring_regex(texts, _DATE)).as_py():
        try:
            return _as_numbers(column, _values(table, column, "dates"), "dates")
        except InputError:
            return _Encoded("left out: its dates are unclear unless written as 2024-01-31", changed=True)
    if pc.count_distinct(texts).as_py() > max(1, _MOSTLY * len(texts)):
        return _Encoded("left out: text that is unique to each node", changed=True)
    return _as_categories(table, column)


def _as_numbers(column: str, values: np.ndarray, kind: str, stray: Sequence[str] = ()) -> _Encoded:
    gaps = ~np.isfinite(values)
    if values[~gaps].min() == values[~gaps].max():
        if not gaps.any():
            return _Encoded("left out: constant")
        fill, reading = None, f"1 where filled, 0 in {gaps.sum():,} gap(s)"
    else:
        cause = f" (not numbers: {listing(stray, 3)})" if stray else ""
        fill = float(np.median(values[~gaps]))
        reading = f"{kind}, {gaps.sum():,} gap(s) filled with the median{cause}" if gaps.any() else kind
    return _Encoded(reading, _filled(values, fill), [column], bool(gaps.any()), {"kind": kind, "fill": fill})


def _filled(values: np.ndarray, fill: float | None) -> sparse.csc_array:
    """One feature. With no `fill` it says only whether there is a value."""
    values = np.isfinite(values) if fill is None else np.where(np.isfinite(values), values, fill)
    rows = np.flatnonzero(values).astype(np.int32)
    entries = (values[rows].astype(np.float64), rows, np.array([0, len(rows)], np.int32))
    return sparse.csc_array(entries, shape=(len(values), 1))


def _as_categories(table: Table, column: str) -> _Encoded:
    codes, levels, _ = read_categories(table, column)
    rows = np.flatnonzero(~table.missing(column)).astype(np.int32)
    counts = np.bincount(codes[rows], minlength=len(levels))
    commonest = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
    kept = np.sort(commonest[counts[commonest] >= _FEWEST_PER_LEVEL])
    if not kept.size:
        return _Encoded("left out: no value occurs twice", changed=True)
    if counts.max() == len(table):
        return _Encoded("left out: constant")
    position = np.full(len(levels), len(kept), np.int32)
    position[kept] = np.arange(len(kept))
    pooled, gaps = np.count_nonzero(counts) - len(kept), len(table) - len(rows)
    names = [f"{column}={levels[level]}" for level in kept] + [f"{column}=(rare)"] * bool(pooled)
    positions = np.full(len(table), -1, np.int32)
    positions[rows] = position[codes[rows]]
    keys = np.array([category_key(level) for level in levels], object)
    rare = keys[(counts > 0) & (position == len(kept))]
    recipe = {"kind": "categories", "levels": keys[kept].tolist(), "rare": rare.tolist()}
    reading = f"{len(kept):,} categories"
    reading += f", {pooled:,} rare one(s) pooled" if pooled else ""
    reading += f", {gaps:,} gap(s) in no category" if gaps else ""
    return _Encoded(reading, _one_hot(positions, len(names)), names, bool(pooled or gaps), recipe)


def _one_hot(positions: np.ndarray, width: int) -> sparse.csc_array:
    rows = np.flatnonzero(positions >= 0).astype(np.int32)
    return sparse.csc_array((np.ones(len(rows)), (rows, positions[rows])), (len(positions), width))
