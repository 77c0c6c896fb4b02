"""Writes a bundle, once its own runtime has reproduced an episode of the evaluator's."""

import io
import json
import tempfile
from collections import defaultdict
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wq_common.errors import WqError, blaming
from wq_common.files import write_atomically
from wq_evaluators.export.limits import (
    command_ranges,
    possible_readings,
    target_limits,
    trained_commands,
)
from wq_evaluators.policies.checks import exportable
from wq_evaluators.policies.export import checked_exports
from wq_evaluators.policies.npz import to_npz
from wq_evaluators.policies.policy import Policy
from wq_onboard import observations
from wq_onboard.controller import FORMAT_VERSION, Controller
from wq_onboard.wiring import Decoder
from wq_tasks.arrays import Backend
from wq_tasks.draws import keys_for
from wq_tasks.env import Env
from wq_tasks.settings import Settings
from wq_tasks.sims import open_simulator
from wq_tasks.task import Task
from wq_tasks.terms.observations import Observation

RUNTIME = "wq_runtime"
_SOURCES = Path(observations.__file__).parent
_VECTOR_STEPS = 100


def write_bundle(policy: Policy, task: Task, out: Path) -> None:
    """Write into a new or empty folder, whole or not at all."""
    if out.is_file() or any(out.glob("*")):
        raise WqError(f"{out} is in use; choose another --out")
    with blaming(policy.source or policy.name):
        if policy.contract.rules:
            key, value = policy.contract.rules[0]
            raise WqError(f"{key}={value} overrules its actions in simulation, so it has no bundle")
        commands = trained_commands(policy, task)
        files = {
            **checked_exports(policy),
            "policy.npz": to_npz(exportable(policy), task.contract),
            "contract.json": json.dumps(json.loads(task.contract.to_json()), indent=1).encode(),
            "wiring.json": json.dumps(_wiring(task, commands), indent=1).encode(),
            "vectors.npz": _vectors(policy, task, commands),
            **{f"{RUNTIME}/{source.name}": source.read_bytes() for source in _SOURCES.glob("*.py")},
        }
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=out.parent) as scratch:
            for name, content in files.items():
                write_atomically(Path(scratch, "bundle", name), content)
            Controller(Path(scratch, "bundle")).check()
            Path(scratch, "bundle").replace(out)


def _wire(term: Observation) -> dict[str, Any]:
    """Name the runtime's own function for a term, or else the reading that its caller supplies."""
    bound = partial(term.read)
    if bound.func.__module__ == observations.__name__:
        return {"function": bound.func.__name__, "keywords": bound.keywords}
    return {"reading": f"term.{term.name}"}


def _wiring(task: Task, commands: Settings) -> dict[str, Any]:
    robot = task.robot
    numbers = {
        "limits": target_limits(robot),
        "command_ranges": command_ranges(commands),
        **possible_readings(robot),
        "saturation_effort_nm": [c.saturation_effort_nm for c in robot.channels],
        "free_speed": [c.free_speed for c in robot.channels],
        "pwm_curve": np.transpose(robot.pwm_curve),
    }
    return {
        "format_version": FORMAT_VERSION,
        "task": task.name,
        "joints": [joint.name for joint in robot.joints],
        "terms": [_wire(term) for term in task.actor],
        "takes_commands": task.takes_commands,
        # As text, since JSON has no infinity.
        **{name: np.array(values, float).astype(str).tolist() for name, values in numbers.items()},
        "fall_tilt_deg": task.fall_tilt_deg,
        "stop_targets": [channel.rest_target for channel in robot.channels],
    }


def readings(env: Env, row: int = 0) -> dict[str, Any]:
    """Return what perfect sensors would give a `Controller` in one row of `env`."""
    view = env.view()
    values = {
        "quat_wxyz": view.robot.base_quat_w,
        "ang_vel_b": view.robot.base_ang_vel_b,
        "joint_pos": view.robot.joint_pos,
        "joint_vel": view.robot.joint_vel,
        "command": view.episode.command,
        **{
            name: term.read(view) for term in env.task.actor if (name := _wire(term).get("reading"))
        },
    }
    return {name: value[row].copy() for name, value in values.items()}


def _vectors(policy: Policy, task: Task, commands: Settings) -> bytes:
    """Return the start of one episode in MuJoCo, without noise."""
    settings = task.resolve({**task.nominal, **commands, "noise.scale": 0})
    columns, memory, archive = defaultdict(list), policy.start(1), io.BytesIO()
    decode = Decoder(task.contract, target_limits(task.robot), Backend())
    with closing(open_simulator("mujoco", task, task.terrain(settings), 1)) as sim:
        env = Env(task, sim, training=False, auto_reset=False)
        env.configure(slice(0, 1), settings, keys_for("test vectors", [0]))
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
