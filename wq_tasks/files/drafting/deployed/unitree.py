"""A task file from the `deploy.yaml` of unitree_rl_lab."""

from collections.abc import Mapping, Sequence
from typing import Any

import mujoco

from wq_tasks.files.drafting.deployed.motors import add_servos, by_joint, start_draft
from wq_tasks.files.drafting.draft import Draft, compact, finite
from wq_tasks.files.drafting.logged import Section

# Its names, and ours.
TERMS = {
    "base_ang_vel": "base_ang_vel",
    "projected_gravity": "projected_gravity",
    "velocity_commands": "command",
    "joint_pos": "joint_pos_abs",
    "joint_pos_rel": "joint_pos",
    "joint_vel_rel": "joint_vel",
    "last_action": "last_action",
    "gait_phase": "clock",
}
ACTIONS = {"JointPositionAction": "position", "JointVelocityAction": "velocity"}
COMMANDS = {"lin_vel_x": "forward_m_s", "lin_vel_y": "sideways_m_s", "ang_vel_z": "yaw_rate_rad_s"}


def from_unitree(config: Mapping[str, Any], model: mujoco.MjModel) -> Draft:
    given = Section(config)
    draft, joints = start_draft(model, given["joint_ids_map"], given["step_dt"])
    motors = draft.document["robot"]["motor_order"]
    add_servos(
        draft,
        default_pose=by_joint("default_joint_pos", given["default_joint_pos"], joints),
        **{key: by_joint(key, given[key], motors) for key in ("stiffness", "damping")},
    )
    draft.todo.append(
        "deploy.yaml holds no torque limits; the model's apply, or robot.effort_limit"
    )
    draft.notes.append("unitree_rl_lab's own exporter rounds every number to three figures.")
    _add_actions(draft, given.part("actions"), joints, given["default_joint_pos"])
    _add_observations(draft, given.part("observations"), joints)
    if ranges := given.part("commands").part("base_velocity").part("ranges"):
        draft.document["commands"] = {ours: ranges[theirs] for theirs, ours in COMMANDS.items()}
        # The controller takes a yaw rate from the joystick, however training chose it.
        ranges.excuse("heading")
    draft.todo += given.unaccounted()
    return draft


def _add_actions(draft: Draft, terms: Section, joints: list[str], pose: Sequence[float]) -> None:
    """The controller sends action i to joint i, and only counts a term's `joint_ids`."""
    actions, first = draft.document.setdefault("actions", []), 0
    for name, term in terms.parts():
        if name not in ACTIONS:
            continue
        ids = term.take("joint_ids")
        # A slice of everything is saved as three nulls.
        count = len(joints) if not ids or None in ids else len(ids)
        names, rest = joints[first : first + count], pose[first : first + count]
        if ids and None not in ids and list(ids) != list(range(first, first + count)):
            draft.todo.append(
                f"{name} was trained on the joints {ids}, but the controller sends it to "
                f"{first} to {first + count - 1}, as this file does"
            )
        entry: dict[str, Any] = {"drive": ACTIONS[name], "joints": names}
        scale, offset = term.take("scale") or [1.0] * count, term.take("offset") or [0.0] * count
        entry["scale"] = compact(by_joint(f"{name}.scale", scale, names), names)
        if list(offset) != (list(rest) if ACTIONS[name] == "position" else [0] * count):
            entry["offset"] = compact(by_joint(f"{name}.offset", offset, names), names)
        if clip := term.take("clip"):
            entry["clip"] = compact(by_joint(f"{name}.clip", [*map(finite, clip)], names), names)
        term.excuse("joint_names")
        actions.append(entry)
        first += count


def _add_observations(draft: Draft, terms: Section, joints: list[str]) -> None:
    observations, scale_first = draft.document.setdefault("observations", []), False
    for name in terms:
        # Each of these two holds from where it stands.
        if name == "scale_first":
            scale_first = terms[name]
        elif name == "use_gym_history":
            draft.document["history"] = {"layout": "time" if terms[name] else "term"}
        elif name.removeprefix("keyboard_") in TERMS:
            entry = _observation(TERMS[name.removeprefix("keyboard_")], terms[name], joints)
            if scale_first and "clip" in entry:
                _clip_before_scaling(draft, name, entry)
            observations.append(entry)
        else:
            terms.part(name).settle()
            draft.todo.append(f"observation {name} has no term here")


def _observation(ours: str, term: Section, joints: list[str]) -> dict[str, Any]:
    entry: dict[str, Any] = {"term": ours}
    params = term.part("params")
    params.excuse("command_name")
    if ours == "clock":
        entry["params"] = {"period_s": params["period"]}
    if (asset := params.take("asset_cfg")) and ours.startswith("joint"):
        ids = asset.get("joint_ids")
        entry |= {"joints": [joints[index] for index in ids]} if ids and None not in ids else {}
    if (scale := term.take("scale")) and set(scale) != {1}:
        entry["scale"] = scale if len(set(scale)) > 1 else scale[0]
    if clip := term.take("clip"):
        entry["clip"] = finite(clip)
    if (frames := term.take("history_length") or 1) > 1:
        entry["history"] = frames
    return entry


def _clip_before_scaling(draft: Draft, name: str, entry: dict[str, Any]) -> None:
    if isinstance(scale := entry.get("scale", 1), list) or not scale:
        draft.todo.append(f"{name} is clipped to {entry.pop('clip')} once scaled; give its clip")
    else:
        entry["clip"] = sorted(end / scale for end in entry["clip"])
