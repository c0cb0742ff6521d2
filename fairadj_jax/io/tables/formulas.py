"""The reversible escape that keeps a spreadsheet from running a cell as a formula."""

import pyarrow as pa
import pyarrow.compute as pc

_NUMBER = r"^[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"
_FORMULA_START = r"[=+\-@\t\r]"


def _is_formula(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.and_not(
        pc.match_substring_regex(column, f"^{_FORMULA_START}"), pc.match_substring_regex(column, _NUMBER)
    )


def escape(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Put an apostrophe before each formula, and before whatever already looks escaped."""
    risky = pc.or_(_is_formula(column), pc.match_substring_regex(column, f"^'+{_FORMULA_START}"))
    return pc.if_else(risky, pc.binary_join_element_wise("'", column, ""), column)


def unescape(columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
    """Undo `escape`, unless a bare formula shows that the table was never escaped."""
    if not any(pc.any(pc.starts_with(column, "'")).as_py() for column in columns):
        return columns
    if any(pc.any(_is_formula(column)).as_py() for column in columns):
        return columns
    return [pc.replace_substring_regex(column, f"^'('*{_FORMULA_START})", r"\1") for column in columns]
