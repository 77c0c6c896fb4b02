"""Throws a live Isaac Lab robot into the air, where no contact can tell one engine from another.

The scene is stepped without its environment, so no push, reset or termination comes between two
states, and targets are set directly, so no clip of the actions keeps a drive from its limits.
"""

from typing import Any

import numpy as np
import torch

from wq_tasks.sims.isaac.foreign import live
from wq_tasks.sims.port_trace import MANNERS, Build, Engine, Flights, Floats, Motion

_STEPS, _HEIGHT_M = 2, 10.0
_GENTLY, _BESIDE, _HARD, _FAST = range(len(MANNERS))
# How many joints strain in one flight, as more would toss the others about, and how many turns each
# gets at full torque and at speed.
_STRAINED, _TURNS = 2, 14
# A gentle error of position, and a gentle speed, for a joint with a range of 2 or more.
_GENTLE_POS, _GENTLE_VEL = 0.2, 2.0
# No drive is asked for more than this many gentle torques.
_MOST_TORQUES = 50
# Top speeds. A limb that is whirled faster pulls the others about as no engine gets right.
_LIMB_SPEED, _WHEEL_SPEED = 20.0, 80.0


def fly(core: Any, robot: Any, usual: Floats) -> Flights:
    """Record the flights. `usual` (J, 3) is how widely actions move each of a joint's targets."""
    rng, rounds = np.random.default_rng(0), []
    commands = robot.actuators.target_command
    buffers = [each.torch for each in (commands.position, commands.velocity, commands.effort)]
    before = [buffer.clone() for buffer in buffers]
    (explicit, opaque), robots = live.actuator_kinds(robot), min(core.num_envs, live.ROBOTS)
    engine = _engine(core, robot)._replace(explicit=explicit)
    for first in range(0, 3 * _TURNS * _teams(robot.num_joints), robots):
        # This also drops forces that events have applied, and draws new delays.
        robot.reset()
        drawn = live.as_drawn(core, robot, usual[:, 2] > 0)
        plan = _Plan(rng, first + np.arange(robots), drawn, usual, opaque)
        default_pos = live.kept(robot.data.default_joint_pos.torch)
        _throw(
            core, robot, *plan.start(default_pos, 1.5 * core.step_dt, engine.most_link_spin), rng
        )
        states, targets = [live.motion(robot)], []
        for step in range(_STEPS):
            targets.append(plan.targets(states[-1], step))
            setters = commands.set_position_index, commands.set_velocity_index
            for index, setter in enumerate([*setters, commands.set_effort_index]):
                setter(value=_for_all(core, targets[-1][..., index]))
            _step(core)
            states.append(live.motion(robot))
        paths = Motion(*(np.stack(part, 1) for part in zip(*states, strict=True)))
        rounds.append((plan.manner, np.stack(targets, 1), paths, drawn))
    for buffer, values in zip(buffers, before, strict=True):
        buffer.copy_(values)
    manners, sent, flown, draws = zip(*rounds, strict=True)
    return Flights(
        engine,
        opaque,
        manner=np.concatenate(manners),
        states=Motion(*map(np.concatenate, zip(*flown, strict=True))),
        targets=np.concatenate(sent),
        drawn={key: np.concatenate([draw[key] for draw in draws]) for key in draws[0]},
    )


def _teams(joints: int) -> int:
    return -(-joints // _STRAINED)


class _Plan:
    """What some flights, (N,), ask of each joint. A third each are gentle, hard and fast."""

    def __init__(
        self,
        rng: np.random.Generator,
        numbers: Any,
        drawn: Build,
        usual: Floats,
        opaque: Any,
    ) -> None:
        self._rng, self._drawn, self._opaque = rng, drawn, opaque
        self._shape = shape = drawn["stiffness"].shape
        turn, kind = np.divmod(numbers[:, None], 3)
        # The joints take turns, so that each strains as often.
        strains = (np.arange(shape[1]) - turn) % _teams(shape[1]) == 0
        self.manner = np.where(kind == 0, _GENTLY, np.where(strains, _BESIDE + kind, _BESIDE))
        self._way = rng.choice([-1.0, 1.0], shape)
        self._span = np.diff(drawn["joint_range"])[..., 0]
        self._unit = np.minimum(self._span / 2, 1)
        servo = drawn["stiffness"] * _GENTLE_POS + drawn["damping"] * _GENTLE_VEL
        _, self._by_speed, self._by_torque = usual.T > 0
        usual_nm = np.where(self._by_torque, usual[:, 2], servo * self._unit)
        self._gentle_nm = np.minimum(usual_nm, drawn["effort_limit_nm"] / 2)
        self._full_nm = np.minimum(_MOST_TORQUES * usual_nm, drawn["effort_limit_nm"])

    def start(
        self, default_pos: Floats, duration_s: float, most_spin: float
    ) -> tuple[Floats, Floats]:
        """Return positions and speeds. A joint that strains gets a long way to its stop."""
        low, high = np.moveaxis(self._drawn["joint_range"], -1, 0)
        margin = np.minimum(0.15 * self._span, 1)
        near = default_pos + _GENTLE_POS * self._unit * self._between(-1, 1)
        far = default_pos - self._way
        pos = np.where(self.manner >= _HARD, far, near).clip(low + margin, high - margin)
        room = np.where(self._way > 0, high - pos, pos - low)
        top = np.minimum(self._drawn["speed_limit"], 1.2 * self._drawn["free_speed"])
        most = np.where(self._drawn["stiffness"] > 0, _LIMB_SPEED, _WHEEL_SPEED).clip(
            max=0.9 * most_spin
        )
        top = np.minimum(top, np.minimum(room / duration_s, most))
        gentle = np.minimum(_GENTLE_VEL * self._unit, top / 2) * self._between(-1, 1)
        return pos, np.where(self.manner == _FAST, self._way * top * self._between(0.3, 1), gentle)

    def targets(self, state: Motion, step: int) -> Floats:
        """Return targets (N, J, 3) that push a straining joint on its way, and then back."""
        share = np.where(self.manner == _HARD, self._between(1.1, 3), self._between(0.1, 1.5))
        way = (-1) ** step * self._way * (self.manner >= _HARD)
        torque = np.where(way, way * share * self._full_nm, self._gentle_nm * self._between(-1, 1))
        # A stiff servo soon meets a target that only just saturates it, so some lie far beyond.
        beyond = way * (self._between(-1, 1) > 0) * np.isfinite(self._drawn["effort_limit_nm"])
        stiffness, damping = self._drawn["stiffness"], self._drawn["damping"]
        pos, vel = state.joint_pos, state.joint_vel
        by_pos = (stiffness > 0) & ~self._by_torque
        by_vel = (damping > 0) & ~by_pos & self._by_speed
        error = (torque + damping * vel) / np.where(by_pos, stiffness, np.inf)
        error += by_pos * beyond * self._unit
        error = np.where(self._opaque, _GENTLE_POS * self._unit * self._between(-1, 1), error)
        speed = by_vel * (vel + torque / np.where(by_vel, damping, 1) + beyond * _LIMB_SPEED)
        return np.stack([pos + error, speed, self._by_torque * torque], -1)

    def _between(self, low: float, high: float) -> Floats:
        return self._rng.uniform(low, high, self._shape)


def _throw(core: Any, robot: Any, pos: Floats, vel: Floats, rng: np.random.Generator) -> None:
    pose = robot.data.default_root_pose.torch.clone()
    pose[:, :3] += core.scene.env_origins
    pose[:, 2] += _HEIGHT_M
    robot.write_root_link_pose_to_sim_index(root_pose=pose)
    robot.write_joint_position_to_sim_index(position=_for_all(core, pos))
    robot.write_joint_velocity_to_sim_index(velocity=_for_all(core, vel))
    toss = _for_all(core, rng.normal(0, 0.3, (len(pos), 6)))
    robot.write_root_com_velocity_to_sim_index(root_velocity=toss)
    core.sim.forward()


def _for_all(core: Any, rows: Floats) -> torch.Tensor:
    """The robots that are not recorded do as those that are."""
    tensor = torch.tensor(rows, dtype=torch.float32, device=core.device)
    return tensor[torch.arange(core.num_envs) % len(rows)]


def _step(core: Any) -> None:
    calls = 1 if core.sim.physics_manager.handles_decimation() else core.cfg.decimation
    for _ in range(calls):
        core.scene.write_data_to_sim()
        core.sim.step(render=False)
        core.scene.update(dt=core.step_dt / calls)


def _engine(core: Any, robot: Any) -> Engine:
    from isaaclab.sim import find_first_matching_prim
    from pxr import Usd

    physics = core.cfg.sim.physics
    if live.is_newton(core):
        # Newton's other solvers are implicit too.
        integrator = getattr(physics.solver_cfg, "integrator", "implicit")
        return Engine(core.physics_dt, integrator, physics.num_substeps)
    root = find_first_matching_prim(robot.cfg.prim_path)
    prims = list(Usd.PrimRange(root, Usd.TraverseInstanceProxies()))

    def least(name: str, default: float) -> float:
        given = (prim.GetAttribute(name).Get() for prim in prims if prim.HasAttribute(name))
        return float(min(filter(None, given), default=default))

    count = int(least("physxArticulation:solverPositionIterationCount", 32))
    spin = float(np.radians(least("physxRigidBody:maxAngularVelocity", np.degrees(100))))
    # TGS moves the joints after each iteration, and PGS after them all.
    steps, sweeps = (count, 1) if getattr(physics, "solver_type", 1) else (1, count)
    return Engine(core.physics_dt, "physx", steps, sweeps, spin)
