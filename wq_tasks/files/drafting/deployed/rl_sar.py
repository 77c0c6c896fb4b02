"""A task file from a policy's `config.yaml` of rl_sar, and its robot's `base.yaml`."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import mujoco

from wq_common.config import read_yaml
from wq_common.errors import WqError, blaming
from wq_tasks.files.drafting.deployed.motors import add_servos, by_joint, start_draft
from wq_tasks.files.drafting.draft import Draft, compact
from wq_tasks.files.drafting.logged import Section

# Its names, and ours. It also has `lin_vel`, which none of its programs ever fills in.
TERMS = {
    "ang_vel": "base_ang_vel",
    "gravity_vec": "projected_gravity",
    "commands": "command",
    "dof_pos": "joint_pos",
    "dof_vel": "joint_vel",
    "actions": "last_action",
}
SCALES = {
    "base_ang_vel": "ang_vel_scale",
    "command": "commands_scale",
    "joint_pos": "dof_pos_scale",
    "joint_vel": "dof_vel_scale",
}
_USUAL_PERIOD_S = 0.02


def reach(term: str, action_clip: float) -> float:
    """Return how far from zero a term gets, in SI units. A clip past that is as good as none."""
    return {"projected_gravity": 1, "command": 10, "last_action": action_clip}.get(term, 100)


def from_rl_sar(config: Mapping[str, Any], path: Path, model: mujoco.MjModel) -> Draft:
    if len(config) > 1:
        raise WqError(f"it has the keys {', '.join(map(str, config))}; expected one ROBOT/NAME")
    ((key, own),) = config.items()
    base = _base(path, key.partition("/")[0])
    # The controller's loops are timed before it reads a policy's file.
    period_s = base["dt"] * base["decimation"] if base else _USUAL_PERIOD_S
    given = Section(base | own)
    draft, joints = start_draft(
        model, given["joint_mapping"], period_s, base.get("joint_names", ())
    )
    if not base:
        draft.todo.append("No base.yaml lies above it, so control_hz is a guess")
    theirs = {"default_pose": "default_dof_pos", "stiffness": "rl_kp", "damping": "rl_kd"}
    theirs |= {"effort_limit": "torque_limits"}
    add_servos(draft, **{ours: by_joint(key, given[key], joints) for ours, key in theirs.items()})
    wheels = [joints[index] for index in given.get("wheel_indices") or []]
    scale = by_joint("action_scale", given["action_scale"], joints)
    runs = [(wheel, list(run)) for wheel, run in groupby(joints, wheels.__contains__)]
    draft.document["actions"] = [
        {
            "drive": "velocity" if wheel else "position",
            "joints": names,
            "scale": compact({name: scale[name] for name in names}, names),
        }
        for wheel, names in runs
    ]
    lower, upper = (given.get(f"clip_actions_{end}") or [] for end in ("lower", "upper"))
    if len(clips := {*upper, *(-end for end in lower)}) > 1:
        draft.todo.append("clip_actions differs by joint or by side, and action_clip is one number")
    if lower and upper:
        draft.document["action_clip"] = max(clips)
    _add_observations(draft, given, wheels)
    _add_history(draft, given)
    given.excuse("dt decimation fixed_k? joint_*names model_name num_* *_scale default_commands")
    draft.todo += given.unaccounted()
    return draft


def _base(config: Path, robot: str) -> dict[str, Any]:
    """A policy's name may have a folder in it."""
    for path in (folder / "base.yaml" for folder in config.resolve().parents[:3]):
        if path.is_file():
            with blaming(path):
                return dict(read_yaml(path).get(robot) or {})
    return {}


def _add_observations(draft: Draft, given: Section, wheels: list[str]) -> None:
    observations, clip = draft.document.setdefault("observations", []), given["clip_obs"]
    joints = draft.document["robot"]["joints"]
    for name in given["observations"]:
        if name == "lin_vel":
            observations.append({"term": "base_lin_vel", "scale": given["lin_vel_scale"]})
            draft.todo.append(
                "rl_sar gives the policy zeros for lin_vel; this file, the true speed"
            )
            continue
        if (ours := TERMS.get(name)) is None:
            draft.todo.append(f"observation {name} has no term here")
            continue
        scale = given[SCALES[ours]] if ours in SCALES else 1
        sizes = {abs(factor) for factor in (scale if isinstance(scale, list) else [scale])}
        if ours == "joint_pos" and wheels:
            scale = {joint: 0 if joint in wheels else scale for joint in joints}
        entry: dict[str, Any] = {"term": ours} | ({} if scale == 1 else {"scale": scale})
        if clip < max(sizes) * reach(ours, draft.document.get("action_clip", 100)):
            entry["clip"] = [-clip / max(sizes), clip / max(sizes)]
            if len(sizes) > 1:
                draft.todo.append(f"clip_obs holds {name} to {clip} once scaled; check its clip")
        observations.append(entry)
        if ours == "command":
            draft.document["commands"] = {"forward_m_s": [-1, 1], "yaw_rate_rad_s": [-1, 1]}
            draft.todo.append("rl_sar holds no ranges of the commands; these are guesses")


def _add_history(draft: Draft, given: Section) -> None:
    ages, layout = (
        given.get("observations_history") or [0],
        given.get("observations_history_priority"),
    )
    if ages == [0]:
        return
    order = "newest_first" if ages[0] == 0 else "oldest_first"
    history = {"length": len(ages), "layout": layout, "order": order, "start": "zeros"}
    draft.document["history"] = history
    if ages != sorted(range(len(ages)), reverse=order == "oldest_first"):
        draft.todo.append(f"observations_history is {ages}, but a history here has every frame")
