"""The simulators by name: what each is, what it lacks, and how to open it."""

import os
import shlex
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from wq_common.errors import WqError, unknown

if TYPE_CHECKING:
    from wq_tasks.env.seam import Simulator
    from wq_tasks.robots import Robot
    from wq_tasks.task import Task
    from wq_tasks.terrain.ground import Terrain

_PHYSX_ONLY = ("physics.dynamic_friction", "physics.restitution")
_MUJOCO_ONLY = (
    *("physics.right_friction_scale", "physics.right_radius_scale"),
    *("physics.knee_strength", "physics.weak_knee", "physics.leg_friction_nm"),
)
_MOST_NAMED = 3


@dataclass(frozen=True)
class SimInfo:
    """A simulator's solver, the keys it cannot honour, and the extra that installs its module."""

    engine: str
    lacks: tuple[str, ...]
    module: str = "mujoco"
    extra: str = ""


SIMS = {
    "mujoco": SimInfo("mujoco", _PHYSX_ONLY),
    "newton": SimInfo("mujoco-warp", _PHYSX_ONLY + _MUJOCO_ONLY, "isaaclab_newton", "isaac"),
    "physx": SimInfo("physx-5", _MUJOCO_ONLY, "ovphysx", "isaac"),
    "isaacsim": SimInfo("physx-5", _MUJOCO_ONLY, "isaacsim", "isaacsim"),
}


def sim_info(sim: str) -> SimInfo:
    if sim not in SIMS:
        raise unknown("simulator", sim, SIMS)
    return SIMS[sim]


def require_keys(sim: str, keys: Iterable[str]) -> None:
    """Refuse keys that would have no effect in this simulator."""
    lacks = sim_info(sim).lacks
    for key in keys:
        if key.startswith(lacks):
            able = " or ".join(
                name for name, info in SIMS.items() if not key.startswith(info.lacks)
            )
            raise WqError(f"{sim} has no {key}; drop the key or use --sim {able}")


def require_robot(sim: str, robot: "Robot") -> None:
    """Refuse a robot that would be another one in this simulator."""
    from wq_tasks.sims.abilities import SELF_CONTACT, lacks

    engine = sim_info(sim).engine
    found = [] if sim == "mujoco" else lacks(robot.model)
    if parts := [part for engines, part in found if engine in engines]:
        unable = {engine for engines, _ in found for engine in engines}
        able = " or ".join(name for name, info in SIMS.items() if info.engine not in unable)
        more = f"; nor {len(parts) - _MOST_NAMED} more" * (len(parts) > _MOST_NAMED)
        all_contacts = all(part.startswith(SELF_CONTACT) for part in parts)
        remedy = "Set robot.self_collisions to false" if all_contacts else "Change the model"
        raise WqError(
            f"{robot.mjcf.name}: {sim} cannot simulate {'; nor '.join(parts[:_MOST_NAMED])}{more}. "
            f"{remedy}, or use --sim {able}"
        )


def require_ground(sim: str, terrain: "Terrain", owner: str) -> None:
    """Refuse ground that would be another in this simulator. `owner` is a task or a scenario."""
    from wq_tasks.terrain.ground import Tiles

    if sim == "mujoco" or not isinstance(terrain, Tiles):
        return
    if terrain.has_foam and sim != "newton":
        raise WqError(f"{owner} has soft ground, which only mujoco and newton have")
    if part := terrain.only_in_mujoco:
        raise WqError(f"{owner} has {part}, which only mujoco has")


def require_installed(sim: str) -> None:
    """Refuse a simulator that is not installed. In a clone, name the command that has it."""
    info = sim_info(sim)
    if find_spec(info.module) is not None:
        return
    remedy, other = "see docs/install.md", Path(sys.prefix).with_name(".venv-isaac")
    if info.extra == "isaac" and other.with_name("constraints-isaac.txt").is_file():
        is_wq = Path(sys.argv[0]).name == "wq"
        program, *arguments = ["wq", *sys.argv[1:]] if is_wq else ["python", *sys.orig_argv[1:]]
        command = shlex.join([os.path.relpath(other / "bin" / program), *arguments])
        first = "" if (other / "bin" / "wq").is_file() else "`make install`, then "
        remedy = f"run {first}`{command}`"
    raise WqError(f"--sim {sim} needs wq-lab's {info.extra!r} extra, on Python 3.12; {remedy}")


def engine_on(sim: str, terrains: Iterable["Terrain"]) -> str:
    """Name the solver that plays on these grounds. MuJoCo's major versions agree only on planes."""
    import mujoco

    from wq_tasks.terrain.ground import Tiles

    engine, major = sim_info(sim).engine, mujoco.__version__.partition(".")[0]
    uneven = any(isinstance(terrain, Tiles) for terrain in terrains)
    return f"{engine}-{major}" if sim == "mujoco" and uneven and major != "3" else engine


def no_gpu(sim: str) -> WqError:
    return WqError(f"--sim {sim} found no GPU; add --device cpu, or use --sim mujoco")


def require_device(sim: str, device: str) -> None:
    """Refuse a GPU that this machine lacks."""
    if device == "cuda":
        import torch

        if not torch.cuda.is_available():
            raise no_gpu(sim)


def pick_device(sim: str, device: str | None) -> str:
    """Return `cpu` or `cuda`. Isaac Lab uses the GPU unless told otherwise."""
    chosen = device or ("cpu" if sim == "mujoco" else "cuda")
    if chosen not in ("cpu", "cuda"):
        raise unknown("device", chosen, ("cpu", "cuda"))
    if sim == "mujoco" and chosen != "cpu":
        raise WqError("--sim mujoco runs on the CPU; for MuJoCo's solver on a GPU use --sim newton")
    return chosen


def open_simulator(
    sim: str, task: "Task", terrain: "Terrain", num_envs: int, device: str = "cpu", threads: int = 1
) -> "Simulator":
    """Start a simulator. `threads` is MuJoCo's. A process holds one of Isaac Lab's at a time."""
    require_robot(sim, task.robot)
    require_ground(sim, terrain, task.name)
    require_installed(sim)
    require_device(sim, device)
    if sim == "mujoco":
        from wq_tasks.sims.mujoco_sim import MujocoSim

        return MujocoSim(task, terrain, num_envs, threads)
    from wq_tasks.sims.isaac.simulator import launch

    return launch(sim, task, terrain, num_envs, device)
