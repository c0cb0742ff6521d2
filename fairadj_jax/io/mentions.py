"""Lists of nodes and of pairs that a user hands to a trained model."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fairadj_jax.errors import InputError
from fairadj_jax.io.ends import PAIR_NAMES, only_pairs, pair_columns
from fairadj_jax.io.ids import NOT_FOUND, NodeIndex
from fairadj_jax.io.nodes import ID_NAMES
from fairadj_jax.io.tables import Table, TableSource, read_table
from fairadj_jax.io.tables.table import is_unnamed


def read_listed_pairs(
    source: Any, index: NodeIndex, name: str, drop_unknown: bool = False
) -> tuple[Table, np.ndarray]:
    """The rows of a file, a data frame or a sequence of pairs, and their [P, 2] positions. P may be 0."""
    if not (isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")):
        rows = list(source)
        if not all(hasattr(row, "__len__") and not isinstance(row, str) and len(row) == 2 for row in rows):
            raise InputError(f"{name} must be a table, or pairs of ids such as [('ann', 'bob')].")
        source = {"source": [row[0] for row in rows], "target": [row[1] for row in rows]}
    table = read_table(source, expect=PAIR_NAMES, name=name, allow_empty=True)
    table = only_pairs(table, pair_columns(table, None, [index]), index)
    return index.locate(table, pair_columns(table, None, [index]), drop_unknown or None)


def read_listed_nodes(source: TableSource, index: NodeIndex) -> np.ndarray:
    """The positions of the ids in a table's id column, else in its first."""
    usual = (*ID_NAMES, "source", "name")
    table = read_table(source, expect=usual)
    if not table.has_header and len(table.columns) > 1:
        # One name to a line, such as `Ann Lee`, looks like two columns.
        whole_lines = index.positions(pc.binary_join_element_wise(*table.cells.values(), " "))
        if (whole_lines != NOT_FOUND).all():
            return whole_lines
    column = table.find(None, usual) or min(table.columns, key=is_unnamed)
    return index.locate(table, [column])[1][:, 0]
