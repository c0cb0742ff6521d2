"""The one reader and the one writer of tables."""

from fairadj_jax.io.tables.read import TableSource, read_chunks, read_table
from fairadj_jax.io.tables.table import Table
from fairadj_jax.io.tables.write import write_csv

__all__ = ["Table", "TableSource", "read_chunks", "read_table", "write_csv"]
