"""Isaac Lab's observations, commands, terminations and rewards, as ours."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wq_common.errors import unknown
from wq_tasks import registry
from wq_tasks.files.draft import Draft, finite

type Cfg = Mapping[str, Any]

OBSERVATIONS = {
    "base_ang_vel": "base_ang_vel",
    "base_lin_vel": "base_lin_vel",
    "base_pos_z": "base_height",
    "projected_gravity": "projected_gravity",
    "joint_pos": "joint_pos_abs",
    "joint_pos_rel": "joint_pos",
    "joint_vel": "joint_vel",
    "joint_vel_rel": "joint_vel",
    "last_action": "last_action",
    "generated_commands": "command",
}
REWARDS = {
    "track_lin_vel_xy_exp": "track_lin_vel",
    "track_ang_vel_z_exp": "track_yaw_rate",
    "is_alive": "alive",
    "is_terminated": "termination",
    "base_height_l2": "height",
    "flat_orientation_l2": "tilt",
    "lin_vel_z_l2": "vertical_speed",
    "ang_vel_xy_l2": "roll_pitch_rate",
    "joint_torques_l2": "torque",
    "joint_acc_l2": "joint_acc",
    "joint_vel_l2": "joint_speed",
    "joint_deviation_l1": "joint_deviation",
    "joint_pos_limits": "joint_limits",
    "action_rate_l2": "action_rate",
}
_VARIANCES = {
    "track_lin_vel": "reward.lin_vel_variance",
    "track_yaw_rate": "reward.yaw_rate_variance",
}


def entries(section: Cfg | None, key: str) -> Iterator[tuple[str, Cfg]]:
    """Yield a section's terms, which have `key`, and not its options or what is switched off."""
    return (
        (n, term)
        for n, term in (section or {}).items()
        if isinstance(term, Mapping) and key in term
    )


def short_name(qualified: str) -> str:
    return qualified.rpartition(":")[2]


def patterns(given: str | Sequence[str], preserve_order: bool = False) -> list[str]:
    """Return patterns that select as Isaac Lab does: in the robot's order, unless told not to."""
    listed = [given] if isinstance(given, str) else list(given)
    return listed if preserve_order else ["|".join(listed)]


def _ours(term: Cfg, stock: Mapping[str, str], known: Mapping[str, Any]) -> dict[str, Any] | None:
    """Return the start of our entry: for a stock function, or one that the user has registered."""
    name = short_name(term["func"])
    if term["func"].startswith("isaaclab.envs.mdp") and name in stock:
        return {"term": stock[name]}
    registry.load_plugins()
    if name not in known or not registry.is_custom(known[name]):
        return None
    params = {k: v for k, v in term["params"].items() if not isinstance(v, Mapping)}
    return {"term": name, **({"params": params} if params else {})}


def _joints(term: Cfg, joints: Sequence[str]) -> dict[str, list[str]]:
    asset = term["params"].get("asset_cfg") or {}
    if asset.get("joint_names") is not None:
        return {"joints": patterns(asset["joint_names"], asset.get("preserve_order", False))}
    # A slice is logged as its three bounds, of which some are None.
    ids = asset.get("joint_ids")
    if isinstance(ids, list) and None not in ids:
        return {"joints": [joints[index] for index in ids]}
    chosen = list(joints[slice(*ids) if isinstance(ids, list) else ids or slice(None)])
    return {} if chosen == list(joints) else {"joints": chosen}


def add_observations(draft: Draft, env: Cfg, joints: Sequence[str], groups: Sequence[str]) -> None:
    observations = draft.document["observations"] = []
    for group_name in groups:
        if not (group := env["observations"].get(group_name)):
            raise unknown("observation group", group_name, env["observations"])
        if group.get("history_length") and (
            group.get("history_order") == "time" or not group.get("flatten_history_dim", True)
        ):
            draft.document["history"] = {"layout": "time"}
            if len(groups) > 1:
                draft.todo.append(f"group {group_name} is laid out by time, beside other groups")
        for name, term in entries(group, "func"):
            label = f"{group_name}_{name}" if len(groups) > 1 else name
            entry = _observation(draft, env, label, term) | _joints(term, joints)
            frames = group.get("history_length")
            frames = term.get("history_length") if frames is None else frames
            entry |= {"history": frames} if frames and frames > 1 else {}
            noise = _noise(
                draft, label, term.get("noise") if group.get("enable_corruption") else None
            )
            entry |= {"noise": noise} if noise or entry["term"] in registry.SENSOR_NOISE else {}
            observations.append(entry)


def _observation(draft: Draft, env: Cfg, name: str, term: Cfg) -> dict[str, Any]:
    entry, params = _ours(term, OBSERVATIONS, registry.OBSERVATIONS), term["params"]
    if entry is None:
        draft.todo.append(f"observation {name} is {term['func']}; register a term that equals it")
        entry = {"term": short_name(term["func"])}
    elif term.get("modifiers"):
        draft.todo.append(f"observation {name} has modifiers; register a term that includes them")
    elif entry["term"] == "command" and not _velocity_ranges(
        env["commands"][params["command_name"]]
    ):
        draft.todo.append(f"observation {name} reads a command that is not a velocity")
    elif params.get("action_name") and len(list(entries(env["actions"], "class_type"))) > 1:
        draft.todo.append(f"observation {name} reads one action term; `last_action` reads them all")
    if term.get("delay_max_lag"):
        draft.notes.append(f"Observation {name} is delayed in training; see delay.sensor_steps.")
    entry |= {} if name == entry["term"] else {"name": name}
    entry |= {} if term.get("clip") is None else {"clip": finite(term["clip"])}
    if (scale := term.get("scale")) is not None:
        # A live environment has turned it into a tensor.
        entry["scale"] = scale.tolist() if hasattr(scale, "tolist") else scale
    return entry


def _noise(draft: Draft, name: str, noise: Cfg | None) -> float:
    match noise:
        case None:
            return 0.0
        case {
            "operation": "add",
            "n_min": int() | float() as low,
            "n_max": int() | float() as high,
        }:
            return (high - low) / 2
        case {"operation": "add", "std": int() | float() as std}:
            draft.notes.append(f"Observation {name} has uniform noise here, of the same variance.")
            return round(math.sqrt(3) * std, 6)
    draft.notes.append(f"The noise of observation {name} is left out.")
    return 0.0


def _velocity_ranges(command: Cfg) -> dict[str, list[float]]:
    names = {"lin_vel_x": "forward_m_s", "lin_vel_y": "sideways_m_s", "ang_vel_z": "yaw_rate_rad_s"}
    ranges = command.get("ranges") or {}
    return (
        {ours: list(ranges[name]) for name, ours in names.items()}
        if ranges.keys() >= names.keys()
        else {}
    )


def add_commands(draft: Draft, env: Cfg) -> None:
    for _, command in entries(env.get("commands"), "class_type"):
        if ranges := _velocity_ranges(command):
            draft.document["commands"] = ranges | {
                "standing_fraction": command.get("rel_standing_envs", 0),
                "period_s": min(sum(command["resampling_time_range"]) / 2, 1000),
            }
            if command.get("heading_command"):
                draft.notes.append("Yaw rates are drawn here, not steered towards a heading.")


def add_terminations(draft: Draft, env: Cfg) -> None:
    ends: dict[str, Any] = {}
    for name, term in entries(env.get("terminations"), "func"):
        kind, params = short_name(term["func"]), term["params"]
        if kind == "bad_orientation":
            ends["tilt_deg"] = round(math.degrees(params["limit_angle"]), 6)
        elif kind == "root_height_below_minimum":
            ends["height_m"] = params["minimum_height"]
        elif kind == "illegal_contact":
            ends.setdefault("also", []).append("base_contact")
            draft.notes.append(f"Termination {name} is taken to mean the base on the ground.")
        elif own := _ours(term, {}, registry.TERMINATIONS):
            ends.setdefault("also", []).append(own)
        elif not term.get("time_out"):
            draft.notes.append(f"Termination {name} is left out.")
    if "tilt_deg" not in ends:
        draft.notes.append("It has no limit on tilt; here a robot on its side has fallen.")
    draft.document["terminations"] = {"tilt_deg": 80} | ends


def add_rewards(draft: Draft, env: Cfg, joints: Sequence[str]) -> None:
    rewards = draft.document["rewards"] = {}
    for name, term in entries(env.get("rewards"), "func"):
        if not (entry := _ours(term, REWARDS, registry.REWARDS)):
            draft.notes.append(f"Reward {name} is left out, which matters only to train here.")
            continue
        if entry["term"] in _VARIANCES:
            draft.document["set"][_VARIANCES[entry["term"]]] = round(term["params"]["std"] ** 2, 9)
        if entry["term"] == "height":
            entry["params"] = {"target_m": term["params"]["target_height"]}
        rewards[name] = entry | {"weight": term["weight"]} | _joints(term, joints)
