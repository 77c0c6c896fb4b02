"""Drives a live Isaac Lab environment for a moment, and records what it did."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch

from wq_common.errors import WqError
from wq_tasks.files.drafting.isaac import joint_values
from wq_tasks.files.drafting.isaac_terms import patterns
from wq_tasks.files.schema import select
from wq_tasks.sims.port_trace import Floats, PortTrace

ROBOTS = 16
_STEPS, _STEPS_PER_TOSS = 48, 12
# In m/s and rad/s, so that even a robot that cannot roll or go sideways does.
_TOSS_MEAN, _TOSS_SPREAD = torch.tensor([[0, 0, 1, 0, 0, 0], [0.3, 0.3, 0.1, 1, 1, 1]])
_XYZW_TO_WXYZ = [3, 0, 1, 2]


def record(
    env: Any, groups: Sequence[str] = ("policy",), policy: Callable[[Any], Any] | None = None
) -> PortTrace:
    """Reset `env`, and step it with random actions and tosses, which move every reading.

    `policy` is only asked what it would do.
    """
    core, steps = env.unwrapped, []
    robot, generator = _robot(core), torch.Generator().manual_seed(0)
    targets, age = robot.actuators.target_command, np.zeros(min(core.num_envs, ROBOTS), int)
    with torch.inference_mode(), _noiseless(core, groups):
        obs = env.reset()[0]
        for index in range(_STEPS):
            action = torch.randn(core.action_space.shape, generator=generator).to(core.device)
            step = _state(core, robot) | {
                "age": age,
                "obs": _kept(torch.cat([obs[group].flatten(1) for group in groups], -1)),
                "policy_action": _kept(policy(obs) if policy else action[:, :0]),
                "action": _kept(action),
            }
            if index % _STEPS_PER_TOSS == 0:
                toss = _TOSS_MEAN + _TOSS_SPREAD * torch.randn(
                    core.num_envs, 6, generator=generator
                )
                robot.write_root_com_velocity_to_sim_index(root_velocity=toss.to(core.device))
            obs = env.step(action)[0]
            step["position_target"] = _kept(targets.position.torch)
            step["velocity_target"] = _kept(targets.velocity.torch)
            steps.append(step)
            age = np.where(_kept(core.reset_buf), 0, age + 1)
    arrays: dict[str, Any] = {name: np.stack([step[name] for step in steps]) for name in steps[0]}
    return PortTrace(
        core.step_dt, list(robot.joint_names), list(robot.body_names), **arrays, **_build(robot)
    )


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
    data, origins = robot.data, _kept(core.scene.env_origins)
    pose, velocity = _kept(data.root_link_pose_w.torch), _kept(data.root_com_vel_w.torch)
    return {
        "base_pos_w": pose[:, :3] - origins,
        "base_quat_w": pose[:, 3:][:, _XYZW_TO_WXYZ],
        "com_lin_vel_w": velocity[:, :3],
        "base_ang_vel_w": velocity[:, 3:],
        "joint_pos": _kept(data.joint_pos.torch),
        "joint_vel": _kept(data.joint_vel.torch),
        "body_quat_w": _kept(data.body_link_quat_w.torch)[..., _XYZW_TO_WXYZ],
        "body_com_w": _kept(data.body_com_pos_w.torch) - origins[:, None],
        "command": next(_velocity_commands(core), origins[:, :0]),
    }


def _velocity_commands(core: Any) -> Iterator[Floats]:
    manager: Any = getattr(core, "command_manager", None)
    for name in manager.active_terms if manager else ():
        if hasattr(getattr(manager.get_term(name).cfg, "ranges", None), "lin_vel_x"):
            yield _kept(manager.get_command(name))


def _build(robot: Any) -> dict[str, Any]:
    from isaaclab.actuators import ImplicitActuatorCfg

    data = robot.data
    stiffness, damping = _kept(data.joint_stiffness.torch), _kept(data.joint_damping.torch)
    limit = _kept(data.joint_effort_limits.torch)
    # An explicit actuator keeps its gains and its limit from the engine.
    for cfg in robot.cfg.actuators.values():
        if isinstance(cfg, ImplicitActuatorCfg):
            continue
        names = select(patterns(cfg.joint_names_expr), robot.joint_names)
        for values, given in ((stiffness, cfg.stiffness), (damping, cfg.damping)):
            for name, value in joint_values(given, names).items():
                values[:, robot.joint_names.index(name)] = value
        for name, value in joint_values(
            cfg.actuator_effort_limit or cfg.effort_limit, names
        ).items():
            column = limit[:, robot.joint_names.index(name)]
            column.clip(max=value, out=column)
    return {
        "body_mass_kg": _kept(data.body_mass.torch),
        "joint_range": _kept(data.joint_pos_limits.torch),
        "armature": _kept(data.joint_armature.torch),
        "stiffness": stiffness,
        "damping": damping,
        "effort_limit_nm": limit,
    }


def _kept(tensor: torch.Tensor) -> Floats:
    return np.array(tensor[:ROBOTS].detach().cpu(), np.float64)
