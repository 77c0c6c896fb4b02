"""Printing tables and notes so that they fit a terminal and survive a pipe."""

from collections.abc import Collection

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wq_common.text import printable
from wq_results.report.wording import Grid

# A longer word in a heading, such as a policy's path, is folded.
LONGEST_HEADING = 22
_PIPED_WIDTH = 100


def open_console() -> Console:
    """Return a console on the present standard output."""
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    return console


def print_note(console: Console, note: str | None, style: str = "dim") -> None:
    if note:
        console.print(Text(printable(note), style), soft_wrap=not console.is_terminal)


def print_grid(console: Console, grid: Grid, names: Collection[int] = (0,)) -> None:
    """Print a table. In a terminal the `names` columns fold; in a pipe a row stays one line."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, title in enumerate(map(printable, grid.header)):
        if index in names:
            table.add_column(Text(title), overflow="fold")
        else:
            words = [word[:LONGEST_HEADING] for word in title.split()]
            width = max(map(len, [*words, *(row[index] for row in grid.rows)]))
            table.add_column(Text(title), justify="right", width=width, overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    if not console.is_terminal:
        table.width = console.measure(table, options=console.options.update_width(10_000)).maximum
    console.print(table, crop=False)
