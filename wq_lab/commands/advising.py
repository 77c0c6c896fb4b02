"""The command that tells what mattered in a sweep."""

import json
from dataclasses import asdict
from typing import Annotated, Literal

import typer
from typer import Option

from wq_common.text import say
from wq_lab import advising
from wq_lab.commands.options import Folder

app = typer.Typer()


@app.command()
def advise(
    folder: Folder,
    out: Annotated[str | None, Option(help="A new sweep file, to run next.")] = None,
    format: Literal["table", "json"] = "table",
) -> None:
    """Tell which keys of a sweep mattered, and write the next sweep file."""
    from wq_results.report.advice import print_advice

    advice = advising.advise(folder, out)
    if format == "json":
        print(json.dumps(asdict(advice), indent=2))
        return
    print_advice(advice)
    if out:
        say(f"\nNext sweep: {out}")
