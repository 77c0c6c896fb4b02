"""The command that fits a task's joints to a real robot."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from wq_common.errors import WqError, blaming
from wq_common.text import say
from wq_lab import calibrating
from wq_lab.commands.options import Task

app = typer.Typer()

_Gain = Annotated[
    str | None, Option(help="The log's: a number, or {pattern: number}. Default: the task's.")
]


@app.command()
def calibrate(
    task: Task,
    out: Annotated[str, Option(help="A new task file, or with --signal a new CSV.")],
    log: Annotated[str | None, Argument(help="Angles and targets: .npz, CSV or Parquet.")] = None,
    signal: Annotated[bool, Option("--signal", help="Write targets to record a log with.")] = False,
    stiffness: _Gain = None,
    damping: _Gain = None,
    upside_down: Annotated[bool, Option("--upside-down", help="It lies on its back.")] = False,
    rate_hz: Annotated[float | None, Option(help="Rows a second, in place of its time.")] = None,
) -> None:
    """Fit joints' armature, friction and delay to a log of the robot with its base fixed."""
    from wq_common.yaml_reader import parse_yaml

    if signal == (log is not None):
        raise WqError("give a log to fit, or --signal for targets to record one with")
    held: dict[str, Any] = {"upside_down": upside_down}
    for key, text in (("stiffness", stiffness), ("damping", damping)):
        with blaming(f"--{key}"):
            held[key] = None if text is None else parse_yaml(text)
    if log is None:
        calibrating.calibration_signal(task, out, **held)
        say(f"{out}: fix the base, bring the robot to its default pose, and stay by its stop")
        return
    from wq_evaluators.calibration.result import print_calibration

    def show(error_rad: float) -> None:
        print(f"fitting: {error_rad:.4f} rad", file=sys.stderr, flush=True)

    print_calibration(calibrating.calibrate(log, task, out, rate_hz=rate_hz, on_step=show, **held))
    say(f"{out}\n{Path(out).with_suffix('.png')}")
