"""What Isaac Lab and mjlab share: a robot's start, its action terms, and a manager for each job."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from wq_tasks.files.drafting.commands import add_commands
from wq_tasks.files.drafting.draft import compact, finite
from wq_tasks.files.drafting.events import JointValues, read_events
from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.files.drafting.observed import Sensors, add_observations
from wq_tasks.files.drafting.recipe import add_recipe
from wq_tasks.files.drafting.terrain import add_terrain
from wq_tasks.files.schema import per_joint, select

_LONGEST_EPISODE_S = 120


def joint_values(given: Any, names: Sequence[str]) -> dict[str, Any]:
    if given is None:
        return {}
    return per_joint(given if isinstance(given, Mapping) else {".*": given}, names)


def delays(names: Sequence[str], low: int, high: int, physics_dt_s: float) -> dict[str, Any]:
    """Return `delay_s` for targets that arrive `low` to `high` physics steps late."""
    ends = [round(steps * physics_dt_s, 9) for steps in (low, high)]
    return dict.fromkeys(names, ends[1] if low == high else ends) if high else {}


def action(term: Section, drive: str, chosen: list[str], names: list[str]) -> dict[str, Any]:
    """Return the entry for a term whose patterns, `chosen`, select `names`."""
    ones, zeros = dict.fromkeys(names, 1.0), dict.fromkeys(names, 0.0)
    scale, offset, clip = (joint_values(term.take(k), names) for k in ("scale", "offset", "clip"))
    entry = {"drive": drive, "joints": chosen, "scale": compact(ones | scale, names)}
    if not term.get("use_default_offset", drive != "torque") and (
        drive == "position" or any(offset.values())
    ):
        entry["offset"] = compact(zeros | offset, names)
    if clip:
        entry["clip"] = compact({joint: finite(ends) for joint, ends in clip.items()}, names)
    return entry


def draft_all(
    source: Source,
    robot: Section,
    values: JointValues,
    actions: list[dict[str, Any]],
    physics_dt_s: float,
    sensors: Sensors,
) -> None:
    """Fill in the draft, given what each trainer states in its own way."""
    env, joints, state = source.env, source.joints, robot["init_state"]
    w, x, y, z = source.wxyz(state["rot"])
    if math.hypot(x, y) > 0.05:
        source.todo("init_state.rot tilts the base; here a robot starts with its z axis up")
    state.excuse(lin_vel=[0, 0, 0], ang_vel=[0, 0, 0], joint_vel=lambda v: not any(v.values()))
    settings = read_events(source, values, math.remainder(2 * math.atan2(z, w), math.tau))

    if passive := [name for name in joints if name not in values["damping"]]:
        source.note(f"No actuator names {', '.join(passive)}, so nothing drives them here.")
    values["damping"] = dict.fromkeys(joints, 0.0) | values["damping"]
    pose = {name: angle for name, angle in values.pop("default_pose").items() if angle}
    section = {"joints": list(joints), "default_pose": pose}
    section |= {key: compact(found, joints) for key, found in values.items() if found}
    section |= {"spawn_height_m": state["pos"][2]} if state["pos"][2] > 0 else {}

    driven = {name for entry in actions for name in select(entry["joints"], joints)}
    held = [name for name in pose if name not in driven and values["stiffness"].get(name)]
    if held and not _resets_targets(source):
        source.note(f"No action names {', '.join(held)}, whose target in training was thus 0.")
        rows: list[list[float]] = [[] for _ in held]
        actions.append({"drive": "position", "joints": held, "scale": 0, "offset": 0, "mix": rows})

    source.draft.document = document = {
        "robot": section,
        "control_hz": round(1 / (physics_dt_s * env["decimation"]), 9),
        "physics_hz": round(1 / physics_dt_s, 9),
        "actions": actions,
    }
    add_commands(source, add_observations(source, sensors))
    settings |= add_recipe(source)
    settings |= add_terrain(source)
    document["set"] = {"episode_s": min(env["episode_length_s"], _LONGEST_EPISODE_S), **settings}


def _resets_targets(source: Source) -> bool:
    events = source.env.part("events").parts("func")
    return any(term.part("params").get("reset_joint_targets") for _, term in events)
