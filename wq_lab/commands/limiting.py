"""The command that finds where policies break."""

from typing import Annotated, Literal

import typer
from typer import Option

from wq_lab import limiting
from wq_lab.commands.options import Out, Policies, Task, Workers

app = typer.Typer()


@app.command()
def limits(
    policies: Policies,
    task: Task,
    out: Out,
    format: Literal["table", "json"] = "table",
    suite: Annotated[
        str | None, Option(help="Its ladders are searched. Default: legged, or robustness.")
    ] = None,
    episodes: Annotated[
        int | None, Option(help="At most, a rung. The suite sets the default.")
    ] = None,
    seed: int = 0,
    workers: Workers = None,
) -> None:
    """Find where policies break on each axis of stress, by search."""
    from wq_evaluators.limits.result import print_limits
    from wq_lab.terminal import episode_counter

    try:
        with episode_counter() as show:
            found = limiting.limits(
                policies,
                task,
                out,
                suite=suite,
                episodes=episodes,
                seed=seed,
                workers=workers,
                on_progress=show,
            )
    except limiting.PartialLimitsError as error:
        print_limits(error.found, format)
        raise
    print_limits(found, format)
