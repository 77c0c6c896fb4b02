"""The judge's robot as the quantities that a trace has of training's."""

import mujoco
import numpy as np

from wq_tasks.robots import Robot
from wq_tasks.robots.actuators import Joint
from wq_tasks.sims.port_trace import Build, Floats, PortTrace

# What a finding calls each.
CAUSES = {
    "stiffness": "stiffness",
    "damping": "damping",
    "effort_limit_nm": "effort limit",
    "speed_limit": "speed limit",
    "saturation_effort_nm": "saturation effort",
    "free_speed": "free speed",
    "armature": "armature",
    "friction_nm": "friction",
    "viscous_friction": "viscous friction",
    "delay_s": "delay",
    "spring": "spring",
    "body_mass_kg": "mass",
    "body_inertia": "inertia",
    "body_com_b": "centre of mass",
    "gravity": "gravity",
}
OF_DRIVES = (
    "stiffness", "damping", "effort_limit_nm", "speed_limit", "saturation_effort_nm", "free_speed"
)  # fmt: skip


def in_order(robot: Robot, names: list[str]) -> list[Joint]:
    return sorted(robot.joints, key=lambda joint: names.index(joint.name))


def quantities(robot: Robot, joints: list[str]) -> Build:
    """Return a `Build` with no axis of robots, and with the model's bodies, the world among them.

    It also has each joint's `spring`, and `gravity` (1,).
    """
    model, drives = robot.model, in_order(robot, joints)
    ids = [model.joint(name).id for name in joints]
    dofs = model.jnt_dofadr[ids]
    build = {key: np.array([getattr(each, key) for each in drives], float) for key in OF_DRIVES}
    return build | {
        "delay_s": np.array([np.mean(each.delay_s) for each in drives]),
        "armature": model.dof_armature[dofs],
        "friction_nm": model.dof_frictionloss[dofs],
        "viscous_friction": model.dof_damping[dofs],
        "spring": model.jnt_stiffness[ids],
        "joint_range": np.where(model.jnt_limited[ids, None], model.jnt_range[ids], [-1e9, 1e9]),
        "body_mass_kg": model.body_mass.copy(),
        "body_inertia": model.body_inertia.sum(1),
        "body_com_b": model.body_ipos.copy(),
        "gravity": -model.opt.gravity[2:],
    }


def as_flown(ours: Build, model: mujoco.MjModel, trace: PortTrace, drawn: Build) -> Build:
    """Return our robot for each flight, with whatever randomisation added to training's.

    Where training's robot as built is only known to lie in a range, ours stands for it if it does.
    """
    flown = {key: np.repeat(x[None], len(drawn["armature"]), 0) for key, x in ours.items()}
    bodies = same_bodies(model, trace)
    for key in ours.keys() & drawn.keys() - {"joint_range"}:
        here, there = (list(bodies), list(bodies.values())) if "body" in key else [slice(None)] * 2
        built = trace.built[key][:, there]
        nearest = ours[key][here].clip(built.min(0), built.max(0))
        flown[key][:, here] += _excess(drawn[key][:, there], nearest)
    return flown


def same_bodies(model: mujoco.MjModel, trace: PortTrace) -> dict[int, int]:
    """Return the trace's index of each of the model's bodies that it has by name, and the base."""
    names = {index: model.body(index).name for index in range(1, model.nbody)}
    found = {index: trace.bodies.index(n) for index, n in names.items() if n in trace.bodies}
    return found if 0 in found.values() else {1: 0} | found


def _excess(drawn: Floats, built: Floats) -> Floats:
    return np.subtract(drawn, built, out=np.zeros_like(drawn), where=np.isfinite(drawn + built))
