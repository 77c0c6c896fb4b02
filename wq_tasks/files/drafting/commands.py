"""A trainer's velocity command, at the ranges where its curriculum leaves it.

A configuration is logged before training, so its ranges are only those that training starts with.
"""

from collections.abc import Mapping
from typing import Any

from wq_tasks.files.drafting.logged import Section, Source

_AXES = {"lin_vel_x": "forward_m_s", "lin_vel_y": "sideways_m_s", "ang_vel_z": "yaw_rate_rad_s"}
# Drawing, logging, and which commands within the ranges training favours.
_HARMLESS = """asset_name entity_name debug_vis viz *_visualizer_cfg marker_pos_offset cmd_kind
    element_names *_success_threshold heading_control_stiffness rel_heading_envs rel_world_envs
    rel_forward_envs init_velocity_prob"""
_FOR_TRAINING = ("terrain_levels", "modify_reward_weight", "reward_weight", "reward_curriculum")
_LONGEST_PERIOD_S = 1000


def is_velocity(command: Section) -> bool:
    return all(axis in command.part("ranges") for axis in _AXES)


def add_commands(source: Source, observed: str | None) -> None:
    """Draft the command that the policy reads, or else the first that is a velocity."""
    commands = dict(source.env.part("commands").parts())
    name = observed or next((name for name, each in commands.items() if is_velocity(each)), "")
    for other in commands.keys() - {name}:
        commands[other].settle()
    command = commands.get(name, Section({}))
    ranges = {axis: list(command["ranges"][axis]) for axis in _AXES if is_velocity(command)}
    _follow_curricula(source, command, ranges)
    if not ranges:
        return
    # mjlab does not log classes.
    kind = command.get("class_type")
    if kind and source.stock_name(kind) != "UniformVelocityCommand":
        source.todo(f"command {name} is a {kind}; here each speed is drawn evenly from its range")
    command.excuse(_HARMLESS)
    command["ranges"].excuse("heading")
    source.draft.document["commands"] = {_AXES[axis]: ends for axis, ends in ranges.items()} | {
        "standing_fraction": command.get("rel_standing_envs", 0),
        "period_s": min(sum(command["resampling_time_range"]) / 2, _LONGEST_PERIOD_S),
    }
    if command.get("heading_command"):
        source.note("Yaw rates are drawn here, not steered towards a heading.")


def _follow_curricula(source: Source, command: Section, ranges: dict[str, list[float]]) -> None:
    limits = command.take("limit_ranges")
    for name, term in source.env.part("curriculum").parts("func"):
        kind, params = term["func"].rpartition(":")[2], term.take("params") or {}
        address = str(params.get("address"))
        about = f"{name} {kind} {' '.join(params)}".lower()
        if kind.startswith(_FOR_TRAINING) or address.startswith("rewards."):
            source.note(f"Curriculum {name} is left out, which matters only to train here.")
        elif source.stock_name(term["func"]) == "commands_vel":
            _follow_stages(source, name, params["velocity_stages"], ranges)
        elif limits and ("command" in about or "cmd" in about):
            # One that is named for the linear or the angular speed leaves the other as it is.
            axes = [axis for axis in ranges if axis[:7] in kind] or list(ranges)
            ranges |= {axis: list(limits[axis]) for axis in axes}
            source.note(f"Commands have their limit_ranges, towards which {name} widens them.")
        else:
            source.todo(
                f"curriculum {name} is {term['func']}, and this file has what training starts "
                "with; if it changes the commands or the robot, give what it ends with"
            )


def _follow_stages(
    source: Source, name: str, stages: list[Mapping[str, Any]], ranges: dict[str, list[float]]
) -> None:
    story = []
    for stage in stages:
        ranges |= {axis: list(stage[axis]) for axis in _AXES if stage.get(axis)}
        listed = ", ".join(f"{_AXES[axis]} {ranges[axis]}" for axis in _AXES if stage.get(axis))
        story.append(f"{listed} from step {stage['step']}")
    if any(stage["step"] for stage in stages):
        source.todo(
            f"`commands` has the last ranges of curriculum {name}; give earlier ones if the policy "
            f"trained for fewer steps (iterations x num_steps_per_env): {'; '.join(story)}"
        )
