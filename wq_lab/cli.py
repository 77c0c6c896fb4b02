"""The `wq` command."""

import sys

import typer

from wq_common.errors import WqError
from wq_common.imports import prefer_our_packages
from wq_lab.commands import cluster, inspecting, runs

app = typer.Typer(
    help="Sweep robot policies in Isaac Lab, judge them in MuJoCo, rank them in Parquet.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.add_typer(runs.app)
app.add_typer(inspecting.app)
app.add_typer(cluster.app, name="cluster")


def main() -> None:
    prefer_our_packages()
    try:
        app(prog_name="wq")
    except (WqError, OSError) as error:
        sys.exit(f"wq: {error}")
