"""A robot from a user's model, with the servos and the default pose that a task file gives it."""

import itertools
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import mujoco
import numpy as np

from wq_common.errors import WqError
from wq_tasks.contract import Limits
from wq_tasks.robots import Joint, Robot
from wq_tasks.robots.bare import bare_xml
from wq_tasks.robots.model_file import mujoco_errors, open_model
from wq_tasks.robots.shapes import Points, colliding, outline

_DOWN = np.array([[0.0, 0, -1]])
# An arc along the way ahead, as on a tyre, and the four lower corners.
_UNDERSIDE = np.array(
    [[np.sin(angle), 0, -np.cos(angle)] for angle in np.linspace(-1, 1, 7)]
    + [[x, y, -2] for x in (-1, 1) for y in (-1, 1)]
)
_ALL_AROUND = np.array([way for way in itertools.product((-1.0, 0, 1), repeat=3) if any(way)])
# A shape whose lowest point is this near the ground, as a share of the base's height, is a foot.
_FOOT_SHARE = 0.05


@dataclass(frozen=True, kw_only=True)
class ImportedRobot(Robot):
    """`xml` is the bare model, and `mjcf` only the file that it came from, which may be gone."""

    xml: str = field(repr=False)
    servos: tuple[Joint, ...]
    self_collisions: bool
    height_m: float = 0.0

    @classmethod
    def build(
        cls,
        source: Path,
        xml: str,
        servos: tuple[Joint, ...],
        *,
        self_collisions: bool,
        spawn_height_m: float | None,
    ) -> Self:
        """Stand the model in its default pose, and find its height and what it stands on."""
        base = mujoco.MjSpec.from_string(xml).worldbody.first_body().name
        robot = cls(
            source,
            base,
            (),
            (),
            xml=xml,
            servos=servos,
            self_collisions=self_collisions,
        )
        model, data = robot._model, robot._posed()
        if not model.body_mass[1]:
            raise WqError(f"the model's base, {base}, has no mass")
        if not (geoms := colliding(model)):
            raise WqError("none of the model's shapes can touch the ground")
        lowest = outline(model, data, geoms, _DOWN)[:, 2]
        height = -float(lowest.min())
        feet = [
            g for g, z in zip(geoms, lowest, strict=True) if z + height <= _FOOT_SHARE * abs(height)
        ]
        left, right = (
            tuple(model.geom(g).name for g in feet if (data.geom_xpos[g, 1] < 0) == on_right)
            for on_right in (False, True)
        )
        drop = max(0.0, (spawn_height_m or 0) - height)
        return replace(robot, left_tyres=left, right_tyres=right, height_m=height, drop_m=drop)

    @property
    def description(self) -> str:
        servos = [asdict(servo) for servo in self.servos]
        return json.dumps([self.xml, servos, self.self_collisions, round(self.drop_m, 6)])

    @property
    def joints(self) -> tuple[Joint, ...]:
        return self.servos

    def spec(self) -> mujoco.MjSpec:
        spec = mujoco.MjSpec.from_string(self.xml)
        spec.body(self.base_body).pos = [0, 0, self.height_m]
        spec.body(self.base_body).quat = [1, 0, 0, 0]
        if not self.self_collisions:
            for geom in spec.geoms:
                geom.contype, geom.conaffinity = geom.contype & 1, 0
            for pair in spec.pairs:
                spec.delete(pair)
        for servo in self.servos:
            joint = spec.joint(servo.name)
            joint.armature, joint.actfrclimited = servo.armature, False
            # Every field is given, or the model's own defaults for actuators would apply.
            spec.add_actuator(
                name=servo.name,
                trntype=mujoco.mjtTrn.mjTRN_JOINT,
                target=servo.name,
                gear=[1, 0, 0, 0, 0, 0],
                dyntype=mujoco.mjtDyn.mjDYN_NONE,
                gaintype=mujoco.mjtGain.mjGAIN_FIXED,
                gainprm=[servo.damping if servo.drive == "velocity" else servo.stiffness] + [0] * 9,
                biastype=mujoco.mjtBias.mjBIAS_AFFINE,
                biasprm=[0, -servo.stiffness, -servo.damping] + [0] * 7,
                inheritrange=0,
                ctrllimited=False,
                forcelimited=True,
                forcerange=[-servo.effort_limit_nm, servo.effort_limit_nm],
            )
        return spec

    def dressed_spec(self) -> mujoco.MjSpec:
        """Return the source file's robot if it is still this one, or else the bare shapes."""
        with suppress(WqError), mujoco_errors():
            if bare_xml(self.mjcf) == self.xml:
                spec = open_model(self.mjcf)
                solid = [geom for geom in spec.geoms if geom.contype or geom.conaffinity]
                for geom in solid if any(g.meshname for g in spec.geoms if g not in solid) else []:
                    geom.group = 5
                return spec
        return self.spec()

    @cached_property
    def tyre_outline_b(self) -> Points:
        feet = [self._model.geom(name).id for name in self.left_tyres + self.right_tyres]
        return outline(self._model, self._posed(), feet, _UNDERSIDE)

    @property
    def base_outline_b(self) -> Points:
        """The extreme points of the shapes that are fixed to the base, (points, 3)."""
        model = self._model
        geoms = [g for g in colliding(model) if model.body_weldid[model.geom_bodyid[g]] == 1]
        return np.unique(outline(model, self._posed(), geoms, _ALL_AROUND).round(6), axis=0)

    def require_stable(self, physics_dt_s: float) -> None:
        """Refuse servos that would ring at this time step, which a policy would be blamed for."""
        model, data = self._model, self._posed()
        inertia = np.zeros((model.nv, model.nv))
        for row, unit in zip(inertia, np.eye(model.nv), strict=True):
            mujoco.mj_mulM(model, data, row, unit)
        # MuJoCo integrates a joint's own damping implicitly, which acts as inertia.
        inertia += np.diag(model.dof_damping * physics_dt_s)
        gain = np.zeros(model.nv)
        for servo in self.servos:
            dof = model.joint(servo.name).dofadr[0]
            inertia[dof, dof] += servo.servo_armature(physics_dt_s)
            gain[dof] = 2 * servo.damping * physics_dt_s + servo.stiffness * physics_dt_s**2
        # Semi-implicit Euler is stable while every eigenvalue of gain / inertia is under 4.
        values, modes = np.linalg.eigh(np.linalg.inv(inertia) * np.outer(gain, gain) ** 0.5)
        if values[-1] >= 4:
            joint = model.joint(model.dof_jntid[abs(modes[:, -1]).argmax()]).name
            raise WqError(
                f"the model's {joint} is too light for its gains at {1 / physics_dt_s:g} Hz, and "
                "would shake under any policy; give it its motor's `armature`, or multiply "
                f"`physics_hz` by {int(values[-1] / 4) + 1}"
            )

    def _posed(self) -> mujoco.MjData:
        """Return the default pose, in the base's frame."""
        data = mujoco.MjData(self._model)
        data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
        for servo in self.servos:
            data.joint(servo.name).qpos = servo.default_pos
        mujoco.mj_fwdPosition(self._model, data)
        return data


def joint_range(model: mujoco.MjModel, name: str) -> Limits:
    joint = model.joint(name)
    return (float(joint.range[0]), float(joint.range[1])) if joint.limited[0] else (-np.inf, np.inf)
