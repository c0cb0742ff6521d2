"""The front door of the reader: pick the format, then drop the rows that are not data."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.tables import formulas, sources, typed
from fairadj_jax.io.tables.cells import is_number, name_key
from fairadj_jax.io.tables.table import Table, is_unnamed
from fairadj_jax.io.tables.text import text_chunks

if TYPE_CHECKING:
    import pandas as pd

TableSource: TypeAlias = "str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any]"

_TOTALS = ("total", "totals", "grandtotal", "sum")


def is_table_source(value: object) -> bool:
    return isinstance(value, str | os.PathLike | Mapping) or hasattr(value, "columns")


def read_table(
    source: TableSource,
    *,
    expect: Collection[str] = (),
    header: bool | None = None,
    name: str = "the table",
    allow_empty: bool = False,
    exact: bool = False,
) -> Table:
    """Read a file or a data frame, or raise an InputError that says why not.

    Args:
        source: a path (`a.zip/b.csv` for a member of an archive), a data frame or a dict of columns.
        expect: column names, any of which marks a row as the header.
        header: whether the file has a header; None finds out.
        name: what messages call a data frame.
        allow_empty: whether a header with no rows under it will do.
        exact: whether the file was written with `exact`, so that no cell is escaped.
    """
    if isinstance(source, str | os.PathLike):
        file = sources.find_source(os.fspath(source))
        table = _without_empty_columns(joined(list(_chunks(file, expect, header, limited=True))))
        table = _without_total(
            dataclasses.replace(table if exact else _unescaped(table), sha256=file.sha256())
        )
    else:
        table = typed.frame_table(source, name)
    if len(table) == 0 and not allow_empty:
        raise InputError(f"{table.name} has no rows.")
    return table


def joined(chunks: Sequence[Table]) -> Table:
    cells = {column: typed.stacked(chunk.cells[column] for chunk in chunks) for column in chunks[0].columns}
    lines = np.concatenate([chunk.lines for chunk in chunks])
    return dataclasses.replace(chunks[0], cells=cells, lines=lines)


def read_chunks(
    source: TableSource, *, expect: Collection[str] = (), header: bool | None = None
) -> Iterator[Table]:
    """Read a file of any size, a few megabytes at a time. No chunk is empty."""
    if not isinstance(source, str | os.PathLike):
        yield read_table(source)
        return
    file = sources.find_source(os.fspath(source))
    chunks = (_unescaped(chunk) for chunk in _chunks(file, expect, header, limited=False) if len(chunk))
    first = next(chunks, None)
    if first is None:
        raise InputError(f"{file.name} has no rows.")
    yield first
    yield from chunks


def _chunks(
    file: sources.Source, expect: Collection[str], header: bool | None, limited: bool
) -> Iterator[Table]:
    start = file.start()
    if start.startswith(b"PAR1\x15"):
        return typed.parquet_chunks(file, limited)
    if start.startswith(b"PK\x03\x04"):
        return map(_data_rows, typed.workbook_chunks(file, expect, header))
    return map(_data_rows, text_chunks(file, expect, header, limited))


def _data_rows(table: Table) -> Table:
    """Without blank rows, comments, and the repeats of the header that joining files leaves."""
    first, *others = table.columns
    blank = pc.or_(pc.equal(table.cells[first], ""), pc.starts_with(table.cells[first], "# "))
    for column in others if pc.any(blank).as_py() else ():
        blank = pc.and_(blank, pc.equal(table.cells[column], ""))
    named = [column for column in table.columns if table.has_header and not is_unnamed(column)]
    repeated = pc.equal(table.cells[named[0]], named[0]) if len(named) > 1 else pa.scalar(False)
    for column in named[1:] if len(named) > 1 and pc.any(repeated).as_py() else ():
        repeated = pc.and_(repeated, pc.equal(table.cells[column], column))
    dropped = pc.or_(blank, repeated).to_numpy()
    if len(named) > 1 and (repeats := pc.sum(repeated).as_py()):
        notice(f"{table.name}: skipped {repeats:,} repeat(s) of the header.")
    return table.take(~dropped) if dropped.any() else table


def _without_empty_columns(table: Table) -> Table:
    """Without the unnamed, empty columns that stray separators make."""

    def is_empty(column: str) -> bool:
        return len(table) > 0 and not pc.max(pc.binary_length(table.cells[column])).as_py()

    kept = [column for column in table.columns if not (is_unnamed(column) and is_empty(column))]
    while not table.has_header and len(kept) > 1 and is_empty(kept[-1]):
        kept.pop()
    return dataclasses.replace(table, cells={column: table.cells[column] for column in kept})


def _unescaped(table: Table) -> Table:
    names = formulas.unescape([pa.chunked_array([table.columns], pa.string())])[0].to_pylist()
    columns = formulas.unescape(list(table.cells.values()))
    return dataclasses.replace(table, cells=dict(zip(names, columns, strict=True)))


def _without_total(table: Table) -> Table:
    last = len(table) - 1
    if last < 1 or name_key(table.cell(table.columns[0], last)) not in _TOTALS:
        return table
    label, *figures = (table.cell(column, last) for column in table.columns)
    once = pc.sum(pc.equal(table.cells[table.columns[0]], label)).as_py() == 1
    if not once or not all(is_number(figure) for figure in figures if figure):
        return table
    notice(f"{table.where(last)}: skipped a row of totals.")
    return table.take(np.arange(last))
