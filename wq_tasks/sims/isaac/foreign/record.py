"""Drives a live Isaac Lab environment for a moment, and records what it did."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from wq_common.errors import WqError
from wq_tasks.sims.isaac.foreign.flights import fly
from wq_tasks.sims.isaac.foreign.live import ROBOTS, XYZW_TO_WXYZ, as_built, kept, motion
from wq_tasks.sims.isaac.foreign.payments import payments
from wq_tasks.sims.port_trace import TARGETS, Floats, PortTrace

_STEPS, _STEPS_PER_TOSS = 48, 12
# In m/s and rad/s, so that even a robot that cannot roll or go sideways does.
_TOSS_MEAN, _TOSS_SPREAD = torch.tensor([[0, 0, 1, 0, 0, 0], [0.3, 0.3, 0.1, 1, 1, 1]])


def record(
    env: Any, groups: Sequence[str] = ("policy",), policy: Callable[[Any], Any] | None = None
) -> PortTrace:
    """Reset `env`, and step it with random actions and tosses, which move every reading.

    `policy` is only asked what it would do. Flights follow, and another reset.
    """
    core, steps = env.unwrapped, []
    robot, generator = _robot(core), torch.Generator().manual_seed(0)
    targets, age = robot.actuators.target_command, np.zeros(min(core.num_envs, ROBOTS), int)
    with torch.inference_mode(), _noiseless(core, groups), payments(core, robot) as paid:
        obs = env.reset()[0]
        for index in range(_STEPS):
            action = torch.randn(core.action_space.shape, generator=generator).to(core.device)
            step = _state(core, robot) | {
                "age": age,
                "obs": kept(torch.cat([obs[group].flatten(1) for group in groups], -1)),
                "policy_action": kept(policy(obs) if policy else action[:, :0]),
                "action": kept(action),
            }
            if index % _STEPS_PER_TOSS == 0:
                toss = _TOSS_MEAN + _TOSS_SPREAD * torch.randn(
                    core.num_envs, 6, generator=generator
                )
                robot.write_root_com_velocity_to_sim_index(root_velocity=toss.to(core.device))
            obs = env.step(action)[0]
            step["position_target"] = kept(targets.position.torch)
            step["velocity_target"] = kept(targets.velocity.torch)
            step["torque_target"] = kept(targets.effort.torch)
            steps.append(step)
            age = np.where(kept(core.reset_buf), 0, age + 1)
        arrays: dict[str, Any] = {key: np.stack([step[key] for step in steps]) for key in steps[0]}
        usual = np.stack([np.ptp(arrays[f"{kind}_target"], (0, 1)) for kind in TARGETS], -1) / 4
        flights, built = fly(core, robot, usual), as_built(core, robot, usual[:, 2] > 0)
        env.reset()
    names = list(robot.joint_names), list(robot.body_names)
    return PortTrace(core.step_dt, *names, **arrays, built=built, flights=flights, paid=paid())


def _robot(core: Any) -> Any:
    robots = core.scene.articulations
    if len(robots) != 1 and "robot" not in robots:
        raise WqError(f"its scene has {len(robots)} articulations, and none is called `robot`")
    robot = robots.get("robot") or next(iter(robots.values()))
    if robot.is_fixed_base:
        raise WqError("its robot is fixed to the world, and suites judge robots that move about")
    return robot


@contextmanager
def _noiseless(core: Any, groups: Sequence[str]) -> Iterator[None]:
    with ExitStack() as stack:

        def swap(owner: Any, name: str, value: Any = None) -> None:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        if manager := getattr(core, "observation_manager", None):
            swap(manager, "_group_obs_term_delay_buffer", {g: {} for g in manager.active_terms})
            for group in groups:
                for term in manager._group_obs_term_cfgs[group]:
                    swap(term, "noise")
        else:
            swap(core.cfg, "observation_noise_model")
            swap(core.cfg, "action_noise_model")
        yield


def _state(core: Any, robot: Any) -> dict[str, Any]:
    data, origins = robot.data, kept(core.scene.env_origins)
    return motion(robot)._asdict() | {
        "base_pos_w": kept(data.root_link_pose_w.torch)[:, :3] - origins,
        "body_quat_w": kept(data.body_link_quat_w.torch)[..., XYZW_TO_WXYZ],
        "body_com_w": kept(data.body_com_pos_w.torch) - origins[:, None],
        "command": next(_velocity_commands(core), origins[:, :0]),
    }


def _velocity_commands(core: Any) -> Iterator[Floats]:
    manager: Any = getattr(core, "command_manager", None)
    for name in manager.active_terms if manager else ():
        if hasattr(getattr(manager.get_term(name).cfg, "ranges", None), "lin_vel_x"):
            yield kept(manager.get_command(name))
