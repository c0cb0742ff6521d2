"""Lists with a row for each user, wide or nested, as a table with a row for each entry."""

import ast
import dataclasses
import re
import warnings
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from fairadj_jax.config.reading import ReadOptions
from fairadj_jax.errors import InputError, notice, option
from fairadj_jax.io.ends import TARGET_NAMES, USER_NAMES
from fairadj_jax.io.tables import Table
from fairadj_jax.io.tables.cells import name_key
from fairadj_jax.io.tables.table import as_arrow, as_text, is_unnamed, listing, stacked

LIST_NAMES = ("recommendations", "recs", "items", "item_ids", "targets", "candidates", "predictions", "top_k")
_OWNER_NAMES = ("source", "src", "source_id", *USER_NAMES, "id", "node_id", "node")
_VALUE = re.compile(r"(pred(icted)?)?(score|rating|prob(a|ability)?|sim(ilarity)?|logit|weight)s?")
_OF_LONG_LISTS = re.compile(r"rank(ing)?|pos(ition)?|slot|label|" + _VALUE.pattern)

_QUOTED = r'"(?:[^"\\]|\\.)*+"' + r"|'(?:[^'\\]|\\.)*+'"
_TOKEN = re.compile(rf"{_QUOTED}|[^,:=\[\](){{}}'\"]+|[\[\](){{}},:=]")
_WRAPPER = re.compile(r"\b(?:np\.\w+|tensor|array)\(([^()]*)\)|\b(?:Row|WrappedArray|ArrayBuffer|List)(?=\()")


def long_lists(table: Table, reading: ReadOptions) -> Table:
    """With the columns source, target, and rank or score; or the very same table if it is long already."""
    chosen, target = (table.find(getattr(reading, end), (), option(end)) for end in ("source", "target"))
    others = [column for column in table.columns if column != chosen]
    nested = [column for column in others if _is_nested(table, column)]
    lists = [column for column in nested if not _VALUE.fullmatch(name_key(column))]
    if target in lists or (lists and not target and table.find(None, TARGET_NAMES) in (None, *lists)):
        if not target and len(lists) > 1:
            raise InputError(
                f"{table.name}: {listing(lists)} each hold lists. Choose with {option('target')}."
            )
        scored = table.find(reading.score) or next((c for c in nested if c not in lists), None)
        return _from_nested(table, _owner(table, chosen, nested), target or lists[0], scored)
    if target or reading.rank is not None or not (wide := _wide_columns(table, chosen)):
        return table
    targets, scores = wide
    owner = _owner(table, chosen, [*targets, *scores])
    cells = {
        "source": stacked([table.cells[owner]] * len(targets)),
        "rank": as_arrow(np.repeat(1 + np.arange(len(targets)), len(table))),
        "target": stacked(table.cells[column] for column in targets),
    } | ({"score": stacked(table.cells[column] for column in scores)} if scores else {})
    notice(f"{table.name}: each row is the list of {owner!r}, from {targets[0]!r} to {targets[-1]!r}.")
    entries = dataclasses.replace(
        table, cells=cells, lines=np.tile(table.lines, len(targets)), has_header=True
    )
    return entries.take(entries.text("target") != "")


def _owner(table: Table, chosen: str | None, used: Sequence[str]) -> str:
    free = [column for column in table.columns if column not in used]
    free = [column for column in free if not is_unnamed(column)] or free
    if owner := chosen or (free[0] if len(free) == 1 else table.find(None, _OWNER_NAMES)):
        return owner
    raise InputError(
        f"{table.name} has a list in each row. Say whose with {option('source')}, naming a column."
    )


def _wide_columns(table: Table, owner: str | None) -> tuple[list[str], list[str]] | None:
    """The columns of the targets and of their scores, by rank, as in `rec_1, score_1, rec_2, score_2`."""
    if not table.has_header:
        first, *others = table.columns
        return (others, []) if owner in (None, first) and _is_unnamed_wide(table) else None
    series: dict[str, dict[int, str]] = defaultdict(dict)
    for column in table.columns:
        if (
            (found := re.fullmatch(r"(\D*)(\d{1,6})(\D*)", name_key(column)))
            and not is_unnamed(column)
            and column != owner
        ):
            series[found[1] + found[3]][int(found[2])] = column
    ranked = {stem: [by[n] for n in sorted(by)] for stem, by in series.items() if len(by) > 1}
    scores = next((ranked.pop(stem) for stem in list(ranked) if _VALUE.search(stem)), [])
    if not ranked:
        is_named = table.find(None, TARGET_NAMES) or any(
            map(_OF_LONG_LISTS.fullmatch, map(name_key, table.columns))
        )
        return (list(table.columns[1:]), []) if not is_named and _is_unnamed_wide(table, 4) else None
    targets = max(ranked.values(), key=len)
    rest = [column for column in table.columns if column not in (*targets, *scores)]
    if any(_OF_LONG_LISTS.fullmatch(name_key(column)) for column in rest) and not owner:
        return None
    # Two numbered columns are a pair's ends, unless another gives each row a user of its own.
    if len(targets) == 2 and not any(
        _is_unique(table, c) and (not is_unnamed(c) or not _is_in_runs(table, targets[0])) for c in rest
    ):
        return None
    return targets, scores if len(scores) == len(targets) else []


def _is_unnamed_wide(table: Table, fewest_columns: int = 3) -> bool:
    """Each user once, and no other column that could be a rank or a score."""
    first, *others = table.columns
    if len(table.columns) < fewest_columns or len(table) < 2 or not _is_unique(table, first):
        return False
    numbers = [table.try_numbers(column) for column in others]
    return not any(
        (values % 1 > 0).any() or (values == values[0]).all()
        for values in map(_finite, numbers)
        if len(values)
    )


def _finite(values: np.ndarray) -> np.ndarray:
    return values[np.isfinite(values)]


def _is_unique(table: Table, column: str) -> bool:
    return pc.count_distinct(table.cells[column]).as_py() == len(table)


def _is_in_runs(table: Table, column: str) -> bool:
    """Whether equal values stand together, as a long table's sources do."""
    return bool((np.diff(table.levels(column)[0]) >= 0).all())


def _is_nested(table: Table, column: str) -> bool:
    head = as_text(table.cells[column][:100]).to_pylist()
    if name_key(column) in map(name_key, LIST_NAMES) and any(re.search(r"[|;,\s]", cell) for cell in head):
        return _is_unique(table, table.columns[0])
    return any(head) and all(re.fullmatch(r"(?s)(\w+\()?[\[{(].*[\]})]|", cell) for cell in head)


def _from_nested(table: Table, owner: str, column: str, score_column: str | None) -> Table:
    texts = table.text(column)
    separator = next((mark for mark in "|;," if any(mark in text for text in texts)), None)
    lists = [_entries(text, separator) for text in texts]
    if score_column:
        scores = [
            _entries(text, ",") if "," in text else _entries(text, None) for text in table.text(score_column)
        ]
        unequal = np.array([len(one) != len(other) for one, other in zip(lists, scores, strict=True)])
        table.refuse(score_column, unequal, f"has not one score for each entry of {column!r}")
        lists = [
            [[e[0], s[0]] for e, s in zip(*both, strict=True)] for both in zip(lists, scores, strict=True)
        ]
    table.refuse(
        column,
        np.array([any(len(entry) > 2 for entry in one) for one in lists]),
        "is not a list of ids, or of [id, score]",
    )
    rows = np.repeat(np.arange(len(table)), [len(one) for one in lists])
    entries = [entry for one in lists for entry in one]
    if not entries:
        raise InputError(f"{table.name}: every list in column {column!r} is empty.")
    cells = {"source": table.cells[owner].take(rows), "target": as_text([entry[0] for entry in entries])}
    has_scores = any(len(entry) == 2 for entry in entries)
    if not (has_scores and all(text.startswith("{") for text in texts if text)):  # A mapping has no order.
        cells["rank"] = as_arrow(1 + np.arange(len(rows)) - np.searchsorted(rows, rows))
    if has_scores:
        cells["score"] = as_text(["".join(entry[1:]) for entry in entries])
    notice(f"{table.name}: each row is the list of {owner!r}, in the column {column!r}.")
    return dataclasses.replace(table, cells=cells, lines=table.lines[rows], has_header=True, decimal=".")


def _entries(text: str, separator: str | None) -> list[list[str]]:
    """[id] or [id, score] for each entry, as Python, JSON, NumPy and Spark print lists.

    No parser of theirs will do: each refuses the others' lists, and reads the id `007` as a number.
    """
    text = _WRAPPER.sub(r"\1", text).strip()
    if text[:1] not in tuple("[{("):
        return [[item.strip()] for item in text.split(separator) if item.strip()]
    entries: list[list[str]] = []
    depth, key = 0, ""
    for token in map(str.strip, _TOKEN.findall(text)):
        if token in tuple("[{("):
            depth += 1
            entries += [[]] * (depth == 2)
        elif token in tuple("]})"):
            depth -= 1
        elif token in (":", "=") and entries and entries[-1]:
            key = entries[-1].pop() if depth > 1 else token
        elif token not in (",", ":", "="):
            is_quoted = token[:1] in ("'", '"')
            for word in (
                [_unquoted(token)] if is_quoted else filter(None, [token]) if separator else token.split()
            ):
                entries += [[]] * (not entries or (depth < 2 and not key))
                # Among named fields the id may come second.
                entries[-1].insert(
                    0 if key.isidentifier() and not _VALUE.fullmatch(name_key(key)) else len(entries[-1]),
                    word,
                )
                key = ""
    return [entry for entry in entries if entry]


def _unquoted(token: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            return (
                ast.literal_eval(token).encode("utf-16", "surrogatepass").decode("utf-16")
                if "\\" in token
                else token[1:-1]
            )
    except (SyntaxError, ValueError):
        return token[1:-1]
