"""Reads a live Isaac Lab robot: its state, and those of its quantities that the engine enforces."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from wq_tasks.sims.port_trace import Build, Floats, Motion

ROBOTS = 16
XYZW_TO_WXYZ = [3, 0, 1, 2]
# Engines write "no limit" as various huge numbers. PhysX's speed is a million degrees a second.
_UNLIMITED = {"effort_limit_nm": 1e6, "speed_limit": 1e4}
_PLAIN = ("ImplicitActuator", "IdealPDActuator", "DCMotor", "DelayedPDActuator")
# Where an explicit actuator keeps a quantity: in Isaac Lab's own class, or in a part of Newton's.
_EXPLICIT = {
    "stiffness": ("stiffness", "controller", "kp"),
    "damping": ("damping", "controller", "kd"),
    "effort_limit_nm": ("actuator_effort_limit", "clamping", "max_effort"),
}
_DC_MOTOR = {
    "effort_limit_nm": ("actuator_effort_limit", "clamping", "max_motor_effort"),
    "saturation_effort_nm": ("_saturation_effort", "clamping", "saturation_effort"),
    "free_speed": ("actuator_velocity_limit", "clamping", "velocity_limit"),
}
# What Isaac Lab's `randomize_` events remember of the robot as they found it.
_REMEMBERED = {
    "default_mass": "body_mass_kg",
    "default_inertia": "body_inertia",
    "default_com": "body_com_b",
    "default_joint_stiffness": "stiffness",
    "default_joint_damping": "damping",
    "default_joint_armature": "armature",
    "default_joint_pos_limits": "joint_range",
    "default_viscous_joint_friction_coeff": "viscous_friction",
    "default_joint_friction_coeff": "friction_nm",
    "default_dynamic_joint_friction_coeff": "friction_nm",
}


def kept(tensor: torch.Tensor) -> Floats:
    return np.array(tensor[:ROBOTS].detach().cpu(), np.float64)


def motion(robot: Any) -> Motion:
    data = robot.data
    quat = kept(data.root_link_pose_w.torch)[:, 3:][:, XYZW_TO_WXYZ]
    linear, angular = np.hsplit(kept(data.root_com_vel_w.torch), 2)
    return Motion(quat, linear, angular, kept(data.joint_pos.torch), kept(data.joint_vel.torch))


def is_newton(core: Any) -> bool:
    return hasattr(core.cfg.sim.physics, "solver_cfg")


def actuator_kinds(robot: Any) -> tuple[NDArray[np.bool], NDArray[np.bool]]:
    """Return which joints are explicit, and which follow a law of their own."""
    from isaaclab.actuators import ImplicitActuatorCfg

    explicit, opaque = np.zeros((2, robot.num_joints), bool)
    for _, cfg, columns in _groups(robot):
        explicit[columns] = not isinstance(cfg, ImplicitActuatorCfg)
        opaque[columns] = _kind(cfg) not in _PLAIN
    return explicit, opaque


def as_drawn(core: Any, robot: Any, by_torque: NDArray[np.bool]) -> Build:
    """Return the robots as they are now. Actions set the torques of the joints `by_torque` (J,)."""
    from isaaclab.actuators import DCMotorCfg, DelayedPDActuatorCfg, ImplicitActuatorCfg

    data = robot.data
    tensors = {
        "body_mass_kg": data.body_mass,
        "body_inertia": data.body_inertia,
        "body_com_b": data.body_com_pos_b,
        "joint_range": data.joint_pos_limits,
        "armature": data.joint_armature,
        "stiffness": data.joint_stiffness,
        "damping": data.joint_damping,
        "effort_limit_nm": data.joint_effort_limits,
        "viscous_friction": data.joint_viscous_friction_coeff,
        # PhysX has another friction for a joint at rest, and Newton has only the one.
        "friction_nm": getattr(data, "joint_dynamic_friction_coeff", data.joint_friction_coeff),
        "static_friction_nm": data.joint_friction_coeff,
        "speed_limit": data.joint_vel_limits,
    }
    build = {key: _read(key, array.torch) for key, array in tensors.items()}
    none = np.full_like(build["armature"], np.inf)
    build |= {"saturation_effort_nm": none.copy(), "free_speed": none.copy()}
    build["delay_s"] = np.zeros_like(none)
    # An engine limits only the torque of its own servo.
    build["effort_limit_nm"][:, by_torque] = np.inf
    if is_newton(core):
        build["speed_limit"] = none
    for name, cfg, columns in _groups(robot):
        if isinstance(cfg, ImplicitActuatorCfg):
            continue
        places = _EXPLICIT | (_DC_MOTOR if isinstance(cfg, DCMotorCfg) else {})
        for key, place in places.items():
            absent = np.inf if key == "effort_limit_nm" else 0
            build[key][:, columns] = _parameter(robot, name, *place, absent)
        if isinstance(cfg, DelayedPDActuatorCfg):
            # Newton's actuators, which have no such buffer, always take the longest delay.
            buffer = getattr(robot.actuators[name], "positions_delay_buffer", None)
            steps = kept(buffer.time_lags)[:, None] if buffer else cfg.max_delay
            build["delay_s"][:, columns] = steps * core.physics_dt
    for key, huge in _UNLIMITED.items():
        build[key][build[key] >= huge] = np.inf
    return build


def as_built(core: Any, robot: Any, by_torque: NDArray[np.bool]) -> Build:
    """Return the robots less what stock events drew. A delay has a row for either extreme."""
    build = as_drawn(core, robot, by_torque)
    events = getattr(core, "event_manager", None)
    names = [name for mode in (events.active_terms if events else {}).values() for name in mode]
    # An event may have found the robot as an earlier one left it, when its rows differ.
    for term in (events.get_term_cfg(name).func for name in names if events):
        for attribute, key in _REMEMBERED.items():
            tensor = getattr(term, attribute, None)
            if tensor is not None and getattr(term, "asset", None) is robot:
                found = _read(key, tensor)
                build[key] = np.where(np.ptp(found, axis=0) == 0, found, build[key])
    build["delay_s"] = build["delay_s"][[0, 0]]
    for name, cfg, columns in _groups(robot):
        if hasattr(robot.actuators[name], "positions_delay_buffer"):
            ends = np.array([[cfg.min_delay], [cfg.max_delay]])
            build["delay_s"][:, columns] = ends * core.physics_dt
    return build


def _read(key: str, tensor: torch.Tensor) -> Floats:
    array = kept(tensor)
    if key == "body_inertia":
        return np.asarray(array[..., ::4].sum(-1))
    return array[..., :3] if key == "body_com_b" else array


def _groups(robot: Any) -> Iterator[tuple[str, Any, list[int]]]:
    for name, cfg in robot.cfg.actuators.items():
        yield name, cfg, np.asarray(robot.find_joints(cfg.joint_names_expr)[0]).tolist()


def _kind(cfg: Any) -> str:
    """Return the name of an actuator's class, if that is Isaac Lab's own."""
    kind = cfg.class_type
    path = str(kind) if isinstance(kind, str) else f"{kind.__module__}:{kind.__name__}"
    return path.rpartition(":")[2] if path.startswith("isaaclab.") else ""


def _parameter(
    robot: Any, group: str, own: str, part: str, name: str, absent: float
) -> Floats | float:
    from isaaclab.actuators import ActuatorBase
    from isaaclab.actuators.newton import read_group_parameter

    if isinstance(actuator := robot.actuators[group], ActuatorBase):
        return kept(getattr(actuator, own)) if hasattr(actuator, own) else absent
    try:
        values = kept(read_group_parameter(robot.actuators, group, part, name))
    except ValueError:
        return absent
    # A joint of the group that lacks the part reads as 0.
    return np.where(values == 0, absent, values)
