"""Robots. The MJCF is the only description: everything here is read from it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_tasks.contract import Drive


@dataclass(frozen=True)
class Joint:
    """An actuated joint. Its torque is `stiffness * position error + damping * speed error`."""

    name: str
    drive: Drive
    stiffness: float
    damping: float
    effort_limit_nm: float
    target_limit: float

    def servo_armature(self, physics_dt_s: float) -> float:
        """Return the inertia, in kg m^2, that lets MuJoCo's solver see a velocity servo's damping.

        Without it a stiff servo on a light wheel does not converge. It is a numerical device that
        vanishes with the time step, so it is no part of the robot.
        """
        return self.damping * physics_dt_s if self.drive == "velocity" else 0.0


@dataclass(frozen=True)
class Robot:
    """A floating-base robot whose joints are all zero in its default pose."""

    mjcf: Path
    base_body: str
    left_tyre: str
    right_tyre: str

    @property
    def name(self) -> str:
        return self.mjcf.stem

    def spec(self) -> mujoco.MjSpec:
        return mujoco.MjSpec.from_file(str(self.mjcf))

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
            )
            for actuator in map(model.actuator, range(model.nu))
        )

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
        tyres = [self._model.geom(name) for name in (self.left_tyre, self.right_tyre)]
        return np.concatenate(
            [self._model.body_pos[tyre.bodyid[0]] + tyre.pos + tyre.size[0] * arc for tyre in tyres]
        )


WHEELED_QUADRUPED = Robot(
    mjcf=Path(__file__).with_name("wheeled_quadruped.xml"),
    base_body="base",
    left_tyre="left_tyre",
    right_tyre="right_tyre",
)
