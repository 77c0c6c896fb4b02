"""Commands that fill a run folder, and those that read one."""

import json
import sys
from dataclasses import asdict
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from wq_common.errors import WqError
from wq_common.text import say
from wq_lab import api
from wq_lab.commands.options import (
    OUT_HELP,
    Device,
    Episodes,
    Folder,
    Folders,
    Out,
    Policies,
    Set,
    Sim,
    Suite,
    Task,
    Workers,
    parse_overrides,
)

app = typer.Typer()


@app.command()
def sweep(
    name_or_file: Annotated[
        str, Argument(help="A sweep or a task from `wq tasks`, or a file of either.")
    ],
    out: Annotated[str | None, Option(help=OUT_HELP)] = None,
    sim: Sim = None,
    device: Device = None,
    overrides: Set = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check the sweep and estimate its cost, but run nothing.")
    ] = False,
) -> None:
    """Search a space of settings, and rank the trials."""
    keys = parse_overrides(overrides)
    if dry_run:
        say(api.dry_run(name_or_file, sim=sim, device=device, set=keys))
    elif out is None:
        raise WqError("give --out, the run folder, or --dry-run")
    else:
        _show(api.sweep(name_or_file, out, sim=sim, device=device, set=keys))


@app.command()
def train(
    task: Annotated[str, Argument(help="A name from `wq tasks`, or a task file.")],
    out: Out,
    sim: Sim = None,
    device: Device = None,
    envs: Annotated[int | None, Option(help="Parallel environments.")] = None,
    iterations: Annotated[int | None, Option(help="PPO iterations.")] = None,
    seed: int = 0,
    overrides: Set = None,
) -> None:
    """Train one trial, and keep its best checkpoint."""
    budget: dict[str, Any] = {"envs": envs, "iterations": iterations, "seed": seed}
    _show(api.train(task, out, sim=sim, device=device, set=parse_overrides(overrides), **budget))


@app.command()
def evaluate(
    policies: Policies,
    task: Task,
    suite: Suite,
    out: Out,
    episodes: Episodes = None,
    seed: int = 0,
    workers: Workers = None,
    sim: Sim = None,
    device: Device = None,
    top: Annotated[int | None, Option(help="Stop early on all but about the best so many.")] = None,
) -> None:
    """Judge policy files on a suite, and rank them."""
    from wq_lab.terminal import episode_counter

    try:
        with episode_counter() as on_progress:
            result = api.evaluate(
                policies,
                task,
                suite,
                out,
                episodes=episodes,
                seed=seed,
                workers=workers,
                sim=sim or "mujoco",
                device=device,
                top=top,
                on_progress=on_progress,
            )
    except api.BadPoliciesError as error:
        _show(error.result)
        raise typer.Exit(1) from None
    _show(result)


@app.command()
def rank(
    folders: Folders,
    format: Literal["table", "csv", "json"] = "table",
    every_checkpoint: Annotated[
        bool, Option("--every-checkpoint", help="Not only each trial's best.")
    ] = False,
) -> None:
    """Rank the policies of one or more runs, best first."""
    from wq_results.ranking.confirmation import read_confirmation
    from wq_results.ranking.entrants import open_runs
    from wq_results.ranking.winner import find_winner
    from wq_results.report.tables import print_confirmation, print_ranking

    confirmations = [
        (run, found) for run in open_runs(folders) if (found := read_confirmation(run))
    ]
    print_ranking(api.rank(folders, every_checkpoint=every_checkpoint), format)
    # The first row is then only the best of the search.
    for run, confirmed in confirmations:
        if format == "table":
            print_confirmation(confirmed)
        winner = find_winner(run)
        line = f"The winner of {run.root} is the confirmed {winner.name} ({winner.policy_id})."
        say(line, file=sys.stdout if format == "table" else sys.stderr)


@app.command()
def report(
    folders: Folders,
    out: Annotated[str | None, Option(help="Default: report.html in the first folder.")] = None,
) -> None:
    """Write one offline HTML page about one or more runs."""
    say(api.report(folders, out))


@app.command()
def status(folder: Folder, format: Literal["table", "json"] = "table") -> None:
    """Tell whether a run is going on, finished or interrupted, and how far it has come."""
    from wq_results.report.status import print_status

    found = api.status(folder)
    print(json.dumps(asdict(found), indent=2)) if format == "json" else print_status(found)
    raise typer.Exit(1 if found.damage else 0)


def _show(result: api.Result) -> None:
    from wq_results.report.tables import print_confirmation, print_engine_gap, print_ranking

    print_ranking(result.ranking)
    if result.confirmed:
        print_confirmation(result.confirmed)
    if result.engine_gap:
        print_engine_gap(result.engine_gap)
    if result.throughput:
        print(f"\n{result.throughput}")
    if result.best:
        from wq_results.ranking.winner import winner_line
        from wq_results.store.run import Run

        say(f"\n{winner_line(Run(result.out), api._recall)}\nReport: {result.out / 'report.html'}")
    for problem in result.problems:
        say(f"wq: {problem}", file=sys.stderr)
