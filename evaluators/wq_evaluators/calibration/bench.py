"""The judge's own model of a robot with its base fixed, which replays a log's targets."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import mujoco
import numpy as np
import psutil
from mujoco import rollout
from numpy.typing import NDArray

from wq_tasks.robots import follower_pose, joint_range
from wq_tasks.sims.mujoco_model import PACE_M_S, physics_spec
from wq_tasks.task import Task
from wq_tasks.terrain.ground import Plane

type Floats = NDArray[np.float64]

_BASE_DOFS = 6
_START_SPEED_SPAN_S = 0.02
_MOST_THREADS = 16
# A wheel's angle drifts, so the angle that it turns in this time is compared instead.
_TURN_S = 0.05


@dataclass(frozen=True)
class Segment:
    """An unbroken stretch of a log. Each row's target was sent just after its angle was read."""

    time_s: Floats  # (rows,)
    angles: Floats  # (rows, joints)
    targets: Floats  # (rows, joints)

    @property
    def duration_s(self) -> float:
        return float(self.time_s[-1] - self.time_s[0])

    def rows(self, which: slice | NDArray[np.bool_]) -> Self:
        return type(self)(self.time_s[which], self.angles[which], self.targets[which])

    def mean_targets(self, edges_s: Floats) -> Floats:
        """Return the mean of the held targets between each two of these evenly spaced times."""
        time_s = np.r_[min(edges_s[0], self.time_s[0]) - 1, self.time_s, edges_s[-1] + 1e3]
        held = np.vstack([self.targets[:1], self.targets])
        area = np.vstack([0 * held[:1], np.cumsum(held * np.diff(time_s)[:, None], 0)])
        return np.diff(sample(edges_s, time_s, area), axis=0) / np.diff(edges_s)[:, None]


class Candidate(NamedTuple):
    """Values to try. `losses` (3, joints) are armature, dry friction and viscous friction."""

    losses: Floats
    delay_s: float


def sample(at_s: Floats, time_s: Floats, values: Floats) -> Floats:
    """Interpolate each column of `values`."""
    return np.stack([np.interp(at_s, time_s, column) for column in values.T], -1)


class Bench:
    """Joints are in the order of the task's robot. Nothing collides."""

    def __init__(self, task: Task, *, upside_down: bool = False) -> None:
        self.task, self.joints, self.dt_s = task, task.robot.joints, task.physics_dt_s
        self.names = [joint.name for joint in self.joints]
        spec = physics_spec(task, Plane())
        spec.delete(spec.body(task.robot.base_body).joints[0])
        self.model = model = spec.compile()
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        model.opt.gravity *= -1 if upside_down else 1
        self.qpos = np.array([model.joint(name).qposadr[0] for name in self.names])
        self.dofs = np.array([model.joint(name).dofadr[0] for name in self.names])
        self.ranges = np.array([joint_range(model, name) for name in self.names])
        self.slides = model.jnt_type[model.dof_jntid[self.dofs]] == mujoco.mjtJoint.mjJNT_SLIDE
        self.is_servo = np.array([joint.stiffness > 0 for joint in self.joints])
        self.own = Candidate(
            np.array([[*joint.losses.values()] for joint in self.joints]).T,
            float(np.mean([joint.delay_s for joint in self.joints])),
        )
        # Fixing the base parts the limbs, unless something else ties them.
        limb = np.arange(model.nbody)
        for body, parent in enumerate(model.body_parentid):
            limb[body] = limb[parent] if model.body_weldid[parent] else body
        self.limbs = limb[model.dof_bodyid[self.dofs]] * (not model.neq + task.robot.model.ntendon)
        process = psutil.Process()
        cores = process.cpu_affinity() if hasattr(process, "cpu_affinity") else []
        threads = min(len(cores) or psutil.cpu_count() or 1, _MOST_THREADS)
        self._data = [mujoco.MjData(model) for _ in range(threads)]

    def replay(
        self, segments: Sequence[Segment], candidates: Sequence[Candidate]
    ) -> Iterator[list[Floats]]:
        """Yield each candidate's angles at each segment's times. They are NaN if it blew up."""
        mujoco.set_mju_user_warning(lambda message: None)
        with rollout.Rollout(nthread=len(self._data)) as pool:
            for first in range(0, len(candidates), len(self._data)):
                batch = candidates[first : first + len(self._data)]
                models = [self._model_with(each.losses) for each in batch]
                delays_s = [each.delay_s for each in batch]
                played = [self._play(pool, models, delays_s, segment) for segment in segments]
                yield from map(list, zip(*played, strict=True))

    def compared(self, segment: Segment) -> Floats:
        """Return what a replay is judged by: a servo's angle, and any other joint's latest turn."""
        if self.is_servo.all():
            return segment.angles
        earlier = sample(segment.time_s - _TURN_S, segment.time_s, segment.angles)
        return np.asarray(segment.angles - ~self.is_servo * earlier)

    def _pose(self, angles: Floats) -> Floats:
        """Return the model's `qpos` with the joints at `angles`."""
        pose = dict(zip(self.names, angles.tolist(), strict=True))
        qpos: Floats = self.model.qpos0.copy()
        qpos[self.qpos] = list((pose | follower_pose(self.task.robot.model, pose)).values())
        return qpos

    def _model_with(self, losses: Floats) -> mujoco.MjModel:
        model = copy.copy(self.model)
        model.dof_armature[self.dofs] += losses[0] - self.own.losses[0]
        model.dof_frictionloss[self.dofs], model.dof_damping[self.dofs] = losses[1:]
        mujoco.mj_setConst(model, self._data[0])
        return model

    def _play(
        self,
        pool: rollout.Rollout,
        models: list[mujoco.MjModel],
        delays_s: list[float],
        segment: Segment,
    ) -> list[Floats]:
        model, start_s = self.model, segment.time_s[0]
        steps = int(segment.duration_s / self.dt_s) + 1
        time_s = start_s + self.dt_s * np.arange(steps + 1)
        controls = np.zeros((len(models), steps, model.nu))
        for row, delay_s in zip(controls, delays_s, strict=True):
            row[:, : len(self.joints)] = segment.mean_targets(time_s - delay_s)

        first, soon = sample(
            start_s + np.array([0, _START_SPEED_SPAN_S]), segment.time_s, segment.angles
        )
        speeds = np.zeros(model.nv)
        speeds[self.task.robot.model.nv - _BASE_DOFS :] = PACE_M_S
        speeds[self.dofs] = (soon - first) / _START_SPEED_SPAN_S
        start = np.zeros(mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS))
        start[1 : 1 + model.nq + model.nv] = *self._pose(first), *speeds
        paths, _ = pool.rollout(models, self._data, start, controls)
        # MuJoCo answers a blow-up by restarting its clock, or by stopping it.
        paths[abs(paths[:, -1, 0] - steps * self.dt_s) > self.dt_s / 2] = np.nan
        return [
            sample(segment.time_s, time_s, np.vstack([first, path[:, 1 + self.qpos]]))
            for path in paths
        ]
