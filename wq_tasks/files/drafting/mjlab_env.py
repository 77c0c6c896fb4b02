"""A task file from the `params/env.yaml` that mjlab logs. It has fields, but no classes' names."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

import mujoco

from wq_common.errors import WqError, blaming
from wq_tasks.files.drafting import managers
from wq_tasks.files.drafting.draft import Draft, finite, joint_names
from wq_tasks.files.drafting.events import JointValues
from wq_tasks.files.drafting.isaac import robot_name
from wq_tasks.files.drafting.isaac_keys import is_earths
from wq_tasks.files.drafting.isaac_terms import Cfg, patterns
from wq_tasks.files.drafting.logged import Section, Source, Training
from wq_tasks.files.drafting.observed import Entry, scan_entry
from wq_tasks.files.drafting.recipe.parts import builtin_sensor
from wq_tasks.files.schema import ShapeEntry, select

_JOINT_KEYS = {
    "stiffness": "stiffness",
    "damping": "damping",
    "armature": "armature",
    "frictionloss": "friction",
    "viscous_damping": "viscous_friction",
    "saturation_effort": "saturation_effort",
    "velocity_limit": "free_speed",
}
_OTHER_ACTUATORS = {
    "network_file": "a network",
    "motor_params": "MuJoCo's DC motor",
    "length_range": "a muscle",
    "command_field": "the model's own",
}
_ENV = "seed viewer metrics recorders is_finite_horizon auto_reset scale_rewards_by_dt"
_SIM = "nconmax njmax contact_sensor_maxmatch broadphase* ls_parallel nan_guard"
_SOLVER = "integrator jacobian solver *iterations *tolerance"
_ENTITY = "spec_fn sort_actuators lights cameras textures materials meshes"
_TERRAIN = "init_state env_spacing max_init_terrain_level num_envs debug_vis"


def from_mjlab_env(env: Cfg, training: Training, model: mujoco.MjModel, mjcf: Element) -> Draft:
    """Draft all but `robot.model` and `action_clip`. `mjcf` has the sensors that `model` lacks."""
    name = robot_name(env, "entity_name")
    source = Source("mjlab", Section(env), name, joint_names(model), model, "wxyz", training, mjcf)
    scene, solver = source.env["scene"], source.env["sim"]["mujoco"]
    robot, dt_s = scene["entities"][name], solver["timestep"]
    values = _actuators(source, robot["articulation"], model, dt_s)
    values["default_pose"] = _default_pose(source, robot["init_state"])
    actions = list(_actions(source, values))
    managers.draft_all(source, robot, values, actions, dt_s, _sensors)
    source.draft.document["robot"] |= _contacts(source, robot.part("collisions"), model, mjcf)
    source.draft.document["robot"] |= _friction_law(solver, model)

    source.env.excuse(_ENV)
    source.env["sim"].excuse(_SIM)
    solver.excuse(_SOLVER, gravity=is_earths)
    scene.excuse("num_envs env_spacing extent sensors")
    scene.part("terrain").excuse(f"{_ENTITY} {_TERRAIN}")
    robot.excuse(_ENTITY)
    robot["articulation"].excuse("soft_joint_pos_limit_factor")
    return source.finish()


def _actuators(
    source: Source, articulation: Section, model: mujoco.MjModel, dt_s: float
) -> JointValues:
    values: JointValues = defaultdict(dict)
    for index, actuator in articulation.part("actuators").parts():
        if actuator.get("transmission_type", ["joint"]) != ["joint"]:
            source.todo(f"actuator {index} drives a tendon or a site, not a joint", actuator)
            continue
        with blaming(f"actuator {index}"):
            names = select(patterns(actuator["target_names_expr"]), source.joints)
        if other := [kind for key, kind in _OTHER_ACTUATORS.items() if key in actuator]:
            source.todo(f"actuator {index} is {other[0]}; give gains and limits for it", actuator)
        found = {ours: actuator.take(key) for key, ours in _JOINT_KEYS.items()}
        found["damping"] = found["damping"] or 0.0
        for key, value in found.items():
            values[key] |= {} if value is None else dict.fromkeys(names, value)
        for name in names if "effort_limit" in actuator else ():
            # A joint's own limit in the model holds beside its actuator's.
            limits = actuator["effort_limit"], model.jnt_actfrcrange[model.joint(name).id, 1]
            values["effort_limit"][name] = min(finite([each or math.inf for each in limits]))
        lags = actuator.get("delay_min_lag", 0), actuator.get("delay_max_lag", 0)
        values["delay_s"] |= managers.delays(names, *lags, dt_s)
        if lags[0] != lags[1]:
            source.note("An actuator's delay is drawn once an episode here.")
        actuator.excuse("delay_hold_prob delay_update_period delay_per_env_phase", gear=1)
    # mjlab has none, whatever a URDF says.
    values["speed_limit"] = dict.fromkeys(source.joints, 0.0)
    return values


def _default_pose(source: Source, state: Section) -> dict[str, float]:
    if (given := state.take("joint_pos")) is None:
        source.todo("robot.default_pose is the model's first keyframe; copy it here")
        return {}
    with blaming("init_state.joint_pos"):
        return {name: _first_match(given, name) or 0.0 for name in source.joints}


def _actions(source: Source, values: JointValues) -> Iterator[dict[str, Any]]:
    """A term's class is not logged, so its drive is told from its fields and its actuators."""
    actuated = [name for name in source.joints if name in values["damping"]]
    for name, term in source.env["actions"].parts():
        if "actuator_names" not in term or term.get("transmission_type", ["joint"]) != ["joint"]:
            source.todo(f"action {name} is no target for joints, and only those exist here", term)
            continue
        term.excuse("entity_name preserve_order")
        with blaming(f"action {name}"):
            names = select(patterns(term["actuator_names"]), actuated)
            stiff = any(values["stiffness"].get(joint) for joint in names)
            if "use_default_offset" in term:
                yield managers.action(term, "position" if stiff else "velocity", names, names)
            elif stiff:
                source.todo(f"action {name} may move targets from where the joints are", term)
            else:
                yield managers.action(term, "torque", names, names)


def _friction_law(solver: Section, model: mujoco.MjModel) -> dict[str, Any]:
    """Return the cone and impratio where they differ from the model's, which mjlab ignores."""
    own = {"cone": ("pyramidal", "elliptic")[model.opt.cone], "impratio": model.opt.impratio}
    return {key: solver[key] for key in own if solver.get(key, own[key]) != own[key]}


def _contacts(
    source: Source, collisions: Section, model: mujoco.MjModel, mjcf: Element
) -> dict[str, Any]:
    """Return `robot.shapes`, if mjlab changed any."""
    # The bare model has named the shapes that had no name, and dropped those that are for show.
    solid = [re.sub(r"^shape_\d+$", "", model.geom(g).name) for g in range(model.ngeom)]
    named = [geom.get("name") for geom in mjcf.iterfind("worldbody/body//geom[@name]")]
    shapes: dict[str, dict[str, Any]] = {str(name): {} for name in (*solid, *named)}
    known: list[str] = []
    for _, rules in collisions.parts():
        chosen, only = patterns(rules["geom_names_expr"]), rules.get("disable_other_geoms", True)
        given = {key: rules.take(key) for key in ShapeEntry.model_fields}
        known += [*chosen, *(p for each in given.values() if isinstance(each, dict) for p in each)]
        for name, entry in shapes.items():
            if _first_match(dict.fromkeys(chosen, True), name):
                entry |= {k: x for k in given if (x := _first_match(given[k], name)) is not None}
            elif only and (name in solid or entry):
                entry |= {"contype": 0, "conaffinity": 0}
    masks = [each.get("contype", 1) | each.get("conaffinity", 1) for each in shapes.values()]
    if any(mask and not mask & 1 for mask in masks):
        source.todo("robot.shapes has masks that miss mjlab's ground; give the model that floor")
    return {"shapes": found} if (found := _by_pattern(shapes, known)) else {}


def _first_match(given: Any, name: str) -> Any:
    """In mjlab's poses and collisions, the first pattern that matches the start of a name wins."""
    if not isinstance(given, dict):
        return given
    try:
        return next((x for pattern, x in given.items() if re.match(pattern, name)), None)
    except re.error as error:
        raise WqError(f"{error.pattern!r} is not a regular expression: {error}") from None


def _by_pattern(shapes: dict[str, dict[str, Any]], known: list[str]) -> dict[str, Any]:
    """Name each group of like shapes, by one of the `known` patterns if it changes no other."""
    left, entries = dict(shapes), {}
    while kinds := [entry for entry in left.values() if entry]:
        entry = max(kinds, key=kinds.count)
        group = {name for name, each in left.items() if each == entry}
        # A later entry overrides this one in every key that it has.
        covered = {name for name, each in left.items() if each.keys() >= entry.keys()}
        fitting = (
            pattern
            for pattern in (each.removeprefix("^").removesuffix("$") for each in known)
            if group <= set(filter(re.compile(pattern).fullmatch, shapes)) <= covered
        )
        entries[next(fitting, "|".join(map(re.escape, sorted(group))))] = entry
        left = {name: each for name, each in left.items() if name not in group}
    return entries


def _sensors(source: Source, kind: str, params: Section) -> Entry | None:
    if kind == "base_lin_vel":
        return {"term": kind, "params": {"pos_b": [0.0, 0.0, 0.0]}}
    if kind == "height_scan":
        return _scan(source, params)
    if kind != "builtin_sensor":
        return None
    sensor = builtin_sensor(source, params["sensor_name"])
    if sensor is None or (pos_b := _site_on_base(source, sensor.get("site", ""))) is None:
        return None
    if sensor.tag == "velocimeter":
        return {"term": "base_lin_vel", "params": {"pos_b": pos_b}}
    return {"term": "base_ang_vel"} if sensor.tag == "gyro" else None


def _site_on_base(source: Source, name: str) -> list[float] | None:
    """Return where a site is, if it is fixed to the base and has the base's axes."""
    model = source.model
    if model is None or mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, name) < 0:
        return None
    site = model.site(name)
    return site.pos.tolist() if site.bodyid[0] == 1 and abs(site.quat[0]) > 1 - 1e-9 else None


def _scan(source: Source, params: Section) -> Entry | None:
    sensors = source.env["scene"].part("sensors").parts()
    sensor = next((each for _, each in sensors if each["name"] == params["sensor_name"]), None)
    if sensor is None or "size" not in (pattern := sensor["pattern"]):
        return None
    frame = sensor.take("frame")
    if isinstance(frame, list) or frame["type"] != "body" or not source.is_base(frame["name"]):
        source.todo(f"sensor {sensor['name']} is not on the model's base, as it is here")
    entry = scan_entry(sensor, pattern, offset_m=params.get("offset", 0.0))
    # mjlab rounds the number of rays to the nearest, and Isaac Lab rounds it down.
    if any(round(side / pattern["resolution"], 6) % 1 > 0.5 for side in pattern["size"]):
        source.todo(f"sensor {sensor['name']} has a row of rays beyond its size; widen size_m")
    params.excuse("miss_value")
    sensor.excuse(
        "exclude_parent_body include_geom_groups debug_vis viz", max_distance=lambda m: m >= 2
    )
    source.draft.todo += sensor.unaccounted()
    return entry
