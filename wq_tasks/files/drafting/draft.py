"""A draft of a task file, and what a model alone can tell of one."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from ruamel.yaml import YAML

from wq_tasks.robots import follower_pose, joint_range
from wq_tasks.robots.bare import make_bare
from wq_tasks.robots.model_file import Reading, mujoco_errors, read_model
from wq_tasks.robots.reading import HUGE, listed
from wq_tasks.robots.reading.drives import Servo


@dataclass
class Draft:
    """A task file as plain data.

    `todo` is what could not be known and would make a policy act wrongly: the file is refused until
    it is empty. `notes` is what was assumed or left out.
    """

    document: dict[str, Any] = field(default_factory=dict)
    todo: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def to_yaml(self) -> bytes:
        text, writer = io.StringIO(), YAML(typ="safe", pure=True)
        writer.width, writer.sort_base_mapping_type_on_output = 96, False  # type: ignore[assignment]
        text.writelines(f"# {' '.join(note.split())}\n" for note in self.notes)
        if self.todo:
            text.write("\ntodo:  # Settle each, then delete it. Until then the file is refused.\n")
            text.writelines(f"  - {json.dumps(item)}\n" for item in self.todo)
        text.write("\n")
        # Through JSON, so that no tuple or shared list turns into a tag or an alias.
        writer.dump(json.loads(json.dumps(self.document)), text)
        return text.getvalue().lstrip().replace(" \n", "\n").encode()


def compact(values: Mapping[str, Any], names: Sequence[str]) -> Any:
    """Return one value if all the names have it, and otherwise each name's."""
    first = values.get(names[0]) if names else None
    return (
        first if first is not None and all(values.get(n) == first for n in names) else dict(values)
    )


def finite(limits: Sequence[float]) -> list[float]:
    return [min(max(float(end), -HUGE), HUGE) for end in limits]


def bare_model(path: Path) -> mujoco.MjModel:
    return _compile(read_model(path))


@mujoco_errors()
def _compile(reading: Reading) -> mujoco.MjModel:
    return mujoco.MjModel.from_xml_string(make_bare(reading))


def joint_names(model: mujoco.MjModel) -> list[str]:
    """Return the hinges and slides, in the model's order."""
    ball = mujoco.mjtJoint.mjJNT_BALL
    return [model.joint(j).name for j in range(1, model.njnt) if model.jnt_type[j] != ball]


def about_model(path: Path) -> Draft:
    """Return what a draft that is drawn from a trainer's file must say of its model."""
    reading = read_model(path)
    draft = _about(reading, _compile(reading))
    if shaped := [name for name, servo in reading.servos.items() if servo.targets or servo.delay_s]:
        draft.todo.append(
            f"The model's own actuators clamp or delay the targets of {listed(shaped)}. If the "
            "trainer kept them, give the `clip` and `delay_s` that the model alone is drafted with"
        )
    return draft


def _about(reading: Reading, model: mujoco.MjModel) -> Draft:
    def having(values: Any) -> str:
        return listed(model.joint(j).name or "the base" for j in model.dof_jntid[values != 0])

    draft = Draft({}, reading.remarks.todo, reading.remarks.notes)
    for names, what in (
        (having(model.dof_damping), "damping, unless robot.viscous_friction replaces it"),
        (having(model.dof_frictionloss), "dry friction, unless robot.friction replaces it"),
        (having(model.jnt_stiffness[model.dof_jntid]), "a spring"),
    ):
        if names:
            draft.notes.append(f"On top of any drive, the model gives {names} {what}.")
    if tied := follower_pose(model, {}):
        draft.notes.append(f"An equality or a <mimic> moves or holds {listed(tied)}.")
    if (model.opt.density or model.opt.viscosity) and len(reading.spec.bodies) > model.nbody:
        draft.todo.append("Links that are fixed together meet the air or water as one box here")
    return draft


def from_model(path: Path) -> Draft:
    """Draft a task to train, from the model's servos and first keyframe if it has them."""
    reading = read_model(path)
    model, scene, servos = _compile(reading), reading.scene, reading.servos
    draft, names = _about(reading, model), joint_names(model)
    followers = follower_pose(model, {})
    # A model with no actuators, as every URDF is, does not say which joints are driven.
    driven = [n for n in names if (n in servos if servos else n not in followers)]
    gains = {n: (s.stiffness, s.damping) for n, s in servos.items() if s.stiffness or s.damping}
    guessed = [name for name in driven if name not in gains]
    gains |= {name: (20, 0.5) if model.joint(name).limited[0] else (0, 1) for name in guessed}
    limbs = [name for name in driven if gains[name][0]]
    wheels = [name for name in driven if name not in limbs]
    passive = [name for name in names if name not in driven]
    pose = _pose(scene, model, limbs + passive)
    robot = {
        "joints": limbs + wheels + passive,
        "default_pose": {name: angle for name, angle in pose.items() if angle},
        "stiffness": compact({name: float(gains[name][0]) for name in limbs}, names),
        "damping": compact({name: float(gains.get(name, (0, 0))[1]) for name in names}, names),
    }
    if delays := {name: servo.delay_s for name, servo in servos.items() if servo.delay_s}:
        robot["delay_s"] = compact(delays, names)
    if unlimited := [n for n in driven if not model.jnt_actfrcrange[model.joint(n).id].any()]:
        robot["effort_limit"] = compact(dict.fromkeys(unlimited, HUGE), names)
        draft.todo.append(
            f"robot.effort_limit is as good as none for {listed(unlimited)}, as in the model; give "
            "the motors' limits"
        )
    groups = (("position", limbs, 0.25), ("velocity", wheels, 5))
    actions = [
        {"drive": drive, "joints": joints, "scale": scale, **_clip(servos, joints)}
        for drive, joints, scale in groups
        if joints
    ]
    draft.document = _to_train(robot, actions + _thrust(model), limbs, driven if passive else None)
    draft.todo.insert(
        0,
        "A model says nothing of a policy. To judge one, copy from its training code the order of "
        "robot.joints, control_hz, actions and observations. To train one, these will do to start.",
    )
    if guessed:
        draft.todo.append(f"robot.stiffness and robot.damping are guesses for {', '.join(guessed)}")
    if not servos and len(followers) < model.eq_active0.sum():
        draft.todo.append(
            "The model has a closed linkage, and no actuators to say which of its joints are "
            "driven. Give the others no action and no gains"
        )
    if servos and passive:
        draft.notes.append(f"Joints that no actuator drives are passive: {listed(passive)}.")
    if limbs and not scene.nkey:
        draft.todo.append(
            "robot.default_pose is the model's zero pose, or the nearest that its limits allow, as "
            "it has no keyframe"
        )
    return draft


def _pose(scene: mujoco.MjModel, model: mujoco.MjModel, names: list[str]) -> dict[str, float]:
    """Return these joints in the first keyframe, with followers where their equalities put them."""
    qpos = scene.key_qpos[0] if scene.nkey else scene.qpos0
    pose = {
        n: float(np.clip(qpos[scene.joint(n).qposadr[0]], *joint_range(model, n))) for n in names
    }
    return pose | follower_pose(model, pose)


def _clip(servos: Mapping[str, Servo], joints: list[str]) -> dict[str, Any]:
    """Return an action's `clip`, since MuJoCo clamps a servo's target to its `ctrlrange`."""
    ranges = {name: servos[name].targets for name in joints if name in servos}
    clips = {name: targets for name, targets in ranges.items() if targets}
    return {"clip": compact(clips, joints)} if clips else {}


def _thrust(model: mujoco.MjModel) -> list[dict[str, Any]]:
    """Return an action on the rotors, whose -1 to 1 spans all their thrust."""
    ranges = {each.name: each.ctrlrange for each in map(model.actuator, range(model.nu))}
    if not (names := list(ranges)):
        return []
    scale = compact({name: float(np.ptp(ends)) / 2 for name, ends in ranges.items()}, names)
    offset = compact({name: float(ends.mean()) for name, ends in ranges.items()}, names)
    return [{"drive": "thrust", "joints": names, "scale": scale, "offset": offset}]


def _to_train(
    robot: dict[str, Any], actions: list[dict[str, Any]], limbs: list[str], sensed: list[str] | None
) -> dict[str, Any]:
    speeds = {"term": "joint_vel", "scale": 0.05, **({"joints": sensed} if sensed else {})}
    return {
        "robot": robot,
        "control_hz": 50,
        "physics_hz": 200,
        "actions": actions,
        "observations": [
            "base_ang_vel",
            "projected_gravity",
            "command",
            *([{"term": "joint_pos", "joints": limbs}] if limbs else []),
            *([speeds] if robot["joints"] else []),
            "last_action",
        ],
        "commands": {"forward_m_s": [-1, 1], "sideways_m_s": 0, "yaw_rate_rad_s": [-1, 1]},
        "terminations": {"tilt_deg": 60},
        "rewards": {"track_lin_vel": 1, "track_yaw_rate": 0.5, "tilt": -2, "action_rate": -0.01},
    }
