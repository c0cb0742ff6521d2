"""The one reader and the one writer of tables. Every cell is text until a caller asks for more."""

from fairadj_jax.data.tables.read import TableSource, read_chunks, read_table
from fairadj_jax.data.tables.table import Table
from fairadj_jax.data.tables.write import write_csv

__all__ = ["Table", "TableSource", "read_chunks", "read_table", "write_csv"]
