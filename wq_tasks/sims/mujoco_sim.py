"""Batched MuJoCo on the CPU, through `mujoco.rollout`."""

import mujoco
import numpy as np
from mujoco import rollout
from numpy.typing import NDArray

from wq_onboard import frames
from wq_tasks.arrays import Array, Backend
from wq_tasks.env.seam import Physics, Simulator
from wq_tasks.robots.legs import legs_of
from wq_tasks.sims.mujoco_contacts import first_sensors
from wq_tasks.sims.mujoco_model import PACE_M_S, physics_model, variants
from wq_tasks.task import Task
from wq_tasks.terms.contacts import Touch
from wq_tasks.terrain.ground import Terrain
from wq_tasks.world import WEAK_KNEE

# Every step starts at this time. MuJoCo answers a blow-up by silently restarting from time 0 or
# freezing, so a row whose clock is wrong afterwards is one that blew up.
_START_TIME_S = 1.0
# A trial's variants may take this much. With twice as much, it trains a tenth slower than on 64.
_VARIANT_BYTES = 2**22


class MujocoSim(Simulator):
    """Holds no state but `state` and ball joints: a step is a pure function of each row's."""

    def __init__(self, task: Task, terrain: Terrain, num_envs: int, threads: int = 1) -> None:
        super().__init__(task, terrain, num_envs, Backend())
        # Blow-ups are reported as outcomes. MuJoCo's own handler would litter the current folder.
        mujoco.set_mju_user_warning(lambda message: None)
        self._nominal = model = physics_model(task, terrain)
        self._data = [mujoco.MjData(model) for _ in range(threads)]
        self._rollout = rollout.Rollout(nthread=threads if threads > 1 else 0)
        self._models = np.full(num_envs, model, dtype=object)
        self._task, self._sensed = task, np.zeros((num_envs, task.substeps, 0))
        self._substeps, self._end_time_s = task.substeps, _START_TIME_S + task.control_dt_s

        # Columns of MuJoCo's state vector: time, then positions, then velocities.
        joints = [model.joint(joint.name) for joint in task.robot.joints]
        self._lin_vel = slice(1 + model.nq, 4 + model.nq)
        self._ang_vel = slice(4 + model.nq, 7 + model.nq)
        self._joint_pos = np.array([1 + joint.qposadr[0] for joint in joints], int)
        self._joint_vel = np.array([1 + model.nq + joint.dofadr[0] for joint in joints], int)
        width = mujoco.mj_stateSize(model, mujoco.mjtState.mjSTATE_FULLPHYSICS)
        self._rest = np.zeros(width)
        self._rest[: 1 + model.nq] = _START_TIME_S, *model.qpos0
        self._rest[1 + model.nq + task.robot.model.nv : 1 + model.nq + model.nv] = PACE_M_S
        self._start = np.tile(self._rest, (num_envs, 1))
        self._moving = np.r_[
            1 : 1 + task.robot.model.nq, 1 + model.nq + np.arange(task.robot.model.nv)
        ]
        idle = model.nu - self.targets.shape[2] - self.thrust_n.shape[2]
        self._idle_controls = np.zeros((num_envs, task.substeps, idle))
        self._path = np.zeros((num_envs, task.substeps, width))
        if f"{WEAK_KNEE[0]}.low" in task.schema:
            self.drives.strength = np.ones((num_envs, len(joints)))

    def most_variants(self, *, stressed: bool) -> int:
        # Few variants get any one stress, and a policy would learn just their sizes and signs.
        affordable = _VARIANT_BYTES // int(self._nominal.nbuffer) if stressed else 0
        return max(super().most_variants(stressed=stressed), affordable)

    def watch(self, touches: tuple[Touch, ...]) -> None:
        super().watch(touches)
        if touches or self._sensed.size:
            self._models[:] = self._nominal = model = physics_model(
                self._task, self.terrain, touches
            )
            self._data = [mujoco.MjData(model) for _ in self._data]
            self._sensed = np.zeros((self.num_envs, self._substeps, model.nsensordata))
            self._first_sensors = first_sensors(self.robot, touches)

    def step(self, active: Array | None = None) -> None:
        rows = slice(None) if active is None or active.all() else np.flatnonzero(active)
        start = self._start[rows]
        path, sensed = self._path[: len(start)], self._sensed[: len(start)]
        parts = (self.targets, self.thrust_n, self._idle_controls)
        controls = np.concatenate([part[rows] for part in parts], -1)
        if len(start):
            self._rollout.rollout(
                self._models[rows].tolist(),
                self._data,
                start,
                controls,
                nstep=self._substeps,
                state=path,
                sensordata=sensed if sensed.size else None,
                skip_checks=True,
            )
        if sensed.size:
            # MuJoCo gives the force on the other side.
            forces = -sensed.reshape(len(start), self._substeps, -1, 3)
            self.contact_force_w[rows] = np.add.reduceat(forces, self._first_sensors, 2)
        end, earlier = path[:, -1], path[:, -2] if self._substeps > 1 else start
        end[~(abs(end[:, 0] - self._end_time_s) < 1e-9)] = np.nan
        self.earlier_joint_pos[rows] = earlier[:, self._joint_pos]
        self.earlier_joint_vel[rows] = earlier[:, self._joint_vel]
        start[:, self._moving] = end[:, self._moving]
        self._start[rows] = start

        state, quat, ang_vel_b = self.state, end[:, 4:8], end[:, self._ang_vel]
        state.base_pos_w[rows], state.base_quat_w[rows] = end[:, 1:4], quat
        state.com_lin_vel_w[rows] = end[:, self._lin_vel] + self._com_spin_w(rows, quat, ang_vel_b)
        state.base_ang_vel_b[rows] = ang_vel_b
        state.joint_pos[rows] = end[:, self._joint_pos]
        state.joint_vel[rows] = end[:, self._joint_vel]

    def write(self, mask: Array) -> None:
        rows = np.flatnonzero(mask)
        if not len(rows):
            return
        pos, quat, com_vel, ang_vel_b, joint_pos, joint_vel = (part[rows] for part in self.state)
        start = np.where(self.restarted[rows, None], self._rest, self._start[rows])
        start[:, 1:4], start[:, 4:8] = pos, quat
        start[:, self._lin_vel] = com_vel - self._com_spin_w(rows, quat, ang_vel_b)
        start[:, self._ang_vel] = ang_vel_b
        start[:, self._joint_pos], start[:, self._joint_vel] = joint_pos, joint_vel
        self._start[rows] = start

    def set_physics(self, rows: slice, physics: Physics) -> None:
        super().set_physics(rows, physics)
        if WEAK_KNEE[0] in physics:
            share, which = (physics[key] for key in WEAK_KNEE)
            knees, strength = np.array(legs_of(self.robot).knees), self.drives.strength[rows]
            strength[...] = physics["physics.motor_strength"][:, None]
            strength[np.arange(len(share)), knees[which.astype(int)]] *= share
        self._models[rows] = variants(self._nominal, self._data[0], self.robot, physics)

    def close(self) -> None:
        self._rollout.close()

    def _com_spin_w(self, rows: slice | NDArray[np.intp], quat: Array, ang_vel_b: Array) -> Array:
        """Return the centre of mass's velocity less that of the base's origin, MuJoCo's point."""
        com_b, after, before = self.com_b[rows], [1, 2, 0], [2, 0, 1]
        cross = ang_vel_b[:, after] * com_b[:, before] - ang_vel_b[:, before] * com_b[:, after]
        return frames.to_world(frames.rotation_matrix(quat), cross)
