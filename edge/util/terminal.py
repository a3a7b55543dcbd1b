"""Progress bars and tables. Names and messages are shown as text, never read as markup."""

import logging
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import TypeVar

from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

_log = logging.getLogger(__name__)
_Item = TypeVar("_Item")
_LOG_PERIOD = 5.0
_LIVE_PERIOD = 0.25
DIRECTION_CONTROLS = r"\u202a-\u202e\u2066-\u2069"  # which would reorder the text that follows
_UNPRINTABLE = re.compile(rf"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff{DIRECTION_CONTROLS}]")


def with_progress(items: Iterable[_Item], total: int, label: str) -> Iterator[_Item]:
    """Yield the items, and show progress: a bar on a terminal, and in a log or a pipe a line now and then."""
    console = _console(stderr=True)
    if console.is_terminal:
        columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        bar = Progress(*columns, TimeRemainingColumn(), console=console, transient=True, refresh_per_second=4)
        with bar:
            yield from bar.track(items, total or None, description=label)
        return
    logged = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - logged > _LOG_PERIOD:
            _log.info("%s: %d of %s", label, done, total or "?")
            logged = time.monotonic()
        yield item


@contextmanager
def live_table(
    rows: Callable[[], dict[str, str]], line: Callable[[], str], shown: bool
) -> Iterator[Callable[[], None]]:
    """Show a table that keeps changing, by yielding a function to call often.

    That redraws `rows` on a terminal, and elsewhere prints `line`.
    """
    console, due = _console(stderr=False), 0.0
    redrawn = shown and console.is_terminal
    live = Live(console=console, auto_refresh=False, transient=True) if redrawn else None

    def refresh() -> None:
        nonlocal due
        if shown and time.monotonic() >= due:
            due = time.monotonic() + (_LIVE_PERIOD if live else 1.0)
            if live:
                live.update(_table(rows()), refresh=True)
            else:
                print(printable(line()), flush=True)

    with live or nullcontext():
        yield refresh


def show_table(title: str, rows: dict[str, str], *, stderr: bool = False) -> None:
    _show(title, _table(rows), stderr)


def show_grid(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=None, padding=(0, 0, 0, 2), header_style="dim", show_header=any(columns))
    for place, name in enumerate(columns):
        table.add_column(printable(name), style="" if place else "cyan", overflow="fold")
    for row in rows:
        table.add_row(*map(printable, row))
    _show(title, table, stderr=False)


def printable(text: str) -> str:
    """`text` without control characters or the stray bytes that a file name can hold.

    Every kind of space and joiner stays, and so does a character that is newer than this Python.
    """
    return _UNPRINTABLE.sub("?", text)


def _show(title: str, table: Table, stderr: bool) -> None:
    console = _console(stderr)
    if not console.is_terminal:
        console.width = 200
    console.print(printable(title), style="bold")
    console.print(table)


def _console(stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def _table(rows: dict[str, str]) -> Table:
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(style="cyan")
    table.add_column(overflow="fold")
    for name, value in rows.items():
        table.add_row(printable(name), printable(value))
    return table
