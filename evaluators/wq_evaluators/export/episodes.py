"""What an export plays in MuJoCo: its test vectors, and whether the robot can stand."""

import io
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from wq_evaluators.policies.policy import Policy
from wq_onboard import observations
from wq_onboard.contract import Limits
from wq_onboard.wiring import Decoder
from wq_tasks.arrays import Backend
from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.settings import Settings
from wq_tasks.sims import open_simulator
from wq_tasks.task import Task
from wq_tasks.terms.observations import Observation
from wq_tasks.terrain.ground import Plane, Terrain

_VECTOR_STEPS = 100
_STAND_S = 3
# Left alone, a simulated pendulum can stay on end for ever.
_NUDGE = {"reset.ang_vel_rad_s": 0.3}
# The cosine of 15 degrees. A robot that leans further has come to rest on something else.
_UPRIGHT = 0.966


def wire(term: Observation) -> dict[str, Any]:
    """Name the runtime's own function for a term, or else the reading that its caller supplies."""
    bound = partial(term.read)
    if bound.func.__module__ == observations.__name__:
        return {"function": bound.func.__name__, "keywords": bound.keywords}
    return {"reading": f"term.{term.name}"}


def readings(env: Env, row: int = 0) -> dict[str, Any]:
    """Return what perfect sensors would give a `Controller` in one row of `env`."""
    view = env.view()
    values = {
        "quat_wxyz": view.robot.base_quat_w,
        "ang_vel_b": view.robot.base_ang_vel_b,
        "joint_pos": view.robot.joint_pos,
        "joint_vel": view.robot.joint_vel,
        "command": view.episode.command,
        **{name: term.read(view) for term in env.task.actor if (name := wire(term).get("reading"))},
    }
    return {name: value[row].copy() for name, value in values.items()}


def vectors(policy: Policy, task: Task, commands: Settings, limits: Sequence[Limits]) -> bytes:
    """Return the start of one episode, without noise, as an .npz. Targets keep to `limits`."""
    settings = task.resolve({**task.nominal, **commands, "noise.scale": 0})
    columns, memory, archive = defaultdict(list), policy.start(1), io.BytesIO()
    decode = Decoder(task.contract, limits, Backend())
    with _episode(task, settings, task.terrain(settings)) as env:
        for _ in range(_VECTOR_STEPS):
            obs, given = env.last.actor_obs.astype(np.float32), readings(env)
            action, memory = policy.step(obs, memory)
            result = env.step(action)
            made = {"obs": obs[0], "action": action[0], "target": decode(action)[0]}
            for name, value in (given | made).items():
                columns[name].append(value)
            if result.fell[0] or result.blew_up[0] or result.arrived[0]:
                break
    arrays: dict[str, Any] = columns
    np.savez(archive, **arrays)
    return archive.getvalue()


def stands(task: Task) -> bool:
    """Whether the robot stays upright on level ground while its servos hold the default pose."""
    rest = tuple(channel.rest_target for channel in task.robot.channels)
    holding, still = replace(task, action_offsets=rest), np.zeros((1, task.contract.action_width))
    with _episode(holding, task.resolve({**task.nominal, **_NUDGE}), Plane()) as env:
        for _ in range(round(_STAND_S / task.control_dt_s)):
            result = env.step(still)
            if result.fell[0] or result.blew_up[0]:
                return False
        return bool(-env.view().projected_gravity_b[0, 2] > _UPRIGHT)


@contextmanager
def _episode(task: Task, settings: Settings, terrain: Terrain) -> Iterator[Env]:
    with closing(open_simulator("mujoco", task, terrain, 1)) as sim:
        env = Env(task, sim, training=False, auto_reset=False)
        env.configure(slice(0, 1), settings, keys_for("test vectors", [0]))
        yield env
