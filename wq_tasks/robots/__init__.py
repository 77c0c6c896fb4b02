"""A robot: a model, the actuators that drive it, and the pose that it stands in."""

import itertools
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import mujoco
import numpy as np

from wq_common.errors import WqError
from wq_onboard.contract import Limits
from wq_tasks.robots.actuators import Joint, Rotor, ThrottleCurve, add_actuators, read_rotors
from wq_tasks.robots.shapes import SPEED_LIMIT, Points, colliding, is_round, outline

_DOWN = np.array([[0.0, 0, -1]])
# An arc along the way ahead, as on a tyre, and the four lower corners.
_UNDERSIDE = np.array(
    [[np.sin(angle), 0, -np.cos(angle)] for angle in np.linspace(-1, 1, 7)]
    + [[x, y, -2] for x in (-1, 1) for y in (-1, 1)]
)
_ALL_AROUND = np.array([way for way in itertools.product((-1.0, 0, 1), repeat=3) if any(way)])
# A shape whose lowest point is this near the ground, as a share of the base's height, is a foot.
_FOOT_SHARE = 0.05
# A joint's later fields are part of an id only where they differ from the model's own.
_ALWAYS_DESCRIBED = [each.name for each in fields(Joint)][:9]


@dataclass(frozen=True, eq=False)
class Robot:
    """A floating-base robot. `xml` is its model, and `mjcf` the file of that, which may be gone.

    `joints` are its hinges and slides, in action order. `description` changes whenever the robot
    does. The tyres name the shapes that it stands on, with `tyre_outline_b` (points, 3) along their
    underside. It spawns `drop_m` above the ground. `pwm_curve` has points (thrust N, pulse us).

    `motor_order` has its joints as the real robot numbers its motors, and is empty unless a task
    file gives it, as is `foot_patterns`. `edit` is how `xml` departs from the model's file.
    """

    mjcf: Path
    xml: str = field(repr=False)
    joints: tuple[Joint, ...]
    rotors: tuple[Rotor, ...]
    self_collisions: bool = True
    standing_height_m: float = 0.0
    drop_m: float = 0.0
    left_tyres: tuple[str, ...] = ()
    right_tyres: tuple[str, ...] = ()
    tyre_outline_b: Points = field(default_factory=lambda: np.zeros((0, 3)), repr=False)
    pwm_curve: tuple[tuple[float, float], ...] = ()
    motor_order: tuple[str, ...] = ()
    foot_patterns: tuple[str, ...] = ()
    edit: Callable[[mujoco.MjSpec], None] | None = field(default=None, repr=False)
    description: str = field(default="", repr=False)
    # The ranges from which a task draws some joints' losses, for each robot.
    loss_keys: frozenset[str] = frozenset()

    @classmethod
    def build(
        cls,
        source: Path,
        xml: str,
        joints: tuple[Joint, ...],
        *,
        self_collisions: bool,
        spawn_height_m: float | None,
        standing_height_m: float | None = None,
        tyres: Sequence[str] = (),
        throttle_curve: ThrottleCurve | None = None,
    ) -> Self:
        """Stand a bare model in its default pose, and find its height and what it stands on.

        Given `tyres`, it stands on those, which are taken as thin discs.
        """
        rotors = read_rotors(mujoco.MjModel.from_xml_string(xml), throttle_curve)
        robot = cls(source, xml, joints, rotors, self_collisions)
        model, data = robot.model, robot.posed()
        if not model.body_mass[1]:
            raise WqError(f"the model's base, {robot.base_body}, has no mass")
        if not (geoms := colliding(model)):
            raise WqError("none of the model's shapes can touch the ground")
        lowest = outline(model, data, geoms, _DOWN)[:, 2]
        height = -float(lowest.min())
        # The base's own frame may lie anywhere, even on the ground.
        reach = _FOOT_SHARE * (height + robot.base_com_b[2])
        feet = [geom for geom, z in zip(geoms, lowest, strict=True) if z + height <= reach]
        feet = [model.geom(name).id for name in tyres] or feet
        left, right = (
            [geom for geom in feet if (data.geom_xpos[geom, 1] < 0) == on_right]
            for on_right in (False, True)
        )
        drop = max(0.0, spawn_height_m - height) if spawn_height_m else 0.0
        described = [_described(joint, robot.bare_model) for joint in joints]
        given: list[Any] = [[standing_height_m, *tyres]] if standing_height_m or tyres else []
        given += [throttle_curve] if throttle_curve else []
        return replace(
            robot,
            standing_height_m=standing_height_m or height,
            drop_m=drop,
            left_tyres=tuple(model.geom(geom).name for geom in left),
            right_tyres=tuple(model.geom(geom).name for geom in right),
            tyre_outline_b=_rims(model, data, left + right)
            if tyres
            else outline(model, data, left + right, _UNDERSIDE),
            description=json.dumps([xml, described, self_collisions, round(drop, 6), *given]),
        )

    @property
    def name(self) -> str:
        return self.mjcf.stem

    @cached_property
    def bare_model(self) -> mujoco.MjModel:
        """The model as `xml` has it. Do not change it."""
        return mujoco.MjModel.from_xml_string(self.xml)

    @cached_property
    def model(self) -> mujoco.MjModel:
        """The compiled `spec`. Do not change it."""
        return self.spec().compile()

    @property
    def base_body(self) -> str:
        return str(self.bare_model.body(1).name)

    def spec(self) -> mujoco.MjSpec:
        """Return the robot with its actuators, whose controls start with those of `channels`."""
        spec = mujoco.MjSpec.from_string(self.xml)
        spec.body(self.base_body).pos = [0, 0, self.standing_height_m]
        spec.body(self.base_body).quat = [1, 0, 0, 0]
        if not self.self_collisions:
            for geom in spec.geoms:
                geom.contype, geom.conaffinity = geom.contype & 1, 0
            for pair in spec.pairs:
                spec.delete(pair)
        add_actuators(spec, self.joints, self.rotors)
        return spec

    def dressed_spec(self) -> mujoco.MjSpec:
        """Return the robot to draw: the source file's if it is still this one, or else `spec`."""
        from wq_tasks.robots.bare import bare_xml
        from wq_tasks.robots.model_file import mujoco_errors, open_model

        with suppress(WqError), mujoco_errors():
            if bare_xml(self.mjcf, self.edit) == self.xml:
                spec = open_model(self.mjcf, self.edit)
                solid = [geom for geom in spec.geoms if geom.contype or geom.conaffinity]
                for geom in solid if any(g.meshname for g in spec.geoms if g not in solid) else []:
                    geom.group = 5
                return spec
        return self.spec()

    @property
    def channels(self) -> tuple[Joint, ...]:
        """All that takes a target, with the joints first."""
        return (*self.joints, *(rotor.channel for rotor in self.rotors))

    @property
    def varied_joints(self) -> list[Joint]:
        keys = self.loss_keys
        return [j for j in self.joints if keys and keys.intersection(map(j.key, j.losses))]

    @property
    def weight_n(self) -> float:
        return float(-self.model.body_mass.sum() * self.model.opt.gravity[2])

    @property
    def target_limits(self) -> list[Limits]:
        joints = [(-joint.target_limit, joint.target_limit) for joint in self.joints]
        return joints + [(rotor.floor_n, rotor.ceiling_n) for rotor in self.rotors]

    @property
    def shapes(self) -> list[mujoco.mjtGeom]:
        """The kind of each shape that can touch the ground."""
        return [mujoco.mjtGeom(self.model.geom_type[geom]) for geom in colliding(self.model)]

    @property
    def is_round(self) -> bool:
        """Whether only cylinders and spheres can touch the ground."""
        return all(is_round(self.model, geom) for geom in colliding(self.model))

    @property
    def base_com_b(self) -> Points:
        """The base's centre of mass, (3,)."""
        return np.array(self.model.body_ipos[1])

    @property
    def base_outline_b(self) -> Points:
        """The extreme points of the shapes that are fixed to the base, (points, 3)."""
        model = self.model
        geoms = [g for g in colliding(model) if model.body_weldid[model.geom_bodyid[g]] == 1]
        return np.unique(outline(model, self.posed(), geoms, _ALL_AROUND).round(6), axis=0)

    @property
    def soles_b(self) -> Points:
        """The lowest point of each shape that it stands on, (feet, 3)."""
        feet = [self.model.geom(name).id for name in self.left_tyres + self.right_tyres]
        return outline(self.model, self.posed(), feet, _DOWN)

    def posed(self) -> mujoco.MjData:
        """Return the default pose, in the base's frame."""
        data = mujoco.MjData(self.model)
        data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        for joint in self.joints:
            data.joint(joint.name).qpos = joint.default_pos
        mujoco.mj_fwdPosition(self.model, data)
        return data

    def require_stable(self, physics_dt_s: float) -> None:
        """Refuse servos that would ring at this time step, which a policy would be blamed for."""
        model, data = self.model, self.posed()
        inertia = np.zeros((model.nv, model.nv))
        for row, unit in zip(inertia, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        # MuJoCo integrates a joint's own damping implicitly, which acts as inertia.
        inertia += np.diag(model.dof_damping * physics_dt_s)
        gain = model.jnt_stiffness[model.dof_jntid] * physics_dt_s**2
        for joint in self.joints:
            dof = model.joint(joint.name).dofadr[0]
            inertia[dof, dof] += joint.servo_armature(physics_dt_s)
            gain[dof] += 2 * joint.damping * physics_dt_s + joint.stiffness * physics_dt_s**2
        # Semi-implicit Euler is stable while every eigenvalue of gain / inertia is under 4.
        values, modes = np.linalg.eigh(np.linalg.inv(inertia) * np.outer(gain, gain) ** 0.5)
        if values[-1] >= 4:
            name = model.joint(model.dof_jntid[abs(modes[:, -1]).argmax()]).name
            raise WqError(
                f"the model's {name} is too light for its gains at {1 / physics_dt_s:g} Hz, and "
                "would shake under any policy; give it its motor's `armature`, or multiply "
                f"`physics_hz` by {int(values[-1] / 4) + 1}"
            )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the compiled models, which another process makes again."""
        return {each.name: getattr(self, each.name) for each in fields(self)}


def modelled_joint(model: mujoco.MjModel, name: str) -> Joint:
    """Return a joint as a bare model has it, with no servo."""
    joint = model.joint(name)
    limit = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_NUMERIC, SPEED_LIMIT + name)
    return Joint(
        name,
        "position",
        0.0,
        0.0,
        float(model.jnt_actfrcrange[joint.id, 1]),
        armature=float(joint.armature[0]),
        friction_nm=float(joint.frictionloss[0]),
        viscous_friction=float(joint.damping[0]),
        speed_limit=float(model.numeric(limit).data[0]) if limit >= 0 else np.inf,
    )


def joint_range(model: mujoco.MjModel, name: str) -> Limits:
    joint = model.joint(name)
    return (float(joint.range[0]), float(joint.range[1])) if joint.limited[0] else (-np.inf, np.inf)


def follower_pose(model: mujoco.MjModel, pose: dict[str, float]) -> dict[str, float]:
    """Return the joints that follow others by an equality, and where they are in this pose."""
    ties: Sequence[int] = np.flatnonzero(
        (model.eq_type == mujoco.mjtEq.mjEQ_JOINT) & model.eq_active0
    ).tolist()
    followers: dict[str, float] = {}
    # Once for each, since a follower may lead another.
    for tie in [*ties] * len(ties):
        follower, moved = model.joint(model.eq_obj1id[tie]), 0.0
        if model.eq_obj2id[tie] >= 0:
            leader = model.joint(model.eq_obj2id[tie])
            moved = (pose | followers).get(leader.name, 0) - leader.qpos0[0]
        angle = follower.qpos0[0] + np.polyval(model.eq_data[tie, 4::-1], moved)
        followers[follower.name] = round(float(angle), 9)
    return followers


def _rims(model: mujoco.MjModel, data: mujoco.MjData, tyres: Sequence[int]) -> Points:
    """Return an arc under each tyre's centre, along the way ahead."""
    angle = np.linspace(-1.0, 1.0, 9)
    arc = np.stack([np.sin(angle), np.zeros_like(angle), -np.cos(angle)], -1)
    return np.concatenate([data.geom_xpos[tyre] + model.geom_size[tyre, 0] * arc for tyre in tyres])


def _described(joint: Joint, model: mujoco.MjModel) -> dict[str, Any]:
    own = asdict(modelled_joint(model, joint.name))
    return {k: v for k, v in asdict(joint).items() if k in _ALWAYS_DESCRIBED or v != own[k]}
