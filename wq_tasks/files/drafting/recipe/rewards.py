"""A trainer's rewards, as ours. One that has no equal here is left out, with a note."""

import json
from copy import deepcopy
from dataclasses import replace
from typing import Any

from wq_common.errors import blaming
from wq_tasks import registry
from wq_tasks.files.drafting.isaac_terms import chosen_joints, our_term
from wq_tasks.files.drafting.logged import Section, Source
from wq_tasks.files.drafting.recipe import parts
from wq_tasks.files.drafting.recipe.parts import Params, UnmatchedError

type Entry = dict[str, Any]

# The functions whose equals need nothing but their joints.
_PLAIN = {
    "is_alive": "alive",
    "is_terminated": "termination",
    "flat_orientation_l2": "tilt",
    "lin_vel_z_l2": "vertical_speed",
    "ang_vel_xy_l2": "roll_pitch_rate",
    "joint_torques_l2": "torque",
    "joint_acc_l2": "joint_acc",
    "joint_vel_l2": "joint_speed",
    "joint_deviation_l1": "joint_deviation",
    "action_rate_l2": "action_rate",
}
_VARIANCES = {
    "track_lin_vel": "reward.lin_vel_variance",
    "track_yaw_rate": "reward.yaw_rate_variance",
}
_TOLD_TO_MOVE = {"command_above": 0.1, "size": "xy"}


def add_rewards(source: Source) -> dict[str, float]:
    """Draft the rewards, and return the keys for `set` that they need."""
    rewards = source.draft.document["rewards"] = {}
    settings: dict[str, float] = {}
    for name, term in source.env.part("rewards").parts("func"):
        weight = term["weight"]
        # A term that the trainer skipped must not name the robot's feet.
        scratch = source if weight else replace(source, draft=deepcopy(source.draft))
        try:
            with blaming(f"reward {name}"):
                entry = _reward(scratch, term)
        except UnmatchedError as why:
            if weight:
                source.note(f"Reward {name} is left out of training: {why}.")
            continue
        entry = {"term": entry["term"], "weight": weight} | entry
        if not weight:
            source.note(f"Reward {name} has no weight. To use it, add: {json.dumps(entry)}")
            continue
        if key := _VARIANCES.get(entry["term"]):
            variance = entry["params"]["variance"]
            if settings.setdefault(key, variance) == variance:
                del entry["params"]["variance"]
        rewards[name] = {key: value for key, value in entry.items() if value != {}}
    source.env.take("rewards")
    if source.env.get("scale_rewards_by_dt") is False:
        for entry in rewards.values():
            entry["weight"] *= source.draft.document["control_hz"]
    return settings


def _reward(source: Source, term: Section) -> Entry:
    module, params = term["func"].rpartition(":")[0], term.part("params")
    # Other tasks of the trainer's have functions of the same names.
    is_stock = ".envs.mdp" in module or ".velocity.mdp" in module
    kind = source.stock_name(term["func"]) if is_stock else ""
    stock = _isaac if source.trainer == "isaaclab" else _mjlab
    entry = _shared(source, kind, params) or stock(source, kind, params)
    if not (entry := entry or our_term(source, term, {}, registry.REWARDS)):
        raise UnmatchedError(f"register a term that equals {term['func']}")
    asset = params.part("asset_cfg")
    if asset.get("name", source.robot) != source.robot or asset.get("actuator_names"):
        raise UnmatchedError("it reads actuators by name, or something other than the robot")
    params.excuse("asset_cfg sensor_cfg command_name")
    if strange := params.unaccounted():
        raise UnmatchedError(f"nothing here stands for {strange[0].partition(':')[0]}")
    return entry | chosen_joints(source, term)


def _entry(term: str, when: Params | None = None, /, **params: Any) -> Entry:
    return (
        {"term": term} | ({"params": params} if params else {}) | ({"when": when} if when else {})
    )


def _variance(params: Section) -> float:
    return float(f"{params['std'] ** 2:.9g}")


def _shared(source: Source, kind: str, params: Section) -> Entry | None:
    if kind != "joint_pos_limits":
        return _entry(_PLAIN[kind]) if kind in _PLAIN else None
    scene = source.env["scene"]
    robot = scene.get(source.robot) or scene["entities"][source.robot]["articulation"]
    return _entry("joint_limits", share=robot.get("soft_joint_pos_limit_factor", 1.0))


def _isaac(source: Source, kind: str, params: Section) -> Entry | None:
    match kind:
        case "track_lin_vel_xy_exp":
            return _entry("track_lin_vel", variance=_variance(params))
        case "track_lin_vel_xy_yaw_frame_exp":
            return _entry("track_lin_vel", variance=_variance(params), frame="yaw")
        case "track_ang_vel_z_exp":
            return _entry("track_yaw_rate", variance=_variance(params))
        case "track_ang_vel_z_world_exp":
            return _entry("track_yaw_rate", variance=_variance(params), frame="world")
        case "base_height_l2":
            rays = params.get("sensor_cfg") and parts.patch(parts.isaac_sensor(source, params))
            if not rays and not source.is_flat:
                source.note("Its height reward is in the world, and here above the ground.")
            return _entry("height", target_m=params["target_height"], **rays or {})
        case "stand_still_joint_deviation_l1":
            when = {"command_below": params.get("command_threshold", 0.06), "size": "xy"}
            return _entry("joint_deviation", when)
        case "feet_air_time":
            feet = parts.feet(source, params)
            return _entry("air_time", _TOLD_TO_MOVE, target_s=params["threshold"], **feet)
        case "feet_air_time_positive_biped":
            feet = parts.feet(source, params)
            return _entry("single_stance", _TOLD_TO_MOVE, most_s=params["threshold"], **feet)
        case "feet_slide":
            found = {"steps": 0} | parts.history(source, params) | parts.feet(source, params)
            return _entry("foot_slip", point=_centre(source, params), above_n=1.0, **found)
        case "undesired_contacts" | "contact_forces":
            found = parts.touching(source, params) | parts.history(source, params)
            term = "contacts" if kind == "undesired_contacts" else "contact_force"
            return _entry(term, above_n=params["threshold"], **found)
    return None


def _centre(source: Source, params: Section) -> str:
    """Isaac Lab's speed of a body is its centre of mass's. A fixed foot's is merged away here."""
    named = parts.touching(source, params)["parts"].removeprefix("body:")
    return "com" if source.model is None or parts.links(source.model, named) else "origin"


def _mjlab(source: Source, kind: str, params: Section) -> Entry | None:
    def moving(least: float) -> Params:
        least = params.get("command_threshold", least)
        return {"command_above": least} if params.get("command_name") else {}

    match kind:
        case "track_linear_velocity":
            origin = [0, 0, 0]
            return _entry("track_lin_vel", variance=_variance(params), vertical=True, pos_b=origin)
        case "track_angular_velocity":
            return _entry("track_yaw_rate", variance=_variance(params), roll_pitch=True)
        case "upright":
            found = parts.body(source, params)
            if sensors := params.take("terrain_sensor_names"):
                if len(sensors) > 1:
                    raise UnmatchedError("it fits the ground to several sensors")
                found |= parts.patch(parts.mjlab_sensor(source, sensors[0]))
            return _entry("upright", variance=_variance(params), **found)
        case "body_angular_velocity_penalty":
            return _entry("roll_pitch_rate", frame="world", **parts.body(source, params))
        case "angular_momentum_penalty":
            sensor = parts.builtin_sensor(source, params["sensor_name"])
            root = sensor.get("body", "") if sensor is not None else ""
            if sensor is None or sensor.tag != "subtreeangmom" or not source.is_base(root):
                raise UnmatchedError("its sensor is not the whole robot's angular momentum")
            return _entry("angular_momentum")
        case "posture":
            return _entry("posture", std=params.take("std"), looseness=1.0)
        case "variable_posture":
            return _entry(
                "posture",
                std=params.take("std_standing"),
                walking_std=params.take("std_walking"),
                running_std=params.take("std_running"),
                walking_from=params.get("walking_threshold", 0.5),
                running_from=params.get("running_threshold", 1.5),
                looseness=1.0,
            )
        case "electrical_power_cost":
            return _entry("power", braking=False)
        case "feet_air_time":
            least_s, most_s = params.get("threshold_min", 0.05), params.get("threshold_max", 0.5)
            feet = parts.feet(source, params)
            return _entry("feet_aloft", moving(0.5), least_s=least_s, most_s=most_s, **feet)
        case "feet_clearance" | "feet_swing_height":
            term = "foot_clearance" if kind == "feet_clearance" else "swing_height"
            feet = parts.feet(source, params, "height_sensor_name")
            return _entry(term, moving(0.01), target_m=params["target_height"], **feet)
        case "feet_slip":
            return _entry("foot_slip", moving(0.01), squared=True, **parts.feet(source, params))
        case "soft_landing":
            return _entry("landing_force", moving(0.05), **parts.feet(source, params))
        case "self_collision_cost":
            if not parts.mjlab_sensor(source, params["sensor_name"]).get("history_length"):
                raise UnmatchedError("it counts points of contact, which differ by engine")
            found = parts.touching(source, params) | parts.history(source, params)
            above_n = params.get("force_threshold", 10.0)
            return _entry("contacts", above_n=above_n, count="steps", **found)
    return None
