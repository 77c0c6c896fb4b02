"""Commands that look closely at a task, a policy or an episode."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wq_common.errors import WqError
from wq_common.files import locate
from wq_common.text import say
from wq_lab import api, exporting, porting, traces, tracking
from wq_lab.commands.options import (
    Episodes,
    Folder,
    Task,
    Workers,
)

app = typer.Typer()


@app.command()
def replay(
    folder: Annotated[str, Argument(help="A run folder.")],
    policy: Annotated[str | None, Option(help="A name or id. Default: the winner.")] = None,
    against: Annotated[
        str | None, Option(help="Another policy, to play the same episode beside it.")
    ] = None,
    scenario: str | None = None,
    episode: int | None = None,
    out: Annotated[str | None, Option(help="Default: replay.mp4 in the folder.")] = None,
    viewer: Annotated[bool, Option("--viewer", help="Open MuJoCo's viewer instead.")] = False,
) -> None:
    """Turn an episode, by default a policy's worst, into a video with its traces."""
    from wq_lab.terminal import episode_counter

    video = out or locate(folder) / "replay.mp4"
    with episode_counter("frames") as on_progress:
        played = api.replay(
            folder,
            policy=policy,
            scenario=scenario,
            episode=episode,
            out=video,
            viewer=viewer,
            against=against,
            on_progress=on_progress,
        )
    for side in played.sides:
        say(side.caption)
        if not side.matches:
            row = side.row
            print(
                f"wq: the stored row differs ({row['outcome']}, score {row['score']:.3f}); "
                "episodes repeat exactly only in MuJoCo, on one CPU type and version set",
                file=sys.stderr,
            )
    if not viewer:
        say(video)


@app.command()
def check(
    task: Task,
    policies: Annotated[list[str] | None, Argument(help="Policy files, or folders.")] = None,
    trace: Annotated[str | None, Option(help="A port.trace, from training.")] = None,
    suite: Annotated[str | None, Option(help="A suite to test the time step on.")] = None,
    out: Annotated[str | None, Option(help="The folder for its episodes.")] = None,
    episodes: Episodes = None,
    seed: int = 0,
    workers: Workers = None,
) -> None:
    """Test a task against a trace of training, or whether results hold at a finer time step.

    With --task alone, it drops the robot to test its model.
    """
    if trace:
        say(port := traces.check_port(task, trace, policies or ()))
        if not (port.passed and (suite or out)):
            raise typer.Exit(0 if port.passed else 1)
    if not (trace or policies or suite or out):
        from wq_evaluators.judging.check import drop, print_drop
        from wq_tasks.catalog import get_task

        print_drop(dropped := drop(get_task(task)))
        raise typer.Exit(0 if dropped.passed else 1)
    if not (policies and suite and out):
        raise WqError("give --trace, or policies with --suite and --out, or --task alone")
    from wq_evaluators.judging.check import print_check
    from wq_lab.terminal import episode_counter

    with episode_counter() as on_progress:
        budget = {"episodes": episodes, "workers": workers}
        result = api.check(policies, task, suite, out, seed=seed, on_progress=on_progress, **budget)
    print_check(result)
    raise typer.Exit(0 if result.passed else 1)


@app.command()
def tasks(
    task: Annotated[str | None, Argument(help="A name or a file, to list its keys.")] = None,
) -> None:
    """List the tasks, suites and sweeps, or one task's keys and defaults."""
    from wq_lab.terminal import print_keys, print_tasks

    print_keys(task) if task else print_tasks()


@app.command()
def init(
    model: Annotated[Path, Argument(help="An MJCF or URDF file.")],
    source: Annotated[
        Path | None,
        Option(
            "--from",
            help="An Isaac Lab or mjlab run folder, its env.yaml, or mjlab's ONNX; "
            "or a policy's folder of unitree_rl_lab or rl_sar.",
        ),
    ] = None,
    out: str = "task.yaml",
) -> None:
    """Draft a task file for your own robot, and list what only you can know."""
    from wq_tasks.files.drafting.init import left_out

    draft = porting.init(model, out, source=source)
    say(
        "\n- ".join([f"{out}{': settle and delete its `todo`' if draft.todo else ''}", *draft.todo])
    )
    if lacking := left_out(draft):
        say("\n- ".join(["Training on it differs from the run:", *lacking]))


@app.command()
def export(
    policy: Annotated[str, Argument(help="A policy file, or a run folder for its winner.")],
    out: Annotated[Path, Option(help="A new folder.")],
    task: Annotated[str | None, Option(help="A name or a file. Default: the run's.")] = None,
    format: Annotated[
        exporting.Format, Option(help="Our own runtime, or the C++ controller to write for.")
    ] = "python",
) -> None:
    """Write a policy with all that a robot's controller needs to run it."""
    say(exporting.export(policy, out, task=task, format=format))


@app.command()
def track(
    folder: Folder,
    to: Annotated[tracking.Tracker, Option(help="The tracker.")],
    out: Annotated[Path, Option(help="The folder for the tracker's files.")] = Path("tracking"),
    project: Annotated[str, Option(help="W&B's project, or MLflow's experiment.")] = "wq-lab",
    online: Annotated[
        bool, Option("--online", help="Send to your W&B account, or to MLFLOW_TRACKING_URI.")
    ] = False,
) -> None:
    """Export a finished or running folder to an experiment tracker, one run a trial."""
    say(tracking.track(folder, to, out, project=project, online=online))
