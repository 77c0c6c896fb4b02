"""A task file from the configuration of an Isaac Lab manager-based task, given as plain data.

That is `cfg.to_dict()`, or what Isaac Lab logs of it as `params/env.yaml`.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import mujoco

from wq_common.errors import WqError, blaming, unknown
from wq_tasks.files.drafting import managers
from wq_tasks.files.drafting.draft import Draft, finite, joint_names
from wq_tasks.files.drafting.events import JointValues
from wq_tasks.files.drafting.isaac_keys import excuse_isaac
from wq_tasks.files.drafting.isaac_terms import Cfg, collides_with_itself, entries, patterns
from wq_tasks.files.drafting.logged import Section, Source, Training
from wq_tasks.files.drafting.managers import joint_values
from wq_tasks.files.drafting.observed import isaac_sensors
from wq_tasks.files.schema import select
from wq_tasks.robots.reading import NO_SPEED_LIMIT

__all__ = ["from_isaac", "joint_values", "robot_cfg", "robot_name", "uses_newton"]

_DRIVES = {
    "JointPositionAction": "position",
    "JointVelocityAction": "velocity",
    "JointEffortAction": "torque",
}
_ACTUATORS = ("ImplicitActuator", "IdealPDActuator", "DCMotor", "DelayedPDActuator")


def robot_name(env: Cfg, key: str = "asset_name") -> str:
    """Return the scene's name for what the actions drive."""
    assets = {term[key] for _, term in entries(env.get("actions"), key)}
    if len(assets) != 1:
        raise WqError("it is not a manager-based task whose actions drive one robot")
    return str(assets.pop())


def robot_cfg(env: Cfg) -> Cfg:
    if (name := robot_name(env)) not in env["scene"]:
        raise unknown("asset_name", name, env["scene"])
    robot: Cfg = env["scene"][name]
    return robot


def uses_newton(env: Cfg) -> bool:
    return "newton" in str((env["sim"].get("physics") or {}).get("class_type")).lower()


def _is_version_3(env: Cfg) -> bool:
    return "physics" in env["sim"]


def from_isaac_log(env: Cfg, training: Training, model: mujoco.MjModel) -> Draft:
    """Draft from `env.yaml`, which seldom records the order of the joints."""
    ordering = robot_cfg(env).get("joint_ordering")
    if isinstance(ordering, list):
        with blaming("joint_ordering"):
            select(ordering, joint_names(model))
        return from_isaac(env, ordering, training, model)
    by_level = ordering == "physx" or not (ordering or uses_newton(env))
    chains = {name: _chain(model, model.joint(name).id) for name in joint_names(model)}
    joints = sorted(chains, key=lambda name: (by_level and len(chains[name]), chains[name]))
    draft = from_isaac(env, joints, training, model)
    draft.document["robot"]["order_guessed"] = True
    draft.notes.append(
        "The order of the joints is the engine's, which the file does not record. It is taken to "
        f"be {'level by level' if by_level else 'limb by limb'}, with limbs sorted by name. "
        "To judge a policy from this run, compare robot.joints with `robot.joint_names` in Isaac "
        "Lab, and delete robot.order_guessed."
    )
    return draft


def _chain(model: mujoco.MjModel, joint: int) -> list[str]:
    """Return the joints that lead from the base to this one, and itself."""
    above = model.dof_parentid[model.jnt_dofadr[joint]]
    return [*_chain(model, model.dof_jntid[above]), model.joint(joint).name] if joint else []


def from_isaac(
    env: Cfg,
    joints: Sequence[str],
    training: Training | None = None,
    model: mujoco.MjModel | None = None,
) -> Draft:
    """Draft all but `robot.model` and `action_clip`, which is the agent's `clip_actions`.

    `joints` is in the articulation's order. With the bare `model`, what
    the configuration leaves to it is checked too.
    """
    order, training = "xyzw" if _is_version_3(env) else "wxyz", training or Training()
    source = Source("isaaclab", Section(env), robot_name(env), joints, model, order, training)
    robot = source.env["scene"][source.robot]
    actions, dt_s = list(_actions(source)), source.env["sim"]["dt"]
    pushed = [
        pattern for each in actions if each["drive"] == "torque" for pattern in each["joints"]
    ]
    values = _actuators(source, robot, select(pushed, joints))
    values["default_pose"] = joint_values(robot["init_state"].take("joint_pos"), joints)
    managers.draft_all(source, robot, values, actions, dt_s, isaac_sensors)
    if not collides_with_itself(robot):
        source.draft.document["robot"]["self_collisions"] = False
    excuse_isaac(source)
    return source.finish()


def _actuators(source: Source, robot: Section, by_torque: list[str]) -> JointValues:
    values: JointValues = defaultdict(dict)
    for name, actuator in robot.part("actuators").parts("joint_names_expr"):
        with blaming(f"actuator {name}"):
            names = select(patterns(actuator["joint_names_expr"]), source.joints)
            for key, found in _actuator(source, name, actuator, names, by_torque).items():
                values[key] |= found
            values["damping"] = dict.fromkeys(names, 0.0) | values["damping"]
    if values["damping"].keys() >= set(source.joints):
        # The actuators' gains replace those that a URDF's converter gives.
        robot.part("spawn").part("joint_drive").excuse("gains")
    if uses_newton(source.env.data):
        values["speed_limit"] = dict.fromkeys(source.joints, 0.0)
        source.note("Newton ignores joint speed limits, so there are none here.")
    elif source.model is not None:
        # Whether PhysX had the model's losses depends on what made the USD.
        for key, own in (("friction", "frictionloss"), ("viscous_friction", "damping")):
            lossy = [n for n in source.joints if getattr(source.model.joint(n), own).any()]
            if unsure := [name for name in lossy if name not in values[key]]:
                source.todo(
                    f"the model's {own} acts on {', '.join(unsure)}, where PhysX had the USD's "
                    f"{key}. That is the model's if mujoco-usd-converter made the USD, and often 0 "
                    f"otherwise; give robot.{key}"
                )
    source.note("What its actuators leave to the USD, such as an armature, is the model's here.")
    return values


def _actuator(
    source: Source, name: str, actuator: Section, names: list[str], by_torque: list[str]
) -> JointValues:
    """Return what one group of joints obeyed. A key that is missing is the USD's."""

    def given(*keys: str) -> dict[str, float]:
        # A joint that a map leaves out gets 0, not the USD's value.
        value = actuator.take(*keys)
        return {} if value is None else dict.fromkeys(names, 0.0) | joint_values(value, names)

    env, kind = source.env.data, source.stock_name(actuator["class_type"])
    found = {key: given(key) for key in ("stiffness", "damping", "armature", "viscous_friction")}
    if kind not in _ACTUATORS:
        text = f"actuator {name} is a {actuator['class_type']}; give gains and limits to stand in"
        source.todo(text, actuator)
    else:
        for key in ("stiffness", "damping"):
            if not found[key]:
                source.todo(f"actuator {name} takes its {key} from the USD; give robot.{key}")

    # The solver limits only its own servo, and an explicit motor only the torque that it computes.
    solvers = ("joint_effort_limit", "effort_limit_sim", "effort_limit")
    motors = ("actuator_effort_limit", "effort_limit")
    actuator.take(*solvers, *motors)
    limits = given(*solvers) if kind == "ImplicitActuator" else given(*motors)
    if kind == "ImplicitActuator" and (pushed := [n for n in names if n in by_torque]):
        limits |= dict.fromkeys(pushed, math.inf)
        source.note(f"Actuator {name} is implicit, so nothing limited its actions' torques.")
    found["effort_limit"] = dict(zip(limits, finite(list(limits.values())), strict=True))

    # Only a DC motor obeys a speed of its own.
    free_speed = given("actuator_velocity_limit", "velocity_limit")
    if "saturation_effort" in actuator:
        found |= {"saturation_effort": given("saturation_effort"), "free_speed": free_speed}
    hard = given("joint_velocity_limit", "velocity_limit_sim")
    found["speed_limit"] = {n: x if x < NO_SPEED_LIMIT else 0.0 for n, x in hard.items()}
    if 0 in found["effort_limit"].values() or (0 in hard.values() and not uses_newton(env)):
        source.todo(f"actuator {name} gives a joint a limit of 0, which here means no limit")

    # Newton has one dry friction. PhysX has two, and drops a dynamic one that is the larger.
    # Only the dynamic one slows a moving joint, and left out it is the USD's.
    static, sliding = given("friction"), given("dynamic_friction")
    smaller = {n: min(static.get(n, 0.0), x) for n, x in sliding.items()}
    found["friction"] = static if uses_newton(env) else smaller
    if not uses_newton(env) and any(static.get(n, 0) != sliding.get(n, 0) for n in names):
        source.todo(
            f"actuator {name} has a friction at rest unlike its dynamic_friction, and here one "
            "serves for both; robot.friction is the smaller, or the model's if there is no second"
        )

    low, high = actuator.get("min_delay", 0), actuator.get("max_delay", 0)
    # Newton's actuators, which Isaac Lab 3 runs on every engine, have only the longest delay.
    if env["sim"].get("use_newton_actuators", _is_version_3(env)):
        low = high
    return found | {"delay_s": managers.delays(names, low, high, env["sim"]["dt"])}


def _actions(source: Source) -> Iterator[dict[str, Any]]:
    for name, term in source.env["actions"].parts("class_type"):
        if not (drive := _DRIVES.get(source.stock_name(term["class_type"]))):
            kind = term["class_type"]
            source.todo(f"action {name} is a {kind}; only position, speed and torque exist", term)
        elif not term["joint_names"]:
            source.note(f"Action {name} names no joints, so it takes no actions.", term)
        else:
            term.excuse("asset_name debug_vis")
            chosen = patterns(term["joint_names"], term.get("preserve_order", False))
            with blaming(f"action {name}"):
                yield managers.action(term, drive, chosen, select(chosen, source.joints))
