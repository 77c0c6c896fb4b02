"""Steps the judge's robot as a trainer's engine would, with nothing around it.

Engines that agree on a robot still part by a tenth of a step's motion or more: one holds a torque
where another solves for it, and one moves the joints once a step where another does so 32 times.
Here only that is the trainer's. The masses, springs and linkages come from the judge's MuJoCo
model, and the drives from its joints, so what is left of a gap is the robot's.
"""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import mujoco
import numpy as np
from numpy.typing import NDArray

from wq_evaluators.port.quantities import OF_DRIVES
from wq_onboard import frames
from wq_tasks.arrays import Backend
from wq_tasks.robots.actuators import Drives, Joint
from wq_tasks.sims.port_trace import TARGETS, Build, Engine, Floats, Motion

# More steps than these move the result by under 1%.
_MOST_SOLVER_STEPS = 16
# A joint this near its stop may have been held by it, and a linkage this far apart will snap shut.
_NEAR_STOP, _APART = 0.02, 0.02
_RIGID = 1e3

# It pulls a joint's speed to between a low and a high one, with some give, by an impulse between a
# least and a most. Each of the five is (K, J).
type Damper = tuple[Floats, ...]


@dataclass(frozen=True)
class Steps:
    """K control steps, each from a recorded state, of a robot that may differ in each.

    Joints are in the trace's order, and bodies in the model's.
    """

    start: Motion
    end: Motion
    targets: Floats  # (K, steps so far, J), of which the last is this step's
    manner: NDArray[np.int64]
    build: Build

    def __len__(self) -> int:
        return len(self.manner)

    def __getitem__(self, rows: Any) -> Self:
        start, end = (Motion(*(part[rows] for part in each)) for each in (self.start, self.end))
        build = {key: values[rows] for key, values in self.build.items()}
        return replace(
            self,
            start=start,
            end=end,
            targets=self.targets[rows],
            manner=self.manner[rows],
            build=build,
        )

    def delayed_targets(self, physics_step: int, physics_steps: int, dt_s: float) -> Floats:
        """Return what the drives have been sent by this physics step, (K, J)."""
        back = (physics_step - np.round(self.build["delay_s"] / dt_s).astype(int)) // physics_steps
        sent = (back - 1).clip(min=-self.targets.shape[1])
        return np.take_along_axis(self.targets, sent[:, None], 1)[:, 0]


class Stepper:
    def __init__(
        self, model: mujoco.MjModel, joints: Sequence[Joint], engine: Engine, control_dt_s: float
    ) -> None:
        self._model = model = copy.copy(model)
        self._data, self._engine = mujoco.MjData(model), engine
        self._on_physx = engine.integrator == "physx"
        self._physics_steps = round(control_dt_s / engine.physics_dt_s)
        self._ids = np.array([model.joint(joint.name).id for joint in joints])
        self._joints, self.kinds = joints, [TARGETS.index(joint.drive) for joint in joints]
        self._dofs, self._places = model.jnt_dofadr[self._ids], model.jnt_qposadr[self._ids]
        moments = model.body_inertia.clip(1e-30)
        self._moments = moments / moments.sum(1, keepdims=True)
        # These differ from step to step, and are added here.
        model.dof_armature[self._dofs] = model.dof_damping[self._dofs] = 0
        model.dof_frictionloss[:] = model.jnt_limited[:] = 0
        model.opt.jacobian = mujoco.mjtJacobian.mjJAC_DENSE
        # MuJoCo takes a short cut where a centre of mass was compiled to lie at its body's origin.
        model.body_sameframe[:] = 0

    def land(self, steps: Steps) -> tuple[Motion, NDArray[np.bool]]:
        """Return where each step ends, and whether it met no stop, other limb or engine's brake."""
        engine, build, dofs = self._engine, steps.build, self._dofs
        dt_s, count = engine.physics_dt_s, min(engine.solver_steps, _MOST_SOLVER_STEPS)
        h_s, on_physx, implicit = dt_s / count, self._on_physx, np.logical_not(engine.explicit)
        # MuJoCo's integrators take damping implicitly by adding it to the inertia, even that of a
        # saturated servo.
        servo = implicit * engine.integrator.startswith("implicit") * build["damping"]
        added = build["armature"] + h_s * (build["viscous_friction"] + servo)
        solved = on_physx & implicit
        qpos, qvel = self._to_mujoco(steps.start, build)
        free, torque_nm = np.ones(len(steps), bool), _torque_law(self._joints, build)
        for step in range(self._physics_steps * count):
            pos, vel = qpos[:, self._places], qvel[:, dofs]
            if step % count == 0:
                targets = steps.delayed_targets(step // count, self._physics_steps, dt_s)
                held = torque_nm(targets, pos, vel)
            if step % count == 0 or not on_physx:
                response, force, clear = self._mechanics(qpos, qvel, build, added, first=not step)
                free &= clear
                # PhysX limits a drive's impulse over the whole physics step.
                left = np.where(solved, build["effort_limit_nm"], 0) * [[[-dt_s]], [[dt_s]]]
            drive = np.where(engine.explicit, held, torque_nm(targets, pos, vel))
            total = force.copy()
            total[:, dofs] += drive * ~solved - build["viscous_friction"] * vel
            qvel += h_s * np.einsum("kij,kj->ki", response, total)
            dampers = [
                (*self._servos(build, targets, pos, h_s), *left),
                self._friction(build, vel, h_s),
                _speed_limits(build),
            ]
            left -= self._solve(qvel, response, np.stack(dampers, 1))[0]
            self._advance(qpos, qvel, h_s)
            free &= is_between_stops(qpos[:, self._places], build)
        return self._from_mujoco(qpos, qvel, build), free

    def _mechanics(
        self, qpos: Floats, qvel: Floats, build: Build, added: Floats, *, first: bool
    ) -> tuple[Floats, Floats, NDArray[np.bool]]:
        """Return the inverse inertia (K, nv, nv), the force (K, nv), and where all is in order."""
        model, data, rows = self._model, self._data, len(qpos)
        inertia, force = np.empty((rows, model.nv, model.nv)), np.empty((rows, model.nv))
        clear, spins = np.empty(rows, bool), np.empty((rows, model.nbody, 3))
        moments = self._moments * build["body_inertia"][..., None]
        for row in range(rows):
            model.body_mass, model.body_inertia = build["body_mass_kg"][row], moments[row]
            model.body_ipos, data.qpos, data.qvel = build["body_com_b"][row], qpos[row], qvel[row]
            model.jnt_stiffness[self._ids] = build["spring"][row]
            model.opt.gravity[2] = -build["gravity"][row, 0]
            mujoco.mj_fwdPosition(model, data)
            mujoco.mj_fwdVelocity(model, data)
            mujoco.mj_fullM(model, data, inertia[row])
            force[row], clear[row] = data.qfrc_passive - data.qfrc_bias, not data.ncon
            spins[row] = data.cvel[:, :3]
            if data.ne:
                # MuJoCo's linkages give, and PhysX's do not.
                links = data.efc_J.reshape(-1, model.nv)[: data.ne]
                pull = links.T * data.efc_D[: data.ne] * (_RIGID if self._on_physx else 1)
                inertia[row] += pull @ links
                force[row] += 0 if self._on_physx else pull @ data.efc_aref[: data.ne]
                slip = max(abs(data.efc_pos[: data.ne]).max(), _APART * abs(data.efc_vel).max())
                clear[row] &= not first or slip < _APART
        clear &= np.linalg.norm(spins, axis=-1).max(1) < self._engine.most_link_spin
        inertia[:, self._dofs, self._dofs] += added
        return np.linalg.inv(inertia), force, clear

    def _solve(self, qvel: Floats, response: Floats, dampers: Floats) -> Floats:
        """Apply the impulses of some kinds of `Damper` joint by joint, and return them."""
        impulses = np.zeros_like(dampers[0])
        acting = np.argwhere((dampers[3] < dampers[4]).any(1))
        for kind, joint in np.tile(acting, (self._engine.solver_sweeps, 1)):
            dof, so_far = self._dofs[joint], impulses[kind, :, joint]
            low, high, give, least, most = dampers[:, kind, :, joint]
            own = response[:, dof, dof].clip(1e-12)
            without = qvel[:, dof] - own * so_far
            impulse = ((without.clip(low, high) - without) / (own + give)).clip(least, most)
            qvel += response[:, dof] * (impulse - so_far)[:, None]
            so_far[:] = impulse
        return np.asarray(impulses)

    def _servos(self, build: Build, targets: Floats, pos: Floats, h_s: float) -> Damper:
        """PhysX solves for the speed at which a servo would push no more."""
        stiffness, damping = build["stiffness"], build["damping"]
        gain = np.choose(self.kinds, [stiffness, damping, 1.0])
        drag = (damping + h_s * stiffness).clip(1e-12)
        speed = (gain * targets - stiffness * pos) / drag
        return speed, speed, 1 / (h_s * drag)

    def _friction(self, build: Build, vel: Floats, h_s: float) -> Damper:
        most, rest, give = h_s * build["friction_nm"], 0 * vel, 0 * vel
        if not self._on_physx:
            # MuJoCo's creeps, as its default `solref` and `solimp` have it.
            rest, give = vel * (1 - 105 * h_s), give + self._model.dof_invweight0[self._dofs] / 9
        return rest, rest, give, -most, most

    def _advance(self, qpos: Floats, qvel: Floats, h_s: float) -> None:
        qpos[:, self._places] += h_s * qvel[:, self._dofs]
        (w, axis), turn = np.hsplit(qpos[:, 3:7], [1]), h_s / 2 * qvel[:, 3:6]
        qpos[:, 3:7] += np.c_[-(axis * turn).sum(1), w * turn + np.cross(axis, turn)]
        qpos[:, 3:7] /= np.linalg.norm(qpos[:, 3:7], axis=1, keepdims=True)

    def _to_mujoco(self, state: Motion, build: Build) -> tuple[Floats, Floats]:
        rows, rotation = len(state.joint_pos), frames.rotation_matrix(state.base_quat_w)
        qpos, qvel = np.tile(self._model.qpos0, (rows, 1)), np.zeros((rows, self._model.nv))
        qpos[:, 3:7], qpos[:, self._places] = state.base_quat_w, state.joint_pos
        qvel[:, :3] = state.com_lin_vel_w - _com_spin_w(rotation, state.base_ang_vel_w, build)
        qvel[:, 3:6] = frames.to_base(rotation, state.base_ang_vel_w)
        qvel[:, self._dofs] = state.joint_vel
        return qpos, qvel

    def _from_mujoco(self, qpos: Floats, qvel: Floats, build: Build) -> Motion:
        rotation = frames.rotation_matrix(qpos[:, 3:7])
        spin_w = frames.to_world(rotation, qvel[:, 3:6])
        linear_w = qvel[:, :3] + _com_spin_w(rotation, spin_w, build)
        return Motion(qpos[:, 3:7], linear_w, spin_w, qpos[:, self._places], qvel[:, self._dofs])


def is_between_stops(pos: Floats, build: Build) -> NDArray[np.bool]:
    low, high = np.moveaxis(build["joint_range"], -1, 0)
    near = _NEAR_STOP * np.minimum(high - low, 1)
    return np.asarray(((pos > low + near) & (pos < high - near)).all(1))


def _torque_law(joints: Sequence[Joint], build: Build) -> Callable[..., Floats]:
    """Return `Drives.torque_nm` for robots that differ, as if one had all their joints."""
    rows: list[Any] = (
        np.stack([build[key] for key in OF_DRIVES], -1).reshape(-1, len(OF_DRIVES)).tolist()
    )
    every = [
        Joint(joint.name, joint.drive, **dict(zip(OF_DRIVES, row, strict=True)))
        for joint, row in zip(itertools.cycle(joints), rows)
    ]
    law = Drives(every, Backend(), 1).torque_nm
    return lambda *parts: law(*(part.reshape(1, -1) for part in parts)).reshape(parts[0].shape)


def _speed_limits(build: Build) -> Damper:
    limit = build["speed_limit"]
    most = np.where(np.isfinite(limit), np.inf, 0)
    return -limit, limit, np.zeros_like(limit), -most, most


def _com_spin_w(rotation: Floats, spin_w: Floats, build: Build) -> Floats:
    return np.cross(spin_w, frames.to_world(rotation, build["body_com_b"][:, 1]))
