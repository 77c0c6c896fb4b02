"""The `wq` command."""

import io
import logging
import sys

import typer

from wq_common.errors import WqError
from wq_common.text import printable_lines
from wq_lab.commands import advising, calibrating, cluster, inspecting, limiting, runs

app = typer.Typer(
    help="Sweep robot policies in Isaac Lab, judge them in MuJoCo, rank them in Parquet.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(runs.app)
app.add_typer(advising.app)
app.add_typer(inspecting.app)
app.add_typer(limiting.app)
app.add_typer(calibrating.app)
app.add_typer(cluster.app, name="cluster")


class _Printable(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def main() -> None:
    # As standard error already does, for what the locale cannot show.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if logging.lastResort:
        logging.lastResort.setFormatter(_Printable())
    try:
        app(prog_name="wq")
    except (WqError, OSError) as error:
        sys.exit(printable_lines(f"wq: {error}"))
