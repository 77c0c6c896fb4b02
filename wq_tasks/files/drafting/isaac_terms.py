"""How Isaac Lab and mjlab name terms and joints, and their terminations and rewards as ours."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from wq_tasks import registry
from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.plugins import load_plugins

type Cfg = Mapping[str, Any]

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


def patterns(given: str | Sequence[str], preserve_order: bool = False) -> list[str]:
    """Return patterns that select as Isaac Lab does: in the robot's order, unless told not to."""
    listed = [given] if isinstance(given, str) else list(given)
    return listed if preserve_order else ["|".join(listed)]


def our_term(
    source: Source, term: Section, stock: Mapping[str, str], known: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Return the start of our entry: for a stock function, or one that the user has registered."""
    name = term["func"].rpartition(":")[2]
    if term["func"].startswith(f"{source.trainer}.envs.mdp") and name in stock:
        return {"term": stock[name]}
    load_plugins()
    if name not in known or not registry.is_custom(known[name]):
        return None
    params = {k: v for k, v in (term.take("params") or {}).items() if not isinstance(v, Mapping)}
    return {"term": name, **({"params": params} if params else {})}


def chosen_joints(source: Source, term: Section) -> dict[str, list[str]]:
    """Return an entry's `joints`, or nothing for a term that takes them all in order."""
    asset, joints = term.part("params").part("asset_cfg"), source.joints
    if asset.get("joint_names") is not None:
        return {"joints": patterns(asset["joint_names"], asset.get("preserve_order", False))}
    # A slice is logged as its three bounds, of which some are None.
    ids = asset.get("joint_ids")
    if isinstance(ids, list) and None not in ids:
        return {"joints": [joints[index] for index in ids]}
    chosen = list(joints[slice(*ids) if isinstance(ids, list) else ids or slice(None)])
    return {} if chosen == list(joints) else {"joints": chosen}


def add_terminations(source: Source) -> None:
    ends: dict[str, Any] = {}
    for name, term in source.env.part("terminations").parts("func"):
        kind, params = source.stock_name(term["func"]), term.part("params")
        term.excuse("params time_out")
        if kind == "bad_orientation":
            ends["tilt_deg"] = round(math.degrees(params["limit_angle"]), 6)
        elif kind == "root_height_below_minimum":
            ends["height_m"] = params["minimum_height"]
        elif kind == "illegal_contact":
            if "base_contact" not in ends.setdefault("also", []):
                ends["also"].append("base_contact")
            source.note(f"Termination {name} is taken to mean the base on the ground.")
        elif own := our_term(source, term, {}, registry.TERMINATIONS):
            ends.setdefault("also", []).append(own)
        elif not term.get("time_out"):
            source.note(f"Termination {name} is left out.")
    if "tilt_deg" not in ends:
        source.note("It has no limit on tilt; here a robot on its side has fallen.")
    source.draft.document["terminations"] = {"tilt_deg": 80} | ends


def add_rewards(source: Source) -> dict[str, float]:
    """Draft the rewards, and return the keys for `set` that they need."""
    rewards = source.draft.document["rewards"] = {}
    settings = {}
    source.env.take("rewards")
    for name, term in source.env.part("rewards").parts("func"):
        if not (entry := our_term(source, term, REWARDS, registry.REWARDS)):
            source.note(f"Reward {name} is left out, which matters only to train here.")
            continue
        if entry["term"] in _VARIANCES:
            settings[_VARIANCES[entry["term"]]] = round(term["params"]["std"] ** 2, 9)
        if entry["term"] == "height":
            entry["params"] = {"target_m": term["params"]["target_height"]}
        rewards[name] = entry | {"weight": term["weight"]} | chosen_joints(source, term)
    return settings
