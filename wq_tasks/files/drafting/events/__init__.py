"""A trainer's events. One that scatters values around the robot's own only concerns training.

One whose values leave out the robot's own makes it another robot, which is the one to judge.
"""

import math
from typing import Any

from wq_tasks.files.drafting.events.keys import FRICTIONS, Event, Span, keys_of
from wq_tasks.files.drafting.isaac_terms import chosen_joints
from wq_tasks.files.drafting.logged import Source
from wq_tasks.files.schema import select

# A key of `robot`, to each joint's value.
type JointValues = dict[str, dict[str, Any]]

# What each does with its ranges, unless it is given an `operation`.
_OPERATIONS = {
    **dict.fromkeys(
        """reset_root_state_uniform reset_root_state_from_terrain reset_joints_by_offset
        reset_root_state_from_flat_patches reset_root_state_with_random_orientation
        reset_scene_to_default push_by_setting_velocity apply_external_force_torque
        apply_body_impulse randomize_rigid_body_com randomize_rigid_body_inertia
        randomize_rigid_body_collider_offsets randomize_terrain encoder_bias
        body_com_offset""".split(),  # noqa: SIM905
        "add",
    ),
    **dict.fromkeys(
        ("reset_joints_by_scale", "randomize_rigid_body_scale", "pd_gains", "body_mass"), "scale"
    ),
    **dict.fromkeys(FRICTIONS, "abs"),
    **dict.fromkeys(
        """randomize_rigid_body_mass randomize_physics_scene_gravity randomize_actuator_gains
        randomize_joint_parameters randomize_fixed_tendon_parameters""".split(),  # noqa: SIM905
        "abs",
    ),
}
_JOINT_KEYS = {f"{key}_distribution_params": key for key in ("stiffness", "damping", "armature")}
_NEUTRAL = {"add": 0.0, "scale": 1.0}
# These move nothing, or say only where and which way a robot starts.
_NO_MOTION = {"reset_joints_by_scale": ("velocity_range",)}
_PLACE = ("x", "y", "z", "yaw")
_OPTIONS = """asset_cfg operation distribution recompute_inertia min_mass diagonal_only num_buckets
    make_consistent reset_joint_targets shared_random axes duration_s cooldown_s"""
_TIMING = "mode interval_range_s is_global_time resample_interval_on_reset min_step_count_*"
_YAW = "reset.yaw_deg"
# What a trainer has without events, where a task here has something else.
_UNEVENTFUL = {
    **dict.fromkeys(("physics.friction", "physics.dynamic_friction"), 1.0),
    **dict.fromkeys(("physics.restitution", "push.speed_m_s", "reset.xy_m"), 0.0),
    **dict.fromkeys(("reset.lin_vel_m_s", "reset.ang_vel_rad_s", "reset.joint_vel_rad_s"), 0.0),
}


def read_events(source: Source, values: JointValues, heading_rad: float) -> dict[str, Any]:
    """Return keys for `set`, and change the `values` that events change for good."""
    drawn: dict[str, Any] = {}
    for name, term in source.env.part("events").parts("func"):
        kind, params = source.stock_name(term["func"]), term.part("params")
        term.excuse(_TIMING)
        params.excuse(_OPTIONS)
        if kind.startswith("randomize_visual_"):
            term.settle()
            continue
        if kind not in _OPERATIONS and not (kind and ".mdp.dr." in term["func"]):
            text = f"event {name} is {term['func']}; if it changes the robot, change it here too"
            source.todo(text, term)
            continue
        event = Event(source, name, term, params.get("operation") or _OPERATIONS.get(kind, "abs"))
        if kind not in FRICTIONS:
            _check_ranges(event, values, kind)
        keys = keys_of(event, kind)
        # A key holds one range, so of two events that want it the first has it.
        if keys is None or any(drawn.get(key, value) != value for key, value in keys.items()):
            source.note(f"What event {name} draws is left out; see the keys of `set`.")
        else:
            drawn |= keys
    yaw_deg = [round(math.degrees(heading_rad) + end, 1) for end in drawn.get(_YAW, [0, 0])]
    return _UNEVENTFUL | drawn | {_YAW: yaw_deg}


def _check_ranges(event: Event, values: JointValues, kind: str) -> None:
    (source, name, term, operation), params = event, event.params
    for key in params:
        if not key.endswith(("_range", "ranges", "_params")) or not (given := params.take(key)):
            continue
        if key == "pose_range":
            given = {axis: ends for axis, ends in given.items() if axis not in _PLACE}
        spans = [] if key in _NO_MOTION.get(kind, ()) else list(event.spans(given))
        neutral = _NEUTRAL.get(operation, math.nan)
        if all(low <= neutral <= high for low, high in spans):
            continue
        if key in _JOINT_KEYS and "tendon" not in kind:
            names = select(chosen_joints(source, term).get("joints", [".*"]), source.joints)
            if _shift(values[_JOINT_KEYS[key]], names, operation, spans[0]):
                source.note(f"robot.{_JOINT_KEYS[key]} is as event {name} leaves it.")
                continue
        source.todo(
            f"event {name} has {key} {given} ({operation}), so training may never have met the "
            "robot as it is here; make the model or this file match"
        )


def _shift(values: dict[str, float], names: list[str], operation: str, span: Span) -> bool:
    """Move joints' values to the middle of what training met. Tell whether all are now known."""
    low, high = span
    middle = (low + high) / 2
    for name in names:
        if operation == "abs":
            values[name] = values[name] if low <= values.get(name, math.nan) <= high else middle
        elif name in values:
            value = values[name] * middle if operation == "scale" else values[name] + middle
            values[name] = round(value, 9)
    return values.keys() >= set(names)
