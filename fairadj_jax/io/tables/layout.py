"""How a table sits in its file: the separator, and the row that is the header."""

import csv
import dataclasses
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from fairadj_jax.errors import InputError, notice
from fairadj_jax.io.tables.cells import is_missing, is_number, name_key

Record = tuple[int, list[str]]
"""A row's first line number, and its trimmed cells."""

SPACES = " "
_SEPARATORS = ("\t", "::", ";", "|", ",", SPACES)
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
# NetworkX ends each line of an edge list with a dictionary.
_SPACED_CELL = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\{.*\}|\S+)')
_HEADER_WITHIN = 30


@dataclasses.dataclass(frozen=True)
class TableStart:
    """`names` is None without a header, and the data starts at `first_line`."""

    names: list[str] | None
    width: int
    first_line: int


def split_lines(lines: Iterable[str], separator: str, first_line: int, name: str) -> Iterator[Record]:
    """The plain way to split text into rows, which every faster way must agree with."""
    if separator == SPACES:
        for number, line in enumerate(lines, first_line):
            yield number, [bare or quoted.replace('""', '"') for quoted, bare in _SPACED_CELL.findall(line)]
        return
    if len(separator) > 1:
        lines, separator = (line.replace("::", "\x1f") for line in lines), "\x1f"
    exhausted = False

    def watched() -> Iterator[str]:
        nonlocal exhausted
        yield from lines
        exhausted = True

    reader = csv.reader(watched(), delimiter=separator, skipinitialspace=True)
    number = first_line
    try:
        for cells in reader:
            if exhausted:
                raise csv.Error
            yield number, [cell.strip() for cell in cells]
            number = first_line + reader.line_num
    except csv.Error:
        raise InputError(
            f"{name}, line {number}: a quote is never closed, or a cell is too long. Is the file truncated?"
        ) from None


def is_blank(cells: Sequence[str]) -> bool:
    return not any(cells) or cells[0].startswith("```")


def is_comment(cells: Sequence[str], width: int) -> bool:
    """`#python,#java` is a row and `#,name` a header, but `# made today, by me` is a comment."""
    return cells[0].startswith(("#", "%")) and (len(cells) != width or bool(re.match(r".[\s#%]", cells[0])))


def sniff(lines: Sequence[str]) -> tuple[str, list[Record]]:
    """The separator that splits the first lines most evenly, and the rows that it gives."""
    declared = _SEPARATOR_LINE.fullmatch(lines[0]) if lines else None
    if declared:
        return declared[1], _sample(lines[1:], declared[1], 2)
    uncommented = [line for line in lines if not line.startswith(("#", "%"))] or lines

    def evenness(separator: str) -> float:
        rows = [cells for _, cells in _sample(uncommented, separator, 1) if not is_blank(cells)]
        width = _usual_width(rows)
        if width < 2:
            return 0
        # A title may stand above the table, so the last rows count most.
        even = sum(rank for rank, cells in enumerate(rows, 1) if len(cells) == width)
        return even / (len(rows) * (len(rows) + 1) / 2)

    shares = {separator: evenness(separator) for separator in _SEPARATORS}
    # Spaces also stand inside cells, so they count for less, except in a file that mixes them with tabs.
    if not (shares[SPACES] == 1 and 0 < shares["\t"] < 1):
        shares[SPACES] = min(shares[SPACES], 0.4)
    separator = max(shares, key=shares.__getitem__) if any(shares.values()) else ","
    return separator, _sample(lines, separator, 1)


def _sample(lines: Sequence[str], separator: str, first_line: int) -> list[Record]:
    records: list[Record] = []
    # A quote in a comment opens nothing.
    lines = [line.replace('"', "") if re.match(r"[#%]\s", line) else line for line in lines]
    try:
        records.extend(split_lines(lines, separator, first_line, ""))
    except InputError:
        return records  # The sample may end inside a quoted cell.
    if separator == SPACES:
        return [
            (n, [" ".join(cells)] if cells and cells[0][:1] in ("#", "%") else cells) for n, cells in records
        ]
    return records


def _usual_width(rows: Sequence[Sequence[str]]) -> int:
    widths = Counter(len(cells) for cells in reversed(rows))
    several = [width for width in widths if width > 1 and widths[width] >= widths[1] / 4]
    return max(several, key=widths.__getitem__, default=1)


def decimal_mark(separator: str, sample: Sequence[Record]) -> str | None:
    if separator == ",":
        return "."
    cells = [cell for _, row in sample for cell in row]
    if any(re.fullmatch(r"-?[\d. ]+,(\d{1,2}|\d{4,})|-?0,\d+", cell) for cell in cells):
        return ","
    if any(re.fullmatch(r"-?[\d,]+\.(\d{1,2}|\d{4,})|-?0\.\d+", cell) for cell in cells):
        return "."
    return "," if separator == ";" and any(re.fullmatch(r"-?\d+,\d+", cell) for cell in cells) else None


def find_layout(
    sample: Sequence[Record], expect: Collection[str], header: bool | None, name: str
) -> TableStart:
    """Pass over comments and titles to the header, or to the first row if there is none."""
    filled = [(line, cells) for line, cells in sample if not is_blank(cells)]
    width = _usual_width([cells for _, cells in filled if not is_comment(cells, len(cells))])
    rows = [(line, cells) for line, cells in filled if not is_comment(cells, width)]
    if rows and filled[0][1][0].startswith("%%MatrixMarket"):
        del rows[0]  # The size of the matrix.
    if not rows:
        raise InputError(f"{name} is empty.")
    expected = {name_key(word) for word in expect if not is_number(word)}
    blank_lines = [line for line, cells in sample if not any(cells)]
    found = None if header is False else _find_header(rows, width, expected, blank_lines)
    untitled = (
        row for row, (_, cells) in enumerate(rows) if len(cells) >= min(width, 2) or is_number(cells[0])
    )
    start = next(untitled, 0) if found is None else found
    if start:
        notice(f"{name}: skipped {start} title line(s) above the table.")
    line, names = rows[start]
    if found is None and not header:
        above = [cells for number, cells in filled if number < line and header is None]
        return TableStart(_commented_header(above[-1], width, expected) if above else None, width, line)
    if len(names) == width - 1 and all(cells[-1] for _, cells in rows[start + 1 :]):
        names = ["", *names]  # R writes no name above its row names.
    width = max(width, *(position for position, cell in enumerate(names, 1) if cell))
    next_line = next((number for number, _ in sample if number > line), line + 1)
    return TableStart([*names, *[""] * width][:width], width, next_line)


def _find_header(
    rows: Sequence[Record], width: int, expected: set[str], blank_lines: list[int]
) -> int | None:
    """Among the rows that have only titles above them, the one most like a header."""
    merits = {}
    for row, (line, cells) in enumerate(rows[:_HEADER_WITHIN]):
        last_gap = max((blank for blank in blank_lines if blank < line), default=0)
        under_titles = all(number < last_gap or _may_be_title(above, width) for number, above in rows[:row])
        named = len(expected.intersection(map(name_key, cells)))
        under_words = named > 1 and not any(is_number(above[0]) for _, above in rows[:row])
        if (under_titles or under_words) and len(cells) >= max(width - 1, min(width, 2)):
            below = [cells for _, cells in rows[row + 1 : row + _HEADER_WITHIN] if len(cells) == width]
            if named or _stands_out(cells, below, first=row == 0):
                merits[row] = (named, sum(map(bool, cells)))
    return max(merits, key=merits.__getitem__, default=None)


def _may_be_title(cells: Sequence[str], width: int) -> bool:
    if any(map(is_number, cells[:1])):
        return False
    return len(cells) != width or "" in cells or cells[0].startswith(("#", "%"))


def _stands_out(cells: Sequence[str], below: Sequence[Sequence[str]], first: bool) -> bool:
    """Words above numbers, or the marks of a frame that pandas saved."""
    counted = [str(position) for position in range(len(cells))]
    if first and (cells == ["", *counted[:-1]] or (cells == counted and len(cells) > 3)):
        return True
    if not below or any(map(is_number, cells)) or sum(map(bool, cells)) < 2:
        return False
    for position, (cell, *column) in enumerate(zip(cells, *below, strict=False)):
        present = [text for text in column if not is_missing(text)]
        may_be_name = not is_missing(cell) or (position == 0 and not cell)
        if may_be_name and present and sum(map(is_number, present)) >= 0.8 * len(present):
            return True
    return False


def _commented_header(comment: Sequence[str], width: int, expected: set[str]) -> list[str] | None:
    """SNAP and `numpy.savetxt` write the header as the last comment."""
    names = [comment[0].lstrip("#% "), *comment[1:]]
    names = names[0].split() if len(names) == 1 else names
    named = len(expected.intersection(map(name_key, names)))
    return names if len(names) == width and named >= min(2, width) else None
