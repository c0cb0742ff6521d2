"""Delimited text, block by block: Arrow splits the plain blocks, and Python the irregular ones."""

import io
import itertools
from collections.abc import Collection, Iterable, Iterator
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fairadj_jax.errors import InputError
from fairadj_jax.io.tables import sources
from fairadj_jax.io.tables.layout import (
    SPACES,
    Record,
    TableStart,
    decimal_mark,
    find_layout,
    is_blank,
    is_comment,
    sniff,
    split_lines,
)
from fairadj_jax.io.tables.table import Table, column_names

BLOCK_LETTERS = 4 * 2**20
SAMPLE_ROWS = 200
_CELLS_IN_PYTHON = 500_000

Block = tuple[list[pa.ChunkedArray], np.ndarray]
"""Columns of text, and the line of each row."""


def text_chunks(
    source: sources.Source, expect: Collection[str], header: bool | None, limited: bool
) -> Iterator[Table]:
    """At least one table, even if it has no rows."""
    encoding, num_lines = sources.survey_text(source, limited)
    with source.open_text(encoding) as file:
        separator, sample = sniff(_first_lines(file))
    sources.refuse_past(
        sources.MAX_COLUMNS, max((len(c) for _, c in sample), default=0), "columns", source.name
    )
    if not sample:  # An unclosed quote hides every row.
        with source.open_text(encoding) as file:
            next(split_lines(file, separator, 1, source.name), None)
    layout = find_layout(sample, expect, header, source.name)
    if limited:
        sources.refuse_past(sources.MAX_CELLS, num_lines * layout.width, "cells", source.name)
    decimal = decimal_mark(separator, sample)
    with source.open_text(encoding) as file:
        for block in _blocks(file, separator, layout, source.name):
            yield block_table(source.name, block, layout, "line", decimal)


def block_table(name: str, block: Block, layout: TableStart, unit: str, decimal: str | None) -> Table:
    columns, lines = block
    names = column_names(layout.names or map(str, range(layout.width)))
    return Table(name, dict(zip(names, columns, strict=True)), lines, bool(layout.names), unit, decimal)


def _first_lines(file: TextIO) -> list[str]:
    lines: list[str] = []
    rows = letters = 0
    for line in file:
        lines.append(line)
        rows += bool(line.strip()) and not line.startswith(("#", "%"))
        letters += len(line)
        if rows >= SAMPLE_ROWS or letters > (2**18 if rows > 20 else BLOCK_LETTERS):
            break
    return lines


def _blocks(file: TextIO, separator: str, layout: TableStart, name: str) -> Iterator[Block]:
    line = layout.first_line
    for _ in range(line - 1):
        file.readline()
    text = file.read(BLOCK_LETTERS) + file.readline()
    if not text:
        yield from record_blocks([], layout.width, name)
    while text:
        columns = _split_with_arrow(text, separator, layout.width)
        if columns is None:
            # A quoted cell may run past the block, so Python takes the rest of the file.
            lines = itertools.chain(io.StringIO(text, newline=""), file)
            yield from record_blocks(split_lines(lines, separator, line, name), layout.width, name)
            return
        yield columns, np.arange(line, line + len(columns[0]))
        line += len(columns[0])
        text = file.read(BLOCK_LETTERS) + file.readline()


def _split_with_arrow(text: str, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """One row for each line; None unless every line has `width` cells, quoted in the simplest way."""
    if separator == "::":
        text, separator = text.replace("::", "\x1f"), "\x1f"
    names = [str(position) for position in range(width)]
    try:
        columns = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(
                column_names=names, block_size=4 * BLOCK_LETTERS + 2**24, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, quote_char=False, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        ).columns
    except ValueError:
        return None
    columns = [pc.utf8_trim_whitespace(column) for column in columns]
    if separator == SPACES and ("\t" in text or any(pc.any(pc.equal(c, "")).as_py() for c in columns[1:])):
        return None
    if '"' not in text:
        return columns
    if not all(pc.all(pc.match_substring_regex(c, '^("[^"]*"|[^"]*)$')).as_py() for c in columns):
        return None
    return [pc.utf8_trim_whitespace(pc.utf8_trim(column, '"')) for column in columns]


def record_blocks(records: Iterable[Record], width: int, name: str) -> Iterator[Block]:
    """Rows as columns, in at least one block."""
    rows: list[list[str]] = []
    lines: list[int] = []

    def block() -> Block:
        columns = zip(*rows, strict=True) if rows else [()] * width
        return [pa.chunked_array([pa.array(cells, pa.string())]) for cells in columns], np.array(
            lines, np.int64
        )

    for line, cells in records:
        if len(cells) != width:
            if is_blank(cells) or is_comment(cells, width):
                continue
            if len(cells) < width or any(cells[width:]):
                cause = (
                    "Is the file truncated?"
                    if len(cells) < width
                    else "Quote a cell that holds the separator."
                )
                raise InputError(
                    f"{name}, line {line}: {len(cells)} cell(s) in a table of {width} columns. {cause}"
                )
            del cells[width:]
        if len(rows) * width >= _CELLS_IN_PYTHON:
            yield block()
            rows, lines = [], []
        rows.append(cells)
        lines.append(line)
    yield block()
