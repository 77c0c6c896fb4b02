"""Plays a run's policy over a grid of steady commands, for the report's pictures."""

from contextlib import closing
from itertools import product

import mujoco
import numpy as np

from wq_common.errors import WqError
from wq_evaluators.hardware.feet import Feet
from wq_evaluators.hardware.gait import Steps
from wq_evaluators.hardware.gauges import gauges_of
from wq_evaluators.hardware.motors import envelope_nm
from wq_evaluators.judging.judge import Exam, Judge, run_task
from wq_evaluators.judging.run_policies import load_stored
from wq_evaluators.suites.suite import Scenario, Suite
from wq_results.report.engineering.probe import Footfalls, Motor, Probe, Responses
from wq_results.store.run import Run
from wq_tasks.arrays import Backend
from wq_tasks.robots.actuators import Drives
from wq_tasks.task import Task
from wq_tasks.terms.objectives import COMMAND_AXES, Floats, Trace, command_ranges, velocities
from wq_tasks.terrain.ground import Plane, hardest

# The first half of an episode is for getting up to speed.
_EPISODE_S = 5.0
_EPISODES_WITHOUT_COMMANDS = 4


def probe(run: Run, policy_id: str) -> Probe | None:
    """Return None if it needs a file or a plugin that is gone, or a robot that has changed."""
    try:
        task = run_task(run)
        if task.model_id != run.read("episodes", ["model_id"], policy_id)[0][0].as_py():
            return None
        policy, commands = load_stored(run, policy_id, task.contract), _grid(task)
        scenarios = tuple(_scenario(task, index, each) for index, each in enumerate(commands))
        exam = Exam(task, Suite("probe", scenarios, 1))
        with closing(Judge(exam)) as judge:
            traces = list(judge.traces(policy, next(exam.batches(1))))
    except WqError:
        return None
    if not (sound := [trace for trace in traces if trace.outcome != "blew_up"]):
        return None
    reached = [
        velocities(trace)[trace.steps // 2 :].mean(0) if trace.completed else np.full(3, np.nan)
        for trace in traces
    ]
    feet = gauges_of(task).feet
    return Probe(
        _motors(task, sound),
        _footfalls(feet, sound) if feet else None,
        Responses(commands, np.array(reached)) if commands.any() else None,
    )


def _grid(task: Task) -> Floats:
    """Return commands (episodes, 3): forward speed against yaw rate, and against sideways speed."""
    if not (ranges := command_ranges(task.nominal)).any():
        return np.zeros((_EPISODES_WITHOUT_COMMANDS, 3))
    rest = np.clip(0, *ranges.T)
    forward, sideways, yaw = (
        np.linspace(middle, ends, 3).ravel() for middle, ends in zip(rest, ranges, strict=True)
    )
    planes = [*product(forward, rest[1:2], yaw), *product(forward, sideways, rest[2:])]
    return np.unique(planes, axis=0)


def _scenario(task: Task, index: int, command: Floats) -> Scenario:
    if not task.takes_commands:
        return Scenario(str(index), task.nominal, (), {}, hardest(task.terrain(task.nominal)))
    steady = {"episode_s": _EPISODE_S, "command.standing_fraction": 0.0} | {
        key: value
        for axis, value in zip(COMMAND_AXES, command.tolist(), strict=True)
        for end in ("low", "high")
        if (key := f"command.{axis}.{end}") in task.schema
    }
    steady["command.stop_after_s"] = 2 * _EPISODE_S
    return Scenario(str(index), {**task.nominal, **steady}, (), {}, Plane())


def _motors(task: Task, traces: list[Trace]) -> list[Motor]:
    robot = task.robot
    speed = np.concatenate([trace.signals.joint_vel[:-1] for trace in traces])
    load = np.concatenate([trace.effort.load for trace in traces])
    if not len(load):
        return []
    drives = Drives(robot.joints, Backend(), 1)
    most, least = envelope_nm(drives, speed)
    torque = load * np.where(load > 0, most, -least)
    stop = np.array([min(joint.free_speed, joint.speed_limit) for joint in robot.joints])
    reach = 1.1 * np.maximum(np.nan_to_num(stop, posinf=0.1), abs(speed).max(0))
    top = np.minimum(stop, 2 * reach)
    speeds = np.linspace(-top, top, 101)
    above, below = envelope_nm(drives, speeds)
    outline = np.stack([np.vstack([speeds, speeds[::-1]]), np.vstack([above, below[::-1]])], -1)
    return [
        Motor(
            name := robot.joints[column].name,
            bool(robot.model.joint(name).type[0] == mujoco.mjtJoint.mjJNT_SLIDE),
            speed[:, column],
            torque[:, column],
            load[:, column],
            outline[:, column],
            float(reach[column]),
        )
        for column in gauges_of(task).motors.columns.tolist()
    ]


def _footfalls(feet: Feet, traces: list[Trace]) -> Footfalls | None:
    """Show the second half of the fastest straight walk among those that lasted longest."""

    def fitness(trace: Trace) -> tuple[float, ...]:
        forward, *others = trace.signals.command[0]
        return trace.steps, -np.abs(others).sum(), forward

    if (trace := max(traces, key=fitness)).steps < 4:
        return None
    height_m, dt = feet.follow(trace)[0], trace.control_dt_s
    shown = np.arange(trace.steps // 2, trace.steps)[: round(_EPISODE_S / dt)]
    forward = trace.signals.command[0, 0]
    return Footfalls(
        f"Told to go {forward:.2g} m/s ahead, on flat ground." if forward else "",
        shown * dt,
        dict(zip(feet.names, height_m[:, shown], strict=True)),
        dict(zip(feet.names, Steps.of(height_m).aloft[:, shown], strict=True)),
    )
