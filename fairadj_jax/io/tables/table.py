"""A table of text cells, which remembers where each row came from."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairadj_jax.errors import InputError, suggestion
from fairadj_jax.io.tables.cells import is_missing, name_key, time_readings, to_number

_LABEL_WORDS = {"true": 1.0, "yes": 1.0, "t": 1.0, "y": 1.0, "false": 0.0, "no": 0.0, "f": 0.0, "n": 0.0}


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Columns of trimmed text, where an empty cell is "". Without a header they are named from "0".

    Attributes:
        name: what messages call the table.
        lines: [R] each row's line in a text file, or its row elsewhere; `unit` says which.
        decimal: the decimal mark that the file suggests, which settles a cell such as `1,234`.
        sha256: of the file, or None for a data frame.
    """

    name: str
    cells: Mapping[str, pa.ChunkedArray]
    lines: np.ndarray
    has_header: bool = True
    unit: str = "line"
    decimal: str | None = "."
    sha256: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.cells)

    def where(self, row: int | np.integer) -> str:
        return f"{self.name}, {self.unit} {self.lines[row]}"

    def cell(self, column: str, row: int | np.integer) -> str:
        return self.cells[column][int(row)].as_py()

    def take(self, rows: np.ndarray) -> Table:
        """The rows at these positions, or where this mask is true."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        cells = {name: column.take(rows) for name, column in self.cells.items()}
        return dataclasses.replace(self, cells=cells, lines=self.lines[rows])

    def with_header(self, has_header: bool) -> Table:
        """The same file, with its first row taken as the header or as data."""
        if has_header == self.has_header:
            return self
        if has_header:
            names = column_names([self.cell(column, 0) for column in self.cells])
            columns, lines = [column[1:] for column in self.cells.values()], self.lines[1:]
        else:
            names = [str(position) for position in range(len(self.cells))]
            columns = [pa.chunked_array([[name], *column.chunks]) for name, column in self.cells.items()]
            lines = np.insert(self.lines, 0, self.lines[0] - 1)
        cells = dict(zip(names, columns, strict=True))
        return dataclasses.replace(self, cells=cells, lines=lines, has_header=has_header)

    def find(self, chosen: str | int | None, usual: Iterable[str] = (), option: str = "") -> str | None:
        """The column that the user chose, by name or position; else the first with a usual name."""
        if chosen is None:
            by_key = {name_key(column): column for column in reversed(self.columns)}
            return next((by_key[key] for key in map(name_key, usual) if key in by_key), None)
        chosen = str(chosen).strip()
        if chosen in self.cells:
            return chosen
        if re.fullmatch(r"-?\d+", chosen) and -len(self.cells) <= int(chosen) < len(self.cells):
            return self.columns[int(chosen)]
        for key in (str.casefold, name_key):
            alike = [column for column in self.cells if key(column) == key(chosen)]
            if len(alike) == 1:
                return alike[0]
        raise InputError(
            f"{self.name} has no column {chosen!r}.{suggestion(chosen, self.cells)} {self._offer(option)}"
        )

    def require(self, chosen: str | int | None, usual: Sequence[str] = (), option: str = "") -> str:
        column = self.find(chosen, usual, option)
        if column is None:
            wanted = f"has no column called {' or '.join(usual[:3])}" if usual else "needs a column chosen"
            raise InputError(f"{self.name} {wanted}. {self._offer(option)}")
        return column

    def text(self, column: str) -> np.ndarray:
        return self.cells[column].to_numpy()

    def levels(self, column: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's position [R] among the column's distinct texts [L]."""
        encoded = self.cells[column].dictionary_encode().combine_chunks()
        return encoded.indices.to_numpy(), encoded.dictionary.to_numpy(zero_copy_only=False)

    def try_numbers(self, column: str) -> np.ndarray:
        """The column as float64, with NaN for whatever is not a number."""
        if self.decimal != "," and (plain := plain_numbers(self.cells[column])) is not None:
            return plain
        codes, texts = self.levels(column)
        readings = {mark: np.array([to_number(text, mark) for text in texts]) for mark in ".,"}
        gaps = {mark: np.isnan(values).sum() for mark, values in readings.items()}
        if gaps["."] != gaps[","]:
            return readings["." if gaps["."] < gaps[","] else ","][codes]
        doubtful = np.array(["," in text for text in texts], bool) & ~np.isnan(readings["."])
        if self.decimal is None and doubtful.any():
            self.refuse(column, doubtful[codes], "may hold a decimal comma or a thousands comma: use points")
        return readings[self.decimal or "."][codes]

    def numbers(self, column: str, allow_missing: bool = False) -> np.ndarray:
        """The column as finite float64, with NaN for a gap where gaps are allowed."""
        values = self.try_numbers(column)
        wrong = ~np.isfinite(values)
        if allow_missing and wrong.any():
            wrong &= ~self.missing(column)
        self.refuse(column, wrong, "is not a finite number")
        return values

    def missing(self, column: str) -> np.ndarray:
        """Where a cell is empty, or says `NA`, `null` or the like."""
        codes, texts = self.levels(column)
        return np.array([is_missing(text) for text in texts], bool)[codes]

    def labels(self, column: str) -> np.ndarray:
        """0/1, −1/+1, true/false or yes/no as booleans."""
        codes, texts = self.levels(column)
        values = np.array([_LABEL_WORDS.get(text.casefold(), np.nan) for text in texts])[codes]
        if np.isnan(values).any():
            values = np.where(np.isnan(values), self.try_numbers(column), values)
        self.refuse(column, (values > 0) & (values < 1), "looks like a probability, not a hard label")
        self.refuse(column, ~np.isin(values, (-1, 0, 1)), "is not 0/1, -1/+1, true/false or yes/no")
        if (values == 0).any():
            self.refuse(column, values == -1, "stands beside 0: use 0/1 or -1/+1, without unlabelled rows")
        return values == 1

    def times(self, column: str) -> np.ndarray:
        """Numbers as they are; dates as seconds since 1970, in UTC unless they name a zone."""
        if len(self) == 0 or not np.isnan(to_number(self.cell(column, 0), self.decimal or ".")):
            return self.numbers(column)
        codes, texts = self.levels(column)
        reading, *others = time_readings(texts)
        self.refuse(column, np.isnan(reading)[codes], "is not a time like the others, such as 2024-01-31")
        for other in others:
            self.refuse(column, (other != reading)[codes], "may have its day or month first: use 2024-01-31")
        return reading[codes]

    def refuse(self, column: str, wrong: np.ndarray, cause: str) -> None:
        """Raise for the first row where the mask is true, naming its line and its cell."""
        if wrong.any():
            row = wrong.argmax()
            value = repr(self.cell(column, row)[:60]) if self.cell(column, row) else "an empty cell"
            raise InputError(f"{self.where(row)}: {value} in column {column!r} {cause}.")

    def _offer(self, option: str) -> str:
        remedy = f" Choose one with {option}." if option else ""
        if self.has_header:
            return f"Its columns are {listing(self.columns, 120)}.{remedy}"
        first_row = listing([self.cell(column, 0) for column in self.cells], 12)
        return f"Its columns go by position, 0 to {len(self.cells) - 1}; it starts with {first_row}.{remedy}"


def plain_numbers(texts: pa.ChunkedArray) -> np.ndarray | None:
    """The texts as float64, if each is a number as a program writes it."""
    try:
        texts[:100].cast(pa.float64())  # Arrow is slow to fail on a long column.
        return texts.cast(pa.float64()).to_numpy().copy()
    except pa.ArrowInvalid:
        return None


def listing(texts: Sequence[str], most: int = 5) -> str:
    """The first few of the user's texts, quoted for a message."""
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(repr(str(text)[:60]) for text in texts[:most]) + more


def column_names(header: Iterable[str]) -> list[str]:
    """A distinct name for each column, with pandas' names for the unnamed and the repeated."""
    names: dict[str, None] = {}
    for position, cell in enumerate(header):
        name = stem = cell.strip() or f"Unnamed: {position}"
        repeats = 0
        while name in names:
            repeats += 1
            name = f"{stem}.{repeats}"
        names[name] = None
    return list(names)


def is_unnamed(column: str) -> bool:
    return column.startswith("Unnamed: ")


def is_running_count(table: Table, column: str) -> bool:
    """Whether the column merely numbers the rows, as a saved pandas index does."""
    if len(table) < 2 or not pc.all(pc.ascii_is_decimal(table.cells[column])).as_py():
        return False
    return bool((np.diff(table.try_numbers(column)) == 1).all())
