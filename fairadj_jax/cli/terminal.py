"""Tables and progress bars for people. Users' text is never read as markup."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

_UNLIMITED_WIDTH = 10_000


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Print to stdout, with the columns after the first `text_columns` aligned as numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for position, name in enumerate(header):
        table.add_column(
            _literal(name), justify="left" if position < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(_literal, row))
    console = Console()
    # A pipe has no width, and a program that reads it wants each row on one line.
    (console if console.is_terminal else Console(width=_UNLIMITED_WIDTH)).print(table)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the fraction done. The bar shows on stderr, if that is a terminal."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


def _literal(text: str) -> Text:
    return Text(printable(text))


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
