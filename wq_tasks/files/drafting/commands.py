"""A trainer's velocity command: the ranges to judge on, and how training draws from them.

A configuration is logged before training, so its ranges are only those that training starts with.
"""

import math
from collections.abc import Mapping
from typing import Any

from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.world import COMMAND_AXES

_AXES = dict(zip(("lin_vel_x", "lin_vel_y", "ang_vel_z"), COMMAND_AXES, strict=True))
# Drawing and logging.
_HARMLESS = """asset_name entity_name debug_vis viz *_visualizer_cfg marker_pos_offset cmd_kind
    element_names *_success_threshold"""
_FOR_TRAINING = ("modify_reward_weight", "reward_weight", "reward_curriculum")
_LONGEST_PERIOD_S = 1000
# robot_lab's class has this in its code, and so in no log.
_THRESHOLD_CLASS, _DEAD_BAND_M_S = ":UniformThresholdVelocityCommand", 0.2


def is_velocity(command: Section) -> bool:
    return all(axis in command.part("ranges") for axis in _AXES)


def add_commands(source: Source, observed: str | None) -> None:
    """Draft the command that the policy reads, or else the first that is a velocity."""
    commands = dict(source.env.part("commands").parts())
    name = observed or next((name for name, each in commands.items() if is_velocity(each)), "")
    for other in commands.keys() - {name}:
        commands[other].settle()
    command = commands.get(name, Section({}))
    ranges = _ranges(command["ranges"]) if is_velocity(command) else {}
    changes = _follow_curricula(source, command, ranges)
    if not ranges:
        return
    command.excuse(_HARMLESS)
    soonest, latest = (min(end, _LONGEST_PERIOD_S) for end in command["resampling_time_range"])
    entry = source.draft.document["commands"] = ranges | {
        "standing_fraction": command.get("rel_standing_envs", 0),
        "period_s": round((soonest + latest) / 2, 9),
        **({"period_spread_s": round((latest - soonest) / 2, 9)} if latest > soonest else {}),
        **_favoured(source, name, command),
        **changes,
    }
    # mjlab does not log classes.
    kind = command.get("class_type") or ""
    if kind.startswith("robot_lab.") and kind.endswith(_THRESHOLD_CLASS):
        entry["dead_band_m_s"] = _DEAD_BAND_M_S
    elif kind and source.stock_name(kind) != "UniformVelocityCommand":
        source.todo(f"command {name} is a {kind}; here each speed is drawn evenly from its range")


def _ranges(given: Mapping[str, Any]) -> dict[str, Any]:
    return {ours: list(given[axis]) for axis, ours in _AXES.items() if given.get(axis)}


def _favoured(source: Source, name: str, command: Section) -> dict[str, float]:
    """Return the shares of the commands that are not simply drawn from their ranges."""
    keys: dict[str, float] = {}
    share, gain = command.get("rel_heading_envs", 1), command.get("heading_control_stiffness", 1)
    low, high = command["ranges"].get("heading") or (0, math.tau)
    if command.get("heading_command") and share:
        keys |= {"heading_fraction": share, "heading_gain": gain}
        if high - low < math.tau - 0.01:
            source.note(f"The headings of command {name} are drawn from the whole circle here.")
    if share := command.get("rel_forward_envs"):
        keys["forward_fraction"] = share
    for key in ("rel_world_envs", "init_velocity_prob"):
        if command.get(key):
            source.note(f"{key} of command {name} is left out, which matters only to train here.")
    return keys


def _follow_curricula(source: Source, command: Section, first: dict[str, Any]) -> dict[str, Any]:
    """Return what the curricula change in `commands`, which starts with the ranges `first`."""
    limits = command.take("limit_ranges")
    changes: dict[str, Any] = {}
    for name, term in source.env.part("curriculum").parts("func"):
        kind, params = term["func"].rpartition(":")[2], term.take("params") or {}
        address = str(params.get("address"))
        about = f"{name} {kind} {' '.join(params)}".lower()
        if kind.startswith("terrain_levels"):
            # It is drafted with the terrain.
            continue
        if kind.startswith(_FOR_TRAINING) or address.startswith("rewards."):
            source.note(f"Curriculum {name} is left out, which matters only to train here.")
        elif source.stock_name(term["func"]) == "commands_vel":
            changes |= _stages(source, params["velocity_stages"], first)
        elif limits and ("command" in about or "cmd" in about):
            # One that is named for the linear or the angular speed leaves the other as it is.
            axes = [axis for axis in _AXES if axis[:7] in kind] or list(_AXES)
            changes |= _ranges({axis: limits[axis] for axis in axes})
            source.note(f"Commands have their limit_ranges, towards which {name} widens them.")
        else:
            source.todo(
                f"curriculum {name} is {term['func']}, and this file has what training starts "
                "with; if it changes the commands or the robot, give what it ends with"
            )
    return changes


def _stages(
    source: Source, given: list[Mapping[str, Any]], first: dict[str, Any]
) -> dict[str, Any]:
    """Return the stages, and the ranges that the run had reached, on which it is fair to judge."""
    training, start, reached = source.training, dict(first), dict(first)
    stages = []
    for stage in sorted(given, key=lambda stage: stage["step"]):
        if stage["step"] < (training.steps or 1):
            reached |= _ranges(stage)
        if iteration := math.ceil(stage["step"] / training.steps_per_iteration):
            stages.append({"iteration": iteration, **_ranges(stage)})
        else:
            start |= _ranges(stage)
    if stages:
        which = (
            "the run's last checkpoint had reached" if training.steps else "training starts with"
        )
        source.note(f"Suites judge on the commands that {which}; only training follows the stages.")
    if start != reached:
        stages.insert(0, {"iteration": 0, **start})
    return reached | {f"stage_{number}": stage for number, stage in enumerate(stages, start=1)}
