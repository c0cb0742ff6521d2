"""Tables whose cells have types, turned into text: data frames, Parquet files and workbooks."""

import itertools
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.tables import sources
from fairadj_jax.io.tables.layout import find_layout
from fairadj_jax.io.tables.table import Table, column_names
from fairadj_jax.io.tables.text import SAMPLE_ROWS, block_table, record_blocks


def as_text(values: Any) -> pa.ChunkedArray:
    """Any column as text, exactly: a gap is "", and a float has all its digits."""
    try:
        column = (
            values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
        )
        column = column.cast(pa.string())
    except (pa.ArrowException, OverflowError, TypeError):
        import pandas as pd

        items = values.to_pylist() if hasattr(values, "to_pylist") else values
        column = pa.array(["" if pd.isna(item) is True else str(item) for item in items], pa.string())
    return pa.chunked_array(column if isinstance(column, pa.ChunkedArray) else [column]).fill_null("")


def stacked(columns: Iterable[pa.ChunkedArray]) -> pa.ChunkedArray:
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], pa.string())


def _table_of(name: str, names: Sequence[Any], columns: Sequence[Any], first_row: int = 0) -> Table:
    texts = [pc.utf8_trim_whitespace(as_text(column)) for column in columns]
    if len({len(column) for column in texts}) != 1:
        raise InputError(f"{name} needs one or more columns, all of the same length.")
    cells = dict(zip(column_names(map(str, names)), texts, strict=True))
    return Table(name, cells, np.arange(first_row, first_row + len(texts[0])), unit="row")


def frame_table(frame: Any, name: str) -> Table:
    """A dict of columns, or a pandas frame, whose index is a column unless it only numbers the rows."""
    if isinstance(frame, Mapping):
        return _table_of(name, list(frame), list(frame.values()))
    import pandas as pd

    frame = frame.to_frame() if isinstance(frame, pd.Series) else pd.DataFrame(frame)
    names, columns = list(frame.columns), [column for _, column in frame.items()]
    for level, label in reversed(list(enumerate(frame.index.names))):
        values = frame.index.get_level_values(level)
        if label not in names and (label is not None or not values.equals(pd.RangeIndex(len(frame)))):
            names, columns = ["" if label is None else label, *names], [values, *columns]
    return _table_of(name, names, columns)


def parquet_chunks(source: sources.Source, limited: bool) -> Iterator[Table]:
    import pyarrow.parquet

    with source.open() as file:
        try:
            parquet = pyarrow.parquet.ParquetFile(file)
            size = parquet.metadata
            if limited:
                unpacked = sum(size.row_group(group).total_byte_size for group in range(size.num_row_groups))
                sources.refuse_past(sources.MAX_BYTES, unpacked, "bytes", source.name)
                sources.refuse_past(sources.MAX_ROWS, size.num_rows, "rows", source.name)
                sources.refuse_past(sources.MAX_CELLS, size.num_rows * size.num_columns, "cells", source.name)
            names = ["" if name == "__index_level_0__" else name for name in parquet.schema_arrow.names]
            first_row = 0
            for batch in parquet.iter_batches(2**18) if size.num_rows else [parquet.read()]:
                yield _table_of(source.name, names, batch.columns, first_row)
                first_row += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{source.name} is a truncated or damaged Parquet file: {error}") from None


def workbook_chunks(source: sources.Source, expect: Collection[str], header: bool | None) -> Iterator[Table]:
    """The first visible sheet of an .xlsx file."""
    import openpyxl

    with source.open() as file, warnings.catch_warnings(action="ignore"):
        unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        sources.refuse_past(sources.MAX_WORKBOOK_BYTES, unpacked, "unpacked bytes", source.name)
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheet, *others = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            sheet.reset_dimensions()
            rows = [["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values]
        except (KeyError, OSError, SyntaxError, ValueError):
            raise InputError(f"{source.name} is not a readable .xlsx workbook. Save it as CSV.") from None
    if others:
        notice(f"{source.name}: read the sheet {sheet.title!r}, and not the other {len(others)}.")
    width = max((position for row in rows for position, cell in enumerate(row, 1) if cell), default=0)
    sources.refuse_past(sources.MAX_CELLS, len(rows) * width, "cells", source.name)
    records = [(number, [*row, *[""] * width][:width]) for number, row in enumerate(rows, 1)]
    layout = find_layout(records[:SAMPLE_ROWS], expect, header, source.name)
    data = itertools.islice(records, layout.first_line - 1, None)
    for block in record_blocks(data, layout.width, source.name):
        yield block_table(source.name, block, layout, "row", ".")
