"""Ties in the judge's own simulator: how far from training's engine it takes a right robot."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from wq_evaluators.port.finding import Finding
from wq_evaluators.port.gaps import TOLERANCE, Gap, Gaps
from wq_evaluators.port.quantities import in_order
from wq_evaluators.port.stepping import Stepper, Steps
from wq_onboard import frames
from wq_tasks.sims.mujoco_sim import MujocoSim
from wq_tasks.sims.port_trace import Engine, Motion, PortTrace
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane

_REFINEMENTS = (1, 2, 4, 8)
_HEIGHT_M = 100.0


def compare_judge(task: Task, trace: PortTrace, engine: Stepper, steps: Steps) -> Iterator[Finding]:
    """Step the same robot both ways. A gap that integration explains is only a note."""
    gaps = _gaps_from(engine, steps, trace)
    tried: dict[float, Gap] = {}
    for times in _REFINEMENTS:
        finer = replace(task, substeps=times * task.substeps)
        tried[1 / finer.physics_dt_s] = gap = gaps(finer)
        if gap.share <= TOLERANCE:
            break
    (rate, gap), best = next(iter(tried.items())), min(tried, key=lambda hz: tried[hz])
    if gap.share <= TOLERANCE:
        return
    detail = f"at {rate:g} Hz the judge's speeds part from the engine's by up to {gap.share:.0%}"
    detail += " of a step's motion"
    places = [*trace.joints, *[task.robot.base_body] * 2]
    if tried[best].share > TOLERANCE and (own := unexplained(task, trace, steps)).share > TOLERANCE:
        cause = "as a tendon's limit would cause, or a solver with too few iterations"
        yield Finding(
            places[own.place], "judge", f"{detail}; {own.share:.0%} is not integration, {cause}"
        )
        return
    servo = next((joint for joint in task.robot.joints if joint.name == places[gap.place]), None)
    if servo and (added := servo.servo_armature(task.physics_dt_s)):
        detail += f", as it steadies this stiff servo with an armature of {added:.3g}"
    if tried[best].share < 0.8 * gap.share:
        detail += f"; with physics_hz: {best:g}, by {tried[best].share:.0%}"
    yield Finding(places[gap.place], "time step", detail, fault=False)


def unexplained(task: Task, trace: PortTrace, steps: Steps) -> Gap:
    """Return the judge's gap from its own robot, integrated by the judge's own rule."""
    joints = in_order(task.robot, trace.joints)
    euler = Stepper(task.robot.model, joints, Engine(task.physics_dt_s, "euler"), task.control_dt_s)
    added = [joint.servo_armature(task.physics_dt_s) for joint in joints]
    build = steps.build | {"armature": steps.build["armature"] + added}
    return _gaps_from(euler, replace(steps, build=build), trace)(task)


def _gaps_from(stepper: Stepper, steps: Steps, trace: PortTrace) -> Callable[[Task], Gap]:
    """Return a function for the widest gap between a task's judge and this stepper."""
    end, free = stepper.land(steps)
    steps = replace(steps, end=end)[free]
    gaps = Gaps(steps, trace.control_dt_s)
    # Where in a step a joint is moved shifts it by half a step at most, which does not add up.
    return lambda task: gaps.worst(
        _judged(task, trace.joints, steps)._replace(joint_pos=steps.end.joint_pos)
    )[0]


def _judged(task: Task, joints: list[str], steps: Steps) -> Motion:
    """Return where the judge itself lands."""
    columns = [joints.index(joint.name) for joint in task.robot.joints]
    start, back = steps.start, np.argsort(columns)
    with closing(MujocoSim(task, Plane(), len(steps))) as sim:
        state, rotation = sim.state, frames.rotation_matrix(start.base_quat_w)
        state.base_pos_w[:, 2], state.base_quat_w[:] = _HEIGHT_M, start.base_quat_w
        state.com_lin_vel_w[:] = start.com_lin_vel_w
        state.base_ang_vel_b[:] = frames.to_base(rotation, start.base_ang_vel_w)
        state.joint_pos[:] = start.joint_pos[:, columns]
        state.joint_vel[:] = start.joint_vel[:, columns]
        sim.write(np.ones(len(steps), bool))
        for step in range(task.substeps):
            sent = steps.delayed_targets(step, task.substeps, task.physics_dt_s)
            sim.targets[:, step] = sent[:, columns]
        sim.step()
    spin_w = frames.to_world(frames.rotation_matrix(state.base_quat_w), state.base_ang_vel_b)
    pos, vel = state.joint_pos[:, back], state.joint_vel[:, back]
    return Motion(state.base_quat_w, state.com_lin_vel_w, spin_w, pos, vel)
