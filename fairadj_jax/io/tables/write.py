"""The one CSV writer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairadj_jax.io import files
from fairadj_jax.io.tables import formulas
from fairadj_jax.io.tables.typed import as_text

if TYPE_CHECKING:
    import pandas as pd

Columns: TypeAlias = "Mapping[str, Any] | pd.DataFrame"

_ROWS_AT_ONCE = 2**16


def write_csv(
    path: str | os.PathLike[str], columns: Columns | Iterable[Columns], exact: bool = False
) -> None:
    """Write named columns, or a series of blocks of them, whole or not at all.

    Numbers keep every digit, and NaN is an empty cell. Text that a spreadsheet would run as a formula
    gets a leading apostrophe, which `read_table` removes. `exact` leaves it out, for files that only
    programs read.
    """
    with files.atomic(Path(path)) as scratch, scratch.open("wb") as file:
        stream_csv(file, columns, exact)


def stream_csv(file: BinaryIO, columns: Columns | Iterable[Columns], exact: bool = False) -> None:
    """`write_csv` to an open file."""
    blocks: Any = [columns] if hasattr(columns, "keys") else columns
    for number, block in enumerate(blocks):
        if number == 0:
            _write_rows(file, [_cells([str(name)], exact) for name in block])
        arrays = [np.asarray(values) if hasattr(values, "device") else values for _, values in block.items()]
        for start in range(0, len(arrays[0]), _ROWS_AT_ONCE):
            parts = [getattr(values, "iloc", values)[start : start + _ROWS_AT_ONCE] for values in arrays]
            _write_rows(file, [_cells(part, exact) for part in parts])


def _cells(values: Any, exact: bool) -> pa.ChunkedArray:
    if getattr(values, "dtype", None) == np.float32:
        values = values.astype(np.float64)  # So that what is read back is the very same number.
    text = as_text(values)
    if getattr(getattr(values, "dtype", None), "kind", "O") in "iufb":
        return text
    text = text if exact else formulas.escape(text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",;|\t\r\n]|::|^[#% ]| $'), quoted, text)


def _write_rows(file: BinaryIO, columns: list[pa.ChunkedArray]) -> None:
    rows = pc.binary_join_element_wise(*columns, ",").to_pylist()
    file.write(("\n".join(rows) + "\n").encode())
