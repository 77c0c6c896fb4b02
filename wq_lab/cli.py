"""The `wq` command: arguments in, the Python API, tables out."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from wq_common.errors import WqError, blaming
from wq_lab import api

app = typer.Typer(
    help="Sweep robot policies in Isaac Lab, judge them in MuJoCo, rank them in Parquet.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Out = Annotated[Path, Option(help="The run folder. The same command again resumes it.")]
Sim = Annotated[str | None, Option(help="mujoco, or Isaac Lab's newton, physx or isaacsim.")]
Device = Annotated[str | None, Option(help="cpu or cuda. Isaac Lab defaults to cuda.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key; `wq tasks TASK` lists them."),
]
Policies = Annotated[list[Path], Argument(help="Policy files, or folders of them.")]
Folders = Annotated[list[Path], Argument(help="Run folders.")]
Task = Annotated[str, Option(help="A name from `wq tasks`.")]
Suite = Annotated[str, Option(help="cruise, nominal, robustness, wheels, or a suite file.")]
Episodes = Annotated[int | None, Option(help="Per scenario. The suite sets the default.")]
Workers = Annotated[int | None, Option(help="Evaluator processes. Default: as many as pay.")]


@app.command()
def sweep(
    name_or_file: Annotated[str, Argument(help="quickstart, velocity, or a sweep file.")],
    out: Out,
    sim: Sim = None,
    device: Device = None,
    overrides: Set = None,
) -> None:
    """Search a space of settings, and rank the trials."""
    _show(api.sweep(name_or_file, out, sim=sim, device=device, set=_parse(overrides)))


@app.command()
def train(
    task: Annotated[str, Argument(help="A name from `wq tasks`.")],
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
    _show(api.train(task, out, sim=sim, device=device, set=_parse(overrides), **budget))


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
    from results.tables import print_ranking

    print_ranking(api.rank(folders, every_checkpoint=every_checkpoint), format)


@app.command()
def report(
    folders: Folders,
    out: Annotated[Path | None, Option(help="Default: report.html in the first folder.")] = None,
) -> None:
    """Write one offline HTML page about one or more runs."""
    print(api.report(folders, out))


@app.command()
def replay(
    folder: Annotated[Path, Argument(help="A run folder.")],
    policy: Annotated[str | None, Option(help="A name or id. Default: the winner.")] = None,
    scenario: str | None = None,
    episode: int | None = None,
    out: Annotated[Path | None, Option(help="Default: replay.mp4 in the folder.")] = None,
    viewer: Annotated[bool, Option("--viewer", help="Open MuJoCo's viewer instead.")] = False,
) -> None:
    """Turn an episode, by default a policy's worst, into a video with its traces."""
    out = out or folder / "replay.mp4"
    played = api.replay(
        folder, policy=policy, scenario=scenario, episode=episode, out=out, viewer=viewer
    )
    print(played.caption if viewer else f"{played.caption}\n{out}")
    if not played.matches:
        row = played.row
        print(
            f"wq: the stored row differs ({row['outcome']}, score {row['score']:.3f}); episodes "
            "repeat exactly only in MuJoCo, on one CPU type and version set",
            file=sys.stderr,
        )


@app.command()
def check(
    policies: Policies,
    task: Task,
    suite: Suite,
    out: Out,
    episodes: Episodes = None,
    seed: int = 0,
    workers: Workers = None,
) -> None:
    """Test whether results hold at a fifth of the time step, and how a wheel rolls."""
    from evaluators.check import print_check
    from wq_lab.terminal import episode_counter

    with episode_counter() as on_progress:
        budget = {"episodes": episodes, "workers": workers}
        result = api.check(policies, task, suite, out, seed=seed, on_progress=on_progress, **budget)
    print_check(result)
    raise typer.Exit(0 if result.passed else 1)


@app.command()
def tasks(task: Annotated[str | None, Argument(help="List this task's keys.")] = None) -> None:
    """List the tasks, or one task's keys and defaults."""
    from wq_lab.terminal import print_keys, print_tasks

    print_keys(task) if task else print_tasks()


def _parse(overrides: list[str] | None) -> dict[str, Any]:
    from wq_common.config import parse_yaml

    values = {}
    for override in overrides or []:
        key, _, text = override.partition("=")
        if not text.strip():
            raise WqError(f"--set takes KEY=VALUE, got {override!r}")
        with blaming(f"--set {key}"):
            values[key.strip()] = parse_yaml(text)
    return values


def _show(result: api.Result) -> None:
    from results.tables import print_ranking

    print_ranking(result.ranking)
    if result.engine_gap:
        from results.engines import print_engine_gap

        print_engine_gap(result.engine_gap)
    if result.dropped:
        print(f"\n{result.dropped} more were dropped early, as clear losers.")
    if result.throughput:
        print(f"\n{result.throughput}")
    if result.best:
        print(f"\nWinner: {result.best}\nReport: {result.out / 'report.html'}")
    for problem in result.problems:
        print(f"wq: {problem}", file=sys.stderr)


def main() -> None:
    try:
        app(prog_name="wq")
    except (WqError, OSError) as error:
        sys.exit(f"wq: {error}")
