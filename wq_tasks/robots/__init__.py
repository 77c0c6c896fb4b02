"""Robots. The MJCF is the only description: everything here is read from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_tasks.contract import Drive, Limits
from wq_tasks.robots.shapes import colliding


@dataclass(frozen=True)
class Joint:
    """An actuated joint. Its torque is `stiffness * position error + damping * speed error`."""

    name: str
    drive: Drive
    stiffness: float
    damping: float
    effort_limit_nm: float
    target_limit: float = np.inf
    default_pos: float = 0.0
    armature: float = 0.0
    inertia: float = 0.0  # of all that it turns, where that is known

    @property
    def rest_target(self) -> float:
        """The target that holds the default pose."""
        return self.default_pos if self.drive == "position" else 0.0

    def servo_armature(self, physics_dt_s: float) -> float:
        """Return the inertia, in kg m^2, that lets MuJoCo's solver see a velocity servo's damping.

        Without it a stiff servo on a light wheel does not converge. It is a numerical device that
        vanishes with the time step, so it is no part of the robot.
        """
        wanted = self.damping * physics_dt_s if self.drive == "velocity" else 0.0
        return wanted if wanted > self.inertia else 0.0


@dataclass(frozen=True)
class Rotor:
    """Pushes along its body's z axis, and twists about it by `torque_per_n_m` of that."""

    name: str
    body: str
    ceiling_n: float
    torque_per_n_m: float


@dataclass(frozen=True)
class Robot:
    """A floating-base robot whose MJCF has its servos, and stands in its default pose.

    The tyres are the names of the geoms that it stands on. It spawns `drop_m` above the ground.
    Actuators on sites, which follow those on joints, are rotors that spin up with `rotor_lag_s`.
    """

    mjcf: Path
    base_body: str
    left_tyres: tuple[str, ...]
    right_tyres: tuple[str, ...]
    drop_m: float = 0.0
    rotor_lag_s: float = 0.05

    @property
    def name(self) -> str:
        return self.mjcf.stem

    @property
    def description(self) -> str:
        """A text that changes whenever the robot does."""
        return self.mjcf.read_text()

    def spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_file(str(self.mjcf))

    def dressed_spec(self) -> mujoco.MjSpec:
        """Return the robot to draw, which need not be fit to simulate."""
        return self.spec()

    @cached_property
    def _model(self) -> mujoco.MjModel:
        return self.spec().compile()

    @cached_property
    def joints(self) -> tuple[Joint, ...]:
        """The actuated joints, in action order."""
        model = self._model
        return tuple(
            Joint(
                name=model.joint(actuator.trnid[0]).name,
                drive="position" if actuator.biasprm[1] else "velocity",
                stiffness=abs(float(actuator.biasprm[1])),
                damping=abs(float(actuator.biasprm[2])),
                effort_limit_nm=float(actuator.forcerange[1]),
                target_limit=float(actuator.ctrlrange[1]) if actuator.ctrllimited[0] else np.inf,
                armature=float(model.joint(actuator.trnid[0]).armature[0]),
                inertia=float(model.joint(actuator.trnid[0]).M0[0]),
            )
            for actuator in map(model.actuator, range(model.nu - len(self.rotors)))
        )

    @cached_property
    def rotors(self) -> tuple[Rotor, ...]:
        model = self._model
        return tuple(
            Rotor(
                name=actuator.name,
                body=model.body(model.site_bodyid[actuator.trnid[0]]).name,
                ceiling_n=float(actuator.ctrlrange[1]),
                torque_per_n_m=float(actuator.gear[5]),
            )
            for actuator in map(model.actuator, range(model.nu))
            if actuator.trntype[0] == mujoco.mjtTrn.mjTRN_SITE
        )

    @property
    def channels(self) -> tuple[Joint, ...]:
        """All that takes a target, with the joints first."""
        rotors = (Joint(r.name, "thrust", 0, 0, r.ceiling_n, r.ceiling_n) for r in self.rotors)
        return (*self.joints, *rotors)

    @property
    def weight_n(self) -> float:
        return float(-self._model.body_mass.sum() * self._model.opt.gravity[2])

    @property
    def target_limits(self) -> list[Limits]:
        return [(-channel.target_limit, channel.target_limit) for channel in self.channels]

    @property
    def shapes(self) -> list[mujoco.mjtGeom]:
        """The kind of each shape that can touch the ground."""
        return [mujoco.mjtGeom(self._model.geom_type[geom]) for geom in colliding(self._model)]

    @property
    def is_round(self) -> bool:
        """Whether only cylinders and spheres can touch the ground."""
        return set(self.shapes) <= {mujoco.mjtGeom.mjGEOM_CYLINDER, mujoco.mjtGeom.mjGEOM_SPHERE}

    @property
    def standing_height_m(self) -> float:
        return float(self._model.body(self.base_body).pos[2])

    @property
    def base_com_b(self) -> NDArray[np.float64]:
        """The base's centre of mass, (3,)."""
        return np.array(self._model.body(self.base_body).ipos)

    @cached_property
    def tyre_outline_b(self) -> NDArray[np.float64]:
        """Points along the underside of both tyres in the default pose, (points, 3)."""
        angle = np.linspace(-1.0, 1.0, 9)
        arc = np.stack([np.sin(angle), np.zeros_like(angle), -np.cos(angle)], -1)
        tyres = [self._model.geom(name) for name in self.left_tyres + self.right_tyres]
        return np.concatenate(
            [self._model.body_pos[tyre.bodyid[0]] + tyre.pos + tyre.size[0] * arc for tyre in tyres]
        )


DOUBLEBEE = Robot(
    mjcf=Path(__file__).with_name("doublebee.xml"),
    base_body="base",
    left_tyres=("left_tyre",),
    right_tyres=("right_tyre",),
)
WHEELED_QUADRUPED = Robot(
    mjcf=Path(__file__).with_name("wheeled_quadruped.xml"),
    base_body="base",
    left_tyres=("left_tyre",),
    right_tyres=("right_tyre",),
)
