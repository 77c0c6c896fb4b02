"""A task file from the configuration of an Isaac Lab manager-based task, given as plain data.

That is `cfg.to_dict()`, or what Isaac Lab logs of it as `params/env.yaml`.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from wq_common.config import parse_yaml
from wq_common.errors import WqError
from wq_tasks.files import isaac_terms
from wq_tasks.files.draft import Draft, compact, finite
from wq_tasks.files.isaac_terms import Cfg, entries, patterns, short_name
from wq_tasks.files.schema import per_joint, select

_DRIVES = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
# Isaac Lab 2 and 3 name these differently, and the smallest one binds.
_EFFORT_KEYS = ("effort_limit", "effort_limit_sim", "actuator_effort_limit", "joint_effort_limit")
_PLAIN_ACTUATORS = ("ImplicitActuator", "IdealPDActuator")
_NEAR_ACTUATORS = ("DCMotor", "DelayedPDActuator", "RemotizedPDActuator")


def read_logged(path: Path) -> Any:
    """Return a YAML file that Isaac Lab logged. Its Python tags are dropped, never run."""
    return parse_yaml(re.sub(rb"!!python/\S*", b"", path.read_bytes()))


def robot_cfg(env: Cfg) -> Cfg:
    """Return the articulation that the actions drive."""
    assets = {term.get("asset_name") for _, term in entries(env.get("actions"), "class_type")}
    if len(assets) != 1:
        raise WqError("it is not a manager-based task whose actions drive one robot")
    robot: Cfg = env["scene"][assets.pop()]
    return robot


def uses_newton(env: Cfg) -> bool:
    return "newton" in str((env["sim"].get("physics") or {}).get("class_type")).lower()


def from_isaac(env: Cfg, joints: Sequence[str], groups: Sequence[str] = ("policy",)) -> Draft:
    """Draft all but `robot.model` and `action_clip`, which is the agent's `clip_actions`.

    `joints` is in the articulation's order. `groups` are the observation groups that the actor
    reads.
    """
    draft, robot, physics_hz = Draft(), robot_cfg(env), 1 / env["sim"]["dt"]
    draft.document = {
        "robot": _robot(draft, robot, joints),
        "control_hz": round(physics_hz / env["decimation"], 9),
        "physics_hz": round(physics_hz, 9),
        "actions": list(_actions(draft, env, joints)),
        "set": {"episode_s": min(env["episode_length_s"], 120), **_events(draft, env, robot)},
    }
    isaac_terms.add_observations(draft, env, joints, groups)
    isaac_terms.add_commands(draft, env)
    isaac_terms.add_terminations(draft, env)
    isaac_terms.add_rewards(draft, env, joints)
    if (env["scene"].get("terrain") or {}).get("terrain_type", "plane") != "plane":
        draft.document["terrain"] = "rough"
        draft.notes.append("Its terrain is replaced by our own bumps and slopes.")
    draft.document["set"] = draft.document.pop("set")
    return draft


def joint_values(given: Any, names: Sequence[str]) -> dict[str, Any]:
    if given is None:
        return {}
    return per_joint(given if isinstance(given, Mapping) else {".*": given}, names)


def _robot(draft: Draft, robot: Cfg, joints: Sequence[str]) -> dict[str, Any]:
    values: dict[str, dict[str, float]] = {
        "stiffness": {},
        "damping": dict.fromkeys(joints, 0.0),
        "effort_limit": {},
        "armature": {},
    }
    for name, actuator in entries(robot.get("actuators"), "joint_names_expr"):
        names = select(patterns(actuator["joint_names_expr"]), joints)
        kind = short_name(actuator["class_type"])
        if kind in _NEAR_ACTUATORS:
            draft.notes.append(f"Actuator {name} is a {kind}; here it is a PD with a torque limit.")
        elif kind not in _PLAIN_ACTUATORS:
            draft.todo.append(f"actuator {name} is a {kind}; give PD gains that stand in for it")
        for key in ("stiffness", "damping", "armature"):
            values[key] |= (found := joint_values(actuator.get(key), names))
            if key != "armature" and len(found) < len(names):
                draft.todo.append(f"actuator {name} takes its {key} from the USD; give robot.{key}")
        limits = [joint_values(actuator.get(key), names) for key in _EFFORT_KEYS]
        for joint in names:
            if given := [limit[joint] for limit in limits if joint in limit]:
                values["effort_limit"][joint] = min(finite(given))
        if any(joint_values(actuator.get("friction"), names).values()):
            draft.notes.append(f"Actuator {name} has joint friction; here the model's applies.")
    state = robot["init_state"]
    pose = {name: x for name, x in joint_values(state["joint_pos"], joints).items() if x}
    section: dict[str, Any] = {"joints": list(joints), "default_pose": pose}
    section |= {key: compact(found, joints) for key, found in values.items() if found}
    section |= {"spawn_height_m": state["pos"][2]} if state["pos"][2] > 0 else {}
    properties = (robot.get("spawn") or {}).get("articulation_props") or []
    for each in [properties] if isinstance(properties, Mapping) else properties:
        if False in (each.get("enabled_self_collisions"), each.get("self_collision_enabled")):
            section["self_collisions"] = False
    return section


def _actions(draft: Draft, env: Cfg, joints: Sequence[str]) -> Iterator[dict[str, Any]]:
    for name, term in entries(env["actions"], "class_type"):
        kind = short_name(term["class_type"])
        if kind not in _DRIVES or not term["class_type"].startswith("isaaclab."):
            draft.todo.append(
                f"action {name} is a {kind}; only position and speed targets exist here"
            )
            continue
        chosen = patterns(term["joint_names"], term.get("preserve_order", False))
        names = select(chosen, joints)
        ones, zeros = dict.fromkeys(names, 1.0), dict.fromkeys(names, 0.0)
        scale = compact(ones | joint_values(term["scale"], names), names)
        entry = {"drive": _DRIVES[kind], "joints": chosen, "scale": scale}
        if not term.get("use_default_offset", True):
            entry["offset"] = compact(zeros | joint_values(term.get("offset"), names), names)
        if clip := joint_values(term.get("clip"), names):
            entry["clip"] = compact({joint: finite(ends) for joint, ends in clip.items()}, names)
        yield entry


def _events(draft: Draft, env: Cfg, robot: Cfg) -> dict[str, Any]:
    # Quaternions were wxyz until Isaac Lab 3, which also brought `sim.physics`.
    rot = list(robot["init_state"]["rot"])
    w, x, y, z = rot[3:] + rot[:3] if "physics" in env["sim"] else rot
    if math.hypot(x, y) > 0.05:
        draft.todo.append("init_state.rot tilts the base; here a robot starts with its z axis up")
    yaw_rad = [0.0, 0.0]
    settings: dict[str, Any] = {"push.speed_m_s": 0.0}
    for name, term in entries(env.get("events"), "func"):
        kind, params = short_name(term["func"]), term["params"]
        if kind == "reset_root_state_uniform":
            yaw_rad = params["pose_range"].get("yaw", yaw_rad)
        elif kind == "randomize_rigid_body_material":
            settings["physics.friction"] = list(params["static_friction_range"])
        elif kind == "push_by_setting_velocity" and term.get("interval_range_s"):
            settings["push.speed_m_s"] = max(map(abs, params["velocity_range"].get("x", [0])))
            settings["push.interval_s"] = list(term["interval_range_s"])
        else:
            draft.notes.append(f"Event {name} is left out; see the keys of `set`.")
    heading = math.remainder(2 * math.atan2(z, w), math.tau)
    return settings | {"reset.yaw_deg": [round(math.degrees(heading + end), 1) for end in yaw_rad]}
